"""The fleet, as the server's admins see it."""

from typing import Any

from django.shortcuts import get_object_or_404
from rest_framework import serializers
from rest_framework.response import Response

from webapp.routing import SERVER_ADMIN, Call, created, endpoint
from webapp.shapes import Shape
from webapp.workers import fleet
from webapp.workers.models import WorkerToken


class NewWorkerToken(Shape):
    name = serializers.CharField(max_length=80)


@endpoint("GET", SERVER_ADMIN)
def list_workers(call: Call) -> dict[str, Any]:
    queued = {name: counts.total() for name, counts in fleet.waiting().items()}
    return {"workers": fleet.workers_json(), "queued": queued}


@endpoint("GET", SERVER_ADMIN)
def list_worker_tokens(call: Call) -> dict[str, Any]:
    return {"tokens": tokens_json()}


@endpoint("POST", SERVER_ADMIN, NewWorkerToken)
def create_worker_token(call: Call) -> Response:
    call.require_session("make tokens")
    token, secret = fleet.issue_token(call.data["name"])
    call.record("made a worker token", token.name)
    return created(_token_json(token) | {"token": secret})


@endpoint("DELETE", SERVER_ADMIN, slow=True)
def revoke_worker_token(call: Call, token_id: int) -> None:
    token = get_object_or_404(WorkerToken, pk=token_id, is_local=False)
    fleet.revoke(token, "the worker's token was revoked")
    call.record("revoked a worker token", token.name)


def tokens_json() -> list[dict[str, Any]]:
    return list(map(_token_json, WorkerToken.objects.filter(is_local=False).order_by("name")))


def _token_json(token: WorkerToken) -> dict[str, Any]:
    return {"id": token.pk, "name": token.name, "created_at": token.created_at}
