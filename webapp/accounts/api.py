from typing import Any

from django.shortcuts import get_object_or_404
from rest_framework import serializers
from rest_framework.response import Response

from webapp.accounts import services
from webapp.accounts.models import ApiToken
from webapp.errors import Forbidden
from webapp.routing import Call, created, endpoint
from webapp.shapes import Shape


class NewToken(Shape):
    name = serializers.CharField(max_length=120)


@endpoint("GET", None)
def list_tokens(call: Call) -> dict[str, Any]:
    return {"tokens": list(map(_token_json, call.user.tokens.order_by("id")))}


@endpoint("POST", None, NewToken)
def create_token(call: Call) -> Response:
    # Otherwise revoking a stolen token would not end the theft.
    if call.request.auth is not None:
        raise Forbidden("A token cannot make tokens.", "Make one on your account's page.")
    token, secret = services.create_token(call.user, call.data["name"])
    return created(_token_json(token) | {"token": secret})


@endpoint("DELETE", None)
def revoke_token(call: Call, token_id: int) -> None:
    token = get_object_or_404(call.user.tokens, pk=token_id)
    call.record("revoked a token", token.name)
    token.delete()


def _token_json(token: ApiToken) -> dict[str, Any]:
    return {
        "id": token.pk,
        "name": token.name,
        "created_at": token.created_at,
        "last_used_at": token.last_used_at,
    }
