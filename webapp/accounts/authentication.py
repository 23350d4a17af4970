"""Who is calling the API."""

from django.http import Http404
from rest_framework.authentication import SessionAuthentication
from rest_framework.request import Request

from webapp.accounts.models import User


class SignedIn(SessionAuthentication):
    def authenticate_header(self, request: Request) -> str:
        # Without a scheme DRF says 403, and a page could not tell "sign in" from "not allowed".
        return "Session"


def person(user: object) -> User:
    """Narrow `request.user`, which can also be a visitor or a worker."""
    if not isinstance(user, User):
        raise Http404
    return user
