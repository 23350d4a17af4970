"""Works out where each photo stands, from its latest job and its decision."""

from collections.abc import Iterable
from dataclasses import astuple
from typing import Any

import numpy as np

from localization.arrays import Floats
from localization.frames import PixelPose
from localization.posed import CAMERA_FIELDS, Posed, camera_of, guessed_camera
from localization.tags import Tags
from webapp import direct
from webapp.chunks import chunks
from webapp.jobs.models import DRAWN, Candidate, Job, State
from webapp.maps.models import Map, current_map
from webapp.photos import overrides
from webapp.photos.models import Photo, Review, Status
from webapp.projects.models import Project

_DERIVED = [
    "revision",
    "status",
    "review",
    "queue_rank",
    "x",
    "y",
    "theta",
    "trusted",
    "reach_px",
    "camera",
]
# GPS is often this far out, so a tag just beside the map is no cause for a warning.
_OFF_MAP_M = 30.0


def restate(project: Project, photo_ids: Iterable[int]) -> None:
    """Call it in the transaction that changed a job, a decision or the map."""
    revision, overhead = project.next_revision(), current_map(project)
    for ids in chunks(photo_ids):
        photos = list(project.photos.filter(pk__in=ids).prefetch_related("decision__map"))
        latest = Job.objects.filter(photo__in=ids, is_latest=True).defer(*DRAWN, "options")
        jobs = {job.photo_id: job for job in latest if overhead and job.map_id == overhead.pk}
        done = [job.pk for job in jobs.values() if job.result]
        firsts = {each.job_id: each for each in Candidate.objects.filter(job__in=done, rank=1)}
        for photo in photos:
            job = jobs.get(photo.pk)
            photo.revision = revision
            _restate(photo, overhead, job, firsts.get(job.pk) if job else None)
        save_fields(photos, _DERIVED)


def note_running(photo: Photo) -> None:
    """Nothing else about a photo changes when its latest job leaves the queue."""
    direct.swap(photo, {}, {"status": Status.RUNNING, "revision": photo.project.next_revision()})


def place_tags(project: Project, photo_ids: Iterable[int]) -> None:
    """Put the photos' GPS positions on the current map."""
    overhead = current_map(project)
    for ids in chunks(photo_ids):
        photos = list(project.photos.filter(pk__in=ids))
        set_places(photos, overhead)
        save_fields(photos, ["gps_x", "gps_y", "off_map"])


def set_places(photos: list[Photo], overhead: Map | None) -> None:
    """As `place_tags`, without saving."""
    places_px = np.full((len(photos), 2), np.nan)
    outside_m = np.zeros(len(photos))
    if overhead:
        places_px = _hinted_px(overhead, [photo.hints_on(overhead) for photo in photos])
        outside_px = places_px - places_px.clip(0, (overhead.width, overhead.height))
        outside_m = np.linalg.norm(outside_px * overhead.frame.metres_per_pixel, axis=1)
    for photo, (x, y), away_m in zip(photos, places_px.tolist(), outside_m, strict=True):
        photo.gps_x, photo.gps_y = (None, None) if np.isnan(x) else (x, y)
        photo.off_map = bool(away_m > _OFF_MAP_M)


def _hinted_px(overhead: Map, hints: list[Tags]) -> Floats:
    """(photos, 2), with NaN for those that have no place."""
    places_px = np.array([each.xy_px or (None, None) for each in hints], float).reshape(-1, 2)
    on_globe = [index for index, each in enumerate(hints) if each.lat is not None]
    if on_globe and overhead.crs_wkt:
        lon, lat = np.array([(hints[index].lon, hints[index].lat) for index in on_globe]).T
        xy_px = np.nan_to_num(overhead.frame.from_lon_lat(lon, lat), nan=1e9)
        places_px[on_globe] = xy_px.clip(-1e9, 1e9)
    return places_px


