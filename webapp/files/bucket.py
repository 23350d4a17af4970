"""The S3-compatible bucket that holds the projects' files, where one is set."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from django.conf import settings

from localization.errors import BadOption
from localization.folders import replacing
from webapp.errors import Unavailable


class Bucket:
    """A file's key is its path under the data folder's `projects`."""

    def __init__(self, url: str) -> None:
        # Not boto3, which rasterio would import at every start of every command.
        from botocore.config import Config
        from botocore.session import get_session
        from s3transfer.manager import TransferManager

        found = re.fullmatch(r"s3://([a-z0-9][a-z0-9.-]+)((?:/[^/?#]+)*)/?", url)
        if not found:
            raise BadOption(
                f"CROSSFIX_STORAGE_URL holds {url!r}.",
                "Give s3://BUCKET or s3://BUCKET/PREFIX, and any other host in AWS_ENDPOINT_URL.",
            )
        self.url, self._name, self._prefix = url, found[1], f"{found[2]}/".lstrip("/")
        config = Config(
            connect_timeout=5,
            max_pool_connections=40,
            retries={"mode": "standard"},
            # Several compatible stores refuse the checksums that newer clients add.
            request_checksum_calculation="when_required",
            response_checksum_validation="when_required",
        )
        self._client: Any = get_session().create_client("s3", config=config)
        self._transfers = TransferManager(self._client)

    def put(
        self, path: Path, source: Path | None = None, on_progress: Callable[[], None] | None = None
    ) -> None:
        told = [SimpleNamespace(on_progress=lambda **_: on_progress())] if on_progress else []
        with self._calling():
            place = self._name, self._key(path)
            self._transfers.upload(str(source or path), *place, subscribers=told).result()

    def get(self, path: Path, to: Path) -> None:
        with self._calling(), replacing(to) as scratch:
            self._transfers.download(self._name, self._key(path), str(scratch)).result()

    def sizes_under(self, folder: Path) -> dict[Path, int]:
        pages = self._client.get_paginator("list_objects_v2").paginate(
            Bucket=self._name, Prefix=f"{self._key(folder)}/".removesuffix("./")
        )
        with self._calling():
            return {
                Path(settings.MEDIA_ROOT, each["Key"].removeprefix(self._prefix)): each["Size"]
                for page in pages
                for each in page.get("Contents", ())
            }

    def remove(self, folder: Path) -> None:
        with self._calling():
            for path in self.sizes_under(folder):
                self._client.delete_object(Bucket=self._name, Key=self._key(path))

    def _key(self, path: Path) -> str:
        return self._prefix + path.relative_to(settings.MEDIA_ROOT).as_posix()

    @contextmanager
    def _calling(self) -> Iterator[None]:
        from botocore.exceptions import BotoCoreError, ClientError
        from s3transfer.exceptions import RetriesExceededError

        try:
            yield
        except (RetriesExceededError, BotoCoreError, ClientError) as error:
            if isinstance(error, ClientError) and error.response["Error"]["Code"] == "404":
                raise FileNotFoundError("The bucket lacks the file.") from error
            raise Unavailable(
                "The file store is not answering as it should.",
                "Try again. `crossfix doctor` on the server names the cause.",
            ) from error


_opened = lru_cache(2)(Bucket)


def bucket() -> Bucket | None:
    return _opened(settings.STORAGE_URL) if settings.STORAGE_URL else None
