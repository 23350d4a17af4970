import uuid

from django.conf import settings
from django.db import models

from webapp.projects.models import Project

EVENTS = ("photo.finished", "photo.decided")


class AllowedOrigin(models.Model):
    """Where the server's admins let webhooks go. Otherwise any member could probe its network."""

    origin = models.CharField(max_length=300, unique=True)

    def __str__(self) -> str:
        return self.origin


class Webhook(models.Model):
    project = models.ForeignKey(Project, models.CASCADE, related_name="webhooks")
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="+")
    url = models.CharField(max_length=1000)
    events = models.JSONField()
    # Not a hash, since the server signs with it.
    secret = models.CharField(max_length=100)
    created_at = models.DateTimeField(auto_now_add=True)

    def __str__(self) -> str:
        # The rest of an address often holds a secret of the receiver's.
        return self.url.partition("?")[0]


class Delivery(models.Model):
    """Written in the transaction of the change that it tells of, so that none is lost."""

    webhook = models.ForeignKey(Webhook, models.CASCADE, related_name="deliveries")
    key = models.UUIDField(default=uuid.uuid4)
    event = models.CharField(max_length=32)
    body = models.TextField()
    tries = models.PositiveSmallIntegerField(default=0)
    # Null once it has arrived, or has been given up.
    due_at = models.DateTimeField(null=True)
    delivered_at = models.DateTimeField(null=True)
    problem = models.CharField(max_length=300, blank=True)
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        indexes = [
            models.Index(
                fields=["webhook", "due_at", "id"],
                condition=models.Q(due_at__isnull=False),
                name="delivery_due",
            )
        ]

    def __str__(self) -> str:
        return f"{self.event} to {self.webhook}"

    @property
    def state(self) -> str:
        return "delivered" if self.delivered_at else "pending" if self.due_at else "failed"
