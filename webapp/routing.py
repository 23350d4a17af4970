"""Declares API calls. Each names its method, who may make it, and the shape of its data."""

from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any

from django.db import transaction
from django.http import Http404, HttpResponseBase
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.serializers import Serializer
from rest_framework.throttling import UserRateThrottle
from rest_framework.views import APIView

from webapp import limits
from webapp.accounts.authentication import person
from webapp.accounts.models import User
from webapp.audit.services import record
from webapp.errors import TooLarge
from webapp.projects.access import membership_for
from webapp.projects.models import Can, Membership, Project
from webapp.shapes import parse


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


@dataclass(frozen=True)
class Endpoint:
    method: str
    needs: Can | None
    shape: type[Serializer] | None
    act: Callable[..., Any]
    slow: bool
    raw: bool

    def answer(self, request: Request, **ids: Any) -> HttpResponseBase:
        """`act` returns a response, data for a 200, or None for a 204."""
        membership = self.needs and membership_for(request, ids.pop("project_id"), self.needs)
        reads = self.method == "GET"
        data = {}
        if not self.raw and not request.content_type.startswith("multipart/"):
            _require_small(request)
        if self.shape:
            sent = request.query_params.dict() if reads or self.raw else request.data
            data = parse(self.shape, sent)
        # A write and its audit entry stand or fall together.
        with nullcontext() if reads or self.slow else transaction.atomic():
            reply = self.act(Call(request, person(request.user), data, membership), **ids)
        if isinstance(reply, HttpResponseBase):
            return reply
        return Response(reply, status=204 if reply is None else 200)


class _Rate(UserRateThrottle):
    """Counted in each server process by itself."""

    def get_rate(self) -> str:
        return f"{limits.CALLS_A_MINUTE}/minute"


def _require_small(request: Request) -> None:
    if int(request.META.get("CONTENT_LENGTH") or 0) > limits.JSON_BYTES:
        most = limits.JSON_BYTES // limits.MIB
        raise TooLarge(f"A JSON body may have {most} MiB.", "Send it in parts.")


def endpoint(
    method: str,
    needs: Can | None,
    shape: type[Serializer] | None = None,
    *,
    slow: bool = False,
    raw: bool = False,
) -> Callable[[Callable[..., Any]], Endpoint]:
    """`needs` is None outside projects. A `slow` call opens its own, shorter, transactions."""
    return lambda act: Endpoint(method, needs, shape, act, slow, raw)


def route(*endpoints: Endpoint, **settings: Any) -> Callable[..., HttpResponseBase]:
    """One URL's view. `settings` are APIView's."""

    def handler(each: Endpoint) -> Callable[..., HttpResponseBase]:
        return lambda _, request, **ids: each.answer(request, **ids)

    handlers = {each.method.lower(): handler(each) for each in endpoints}
    view: Any = type("Route", (APIView,), {"throttle_classes": [_Rate], **handlers, **settings})
    return view.as_view()


def created(data: Any) -> Response:
    return Response(data, status=201)
