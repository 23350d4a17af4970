"""Which files the database vouches for."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from webapp.datasets.models import TrainingSet
from webapp.maps.models import Map
from webapp.photos.models import COPY_SIDES_PX, Photo
from webapp.registry.models import TrainedModel


@dataclass(frozen=True)
class Stored:
    """A folder that nothing changes while its row exists."""

    folder: Path
    """Under the data folder's `projects`."""
    needs: tuple[str, ...]
    """The first is the file that `sha256` is of."""
    sha256: str | None


def inventory(using: str = "default") -> Iterator[Stored]:
    """With what is deleted and can still be restored."""
    columns = ("project_id", "key", "sha256")
    names = ("original", *(f"{size}.jpg" for size in COPY_SIDES_PX))
    for project, key, sha256 in Photo.everything.using(using).values_list(*columns):
        yield Stored(Path(f"{project}/photos/{key.hex}"), names, sha256)
    maps = Map.everything.using(using).exclude(deletion__erased=True)
    for project, key, sha256 in maps.values_list(*columns):
        yield Stored(Path(f"{project}/maps/{key.hex}"), ("map.tif",), sha256)
    for project, key in TrainingSet.everything.using(using).values_list(*columns[:2]):
        yield Stored(Path(f"{project}/training/{key.hex}"), ("site.json", "map.tif"), None)
    trained = TrainedModel.everything.using(using).exclude(sha256="")
    for project, key, files in trained.values_list(*columns[:2], "files"):
        first = min(files)
        yield Stored(Path(f"{project}/models/{key.hex}"), tuple(sorted(files)), files[first])
