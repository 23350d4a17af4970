"""Secrets that are shown once and kept only as hashes."""

import hashlib
import secrets

from django.http import HttpRequest
from rest_framework.request import Request


def new_token() -> tuple[str, str]:
    """The secret, and the hash to keep."""
    token = secrets.token_hex(24)
    return token, digest(token)


def digest(token: str) -> str:
    return hashlib.sha256(token.encode()).hexdigest()


def bearer_digest(request: HttpRequest | Request) -> str | None:
    scheme, _, token = request.headers.get("Authorization", "").partition(" ")
    return digest(token.strip()) if scheme.lower() == "bearer" else None
