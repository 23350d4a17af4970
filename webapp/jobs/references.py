"""The reviewed photos that a job may lean on, and what follows when one is withdrawn."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import asdict, replace
from functools import lru_cache
from typing import Any

from django.db.models import F, QuerySet

from localization.options import LocateOptions
from localization.query import AIR_HEIGHT_M
from webapp import direct
from webapp.jobs.models import Job, Kind
from webapp.photos import overrides
from webapp.photos.models import Photo, Review
from webapp.projects.models import Project

# A worker reads each once, so these bound the wait after thousands are accepted in bulk.
_NEAREST, _NEWEST = 100, 500
_POSED = [Review.ACCEPTED, Review.CORRECTED, Review.FLAGGED]
_ANY_POSED = "WHERE project_id = %s AND review IN (%s, %s, %s) AND deletion_id IS NULL LIMIT 1"


def usable(project: Project) -> QuerySet[Photo]:
    return project.photos.filter(review__in=_POSED, trusted=True, has_picture=True)


def for_job(job: Job) -> list[Photo]:
    if not direct.count(Photo, _ANY_POSED, job.photo.project_id, *_POSED):
        return []
    photos = usable(job.photo.project)
    # A photo would match itself, and the model would get the credit.
    others = photos.exclude(pk=job.photo_id) if job.kind == Kind.LOCATE else photos
    return offered(others, _expected_at(job))


def offered(photos: QuerySet[Photo], centre: Sequence[float] | None) -> list[Photo]:
    if centre is None:
        ids = photos.order_by("-decision").values_list("id", flat=True)[:_NEWEST]
    else:
        across, down = F("x") - centre[0], F("y") - centre[1]
        ids = photos.order_by(across * across + down * down).values_list("id", flat=True)[:_NEAREST]
    # From the air a pose is carried through the camera's height and tilt, which need a fit.
    return [each for each in photos.filter(pk__in=list(ids)) if _fitted(each) != {}]


def reference_json(photo: Photo) -> dict[str, Any]:
    return {
        "id": str(photo.decision_id),
        "name": photo.name,
        "sha256": photo.sha256,
        "pose": {"x": photo.x, "y": photo.y, "theta": photo.theta},
        "fitted": _fitted(photo),
        "options": _options_json(overrides.camera_options(photo)),
    }


def all_stand(decision_ids: Collection[int]) -> bool:
    wanted = set(decision_ids)
    return not wanted or Photo.everything.filter(decision__in=wanted).count() == len(wanted)


def leaning_on(decision_ids: Iterable[int]) -> list[int]:
    """The photos whose latest results were found with the help of these decisions."""
    jobs = Job.objects.filter(is_latest=True, leans_on__in=decision_ids)
    return list(jobs.values_list("photo", flat=True).distinct())


@lru_cache(64)
def _options_json(options: LocateOptions) -> dict[str, Any]:
    return asdict(replace(options, ignore_priors=True))


def _expected_at(job: Job) -> tuple[float, float] | None:
    if area_px := job.options.get("area_px"):
        return (area_px[0] + area_px[2]) / 2, (area_px[1] + area_px[3]) / 2
    x, y = job.photo.gps_x, job.photo.gps_y
    if x is None or y is None or job.photo.off_map or job.options.get("ignore_priors"):
        return None
    return x, y


def _fitted(photo: Photo) -> dict[str, Any] | None:
    """None on the ground, and empty for a photo from the air that cannot anchor another."""
    camera = photo.camera or {}
    if camera["kind"] != "drone" and camera["height_m"] < AIR_HEIGHT_M:
        return None
    return camera if camera["kind"] == "drone" and camera.get("error_m") else {}
