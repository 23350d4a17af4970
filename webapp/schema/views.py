"""The OpenAPI document, and a page that shows it. They tell nothing of any project."""

from functools import cache
from typing import Any

from django.contrib.auth.decorators import login_not_required
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe

from inference.version import VERSION
from webapp.middleware import allow_images

_INTRODUCTION = (
    "Send `Authorization: Bearer TOKEN`, with a token from your account's page. Poses are in the "
    "map's own pixels, and never in latitude or longitude. Every error has a `code`, a `message` "
    "and a `hint`. Filters that are left out select every photo."
)


@cache
def openapi() -> dict[str, Any]:
    # Imported when asked for, so that the server starts without them.
    from drf_spectacular.generators import SchemaGenerator

    from webapp.schema.forms import COMPONENTS
    from webapp.schema.replies import DOCS

    whole = SchemaGenerator().get_schema(public=True)
    whole["components"]["schemas"] |= COMPONENTS
    whole["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
    info = {"title": "Crossfix", "version": VERSION, "description": _INTRODUCTION}
    return whole | {"info": info, "tags": [{"name": name} for name in DOCS]}


@login_not_required
@require_safe
def document(request: HttpRequest) -> HttpResponse:
    return JsonResponse(openapi())


@login_not_required
@require_safe
def docs(request: HttpRequest) -> HttpResponse:
    response = render(request, "api.html")
    allow_images(response, "data: blob:")
    return response
