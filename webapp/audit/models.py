from django.conf import settings
from django.db import models

from webapp.appending import AppendOnly
from webapp.projects.models import Project


class Event(AppendOnly):
    # None for what concerns an account alone.
    project = models.ForeignKey(Project, models.CASCADE, null=True, related_name="events")
    # None for a command on the server.
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, null=True, related_name="+")
    action = models.CharField(max_length=60)
    subject = models.TextField(blank=True)
    at = models.DateTimeField(auto_now_add=True)

    def __str__(self) -> str:
        return f"{self.action} {self.subject}"
