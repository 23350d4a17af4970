"""The ASGI application: the result socket, or else size guard, bundled assets, then Django."""

from typing import Any

from django.conf import settings
from servestatic import ServeStaticASGI

from webapp.state import start_django

start_django()

from webapp.body_limit import limit_bodies  # noqa: E402
from webapp.calls.sockets import push_result  # noqa: E402
from webapp.waiting import Handler  # noqa: E402

# The assets' names carry no hash, so browsers must ask whether they changed.
_site = limit_bodies(
    ServeStaticASGI(Handler(), root=settings.STATIC_ROOT, prefix=settings.STATIC_URL, max_age=0)
)


async def application(scope: Any, receive: Any, send: Any) -> None:
    if scope["type"] == "websocket":
        return await push_result(scope, receive, send)
    # With an https address, what arrives here has come through the proxy or from this machine.
    # It is sent on to https only where the proxy says that it came over plain HTTP.
    if settings.SECURE_SSL_REDIRECT:
        plain = (b"x-forwarded-proto", b"http") in scope["headers"]
        scope = scope | {"scheme": "http" if plain else "https"}
    await _site(scope, receive, send)
