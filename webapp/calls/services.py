"""Takes a single call in, and keeps its answer."""

import hashlib
import time
from contextlib import suppress
from dataclasses import asdict, dataclass
from datetime import timedelta
from typing import Any

from django.utils import timezone

from localization.errors import BadOption, ScaleNeeded
from localization.frames import MapFrame
from localization.maps import open_map
from localization.options import LocateOptions
from localization.photos import read_photo
from localization.positions import Position
from localization.priors import Prior
from webapp import bells, limits, storage
from webapp.accounts.models import User
from webapp.calls.models import SingleCall, calls_folder
from webapp.errors import TooFast
from webapp.jobs.models import State
from webapp.maps.models import Map

KEPT_FOR = timedelta(days=1)
_FRAMES_KEPT = 256
# Reading a map's frame takes longer than all the rest, and callers send one map again and again.
_frames: dict[tuple[str, float | None], MapFrame] = {}


@dataclass(frozen=True)
class SentMap:
    content: bytes
    metres_per_pixel: float | None


def submit(
    user: User,
    photo: bytes,
    overhead: Map | SentMap,
    options: LocateOptions,
    position: Position | None,
    queue: str = "",
) -> SingleCall:
    """Refuses at once whatever the files' headers show to be wrong."""
    unfinished = SingleCall.objects.filter(user=user, state__in=[State.QUEUED, State.RUNNING])
    if unfinished.count() >= limits.OPEN_CALLS:
        raise TooFast(
            f"You have {limits.OPEN_CALLS} calls waiting for a worker.",
            "Wait for their results, or upload the photos to a project.",
        )
    call = SingleCall(user=user, queue=queue, options=asdict(options))
    call.photo_sha256 = hashlib.sha256(photo).hexdigest()
    call.position = position and asdict(position)
    with storage.new_folder(call.folder):
        call.photo_path.write_bytes(photo)
        tags = read_photo(call.photo_path).tags
        if isinstance(overhead, Map):
            call.map, frame = overhead, overhead.frame
        else:
            frame = _take_map(call, overhead)
        if position and position.xy_px is None and frame.crs_wkt is None:
            raise BadOption(
                "The map has no georeference, so a prior on the globe cannot be used.",
                "Give the prior as x, y and theta in its pixels.",
            )
        prior = Prior.of(frame, position.over(tags) if position else tags, options)
        call.expected_px = _expected_px(prior)
        storage.publish(call.folder)
        call.save()
    bells.ring(bells.WORK)
    return call


def store(call: SingleCall, result: dict[str, Any]) -> None:
    """Sets `call.result`, which the caller saves."""
    private = ("photo", "heat", "references")
    call.result = {"candidates": []} | {k: v for k, v in result.items() if k not in private}
    bells.ring(call.topic)
    storage.remove_after_commit(call.folder)


def forget_old() -> None:
    old = SingleCall.objects.filter(created_at__lt=timezone.now() - KEPT_FOR)
    for call in old.exclude(state=State.DONE):
        storage.remove_after_commit(call.folder)
    old.delete()
    # Those that a kill left behind.
    for folder in calls_folder().glob("*"):
        with suppress(FileNotFoundError):
            if folder.stat().st_mtime < time.time() - 2 * KEPT_FOR.total_seconds():
                storage.remove_after_commit(folder)


def _take_map(call: SingleCall, sent: SentMap) -> MapFrame:
    call.map_path.write_bytes(sent.content)
    call.map_sha256 = hashlib.sha256(sent.content).hexdigest()
    call.metres_per_pixel = sent.metres_per_pixel
    key = call.map_sha256, sent.metres_per_pixel
    if (frame := _frames.get(key)) is None:
        try:
            with open_map(call.map_path, sent.metres_per_pixel, {}, "satellite_image") as opened:
                frame = opened.frame
        except ScaleNeeded as error:
            raise ScaleNeeded(error.message, "Send metres_per_pixel with it.") from error
        if len(_frames) >= _FRAMES_KEPT:
            _frames.clear()
        _frames[key] = frame
    return frame


def _expected_px(prior: Prior) -> list[float] | None:
    if prior.area_px:
        return [sum(prior.area_px[::2]) / 2, sum(prior.area_px[1::2]) / 2]
    if prior.xy_m is None:
        return None
    pose = prior.frame.pixel_pose(prior.xy_m, 0)
    on_map = 0 <= pose.x <= prior.frame.width and 0 <= pose.y <= prior.frame.height
    return [pose.x, pose.y] if on_map else None
