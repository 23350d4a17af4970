from datetime import datetime, timedelta
from enum import Enum
from pathlib import Path
from typing import ClassVar, Self

from django.conf import settings
from django.db import models

from webapp import direct

NAME_CHARS = 120
KEPT_FOR = timedelta(days=30)


class Deletion(models.Model):
    """What was deleted in one go. Its rows and files stay until it is erased."""

    project = models.ForeignKey("Project", models.CASCADE, related_name="deletions")
    subject = models.TextField()
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="+")
    at = models.DateTimeField(auto_now_add=True)
    erased = models.BooleanField(default=False)

    def __str__(self) -> str:
        return self.subject

    @property
    def kept_until(self) -> datetime:
        return self.at + KEPT_FOR


class _Undeleted[Row: models.Model](models.Manager[Row]):
    def get_queryset(self) -> models.QuerySet[Row]:
        return super().get_queryset().filter(deletion=None)


class Deletable(models.Model):
    # An index would tempt the planner, since nearly every query asks for its nulls.
    deletion = models.ForeignKey(
        Deletion, models.SET_NULL, null=True, related_name="+", db_index=False
    )

    objects: ClassVar[models.Manager[Self]] = _Undeleted()
    everything: ClassVar[models.Manager[Self]] = models.Manager()

    class Meta:
        abstract = True


class Project(Deletable):
    name = models.CharField(max_length=NAME_CHARS)
    synthetic = models.BooleanField(default=False)
    # Fields of LocateOptions. Each job takes a copy.
    options = models.JSONField(default=dict)
    # The kind of worker that runs its jobs, or empty for any.
    queue = models.CharField(max_length=16, blank=True, default="")
    basemap_url = models.CharField(max_length=1000, blank=True)
    basemap_credit = models.CharField(max_length=200, blank=True)
    # The site folder, for as long as `crossfix import` has not finished with it.
    importing_from = models.TextField(blank=True)
    revision = models.BigIntegerField(default=0)
    created_at = models.DateTimeField(auto_now_add=True)

    def __str__(self) -> str:
        return self.name

    @property
    def folder(self) -> Path:
        return Path(settings.MEDIA_ROOT) / str(self.pk)

    def next_revision(self) -> int:
        """Number a change to photos, so that pages and saves can tell that they are out of date.

        Call it inside the change's transaction: the project's lock keeps numbers in commit order.
        """
        sql = "UPDATE projects_project SET revision = revision + 1 WHERE id = %s RETURNING revision"
        return int(direct.column(sql, self.pk)[0])


class Role(models.TextChoices):
    VIEWER = "viewer"
    OPERATOR = "operator"
    REVIEWER = "reviewer"
    ADMIN = "admin"


class Can(Enum):
    """Each ability, with the roles that have it."""

    VIEW = tuple(Role)
    OPERATE = (Role.OPERATOR, Role.ADMIN)
    REVIEW = (Role.REVIEWER, Role.ADMIN)
    MANAGE = (Role.ADMIN,)


class Membership(models.Model):
    project = models.ForeignKey(Project, models.CASCADE, related_name="memberships")
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="memberships")
    role = models.CharField(max_length=16, choices=Role.choices)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "user"], name="member_once")]

    def __str__(self) -> str:
        return f"{self.user} in {self.project}"

    def can(self, ability: Can) -> bool:
        return self.role in ability.value


class Invitation(models.Model):
    """A link that makes one person a member. Using it or revoking it deletes the row."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="invitations")
    name = models.CharField(max_length=NAME_CHARS)
    role = models.CharField(max_length=16, choices=Role.choices)
    sha256 = models.CharField(max_length=64, unique=True)
    invited_by = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="+")
    expires_at = models.DateTimeField()

    def __str__(self) -> str:
        return f"{self.name} as {self.role}"
