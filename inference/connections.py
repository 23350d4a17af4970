"""Connections to a Crossfix server, for workers and for `crossfix upload`."""

import ipaddress
import os
import ssl
from pathlib import Path

import httpx

from localization.errors import BadOption, CrossfixError, ServerUnreachable

# A proxy answers with these while the server behind it restarts.
PASSING_STATUSES = (429, 502, 503, 504)


def ca_file() -> str | None:
    """A private authority's certificate, which is trusted beside the public ones."""
    path = os.environ.get("CROSSFIX_CA_FILE")
    if path and not Path(path).is_file():
        raise BadOption(f"CROSSFIX_CA_FILE names {path}, which is no file.", "Check the path.")
    return path or None


def connect(server_url: str, token: str, timeout_s: float = 60) -> httpx.Client:
    try:
        url = httpx.URL(server_url.strip())
    except httpx.InvalidURL:
        url = httpx.URL()
    if url.scheme not in ("http", "https") or not url.host:
        raise BadOption(
            f"{server_url!r} is not a server's address.",
            "Give a scheme and a host, such as https://crossfix.example.org.",
        )
    if not token.strip().isalnum() or not token.isascii():
        raise BadOption("That is not a token.", "Copy it again: it has only letters and digits.")
    authorities = httpx.create_ssl_context()
    try:
        if own := ca_file():
            authorities.load_verify_locations(own)
    except ssl.SSLError as error:
        raise BadOption(f"{ca_file()} holds no certificate.", "It must be in PEM form.") from error
    return httpx.Client(
        # People paste the address of whatever page they have open.
        base_url=url.copy_with(raw_path=b"/", fragment=None),
        headers={"Authorization": f"Bearer {token.strip()}"},
        timeout=httpx.Timeout(timeout_s, connect=10),
        verify=authorities,
        # A proxy named in the environment could not reach loopback, and must not see the token.
        trust_env=url.scheme == "https" and not _is_loopback(url.host),
    )


def is_passing(error: Exception) -> bool:
    """Whether the same call may well succeed in a moment."""
    if isinstance(error, httpx.HTTPStatusError):
        return error.response.status_code in PASSING_STATUSES
    return isinstance(error, httpx.TransportError) and "CERTIFICATE_VERIFY" not in str(error)


def explained(error: httpx.HTTPError) -> CrossfixError:
    """In the server's own words, where it has any."""
    server = error.request.url.netloc.decode()
    if not isinstance(error, httpx.HTTPStatusError):
        return ServerUnreachable(
            f"Cannot reach {server}: {error or type(error).__name__}.",
            "Check the address. For a private certificate authority, set CROSSFIX_CA_FILE.",
        )
    try:
        return CrossfixError.from_json(error.response.json()["error"])
    except (ValueError, KeyError, TypeError):
        return ServerUnreachable(
            f"{server} answered {error.response.status_code}, and not as Crossfix does.",
            "Give the address exactly as the server's CROSSFIX_URL has it.",
        )


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
