"""Workers' tokens, and what the workers are doing."""

import hashlib
import secrets
from datetime import timedelta
from typing import Any

from django.utils import timezone
from rest_framework.authentication import BaseAuthentication
from rest_framework.request import Request

from webapp.jobs.models import Job, State, Worker
from webapp.projects.models import Project

ONLINE_WITHIN = timedelta(seconds=15)
NOTE_CONTACT_EVERY = timedelta(seconds=3)


def issue_token(name: str) -> tuple[Worker, str]:
    """Give a worker a new token, which revokes its last. Only the hash is kept."""
    token = secrets.token_urlsafe(32)
    fresh = {"token_sha256": _digest(token), "last_seen_at": None}
    worker, _ = Worker.objects.update_or_create(name=name, defaults=fresh)
    return worker, token


class WorkerToken(BaseAuthentication):
    def authenticate(self, request: Request) -> tuple[Worker, None] | None:
        scheme, _, token = request.headers.get("Authorization", "").partition(" ")
        worker = Worker.objects.filter(token_sha256=_digest(token)).first()
        if scheme != "Bearer" or worker is None:
            return None
        now = timezone.now()
        if worker.last_seen_at is None or now - worker.last_seen_at > NOTE_CONTACT_EVERY:
            Worker.objects.filter(pk=worker.pk).update(last_seen_at=now)
        return worker, None

    def authenticate_header(self, request: Request) -> str:
        return "Bearer"


def activity(project: Project) -> dict[str, Any]:
    online = Worker.objects.filter(last_seen_at__gt=timezone.now() - ONLINE_WITHIN)
    running = Job.objects.filter(state=State.RUNNING, worker__in=online)
    return {
        "workers_online": online.count(),
        "running": [
            {"photo": job.photo.name, "attempt": job.attempts, "progress": job.progress}
            for job in running.filter(photo__project=project).select_related("photo")
        ],
        "busy_elsewhere": running.exclude(photo__project=project).exists(),
    }


def _digest(token: str) -> str:
    return hashlib.sha256(token.encode()).hexdigest()
