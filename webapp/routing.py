"""Declares API calls. Each names its method, who may make it, and the shape of its data."""

from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any, Final, Literal

from django.conf import settings
from django.core.exceptions import PermissionDenied
from django.db import transaction
from django.http import Http404, HttpResponseBase
from rest_framework.exceptions import ParseError
from rest_framework.parsers import BaseParser
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.serializers import Serializer
from rest_framework.throttling import UserRateThrottle
from rest_framework.utils import json
from rest_framework.views import APIView

from webapp import limits, locks
from webapp.accounts.authentication import person
from webapp.accounts.models import User
from webapp.audit.services import record
from webapp.errors import Forbidden, TooLarge
from webapp.projects.access import membership_for
from webapp.projects.models import Can, Membership, Project
from webapp.shapes import parse

SERVER_ADMIN: Final = "server admin"
NOT_SERVER_ADMIN = "That needs the role of server admin."
Needs = Can | Literal["server admin"] | None


@dataclass(frozen=True)
class Call:
    request: Request
    user: User
    data: dict[str, Any]
    """Checked: the query of a GET or a raw PUT, or else the body."""
    membership: Membership | None

    @property
    def project(self) -> Project:
        if self.membership is None:
            raise Http404
        return self.membership.project

    def can(self, ability: Can) -> bool:
        return self.membership is not None and self.membership.can(ability)

    def record(self, action: str, subject: str = "") -> None:
        record(self.user, self.project if self.membership else None, action, subject)

    def require_session(self, deed: str) -> None:
        # Otherwise revoking a stolen token would not end the theft.
        if self.request.auth is not None:
            raise Forbidden(f"A token cannot {deed}.", "Sign in, and do it on the page.")


@dataclass(frozen=True)
class Endpoint:
    method: str
    needs: Needs
    shape: type[Serializer] | None
    act: Callable[..., Any]
    slow: bool
    raw: bool
    most_bytes: int

    @property
    def reads_query(self) -> bool:
        return self.method == "GET" or self.raw

    def answer(self, request: Request, **ids: Any) -> HttpResponseBase:
        """`act` returns a response, data for a 200, or None for a 204."""
        user, membership = person(request.user), None
        if isinstance(self.needs, Can):
            membership = membership_for(request, ids.pop("project_id"), self.needs)
        elif self.needs and not user.is_staff:
            raise PermissionDenied(NOT_SERVER_ADMIN)
        data = {}
        if self.shape:
            sent = request.query_params.dict() if self.reads_query else request.data
            data = parse(self.shape, sent)
        # A write and its audit entry stand or fall together.
        whole = not (self.method == "GET" or self.slow)
        with transaction.atomic() if whole else nullcontext():
            if whole and membership:
                locks.project(membership.project_id)
            reply = self.act(Call(request, user, data, membership), **ids)
        if isinstance(reply, HttpResponseBase):
            return reply
        return Response(reply, status=204 if reply is None else 200)


class JsonBody(BaseParser):
    """Each endpoint has a limit of its own. DRF's parser is held to the one for forms."""

    media_type = "application/json"

    def parse(self, stream: Any, media_type: Any = None, parser_context: Any = None) -> Any:
        request = parser_context["request"]
        endpoint = parser_context["view"].endpoints.get(request.method)
        most_bytes = endpoint.most_bytes if endpoint else limits.JSON_BYTES
        if int(request.META["CONTENT_LENGTH"]) > most_bytes:
            raise TooLarge(
                f"This call's JSON body may have {most_bytes // limits.MIB} MiB.",
                "Send it in parts, or upload large files to a project.",
            )
        try:
            return json.loads(stream.read())
        except ValueError as error:
            raise ParseError(f"The body is not JSON: {error}.") from error


class _Rate(UserRateThrottle):
    """Counted in each server process by itself."""

    def get_rate(self) -> str:
        return f"{settings.CALLS_A_MINUTE}/minute"


def endpoint(
    method: str,
    needs: Needs,
    shape: type[Serializer] | None = None,
    *,
    slow: bool = False,
    raw: bool = False,
    most_bytes: int = limits.JSON_BYTES,
) -> Callable[[Callable[..., Any]], Endpoint]:
    """With no `needs`, any account may call. A `slow` call opens its own transactions."""
    return lambda act: Endpoint(method, needs, shape, act, slow, raw, most_bytes)


def route(*endpoints: Endpoint, **options: Any) -> Callable[..., HttpResponseBase]:
    """One URL's view. `options` are APIView's."""

    def handler(each: Endpoint) -> Callable[..., HttpResponseBase]:
        return lambda _, request, **ids: each.answer(request, **ids)

    handlers = {each.method.lower(): handler(each) for each in endpoints}
    own = {"throttle_classes": [_Rate], "endpoints": {each.method: each for each in endpoints}}
    view: Any = type("Route", (APIView,), own | handlers | options)
    return view.as_view()


def created(data: Any) -> Response:
    return Response(data, status=201)
