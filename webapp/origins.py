"""The addresses, other than loopback, at which people reach this server."""

import os
from urllib.parse import SplitResult, urlsplit

from django.http import HttpRequest

from localization.errors import BadOption


def public_origins() -> list[SplitResult]:
    texts = os.environ.get("CROSSFIX_URL", "").replace(",", " ").split()
    return [_parse(text) for text in texts]


def origin_of(request: HttpRequest) -> str:
    """The address by which the caller knows this server, whatever a proxy has made of it."""
    host, public = request.get_host().lower(), public_origins()
    proxied = public if "X-Forwarded-For" in request.headers else []
    for origin in [*(each for each in public if each.netloc == host), *proxied]:
        return origin.geturl()
    return f"http://{host}"


def url_host(host: str) -> str:
    return f"[{host}]" if ":" in host else host


def _parse(text: str) -> SplitResult:
    try:
        origin = urlsplit(text.rstrip("/").lower())
        if origin.scheme in ("http", "https") and origin.hostname and not origin.path:
            return origin
    except ValueError:
        pass
    raise BadOption(
        f"CROSSFIX_URL holds {text!r}, which is not a site's address.",
        "Give a scheme and a host with no path, such as https://crossfix.example.org.",
    )
