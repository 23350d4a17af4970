"""Exports in each precision, and the distilled student."""

import json
import shutil
from dataclasses import replace
from itertools import islice, product

import numpy as np
import pytest
import torch
from safetensors.torch import save_file

from inference import CrossfixError, Locator, trials
from inference.distilling import losses, running
from inference.distilling.pictures import Pictures
from inference.distilling.running import Pupil
from inference.distilling.student import Student
from inference.providers import Choice
from inference.runtimes import OnnxRuntime, trunk_of
from inference.training.machines import Machine
from inference.trunk import Trunk
from inference.weights import find_weights
from localization.aerial import search
from localization.evaluation.cases import Tolerance
from localization.folders import sha256_of
from localization.ground.heads import DEFAULT_HEAD, HEAD_FILE, Head
from localization.options import LocateOptions
from localization.sites import read_site
from tests.crossfix.running import run
from tests.making import is_hit, noise


@pytest.fixture(scope="module")
def site(demo, model, tmp_path_factory):
    """Two copies each of two photos that the shallow model places at once."""
    folder, poses = tmp_path_factory.mktemp("flown"), {}
    (folder / "photos").mkdir()
    shutil.copy(demo.map, folder)
    with Locator(demo.map, model=model) as locator, pytest.MonkeyPatch.context() as patch:
        patch.setattr(search, "_FOUND", -1)
        results = map(locator.locate, demo.photos("drone"))
        easy = (
            at.photo for at in results if is_hit(at.candidates[0].pose, demo.poses[at.photo.name])
        )
        for photo, copy in product(islice(easy, 2), "ab"):
            poses[name := f"{photo.stem}-{copy}.jpg"] = demo.poses[photo.name]
            shutil.copy(photo, folder / "photos" / name)
    (folder / "site.json").write_text(json.dumps({"version": 1, "poses": poses}))
    return folder


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    """The default trunk's first two blocks, which are six times as fast."""
    folder, trunk = tmp_path_factory.mktemp("shallow"), trunk_of(find_weights())
    del trunk.blocks[2:]
    save_file(trunk.state_dict(), folder / "model.safetensors")
    key = sha256_of(folder / "model.safetensors")[:16]
    replace(Head.load(DEFAULT_HEAD), trunk=key).save(folder / HEAD_FILE)
    return folder


@pytest.fixture(autouse=True)
def _small_trials(monkeypatch):
    monkeypatch.setattr(trials, "LEAST_PHOTOS", 2)
    monkeypatch.setattr(running, "_SLICED_ON", 8)
    monkeypatch.setattr(trials, "_SHOWN", 1)
    # Each wider search would index the map at one more scale, for each form of the model.
    monkeypatch.setattr(search, "_FOUND", -1)


def test_only_the_default_trunk_runs_in_int8_unasked_and_only_from_the_air(model):
    usual = OnnxRuntime(find_weights())
    assert (usual.precision, usual.for_air.precision) == ("fp32", "int8")
    assert usual.key != usual.for_air.key
    assert OnnxRuntime(find_weights(), Choice(exact=True)).for_air.precision == "fp32"
    assert OnnxRuntime(find_weights(model)).for_air.precision == "fp32"


def test_each_precision_is_smaller_and_locates_by_itself(demo, site, model, tmp_path):
    said = json.loads(run("export", site, "--model", model, "--out", tmp_path, "--json").stdout)
    names = ["fp32", "fp16", "int8"]
    assert [(each["precision"], each["refusal"]) for each in said["exports"]] == [
        (name, None) for name in names
    ]
    assert said["exports"][0]["score"] == said["source"]
    sizes = [(tmp_path / name / "trunk.onnx").stat().st_size for name in names]
    assert sizes == sorted(set(sizes), reverse=True)
    for name in names:
        with Locator(demo.map, model=tmp_path / name) as locator:
            result = locator.locate(photo := min((site / "photos").iterdir()))
            assert locator.runtime.precision == name
        assert is_hit(result.candidates[0].pose, demo.poses[photo.name.replace("-a", "")])
    again = run("export", site, "--model", tmp_path / "int8", "--out", tmp_path / "b", status=2)
    assert "in int8 already" in again.stderr
    (tmp_path / "int8" / "trunk.onnx").write_bytes(b"cut short")
    with pytest.raises(CrossfixError, match="is damaged"):
        OnnxRuntime(find_weights(tmp_path / "int8")).encode(noise(14, 14))


