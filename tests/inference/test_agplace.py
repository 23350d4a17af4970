"""AGPlace: its parts against references, a short run on one site, and how the result serves."""

import json
import math
import shutil
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from safetensors.numpy import load_file
from torchdiffeq import odeint

from inference import CrossfixError, LocateOptions, Locator, publishing, tasks, weights
from inference.agplace.fusion import EULER_STEPS, WIDTH, Flow, Shape
from inference.agplace.network import Agplace
from inference.agplace.serving import PlaceNetwork
from inference.training import running
from inference.training.agplace import matching
from inference.training.config import TrainConfig
from inference.training.examples import site_examples, split_by_place
from localization.places import index, ranking
from localization.places.records import PLACES_FILE, Record
from localization.places.rosettes import CELL_M, CHANNELS, RINGS, SECTORS, points_m
from localization.simulator.options import SiteOptions
from localization.simulator.sites import write_site
from localization.sites import read_site
from localization.volumes import Lifted, Stencil
from tests.crossfix.running import run
from tests.inference import tiny

SITE = SiteOptions(6, "town", 168, 90, ("perspective",), detail=0.25, lidar=True)
ANYWHERE = LocateOptions(ignore_priors=True)


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    folder = tmp_path_factory.mktemp("agplace")
    write_site(folder / "site", SITE)
    start, cache, out = tiny.write_model(folder / "start"), folder / "cache", folder / "model"
    options = ["--model", start, "--cache", cache, "--steps", 48, "--batch", 8, "--rounds", 1]
    said = run("train", folder / "site", "--network", "agplace", "--out", out, *options).stdout
    site = read_site(folder / "site")
    return SimpleNamespace(site=site, start=start, cache=cache, model=out, said=said)


@pytest.fixture(autouse=True)
def _on_torch(monkeypatch):
    monkeypatch.setenv("CROSSFIX_RUNTIME", "torch")


def with_say(model, folder, *cases):
    shutil.copytree(model, folder)
    record = Record.load(model / PLACES_FILE)
    replace(record, sharpness=dict.fromkeys(cases, 30.0)).save(folder / PLACES_FILE)
    return folder


def inputs(sectors, seed=0):
    rng = np.random.default_rng(seed)
    band = rng.integers(256, size=(80, 16 * sectors, 4), dtype=np.uint8)
    band[..., 3] = 1
    return {"band": band, "pillars": rng.integers(256, size=(24, 64, 8), dtype=np.uint8)}


def described(network, band, pillars):
    with torch.no_grad():
        return network.eval().query(torch.tensor(band[None]), torch.tensor(pillars[None]))[0]


def test_the_unrolled_flow_agrees_with_torchdiffeq():
    torch.manual_seed(0)
    flow, start, times = Flow(), torch.randn(5, WIDTH), torch.tensor([0.0, 1])
    euler = {"method": "euler", "options": {"step_size": 1 / EULER_STEPS}}
    with torch.no_grad():
        ours = flow(start)
        same, exact = (
            odeint(lambda _, state: flow.slope(state), start, times, **how)[1]
            for how in (euler, {"rtol": 1e-5, "atol": 1e-6})
        )
    assert torch.allclose(ours, same, atol=1e-5)
    assert (ours - exact).norm() < 0.05 * (exact - start).norm()


def test_turning_the_scanner_only_shifts_its_descriptor():
    torch.manual_seed(0)
    network, own = Agplace(Shape()), inputs(8)
    blind = np.zeros_like(own["band"])
    ahead, turned = (described(network, blind, np.roll(own["pillars"], 2 * by, 1)) for by in (0, 5))
    assert torch.allclose(ahead.roll(5, 0), turned, atol=1e-6)
    assert not torch.allclose(ahead, turned, atol=1e-4)


def test_a_narrow_photo_says_nothing_of_what_is_behind_it():
    own = inputs(8)
    descriptor = described(Agplace(Shape()), own["band"], np.zeros_like(own["pillars"]))
    assert descriptor.any(1).nonzero()[:, 0].tolist() == list(range(12, 20))


