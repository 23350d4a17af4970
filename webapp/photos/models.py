import uuid
from pathlib import Path

from django.db import models

from webapp.limits import NAME_CHARS
from webapp.projects.models import Project

# The long side of each upright JPEG copy that pages show.
COPY_SIDES_PX = {"preview": 2048, "thumbnail": 160}


class Status(models.TextChoices):
    WAITING = "waiting"  # for a map
    QUEUED = "queued"
    RUNNING = "running"
    LOCATED = "located"
    UNCERTAIN = "uncertain"
    FAILED = "failed"


class Photo(models.Model):
    project = models.ForeignKey(Project, models.CASCADE, related_name="photos")
    key = models.UUIDField(default=uuid.uuid4, unique=True)
    # As the user gave it, folders and all. It is never used as a path.
    name = models.CharField(max_length=NAME_CHARS)
    sha256 = models.CharField(max_length=64)
    # What `crossfix inspect` prints.
    description = models.JSONField()
    # Follows the latest job, so that lists and counts need no join.
    status = models.CharField(max_length=16, choices=Status.choices, default=Status.WAITING)
    revision = models.BigIntegerField(default=0)
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        indexes = [
            models.Index(fields=["project", "revision", "id"], name="photo_changes"),
            models.Index(fields=["project", "status"], name="photo_counts"),
        ]
        constraints = [models.UniqueConstraint(fields=["project", "sha256"], name="photo_once")]

    def __str__(self) -> str:
        return self.name

    @property
    def folder(self) -> Path:
        return self.project.folder / "photos" / self.key.hex

    @property
    def original_path(self) -> Path:
        return self.folder / "original"

    def copy_path(self, size: str) -> Path:
        return self.folder / f"{size}.jpg"
