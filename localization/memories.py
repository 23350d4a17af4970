"""What a worker found for single photos, so that their walk need not search for them again."""

from collections.abc import Hashable
from dataclasses import replace
from pathlib import Path

from localization.frames import MapFrame
from localization.options import LocateOptions
from localization.photos import read_photo
from localization.pipeline import Finding
from localization.query import NO_PICTURE, Query
from localization.topviews import Picture

# Without its picture, a finding takes 0.2 MB at most.
_KEPT = 1000


class Memory:
    def __init__(self, frame: MapFrame) -> None:
        self._frame, self._findings = frame, dict[Hashable, Finding]()

    def keep(self, key: Hashable, finding: Finding) -> None:
        self._findings[key] = _showing(finding, NO_PICTURE)
        if len(self._findings) > _KEPT:
            del self._findings[next(iter(self._findings))]

    def recall(self, key: Hashable, path: Path, options: LocateOptions) -> Finding | None:
        if (finding := self._findings.get(key)) is None:
            return None
        query = Query.of(read_photo(path), self._frame, options)
        return _showing(finding, (query.around_horizon() if finding.sighting else query).picture)


def _showing(finding: Finding, picture: Picture) -> Finding:
    sighting = finding.sighting and replace(finding.sighting, picture=picture)
    return replace(finding, query=replace(finding.query, picture=picture), sighting=sighting)
