"""Refuses an oversized request before it is read.

Django spools a whole ASGI body to disk before any view, or any sign-in check, sees it.
"""

import json
from collections.abc import Awaitable, Callable
from typing import Any

from localization.errors import CrossfixError
from webapp import limits
from webapp.errors import BadRequest, TooLarge

Application = Callable[[Any, Any, Any], Awaitable[None]]


def limit_bodies(application: Application) -> Application:
    async def guarded(scope: Any, receive: Any, send: Any) -> None:
        headers = dict(scope.get("headers", ()))
        if b"transfer-encoding" in headers:
            hint = "Send a Content-Length header."
            await _refuse(send, 411, BadRequest("The request does not state its size.", hint))
        elif int(headers.get(b"content-length", 0)) > limits.REQUEST_BYTES:
            hint = f"It may have {limits.REQUEST_BYTES // limits.MIB} MiB. Maps go in chunks."
            await _refuse(send, 413, TooLarge("The request is too large.", hint))
        else:
            await application(scope, receive, send)

    return guarded


async def _refuse(send: Any, status: int, error: CrossfixError) -> None:
    headers = [(b"content-type", b"application/json")]
    await send({"type": "http.response.start", "status": status, "headers": headers})
    body = json.dumps({"error": error.to_json()}).encode()
    await send({"type": "http.response.body", "body": body})
