from typing import Any

from django.contrib.auth import update_session_auth_hash
from django.shortcuts import get_object_or_404
from rest_framework import serializers
from rest_framework.response import Response

from webapp.accounts import forms, services
from webapp.accounts.models import ApiToken
from webapp.routing import Call, created, endpoint
from webapp.shapes import Shape


class NewToken(Shape):
    name = serializers.CharField(max_length=120)


class Proven(Shape):
    password = serializers.CharField(max_length=1000, trim_whitespace=False)


class NewEmail(Proven):
    email = serializers.CharField(max_length=254, allow_blank=True)


class NewPassword(Proven):
    new_password = serializers.CharField(max_length=1000, trim_whitespace=False)


@endpoint("GET", None)
def show_account(call: Call) -> dict[str, Any]:
    user = call.user
    return {
        **{name: getattr(user, name) for name in ("id", "username", "email")},
        "server_admin": user.is_staff,
        "events": list(services.recent_events(user).values("at", "action", "subject")),
    }


# These two are `slow` so that a wrong password still counts, though the call is refused.
@endpoint("PATCH", None, NewEmail, slow=True)
def change_email(call: Call) -> None:
    form = forms.EmailForm(call.data, request=call.request._request)
    services.check(form)
    services.set_email(call.user, form.cleaned_data["email"])


@endpoint("POST", None, NewPassword, slow=True)
def change_password(call: Call) -> None:
    new = dict.fromkeys(("new_password1", "new_password2"), call.data["new_password"])
    sent = new | {"old_password": call.data["password"]}
    form = forms.ChangePasswordForm(call.user, sent, request=call.request._request)
    services.check(form)
    form.save()
    if call.request.auth is None:
        update_session_auth_hash(call.request._request, call.user)
    call.record("changed the password")


@endpoint("GET", None)
def list_tokens(call: Call) -> dict[str, Any]:
    return {"tokens": list(map(_token_json, call.user.tokens.order_by("id")))}


@endpoint("POST", None, NewToken)
def create_token(call: Call) -> Response:
    call.require_session("make tokens")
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
