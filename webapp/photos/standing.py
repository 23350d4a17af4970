"""Works out where each photo stands, from its latest job and its decision."""

from collections.abc import Iterable
from dataclasses import astuple
from typing import Any

import numpy as np

from localization.frames import PixelPose
from localization.posed import CAMERA_FIELDS, Posed, camera_of, guessed_camera
from webapp.chunks import chunks
from webapp.jobs.models import Candidate, Job, State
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
        latest = Job.objects.filter(photo__in=ids, is_latest=True).defer("heat", "options")
        jobs = {job.photo_id: job for job in latest if overhead and job.map_id == overhead.pk}
        done = [job.pk for job in jobs.values() if job.result]
        firsts = {each.job_id: each for each in Candidate.objects.filter(job__in=done, rank=1)}
        for photo in photos:
            job = jobs.get(photo.pk)
            photo.revision = revision
            _restate(photo, overhead, job, firsts.get(job.pk) if job else None)
        _save(photos, _DERIVED)


def place_tags(project: Project, photo_ids: Iterable[int]) -> None:
    """Put the photos' GPS positions on the current map."""
    overhead = current_map(project)
    for ids in chunks(photo_ids):
        photos = list(project.photos.filter(pk__in=ids))
        for photo in photos:
            photo.gps_x, photo.gps_y, photo.off_map = None, None, False
        tagged = [photo for photo in photos if photo.description["lat"] is not None]
        if overhead and overhead.crs_wkt and tagged:
            lon, lat = np.array([(p.description["lon"], p.description["lat"]) for p in tagged]).T
            frame = overhead.frame
            xy_px = np.nan_to_num(frame.from_lon_lat(lon, lat), nan=1e9).clip(-1e9, 1e9)
            outside_px = xy_px - xy_px.clip(0, (frame.width, frame.height))
            outside_m = np.linalg.norm(outside_px * frame.metres_per_pixel, axis=1)
            for photo, (x, y), away_m in zip(tagged, xy_px, outside_m, strict=True):
                photo.gps_x, photo.gps_y, photo.off_map = x, y, bool(away_m > _OFF_MAP_M)
        _save(photos, ["gps_x", "gps_y", "off_map"])


def camera_for(photo: Photo, kind: str | None, details: dict[str, Any]) -> dict[str, Any]:
    """From a candidate's `details`, or from the photo's tags where there are none."""
    if kind is None or not all(name in details for name in CAMERA_FIELDS):
        return guessed_camera(photo.description, overrides.profile_of(photo))
    error_m = (details.get("ellipse") or {}).get("major_m")
    return {"kind": kind, **{name: details[name] for name in CAMERA_FIELDS}, "error_m": error_m}


def posed_at(photo: Photo, overhead: Map, pose: PixelPose, camera: dict[str, Any]) -> Posed:
    lens = camera_of(photo.description, camera["kind"], camera)
    return Posed.at(overhead.frame, lens, pose, overrides.profile_of(photo))


def posed(photo: Photo, overhead: Map) -> Posed | None:
    """None unless the model or a reviewer stands behind the pose."""
    if photo.trusted and photo.pose and photo.camera:
        return posed_at(photo, overhead, photo.pose, photo.camera)
    return None


def _restate(photo: Photo, overhead: Map | None, job: Job | None, first: Candidate | None) -> None:
    photo.status = _status(overhead, job)
    photo.queue_rank = _queue_rank(photo.status, first)
    photo.review, photo.camera, pose = Review.PENDING, None, None
    if decision := photo.decision:
        pose = decision.pose and overhead and overhead.carry(decision.pose, decision.map)
        # "None of these" spoke of the candidates on one map, and a pose must reach this one.
        if pose or (overhead and not decision.pose and overhead.sha256 == decision.map.sha256):
            photo.review, photo.camera = decision.verdict, decision.camera
    photo.trusted = pose is not None
    if photo.review == Review.PENDING and job and first and photo.status != Status.FAILED:
        pose, photo.trusted = first.pose, photo.status == Status.LOCATED
        photo.camera = camera_for(photo, job.camera_kind, first.details)
    photo.x, photo.y, photo.theta = astuple(pose) if pose else (None, None, None)
    photo.reach_px = 0
    if overhead and photo.trusted and photo.camera:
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


def _save(photos: list[Photo], fields: list[str]) -> None:
    # An upsert, which is many times faster than bulk_update's CASE expressions.
    Photo.everything.bulk_create(
        photos, update_conflicts=True, unique_fields=["id"], update_fields=fields
    )
