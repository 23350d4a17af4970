"""What webhooks are told. Call these in the transaction that made the change."""

from collections.abc import Iterable, Iterator
from typing import Any

from django.urls import reverse
from django.utils import timezone
from rest_framework.renderers import JSONRenderer

from webapp import bells
from webapp.chunks import chunks
from webapp.jobs.models import Job
from webapp.jobs.results import result_json
from webapp.maps.models import Map
from webapp.photos.models import Photo
from webapp.webhooks.models import Delivery, Webhook

Json = dict[str, Any]


def photos_finished(project_id: int, jobs: Iterable[Job]) -> None:
    news = (
        _about(job.photo) | {"map": job.map_id, "result": result_json(job, job.photo.name)}
        for job in jobs
    )
    _tell(project_id, "photo.finished", news)


def photos_decided(project_id: int, photo_ids: Iterable[int]) -> None:
    def news() -> Iterator[Json]:
        overhead = Map.objects.filter(project=project_id, is_current=True).first()
        for ids in chunks(photo_ids):
            for photo in Photo.objects.filter(pk__in=ids).order_by("id"):
                pose = photo.pose and {"x": photo.x, "y": photo.y, "theta": photo.theta}
                standing = {"review": photo.review, "pose": pose, "trusted": photo.trusted}
                yield _about(photo) | {"map": overhead and overhead.pk, **standing}

    _tell(project_id, "photo.decided", news())


def ping(webhook: Webhook) -> None:
    _enter([webhook], "ping", [{"project": webhook.project_id}])


def _about(photo: Photo) -> Json:
    url = reverse("api-photo", args=[photo.project_id, photo.pk])
    return {
        "project": photo.project_id,
        "photo": {"id": photo.pk, "name": photo.name, "sha256": photo.sha256, "url": url},
    }


def _tell(project_id: int, event: str, news: Iterable[Json]) -> None:
    """`news` is lazy, and is not read unless somebody listens."""
    if webhooks := [w for w in Webhook.objects.filter(project=project_id) if event in w.events]:
        _enter(webhooks, event, news)


def _enter(webhooks: list[Webhook], event: str, news: Iterable[Json]) -> None:
    now = timezone.now()
    bodies = (JSONRenderer().render({"type": event, "timestamp": now, "data": n}) for n in news)
    Delivery.objects.bulk_create(
        (
            Delivery(webhook=webhook, event=event, body=body.decode(), due_at=now)
            for body in bodies
            for webhook in webhooks
        ),
        batch_size=500,
    )
    bells.ring(bells.WEBHOOKS)
