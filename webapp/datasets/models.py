import uuid
from pathlib import Path

from django.conf import settings
from django.db import models

from webapp.maps.models import Map
from webapp.projects.models import NAME_CHARS, Deletable, Project


class TrainingSet(Deletable):
    """A site folder that nothing changes after it is written."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="training_sets")
    key = models.UUIDField(default=uuid.uuid4, unique=True)
    name = models.CharField(max_length=NAME_CHARS)
    map = models.ForeignKey(Map, models.RESTRICT, related_name="+")
    counts = models.JSONField()
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="+")
    created_at = models.DateTimeField(auto_now_add=True)

    def __str__(self) -> str:
        return self.name

    @property
    def folder(self) -> Path:
        return self.project.folder / "training" / self.key.hex
