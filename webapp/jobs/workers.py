"""Workers' tokens, and what the workers are doing."""

from datetime import timedelta
from typing import Any

from django.utils import timezone
from rest_framework.authentication import BaseAuthentication
from rest_framework.request import Request

from webapp.jobs.models import Job, State, Worker
from webapp.projects.models import Project
from webapp.tokens import bearer_digest, new_token

ONLINE_WITHIN = timedelta(seconds=15)
NOTE_CONTACT_EVERY = timedelta(seconds=3)


def issue_token(name: str) -> tuple[Worker, str]:
    """Give a worker a new token, which revokes its last. Only the hash is kept."""
    token, sha256 = new_token()
    fresh = {"token_sha256": sha256, "last_seen_at": None}
    worker, _ = Worker.objects.update_or_create(name=name, defaults=fresh)
    return worker, token


class WorkerToken(BaseAuthentication):
    def authenticate(self, request: Request) -> tuple[Worker, None] | None:
        worker = Worker.objects.filter(token_sha256=bearer_digest(request)).first()
        if worker is None:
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