def test_training_and_serving_score_a_place_alike():
    torch.manual_seed(0)
    field, query = torch.randn(40, 50, CHANNELS), torch.randn(1, SECTORS, WIDTH)
    trained = matching.likeness(query, matching.describe(field, np.array([[30, 18]])))[0, 0]
    features = query.reshape(-1, CHANNELS).numpy() / math.sqrt(SECTORS * RINGS)
    stencil = Stencil.of_points(Lifted(points_m().reshape(-1, 2), features), CELL_M, SECTORS)
    served = stencil.correlate([field.numpy()])[:, 18 - RINGS, 30 - RINGS]
    assert served == pytest.approx(trained.numpy(), abs=1e-3)


def test_a_list_holds_distinct_places_and_recall_counts_within_25_m():
    xy_m = np.array([[0, 0], [3, 0], [40, 0], [90, 0.0]])
    assert ranking.distinct(np.array([0.8, 0.9, 0.1, 0.5]), xy_m) == [1, 3, 2]
    misses_m = [np.array([24.0]), np.array([26, 30, 5.0]), np.zeros(0), np.full(20, 26.0)]
    assert ranking.recalls(misses_m) == {1: 0.25, 5: 0.5, 10: 0.5}
    assert ranking.by_chance(xy_m[:1], xy_m) == {1: 0.5, 5: 1 - 0.5**5, 10: 1 - 0.5**10}


def test_a_short_run_learns_to_place_held_out_queries(made):
    report = json.loads((made.model / "training.json").read_text())
    best = report["cases"]["camera+lidar on imagery+road_map"]
    assert best["recall"]["1"] > 3 * best["by_chance"]["1"]
    assert len(report["cases"]) == 9
    assert "Held out, camera+lidar on imagery+road_map: Recall@1" in made.said
    has_say = {case for case, own in report["cases"].items() if own["has_say"]}
    assert Record.load(made.model / PLACES_FILE).sharpness.keys() == has_say
    for case in has_say:
        alone = report["cases"][case.removesuffix("+road_map")]
        assert report["cases"][case]["recall"]["1"] >= alone["recall"]["1"]


def test_the_exported_model_gives_the_same_descriptors_and_poses(made, tmp_path, monkeypatch):
    model = with_say(made.model, tmp_path / "model", "camera on road_map")
    photo = made.site.photo_paths[0]

    def pose(model):
        with Locator(made.site.road_map_path, model=model) as locator:
            return locator.locate(photo, ANYWHERE).candidates[0].pose

    on_torch = pose(model)
    monkeypatch.delenv("CROSSFIX_RUNTIME")
    monkeypatch.setenv("CROSSFIX_CACHE", str(tmp_path))
    publishing.publish(model)
    exported = publishing.folder_of(weights.model_id(model))
    assert not list(exported.glob("agplace.safetensors"))
    assert pose(exported) == on_torch
    for part, sectors in (("narrow", 8), ("round", 32)):
        ours, theirs = (
            PlaceNetwork(folder, folder == model).run(part, inputs(sectors))
            for folder in (model, exported)
        )
        assert np.linalg.norm(ours - theirs) < 1e-4 * np.linalg.norm(ours)


def test_its_places_are_poses_even_for_a_photo_on_a_road_map(made, tmp_path, monkeypatch):
    site, photo = made.site, made.site.photo_paths[0]
    model = with_say(made.model, tmp_path / "model", "camera on road_map")
    monkeypatch.setenv("CROSSFIX_MODEL", str(model))
    with Locator(site.road_map_path) as locator:
        result = locator.locate(photo, ANYWHERE)
        assert (result.status, result.layers) == ("uncertain", ("road_map",))
        monkeypatch.setattr(index, "_MOST_KM2", 0.01)
        assert "the limit is 0.01 km²" in locator.locate(photo, ANYWHERE).error.message
    with Locator(site.road_map_path, model=with_say(made.model, tmp_path / "mute")) as locator:
        assert "cannot be placed on a road map" in locator.locate(photo).error.message


