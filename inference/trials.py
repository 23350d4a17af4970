"""Tries a lighter form of a model against its source, on a site's own photos."""

import math
import statistics
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from inference.locator import Locator
from inference.weights import Model
from localization.arrays import Floats
from localization.encoding import TOKEN_PX, unit
from localization.errors import BadOption, BadPhoto
from localization.evaluation.cases import Miss, Tolerance
from localization.images import resize
from localization.photos import read_photo
from localization.scans.files import is_scan
from localization.sites import Site
from localization.tiles import Progress
from localization.truth import Truth, known_truth

LEAST_PHOTOS, MOST_PHOTOS = 5, 200
_MAY_LOSE = 0.02
_SHOWN, _SIDE_PX = 8, 16 * TOKEN_PX


@dataclass(frozen=True)
class Score:
    photos: int
    right: int
    located: int
    located_wrong: int
    likeness: float
    """The cosine of its tokens with the source's, each less its picture's mean."""

    def loses_to(self, source: "Score") -> bool:
        lost = source.right - self.right > _MAY_LOSE * self.photos
        return lost or self.located_wrong > source.located_wrong


@dataclass(frozen=True)
class _Run:
    poses: dict[Path, tuple[Floats, float]]
    located: set[Path]
    tokens: list[Floats]


class Trial:
    """Where the site has no true pose, the one that the source located stands in."""

    def __init__(
        self, site: Site, photos: list[Path], source: Model, within: Tolerance, progress: Progress
    ) -> None:
        self._site, self._within, self._progress = site, within, progress
        self._photos = photos[:: max(1, math.ceil(len(photos) / MOST_PHOTOS))]
        self._require(len(self._photos))
        with self._open(source) as locator:
            known = known_truth(site, locator.map.frame)
            self._source = own = self._run(locator)
        truths = {at: Truth(*own.poses[at]) for at in own.located} | known
        self._truths = {at: truths[at] for at in self._photos if at in truths}
        self.source = self._score(own)
        self._require(self.source.right)

    def score(self, model: Path) -> Score:
        with self._open(model) as locator:
            return self._score(self._run(locator))

    def _require(self, count: int) -> None:
        if count < LEAST_PHOTOS:
            raise BadOption(
                f"The check needs {LEAST_PHOTOS} photos that the model places rightly, "
                f"and {self._site.name} has at most {count} for it.",
                "Add photos, or widen --metres and --degrees to suit the true poses.",
            )

    def _open(self, model: Model) -> Locator:
        return Locator(self._site.map_path, self._site.metres_per_pixel, model, self._progress)

    def _run(self, locator: Locator) -> _Run:
        """With no scans, which would hide what the image network has lost."""
        results = list(locator.locate_all(self._photos, self._site.options))
        frame, tokens = locator.map.frame, []
        for path in self._photos[:: math.ceil(len(self._photos) / _SHOWN)]:
            with suppress(BadPhoto):
                rgb = resize(read_photo(path).pixels(2 * _SIDE_PX), _SIDE_PX, _SIDE_PX)
                own = locator.runtime.encode(rgb)
                tokens.append(unit(own - own.mean(axis=(0, 1))))
        poses = {
            at.photo: frame.ground_pose(at.candidates[0].pose) for at in results if at.candidates
        }
        return _Run(poses, {each.photo for each in results if each.status == "located"}, tokens)

    def _score(self, run: _Run) -> Score:
        right = {
            at
            for at, truth in self._truths.items()
            if at in run.poses and Miss.of(*run.poses[at], truth).within(self._within)
        }
        located = run.located & self._truths.keys()
        pairs = zip(run.tokens, self._source.tokens, strict=False)
        likeness = statistics.fmean([(a * b).sum(axis=-1).mean() for a, b in pairs] or [0])
        counts = map(len, (self._truths, right, located, located - right))
        return Score(*counts, likeness=round(likeness, 4))  # type: ignore[misc]


def pictures_of(site: Site) -> list[Path]:
    return [path for path in site.photo_paths if not is_scan(path)]
