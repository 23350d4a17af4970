from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe

from inference.broker import broker_name
from inference.version import VERSION
from webapp.accounts.authentication import person
from webapp.routing import NOT_SERVER_ADMIN
from webapp.webhooks.models import AllowedOrigin
from webapp.workers import fleet
from webapp.workers.api import tokens_json


@require_safe
def server_page(request: HttpRequest) -> HttpResponse:
    if not person(request.user).is_staff:
        raise PermissionDenied(NOT_SERVER_ADMIN)
    waiting = fleet.waiting()
    context = {
        "workers": fleet.workers_json(),
        "calls": waiting["calls"].total(),
        "jobs": waiting["jobs"].total(),
        "unserved": fleet.unserved(waiting),
        "tokens": tokens_json(),
        "origins": AllowedOrigin.objects.order_by("origin"),
        "broker": broker_name(),
        "version": VERSION,
    }
    return render(request, "server.html", context)
