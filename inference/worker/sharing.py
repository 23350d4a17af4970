"""Trades a map's tiles with other workers. If the server is out of reach, each makes its own."""

from contextlib import suppress
from pathlib import Path

import httpx

from inference.worker.attempts import Attempt
from localization.folders import replacing


class ServerPeers:
    def __init__(self) -> None:
        self.attempt: Attempt | None = None
        """The one that is running."""

    def ask(self, layer: str, tile: tuple[int, int], path: Path) -> bool:
        reply = self._send(layer, tile, None)
        status = reply.status_code if reply else None
        if reply and status == httpx.codes.OK:
            with replacing(path) as scratch:
                scratch.write_bytes(reply.content)
        return status not in (httpx.codes.OK, httpx.codes.ACCEPTED)

    def give(self, layer: str, tile: tuple[int, int], path: Path) -> None:
        self._send(layer, tile, path.read_bytes())

    def _send(
        self, layer: str, tile: tuple[int, int], content: bytes | None
    ) -> httpx.Response | None:
        if self.attempt and "tile_url" in self.attempt.job:
            with suppress(httpx.HTTPError):
                return self.attempt.send_tile(layer, tile, content)
        return None
