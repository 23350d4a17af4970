"""Keeps pages from loading or sending anything outside this server."""

from collections.abc import Callable

from django.http import HttpRequest, HttpResponse

View = Callable[[HttpRequest], HttpResponse]

HEADER = "Content-Security-Policy"
POLICY = (
    "default-src 'self'; object-src 'none'; base-uri 'none'; form-action 'self'; "
    "frame-ancestors 'none'"
)


def content_security_policy(get_response: View) -> View:
    def add_header(request: HttpRequest) -> HttpResponse:
        response = get_response(request)
        response.setdefault(HEADER, POLICY)
        return response

    return add_header


def allow_images(response: HttpResponse, origin: str) -> None:
    response[HEADER] = f"{POLICY}; img-src 'self' {origin}"
