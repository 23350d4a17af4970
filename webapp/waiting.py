"""Runs Django's views on a fixed set of threads, and lets a request wait without holding one.

Django's own ASGI handler gives each request a new thread, and so a new database connection.
"""

import asyncio
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any, TypeVar

from django.core.handlers.asgi import ASGIHandler
from django.db import DatabaseError, InterfaceError, close_old_connections
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from rest_framework.renderers import JSONRenderer

from webapp import bells

THREADS = 32
Answer = tuple[int, Any]
"""An HTTP status, and data for the body or None."""
Value = TypeVar("Value")

_threads = ThreadPoolExecutor(THREADS, "view")


class ForNow(HttpResponse):
    """What to reply, unless `look` finds a better answer within `wait_s`."""

    def __init__(
        self, answer: Answer, topic: str, wait_s: float, look: Callable[[], Answer | None]
    ) -> None:
        super().__init__(content_type="application/json")
        self.topic, self.wait_s, self.look = topic, wait_s, look
        self.put(answer)

    def put(self, answer: Answer) -> None:
        self.status_code, self.content = answer[0], JSONRenderer().render(answer[1])
        if self.status_code != 204:
            self["Content-Length"] = len(self.content)
        if self.status_code != 202:
            del self["Location"]


class Handler(ASGIHandler):
    def __init__(self) -> None:
        self.load_middleware(is_async=False)

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        await self.handle(scope, receive, send)

    async def run_get_response(self, request: HttpRequest) -> HttpResponseBase:
        response = await in_thread(lambda: self.get_response(request))
        if not (isinstance(response, ForNow) and response.wait_s):
            return response
        if answer := await wait_for(response.topic, response.wait_s, response.look):
            response.put(answer)
        return response


async def in_thread(work: Callable[[], Value]) -> Value:
    def run() -> Value:
        close_old_connections()
        return work()

    return await asyncio.get_running_loop().run_in_executor(_threads, run)


async def wait_for(topic: str, wait_s: float, look: Callable[[], Value | None]) -> Value | None:
    loop, rung, deadline = asyncio.get_running_loop(), asyncio.Event(), time.monotonic() + wait_s
    with bells.listening(topic, lambda: loop.call_soon_threadsafe(rung.set)):
        while not bells.closing.is_set():
            rung.clear()
            # The database may be restarting, and the answer is safe in it.
            with suppress(DatabaseError, InterfaceError):
                if (found := await in_thread(look)) is not None:
                    return found
            if (left_s := deadline - time.monotonic()) <= 0:
                return None
            timer = loop.call_later(min(left_s, bells.LOOK_EVERY_S), rung.set)
            await rung.wait()
            timer.cancel()
    return None
