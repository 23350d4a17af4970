"""The JSON forms of decisions and marks."""

from dataclasses import asdict
from typing import Any

from webapp.maps.models import Map
from webapp.photos import standing
from webapp.reviews.models import Decision, Mark


def decision_json(decision: Decision) -> dict[str, Any]:
    fields = ("id", "at", "verdict", "rank", "negatives", "reason", "note", "model")
    return {
        **{name: getattr(decision, name) for name in fields},
        "user": decision.user.username,
        "user_id": decision.user_id,
        "map": decision.map_id,
        "map_version": decision.map.version,
        "pose": decision.pose and asdict(decision.pose),
        "sample": decision.sample_id,
    }


def mark_json(mark: Mark, overhead: Map | None) -> dict[str, Any]:
    """`line` is the sightline from the camera, and `point` where that meets the ground."""
    photo, line, point = mark.photo, None, None
    if posed := overhead and standing.posed(photo, overhead):
        sight = posed.sightline((mark.u, mark.v))
        line = {"x": photo.x, "y": photo.y, "theta": sight.theta}
        # A guessed height or tilt would give a point that only looks measured.
        if sight.xy_px is not None and mark.on_ground and "guessed" not in (photo.camera or {}):
            x, y = sight.xy_px.round(2).tolist()
            point = {"x": x, "y": y, "distance_m": round(sight.distance_m or 0, 2)}
    return {
        **{name: getattr(mark, name) for name in ("id", "at", "u", "v", "on_ground", "note")},
        "photo": photo.pk,
        "user": mark.user.username,
        "line": line,
        "point": point,
    }