def camera_for(photo: Photo, kind: str | None, details: dict[str, Any]) -> dict[str, Any]:
    """From a candidate's `details`, or from the photo's tags where there are none."""
    if not photo.has_picture:
        # It sees all round, whatever camera its profile is of.
        own = {"height_m": details["height_m"]} if details.get("height_m", 0) > 0.1 else {}
        return guessed_camera(photo.description, None) | own | {"of_scan": True}
    if kind is None or not all(name in details for name in CAMERA_FIELDS):
        return guessed_camera(photo.description, overrides.profile_of(photo))
    error_m = (details.get("ellipse") or {}).get("major_m")
    return {"kind": kind, **{name: details[name] for name in CAMERA_FIELDS}, "error_m": error_m}


def posed_at(photo: Photo, overhead: Map, pose: PixelPose, camera: dict[str, Any]) -> Posed:
    lens = camera_of(photo.description, camera["kind"], camera)
    return Posed.at(overhead.frame, lens, pose, overrides.profile_of(photo))


def posed(photo: Photo, overhead: Map) -> Posed | None:
    """None unless it has a picture, and the model or a reviewer stands behind the pose."""
    if photo.trusted and photo.pose and photo.camera and photo.has_picture:
        return posed_at(photo, overhead, photo.pose, photo.camera)
    return None


def _restate(photo: Photo, overhead: Map | None, job: Job | None, first: Candidate | None) -> None:
    photo.status = _status(overhead, job)
    photo.queue_rank = _queue_rank(photo.status, first)
    photo.review, photo.camera, pose = Review.PENDING, None, None
    if decision := photo.decision:
        pose = decision.pose and overhead and overhead.carry(decision.pose, decision.map)
        # "None of these" spoke of the candidates on one map, and a pose must reach this one.
        if pose or (overhead and not decision.pose and overhead.shows_the_same_as(decision.map)):
            photo.review, photo.camera = decision.verdict, decision.camera
            # Its scan was reviewed before the photo came.
            if photo.has_picture and photo.camera and photo.camera.get("of_scan"):
                kind, details = (job.camera_kind, first.details) if job and first else (None, {})
                photo.camera = camera_for(photo, kind, details) | {"error_m": None}
    photo.trusted = pose is not None
    if photo.review == Review.PENDING and job and first and photo.status != Status.FAILED:
        pose, photo.trusted = first.pose, photo.status == Status.LOCATED
        photo.camera = camera_for(photo, job.camera_kind, first.details)
    photo.x, photo.y, photo.theta = astuple(pose) if pose else (None, None, None)
    photo.reach_px = 0
    if overhead and photo.trusted and photo.camera and photo.has_picture:
        camera = camera_of(photo.description, photo.camera["kind"], photo.camera)
        pixel_m = min(overhead.geometry["metres_per_pixel"])
        photo.reach_px = Posed(overhead.frame, camera).seen_m / pixel_m


def _status(overhead: Map | None, job: Job | None) -> str:
    if job is None:
        return Status.CANCELLED if overhead else Status.WAITING
    if job.result:
        return str(job.result["status"])
    return Status.RUNNING if job.state == State.RUNNING else Status.QUEUED


def _queue_rank(status: str, first: Candidate | None) -> float | None:
    """Uncertain photos, then failed ones, then located ones; the least confident first."""
    starts: dict[str, int] = {Status.UNCERTAIN: 0, Status.FAILED: 2, Status.LOCATED: 4}
    return starts[status] + (first.confidence_pose if first else 0) if status in starts else None


def save_fields(photos: list[Photo], fields: list[str]) -> None:
    if len(photos) == 1:
        direct.swap(photos[0], {}, {name: getattr(photos[0], name) for name in fields})
        return
    # An upsert, which is many times faster than bulk_update's CASE expressions.
    Photo.everything.bulk_create(
        photos, update_conflicts=True, unique_fields=["id"], update_fields=fields
    )
