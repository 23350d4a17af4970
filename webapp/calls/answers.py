"""A single call's reply, which is the same over HTTP and over the socket."""

from typing import Any
from uuid import UUID

from webapp.calls.models import SingleCall
from webapp.error_replies import status_of
from webapp.waiting import Answer

BEST_FIELDS = ("retrieval_score", "pose_3dof", "confidence_retrieval", "confidence_pose")


def final_answer(key: UUID) -> Answer | None:
    """None until the call has its result."""
    rows = SingleCall.objects.filter(key=key)
    for result in filter(None, rows.values_list("result", flat=True)):
        best: dict[str, Any] = next(iter(result["candidates"]), {})
        body = {"id": key, **{name: best.get(name) for name in BEST_FIELDS}, **result}
        return status_of(result["error"]["code"]) if result["status"] == "failed" else 200, body
    return None
