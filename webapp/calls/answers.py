"""A single call's reply, which is the same over HTTP and over the socket."""

from typing import Any

from webapp.calls.models import SingleCall
from webapp.error_replies import status_of
from webapp.waiting import Answer

BEST_FIELDS = ("retrieval_score", "pose_3dof", "confidence_retrieval", "confidence_pose")


def answer_of(call: SingleCall) -> Answer | None:
    """None until the call has its result."""
    if (result := call.result) is None:
        return None
    best: dict[str, Any] = next(iter(result["candidates"]), {})
    body = {"id": call.key, **{name: best.get(name) for name in BEST_FIELDS}, **result}
    return Answer(status_of(result["error"]["code"]) if result["status"] == "failed" else 200, body)


def look_up(call: SingleCall) -> Answer | None:
    fresh = SingleCall.objects.filter(pk=call.pk).only("key", "result").first()
    return answer_of(fresh) if fresh else None
