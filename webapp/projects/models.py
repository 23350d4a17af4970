from pathlib import Path

from django.conf import settings
from django.db import models

NAME_CHARS = 120


class Project(models.Model):
    name = models.CharField(max_length=NAME_CHARS)
    synthetic = models.BooleanField(default=False)
    # Fields of LocateOptions. Each job takes a copy.
    options = models.JSONField(default=dict)
    revision = models.BigIntegerField(default=0)
    created_at = models.DateTimeField(auto_now_add=True)

    def __str__(self) -> str:
        return self.name

    @property
    def folder(self) -> Path:
        return Path(settings.MEDIA_ROOT) / str(self.pk)

    def next_revision(self) -> int:
        """Number a change to a photo, for pages that ask what changed since they last looked.

        Call it inside the change's transaction: the row lock keeps numbers in commit order.
        """
        row = Project.objects.filter(pk=self.pk)
        row.update(revision=models.F("revision") + 1)
        return row.values_list("revision", flat=True).get()


class Role(models.TextChoices):
    OPERATOR = "operator"
    ADMIN = "admin"


class Membership(models.Model):
    project = models.ForeignKey(Project, models.CASCADE, related_name="memberships")
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="memberships")
    role = models.CharField(max_length=16, choices=Role.choices)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "user"], name="member_once")]

    def __str__(self) -> str:
        return f"{self.user} in {self.project}"
