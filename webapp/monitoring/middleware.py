"""Counts and logs each request, and answers probes."""

import logging
import os
import secrets
import time

from django.conf import settings
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.utils.crypto import constant_time_compare
from prometheus_client import CONTENT_TYPE_LATEST

from webapp.accounts.models import ApiToken
from webapp.errors import NotSignedIn
from webapp.middleware import View
from webapp.monitoring import health, metrics
from webapp.monitoring.counters import REQUEST_SECONDS, REQUESTS
from webapp.tokens import bearer_digest, digest

log = logging.getLogger("webapp.requests")
_METHODS = ("GET", "HEAD", "POST", "PUT", "PATCH", "DELETE")


def observe(get_response: View) -> View:
    def observed(request: HttpRequest) -> HttpResponse:
        # Ahead of the check of the host's name, since probes come by address.
        if probe := _PROBES.get(request.path):
            return probe(request)
        started = time.perf_counter()
        response = get_response(request)
        seconds = time.perf_counter() - started
        # The route and never the path, which may hold an invitation or a reset link.
        route = (request.resolver_match and request.resolver_match.url_name) or "none"
        method = request.method if request.method in _METHODS else "other"
        response["X-Request-Id"] = secrets.token_hex(8)
        REQUEST_SECONDS.labels(route).observe(seconds)

        def note() -> None:
            REQUESTS.labels(route, method, response.status_code).inc()
            if settings.LOGS_REQUESTS and not route.startswith("worker-"):
                fields = {
                    "request_id": response["X-Request-Id"],
                    "method": method,
                    "route": route,
                    "status": response.status_code,
                    "seconds": round(time.perf_counter() - started, 4),
                    "address": request.META.get("REMOTE_ADDR"),
                }
                log.info("%(method)s %(route)s %(status)s", fields, extra=fields)

        # When it is closed, because a reply that waits may still change its status.
        response._resource_closers.append(note)  # type: ignore[attr-defined]
        return response

    return observed


def _ready(_: HttpRequest) -> HttpResponse:
    checks = health.readiness()
    is_ready = all(checks.values())
    return JsonResponse({"ready": is_ready, "checks": checks}, status=200 if is_ready else 503)


def _metrics(request: HttpRequest) -> HttpResponse:
    sha256, own = bearer_digest(request), os.environ.get("CROSSFIX_METRICS_TOKEN")
    admins = ApiToken.objects.filter(user__is_staff=True, user__is_active=True)
    if sha256 and (
        (own and constant_time_compare(sha256, digest(own))) or admins.filter(sha256=sha256)
    ):
        return HttpResponse(metrics.exposition(), CONTENT_TYPE_LATEST)
    error = NotSignedIn("Metrics need a token.", "Send CROSSFIX_METRICS_TOKEN as a bearer token.")
    return JsonResponse(
        {"error": error.to_json()}, status=401, headers={"WWW-Authenticate": "Bearer"}
    )


_PROBES: dict[str, View] = {
    "/healthz": lambda _: JsonResponse({"alive": True}),
    "/readyz": _ready,
    "/metrics": _metrics,
}
