"""The addresses, other than loopback, at which people reach this server."""

import os
from urllib.parse import SplitResult, urlsplit

from localization.errors import BadOption


def public_origins() -> list[SplitResult]:
    texts = os.environ.get("CROSSFIX_URL", "").replace(",", " ").split()
    return [_parse(text) for text in texts]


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
