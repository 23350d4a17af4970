"""A trained network's part in the search: its view of the map, and its reading of a photo."""

import math
from dataclasses import dataclass
from functools import lru_cache
from typing import Protocol

import numpy as np

from localization.arrays import Floats, Pixels
from localization.devices import Device
from localization.encoding import TOKEN_PX, Encoder, Tokens, unit
from localization.field import Field
from localization.frames import angle_of
from localization.ground.fans import Fan, points_m
from localization.ground.heads import Head, apply
from localization.ground.tuning import Trust, Tuning
from localization.ground.views import STEP_M, TOKEN_M, sight, upright
from localization.levels import Box, Levels
from localization.odometry import Sighting
from localization.priors import Prior
from localization.query import Query
from localization.stores import Store, TileCache
from localization.tiles import MARGIN, TILE, Arrays, Tile, read_tile
from localization.volumes import Lifted, correlate

PIXEL_M, TILE_M = TOKEN_M / TOKEN_PX, TILE * TOKEN_M
_TILE_STEPS = round(TILE_M / STEP_M)
_TILES_KEPT = 512
_POSED_TILES = 3
_PROPOSAL_M, _PROPOSAL_RAD = 10.0, math.radians(25)


class Network(Protocol):
    tuning: Tuning
    key: str
    """Differs with the trunk too."""

    def look(self, rgb: Pixels) -> tuple[Floats, Floats]:
        """What `Encoder.encode` gives, and from the same pass the frozen blocks' output."""

    def run(self, part: str, inputs: Arrays) -> list[Floats]:
        """`photo`, `tile` or `pose`, on one item with no batch axis."""


def photo_inputs(
    head: Head, sighting: Sighting, rgb: Pixels, tokens: Floats, early: Floats
) -> Arrays:
    """Training caches exactly these."""
    solids = apply(head.solids, tokens).astype(np.float32)
    return {"rgb": rgb, "early": early, "solids": solids, **vars(Fan.of(sighting))}


class LearnedField:
    """The map's dense features, and each tile's descriptor and digest."""

    def __init__(self, levels: Levels, network: Network, store: Store) -> None:
        self.network, self._levels, self._bounds = network, levels, levels.bounds(TILE_M)
        name, label = f"trained-{network.key}", "Indexing the map for the model"
        self._cache = TileCache(store, levels, name, self._encode, label)
        self._dense = lru_cache(_TILES_KEPT)(lambda tile: self._cache.load(tile, "dense")["dense"])
        self._descriptor = lru_cache(None)(
            lambda tile: self._cache.load(tile, "descriptor")["descriptor"]
        )

    def index_like(self, field: Field) -> None:
        """Where photos have been searched for so far. A whole large map would take hours."""
        boxes = (box.times(round(field.cell_m / STEP_M)) for box in field.indexed())
        bounds = self._bounds.times(_TILE_STEPS)
        self._cache.fill(
            sorted({at for box in boxes for at in box.clip(bounds).tiles(_TILE_STEPS)})
        )

    def _tiles_of(self, steps: Box) -> list[Tile]:
        """Indexed, as one run of progress."""
        tiles = list(steps.clip(self._bounds.times(_TILE_STEPS)).tiles(_TILE_STEPS))
        self._cache.fill(tiles)
        return tiles

    def read(self, box: Box, step_m: float, channels: int) -> Tokens:
        """In cells of `step_m`, which is a whole number of steps."""
        coarser = round(step_m / STEP_M)
        steps = box.times(coarser)
        features = np.zeros((steps.height, steps.width, channels), np.float32)
        for tile in self._tiles_of(steps):
            own = Box.tile(*tile, _TILE_STEPS)
            shared = steps.clip(own)
            features[shared.within(steps)] = self._dense(tile)[shared.within(own)]
        pooled = features.reshape(box.height, coarser, box.width, coarser, -1).mean(axis=(1, 3))
        return Tokens(pooled, np.ones(pooled.shape[:2], bool))

    def ranked(self, descriptor: Floats, steps: Box) -> list[Tile]:
        """The likest first."""
        tiles = self._tiles_of(steps)
        return sorted(tiles, key=lambda tile: -float(self._descriptor(tile) @ descriptor))

    def digest(self, tile: Tile) -> Floats:
        return self._cache.load(tile, "digest")["digest"].astype(np.float32)

    def _encode(self, tile: Tile) -> Arrays:
        rgb, valid = read_tile(self._levels, PIXEL_M, tile)
        inputs = {"rgb": rgb, "early": self.network.look(rgb)[1]}
        dense, descriptor, digest = self.network.run("tile", inputs)
        dense = dense[2 * MARGIN : -2 * MARGIN, 2 * MARGIN : -2 * MARGIN]
        dense = dense * valid.repeat(2, 0).repeat(2, 1)[..., None]
        return {"dense": dense, "descriptor": descriptor, "digest": digest.astype(np.float16)}