def test_the_served_shortlist_finds_what_was_learned(made, tmp_path):
    model = with_say(made.model, tmp_path / "model", "camera+lidar on imagery+road_map")
    site, lists = made.site, []
    examples = [each for each in split_by_place(site_examples(site)) if each.split == "train"][:8]
    with Locator(site.road_map_path, model=model) as roads:
        assert roads.locate(examples[0].photo, scan=examples[0].scan).sensors == ("lidar",)
    with Locator(site.map_path, model=model, road_map=site.road_map_path) as locator:
        places = locator.engine.places
        locator.engine.places = lambda query: lists.append(places(query))
        for each in examples:
            locator.locate(each.photo, ANYWHERE, scan=each.scan)
    right = [
        math.dist(own.xy_m[0], each.truth.xy_m) < 25
        and math.cos(own.headings_rad[0] - each.truth.heading_rad) > 0.9
        for own, each in zip(lists, examples, strict=True)
    ]
    assert sum(right) >= 4


@pytest.mark.parametrize("name", [weights.AGPLACE_FILE, PLACES_FILE])
def test_a_damaged_or_missing_file_is_named(made, tmp_path, name):
    path = with_say(made.model, tmp_path / "model") / name
    for spoil in (lambda: path.write_bytes(path.read_bytes()[:-9]), path.unlink):
        spoil()
        with pytest.raises(CrossfixError, match=name):
            Locator(made.site.map_path, model=path.parent)


@pytest.mark.thorough
def test_a_stopped_run_goes_on_to_the_same_model(made, tmp_path):
    examples = split_by_place(site_examples(made.site))
    few = [each for each in examples if each.split == "train"][:10]
    few += [replace(each, road_map=None) for each in examples if each.split == "validation"][:5]
    # Queries with one sensor, too.
    few[0], few[-1] = replace(few[0], scan=None), replace(few[-1], photo=few[-1].scan, scan=None)
    config = TrainConfig("agplace", steps=2, rounds=2, batch=3, evolution="attention")

    def train(name, stop_at=None):
        def progress(label, done, total):
            if (label, done) == ("Training", stop_at):
                raise KeyboardInterrupt

        folders = running.Folders(tmp_path / name, made.model, made.cache)
        running.train(few, config, folders, progress)
        return load_file(tmp_path / name / weights.AGPLACE_FILE)

    with pytest.raises(KeyboardInterrupt):
        train("stopped", stop_at=1)
    whole, resumed = train("whole"), train("stopped")
    assert all(np.array_equal(whole[name], resumed[name]) for name in whole)


@pytest.mark.thorough
def test_the_server_trains_it_and_indexes_the_map_before_promoting(made, tmp_path, monkeypatch):
    monkeypatch.setenv("CROSSFIX_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(running, "_MOST_CHECKED", 5)
    monkeypatch.setattr(publishing, "publish", lambda _: None)
    task = {"task": "train", "method": "fine-tune", "network": "agplace", "steps": 1}
    site, model = made.site, tmp_path / "model"
    task |= {"model": model, "parent": made.model, "site": site.map_path.parent}
    assert tasks.run(task)["report"]["config"]["network"] == "agplace"
    overhead = {"path": site.map_path, "road_map": site.road_map_path, "metres_per_pixel": None}
    model = with_say(model, tmp_path / "sure", "lidar on road_map")
    tasks.run({"task": "promote", "model": model, "map": overhead})
    (tile,) = (tmp_path / "cache").rglob("places-*/*.npz")
    assert "road_map" in tile.parent.name


@pytest.mark.parametrize(
    ("options", "said"),
    [
        (["--no-mvmm"], "a setting of the network agplace"),
        (["--network", "agplace", "--tuned-blocks", 1], "a setting of the network ciper"),
        (["--network", "agplace", "--resnet", __file__], "not a ResNet-18"),
    ],
)
def test_a_bad_setting_is_named(made, tmp_path, options, said):
    given = made.site.map_path.parent, "--model", made.start, "--out", tmp_path / "model"
    assert said in run("train", *given, *options, status=2).stderr