def test_with_no_true_poses_those_that_the_source_located_stand_in(site, tmp_path):
    shutil.copytree(site, tmp_path / "site", ignore=shutil.ignore_patterns("site.json"))
    own = read_site(tmp_path / "site")
    score = trials.Trial(own, own.photo_paths, None, Tolerance(), lambda *_: None).source
    assert score.photos == score.right == score.located >= 2


def test_a_precision_that_spoils_the_features_is_not_written(site, model, tmp_path, monkeypatch):
    real = OnnxRuntime.run

    def run_spoilt(runtime, batch):
        return real(runtime, batch[:, ::-1].copy() if runtime.precision == "int8" else batch)

    monkeypatch.setattr(OnnxRuntime, "run", run_spoilt)
    only = ["--precision", "int8", "--precision", "fp32"]
    said = run("export", site, "--model", model, "--out", tmp_path, *only, status=1).stdout
    assert "Refused" in said.splitlines()[2]
    assert [path.name for path in tmp_path.iterdir()] == ["fp32"]


@pytest.mark.parametrize(
    ("right", "wrongly", "loses"), [(90, 1, False), (88, 0, False), (87, 0, True), (99, 2, True)]
)
def test_two_points_may_be_lost_but_no_confident_mistake_added(right, wrongly, loses):
    source = trials.Score(100, 90, 80, 1, 1)
    assert trials.Score(100, right, 80, wrongly, 1).loses_to(source) == loses


@pytest.mark.parametrize(("width", "depth"), [(384, 12), (768, 12), (1024, 24)])
def test_the_student_has_at_most_a_quarter_of_the_parameters(width, depth):
    with torch.device("meta"):
        trunks = (teacher := Trunk(width, depth)), Student(teacher, is_tapped=True)
    full, own = (sum(each.numel() for each in trunk.parameters()) for trunk in trunks)
    assert own <= full / 4


@pytest.mark.thorough
def test_every_loss_is_zero_for_the_teacher_itself_and_training_lowers_them(locator, demo, model):
    teacher, rng = trunk_of(find_weights(model)), np.random.default_rng(0)
    pictures = Pictures(
        locator, [demo.photos(kind)[0] for kind in ("drone", "panorama")], LocateOptions()
    )
    pupil, rgb = (
        Pupil(teacher, 1, pictures, Machine(), rng),
        torch.tensor(pictures.of_map(rng)[None]),
    )
    wanted, draws = pupil.student.expected(teacher, 1, rgb), torch.full((losses.POSES, 3), 0.5)

    @torch.no_grad()
    def measured(trace=None):
        own = losses.losses(trace or pupil.student.trace(rgb), wanted, 16, draws)
        return np.array([float(own[name]) for name in losses.WEIGHTS])

    assert measured(wanted) == pytest.approx(0, abs=1e-5)
    assert [each.shape for each in pupil.student.tapped(rgb, 1)] == [
        each.shape for each in teacher.tapped(rgb, 1)
    ]
    torch.manual_seed(0)
    pupil.student.mixing.reset_parameters()
    before = measured()
    pupil.learn(6, lambda *_: None)
    assert (measured() < before).all()


def test_a_distilled_model_is_like_its_teacher_and_runs_by_itself(demo, site, model, tmp_path):
    options = ["--model", model, "--steps", 2, "--json"]
    said = json.loads(run("distill", site, "--out", tmp_path / "student", *options).stdout)
    assert said["written"] and said["student"]["likeness"] > 0.4
    with Locator(demo.map, model=tmp_path / "student") as locator:
        results = [locator.locate(demo.photos(kind)[1]) for kind in ("drone", "panorama")]
    assert all("distilled" in each.model and each.candidates for each in results)