@dataclass(frozen=True)
class Reading:
    """What the network makes of one photo."""

    field: LearnedField
    lifted: Lifted
    descriptor: Floats
    digest: Floats
    trust: Trust
    shortlist: float

    @classmethod
    def of(
        cls, field: LearnedField, sighting: Sighting, prior: Prior, inputs: Arrays
    ) -> "Reading | None":
        """None where the network has no say."""
        tuning = field.network.tuning
        scene, share = tuning.scenes.choose(sighting.gist)
        trust = tuning.trust_for(sighting.camera.lens).faded(share)
        if trust == Trust():
            return None
        given = {
            "prior": prior.vector(0, prior.frame.size_m),
            "adapter": tuning.scenes.adapters[scene],
        }
        dense, descriptor, digest = field.network.run("photo", inputs | given)
        seen = np.any(dense, axis=2)
        seen[0, 0] = True
        lifted = Lifted(points_m(dense.shape[1])[seen], dense[seen])
        return cls(field, lifted, descriptor, digest, trust, tuning.shortlist if share == 1 else 1)

    def volume(self, steps: Box, step_m: float, headings: int, on: Device) -> Floats:
        lifted = self.lifted if step_m == STEP_M else self.lifted.merged(step_m)
        window = self.field.read(
            steps.grow(lifted.margin(step_m)), step_m, lifted.features.shape[1]
        )
        return correlate(lifted, window, step_m, headings, on)

    def retrieve(self, steps: Box) -> list[Tile]:
        tiles = self.field.ranked(self.descriptor, steps)
        return tiles[: math.ceil(self.shortlist * len(tiles))]

    def propose(self, steps: Box, prior: Prior) -> Floats:
        """(poses, 3): x and y in metres and the heading, in each of the likest tiles."""
        poses = []
        likest = self.field.ranked(self.descriptor, steps) if self.trust.proposals else []
        for tile in likest[:_POSED_TILES]:
            corner_m = np.array(tile) * TILE_M
            inputs = {"photo": self.digest, "tile": self.field.digest(tile)}
            (pose,) = self.field.network.run(
                "pose", inputs | {"prior": prior.vector(corner_m, TILE_M)}
            )
            cos, sin = unit(pose[2:])
            poses.append(
                [*(corner_m + (pose[:2] + 1) * TILE_M / 2), angle_of(np.array([sin, -cos]))]
            )
        return np.reshape(poses, (-1, 3))


def look_at(
    encoder: Encoder, head: Head, field: LearnedField | None, query: Query
) -> tuple[Sighting, Floats, Reading | None]:
    """All that one pass over a photo on the ground gives: its camera, tokens and reading."""
    rgb = upright(query)
    if field is None:
        tokens = encoder.encode(rgb)
        return sight(head, query, tokens), tokens, None
    tokens, early = field.network.look(rgb)
    sighting = sight(head, query, tokens)
    inputs = photo_inputs(head, sighting, rgb, tokens, early)
    return sighting, tokens, Reading.of(field, sighting, query.prior, inputs)


def near_proposals(proposals: Floats, xy_m: Floats, headings_rad: Floats) -> Floats:
    """From 0 to 1, as (headings, rows, columns), for (rows, columns, 2) places."""
    near = np.zeros((len(headings_rad), *xy_m.shape[:2]), np.float32)
    for *place_m, heading_rad in proposals:
        place = np.exp(-np.square((xy_m - place_m) / _PROPOSAL_M).sum(axis=2) / 2)
        facing = np.exp((np.cos(headings_rad - heading_rad) - 1) / _PROPOSAL_RAD**2)
        near = np.maximum(near, facing[:, None, None] * place)
    return near
