"""Who is calling the API."""

from datetime import timedelta

from django.http import Http404
from django.utils import timezone
from rest_framework.authentication import BaseAuthentication, SessionAuthentication
from rest_framework.exceptions import AuthenticationFailed
from rest_framework.request import Request

from webapp.accounts.models import ApiToken, User
from webapp.tokens import bearer_digest

_NOTE_USE_EVERY = timedelta(minutes=1)


class BearerToken(BaseAuthentication):
    def authenticate(self, request: Request) -> tuple[User, ApiToken] | None:
        if (sha256 := bearer_digest(request)) is None:
            return None
        tokens = ApiToken.objects.filter(sha256=sha256, user__is_active=True)
        token = tokens.select_related("user").first()
        if token is None:
            raise AuthenticationFailed
        now = timezone.now()
        if token.last_used_at is None or now - token.last_used_at > _NOTE_USE_EVERY:
            tokens.update(last_used_at=now)
        return token.user, token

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
