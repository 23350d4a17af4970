"""Makes decisions and undoes them. Both add a row; neither changes one."""

import math
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from django.db import transaction
from django.db.models import OuterRef, Subquery
from django.utils import timezone

from localization.frames import PixelPose, angle_between
from webapp.accounts.models import User
from webapp.chunks import chunks
from webapp.errors import BadRequest, Conflict
from webapp.jobs import queue, references
from webapp.jobs.models import Job
from webapp.maps.models import Map
from webapp.photos import standing
from webapp.photos.models import Photo, Review
from webapp.projects.models import Project
from webapp.reviews.models import UNDO, Decision, Reason
from webapp.webhooks import events

_SAME_M, _SAME_HEIGHTS, _SAME_RAD = 5.0, 0.2, math.radians(10)
_MISPLACED = (Reason.WRONG_PLACE, Reason.WRONG_HEADING, Reason.LOOK_ALIKE, Reason.OFF_MAP)
_LOOK_AGAIN = "Look at it again."


def require_unchanged(photo: Photo, user: User, revision: int) -> None:
    if photo.revision != revision:
        last = photo.decisions.order_by("-id").first()
        cause = "has changed"
        if last is not None and last.revision > revision:
            cause = f"was reviewed by {last.user}"
        raise Conflict(f"{photo} {cause} since you opened it.", _LOOK_AGAIN)
    held = photo.held_until is not None and photo.held_until > timezone.now()
    if held and photo.held_by_id != user.pk:
        raise Conflict(f"{photo.held_by} is reviewing {photo}.", "Leave it to them.")


def draft(
    photo: Photo,
    job: Job | None,
    overhead: Map,
    verdict: str,
    rank: int | None = None,
    pose: PixelPose | None = None,
    camera: dict[str, Any] | None = None,
    **fields: Any,
) -> Decision:
    """A `pose` is the reviewer's own, and then `rank` only says whose camera it keeps."""
    candidates = list(job.candidates.all()) if job else []
    if rank is not None and not 1 <= rank <= len(candidates):
        raise BadRequest(f"{photo} has no candidate {rank}.", _LOOK_AGAIN)
    chosen, kind = candidates[rank - 1] if rank else None, job.camera_kind if job else None
    if pose is None and chosen:
        pose, camera = chosen.pose, standing.camera_for(photo, kind, chosen.details)
    elif pose is not None:
        # The fit's error was of the pose that the reviewer has moved away from.
        kept = standing.camera_for(photo, kind, chosen.details if chosen else {})
        camera, rank = camera or kept | {"error_m": None}, None
        verdict = Review.CORRECTED if verdict == Review.ACCEPTED else verdict
    height_m = camera["height_m"] if camera else 0
    right = [bool(pose and same_pose(overhead, pose, each.pose, height_m)) for each in candidates]
    # With no pose, a flag such as "blurred" does not say that the candidates are wrong.
    if pose is None and verdict == Review.FLAGGED and fields.get("reason") not in _MISPLACED:
        candidates, right = [], []
    result = (job and job.result) or {}
    return Decision(
        photo=photo,
        map=overhead,
        verdict=verdict,
        replaces_id=photo.decision_id,
        **asdict(pose) if pose else {},
        camera=camera if pose else None,
        rank=rank,
        negatives=[asdict(each.pose) for each, ok in zip(candidates, right, strict=True) if not ok],
        model=(result.get("model") or "")[:200],
        model_status=result.get("status", ""),
        first_was_right=next(iter(right), None),
        **fields,
    )


def same_pose(overhead: Map, first: PixelPose, second: PixelPose, height_m: float) -> bool:
    (a_m, a_rad), (b_m, b_rad) = map(overhead.frame.ground_pose, (first, second))
    near = math.dist(a_m, b_m) <= max(_SAME_M, _SAME_HEIGHTS * height_m)
    return near and angle_between(a_rad, b_rad) <= _SAME_RAD


@transaction.atomic
def enter(project: Project, drafts: Sequence[Decision]) -> None:
    _append(project, drafts, "id")


@transaction.atomic
def undo(project: Project, standing_now: Sequence[Decision], user: User) -> None:
    """What stood before each decision stands again."""
    rows = [
        Decision(photo_id=each.photo_id, map_id=each.map_id, user=user, verdict=UNDO, replaces=each)
        for each in standing_now
    ]
    _append(project, rows, "replaces__replaces")


def _append(project: Project, rows: Sequence[Decision], stands: str) -> None:
    """`stands` leads from each photo's new row to the decision that holds from now on."""
    revision = project.next_revision()
    for row in rows:
        row.revision = revision
    Decision.objects.bulk_create(rows)
    newest = Decision.objects.filter(photo=OuterRef("pk")).order_by("-id").values(stands)[:1]
    photo_ids = [row.photo_id for row in rows]
    for ids in chunks(photo_ids):
        photos = Photo.objects.filter(pk__in=ids)
        photos.update(decision=Subquery(newest), held_by=None, held_until=None)
    standing.restate(project, photo_ids)
    events.photos_decided(project.pk, photo_ids)
    # A result that leaned on a withdrawn reference would go on repeating its mistake.
    for ids in chunks(row.replaces_id for row in rows if row.replaces_id):
        queue.enqueue(project, references.leaning_on(ids))
