"""What the student is shown: the site's photos and its map, as the search would encode them."""

import math
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import cv2
import numpy as np
from numpy.random import Generator

from inference.locator import Locator
from localization.aerial.search import AerialSearch
from localization.arrays import Floats, Pixels
from localization.encoding import TOKEN_PX, Encoder, filled
from localization.errors import BadOption, BadPhoto, NoFeatures
from localization.frames import similarity
from localization.ground.learned import look_at
from localization.ground.search import ground_field
from localization.ground.views import GroundView
from localization.images import resize
from localization.indexing import is_aloft
from localization.levels import Box
from localization.options import LocateOptions
from localization.photos import read_photo
from localization.query import Query

SIDE_PX = 16 * TOKEN_PX
_MOST_PHOTOS = 500
_MAP_SHARE = 0.6


class _Recorder:
    """An encoder that keeps what it is asked to encode."""

    def __init__(self, encoder: Encoder) -> None:
        self.key, self.device, self._encoder = encoder.key, encoder.device, encoder
        self.pictures: list[Pixels] = []

    def encode(self, rgb: Pixels) -> Floats:
        return self.encode_all([rgb])[0]

    def encode_all(self, pictures: Sequence[Pixels]) -> Floats:
        self.pictures += pictures
        return self._encoder.encode_all(pictures)


class Pictures:
    def __init__(self, locator: Locator, photos: list[Path], options: LocateOptions) -> None:
        engine, self._levels = locator.engine, locator.engine.levels
        recorder, self._aloft, self._scales = _Recorder(engine.fields.encoder), [], []
        for path in photos[:: math.ceil(len(photos) / _MOST_PHOTOS)]:
            with suppress(BadPhoto, NoFeatures):
                query = Query.of(read_photo(path), engine.frame, options)
                if is_aloft(engine, query):
                    self._aloft.append(query.picture.at_most(3 * SIDE_PX))
                    field = AerialSearch(engine.fields, query).first_field
                else:
                    sighting, tokens, _ = look_at(
                        recorder, engine.head, None, query.around_horizon()
                    )
                    GroundView.of(recorder, engine.head, sighting, tokens)
                    field = ground_field(engine.fields)
                self._scales.append(field.metres_per_pixel)
        if not self._scales:
            raise BadOption("None of the photos to learn from is usable.", "Add some.")
        self._on_ground = recorder.pictures
        sides_m = {scale: scale * SIDE_PX / 2 for scale in self._scales}
        self._tiles = {at: self._levels.tiles_with_imagery(side) for at, side in sides_m.items()}

    def draw(self, rng: Generator) -> Pixels:
        if rng.random() < _MAP_SHARE:
            return self.of_map(rng)
        index, mirrored = rng.integers(len(self._aloft) + len(self._on_ground)), rng.random() < 0.5
        if index < len(self._aloft):
            rgb = np.rot90(_cropped(self._aloft[index], rng), int(rng.integers(4)))
        else:
            rgb = self._on_ground[index - len(self._aloft)]
        return np.ascontiguousarray(rgb[:, ::-1] if mirrored else rgb)

    def of_map(self, rng: Generator) -> Pixels:
        """A square of SIDE_PX at any turn."""
        scale = float(rng.choice(self._scales))
        x, y = ((rng.choice(self._tiles[scale]) + rng.random(2)) * SIDE_PX / 2).astype(int).tolist()
        around = self._levels.read(scale, Box(x, y, x, y).grow(SIDE_PX))
        turn = similarity(rng.lognormal(0, 0.1), rng.uniform(0, math.tau), (SIDE_PX, SIDE_PX))
        patch = around.warp(turn @ similarity(shift=(-SIDE_PX / 2,) * 2), SIDE_PX, SIDE_PX)
        return filled(patch)


def varied(rgb: Pixels, rng: Generator) -> Pixels:
    """In another light and focus, which must not change what the student sees in it."""
    blurred = cv2.GaussianBlur(rgb, (0, 0), rng.uniform(0.1, 0.7)).astype(np.float32)
    lit = (blurred - 128) * rng.lognormal(0, 0.12) + 128 + rng.normal(0, 8) + rng.normal(0, 4, 3)
    return lit.clip(0, 255).astype(np.uint8)


def _cropped(rgb: Pixels, rng: Generator) -> Pixels:
    """Most of it, in about as many tokens as a square of the map."""
    rows, columns = rgb.shape[:2]
    top, left, bottom, right = (rng.uniform(0, 0.12, 4) * ((rows, columns) * 2)).astype(int)
    across = SIDE_PX / TOKEN_PX * math.sqrt(columns / rows)
    width, height = (max(2, round(side)) * TOKEN_PX for side in (across, across * rows / columns))
    return resize(rgb[top : rows - bottom, left : columns - right], width, height)
