"""Who is calling the API."""

from datetime import timedelta
from typing import Any

from django.http import Http404
from django.utils import timezone
from rest_framework.authentication import BaseAuthentication, SessionAuthentication
from rest_framework.exceptions import AuthenticationFailed
from rest_framework.request import Request

from webapp import direct
from webapp.accounts.models import ApiToken, User
from webapp.tokens import bearer_digest

_NOTE_USE_EVERY = timedelta(minutes=1)
_BY_TOKEN = """
    JOIN accounts_apitoken AS token ON token.user_id = own.id
    WHERE token.sha256 = %s AND own.is_active
"""


class BearerToken(BaseAuthentication):
    def authenticate(self, request: Request) -> tuple[User, str] | None:
        if (sha256 := bearer_digest(request)) is None:
            return None
        now = timezone.now()
        more = "token.last_used_at > %s AS is_noted"
        user: Any = direct.first(User, _BY_TOKEN, now - _NOTE_USE_EVERY, sha256, more=more)
        if user is None:
            raise AuthenticationFailed
        if not user.is_noted:
            ApiToken.objects.filter(sha256=sha256).update(last_used_at=now)
        return user, sha256

    def authenticate_header(self, request: Request) -> str:
        return "Bearer"


class SignedIn(SessionAuthentication):
    def authenticate_header(self, request: Request) -> str:
        # Without a scheme DRF says 403, and a page could not tell "sign in" from "not allowed".
        return "Session"


def person(user: object) -> User:
    """Narrow `request.user`, which can also be a visitor or a worker."""
    if not isinstance(user, User):
        raise Http404
    return user
