"""Fits a trunk's head on simulated sites: `python -m inference.priming --out FILE`."""

import math
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import reduce
from operator import add
from pathlib import Path

import click
import numpy as np
from numpy.random import Generator
from threadpoolctl import threadpool_limits
from tqdm import tqdm

from inference.runtimes import Runtime, load_runtime
from inference.weights import find_weights
from localization.arrays import Floats
from localization.cameras import LEVEL_RAD, Camera, Pinhole
from localization.encoding import Encoder
from localization.field import Fields
from localization.ground.heads import Head, fit_probe, moments
from localization.ground.pairs import Pairs
from localization.ground.search import ground_field
from localization.ground.views import GroundView, below_horizon, encode_upright, sight
from localization.levels import Levels
from localization.maps import open_map
from localization.priors import Prior
from localization.query import Query
from localization.simulator import sensors
from localization.simulator.days import Day
from localization.simulator.options import LAYOUTS, SEASONS, WEATHERS, SiteOptions
from localization.simulator.scenes import Scene
from localization.simulator.shots import plan_walks
from localization.simulator.stages import Stage, set_stage
from localization.stores import Store
from localization.topviews import Picture

_FIRST_SEED = 100
_SIZE_M, _PHOTOS = 168, 48
_SHAPES_PX = ((480, 360), (512, 288), (512, 288), (360, 480))


@dataclass(frozen=True)
class _Example:
    camera: Camera
    query: Query
    tokens: Floats
    solids: Floats
    """For each token: the share of ground, the share of things, and the log of its distance."""


def prime(encoder: Runtime, sites: int) -> Head:
    with tempfile.TemporaryDirectory() as scratch, threadpool_limits(1, "blas"):
        examples: dict[Path, list[_Example]] = {}
        for index in tqdm(range(sites), "Simulating"):
            folder = Path(scratch) / str(index)
            folder.mkdir()
            options = SiteOptions(
                _FIRST_SEED + index,
                LAYOUTS[index % len(LAYOUTS)],
                _SIZE_M,
                _PHOTOS,
                ("perspective",) * 2 + ("panorama",),
            )
            # Many real maps are coarser than the simulator's.
            stage = set_stage(folder, options, pixel_m=0.5 if index % 3 == 1 else 0.25)
            examples[folder / "map.tif"] = list(_examples(encoder, stage))
        head = _probes(
            encoder.weights.sha256[:16], [each for own in examples.values() for each in own]
        )
        pairs = (
            _pairs(encoder, head, path, own) for path, own in tqdm(examples.items(), "Pairing")
        )
        return reduce(add, pairs).fitted(head)


def _examples(encoder: Encoder, stage: Stage) -> Iterator[_Example]:
    rng = np.random.default_rng(stage.options.seed)
    shots = [walk[0] for walk in plan_walks(rng, stage.world, stage.options)]
    weathers = (WEATHERS[0], WEATHERS[stage.options.seed % len(WEATHERS)])
    for index, weather in enumerate(weathers):
        scene = stage.scene(Day.of(rng, SEASONS[rng.integers(len(SEASONS))], weather))
        for shot in shots[index :: len(weathers)]:
            camera, size_px = _varied(rng, shot.camera)
            rgb = sensors.develop(
                rng, sensors.photograph(scene, camera, *size_px), scene, camera.lens, 0.7
            )
            query = Query(
                Picture(rgb),
                camera.lens,
                rng.random() < 0.7,
                None,
                None,
                Prior(stage.frame),
                False,
                None,
            ).around_horizon()
            tokens = encode_upright(encoder, query)
            yield _Example(
                camera,
                query,
                tokens,
                _solids(scene, replace(camera, lens=query.lens), *tokens.shape[:2]),
            )


def _varied(rng: Generator, camera: Camera) -> tuple[Camera, tuple[int, int]]:
    """Wider than the benchmark's cameras: robots and dashboards, as well as phones."""
    if not isinstance(camera.lens, Pinhole):
        return replace(camera, height_m=rng.uniform(1.2, 3)), (1024, 512)
    width, height = _SHAPES_PX[rng.integers(len(_SHAPES_PX))]
    focal = 0.5 / math.tan(math.radians(rng.uniform(45, 115)) / 2) * max(1, height / width)
    lens, tilt_rad = Pinhole(focal, height / width), LEVEL_RAD + rng.normal(0, 0.14)
    return replace(camera, lens=lens, height_m=rng.uniform(0.8, 2.6), tilt_rad=tilt_rad), (
        width,
        height,
    )


def _solids(scene: Scene, camera: Camera, rows: int, columns: int) -> Floats:
    origin, directions = sensors.rays_of(camera, 3 * columns, 3 * rows)
    directions = directions.reshape(-1, 3)
    hits = scene.cast(np.tile(origin, (len(directions), 1)), directions)
    ranges_m = hits.distance_m * np.linalg.norm(directions[:, :2], axis=1)
    values = np.column_stack(
        [hits.on_ground & ~hits.on_thing, hits.on_thing, np.log(ranges_m.clip(2, 100))]
    )
    blocks = values.reshape(rows, 3, columns, 3, 3)
    return np.dstack([blocks[..., :2].mean(axis=(1, 3)), np.median(blocks[..., 2], axis=(1, 3))])


def _probes(trunk: str, examples: list[_Example]) -> Head:
    width = examples[0].tokens.shape[2]
    sums: dict[str, Floats] = {}

    def note(name: str, inputs: Floats, outputs: Floats) -> None:
        if len(inputs := inputs.reshape(-1, width)):
            sums[name] = moments(inputs, outputs.reshape(len(inputs), -1)) + sums.get(name, 0)

    for each in examples:
        camera, tokens, things = each.camera, each.tokens, each.solids[..., 1] > 0.5
        lens, mean = camera.lens, tokens.mean(axis=(0, 1))
        note("shares", tokens, each.solids[..., :2])
        note("distance", tokens[things], each.solids[things, 2])
        if isinstance(lens, Pinhole):
            horizon_v = 0.5 + math.tan(camera.tilt_rad - LEVEL_RAD) * lens.focal / lens.aspect
            note("horizon", tokens, below_horizon(len(tokens), horizon_v).repeat(tokens.shape[1]))
            note("lens", mean, np.log([lens.focal / max(1, lens.aspect), camera.height_m]))
        else:
            note("panorama", mean, np.log([camera.height_m]))
    probes = {name: fit_probe(summed, width) for name, summed in sums.items()}
    solids = np.hstack([probes["shares"], probes["distance"]])
    return Head(
        trunk, probes["horizon"], solids, probes["lens"], probes["panorama"], *np.zeros((4, 0))
    )


def _pairs(encoder: Encoder, head: Head, map_path: Path, examples: list[_Example]) -> Pairs:
    with open_map(map_path) as overhead:
        field = ground_field(Fields(Levels(overhead), encoder, Store()))
        views = (
            (
                GroundView.of(encoder, head, sight(head, each.query, each.tokens), each.tokens),
                each.camera,
            )
            for each in examples
        )
        return reduce(
            add, (Pairs.of(field, view, true.xy_m, true.heading_rad) for view, true in views)
        )


@click.command()
@click.option("--out", required=True, type=click.Path(dir_okay=False, path_type=Path))
@click.option("--model", type=click.Path(path_type=Path), help="The trunk's folder.")
@click.option("--sites", default=12, show_default=True, type=click.IntRange(1, 1000))
def main(out: Path, model: Path | None, sites: int) -> None:
    prime(load_runtime(find_weights(model)), sites).save(out)


if __name__ == "__main__":
    main()
