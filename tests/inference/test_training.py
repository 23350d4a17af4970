"""Whole runs on a tiny trunk: what they learn, and how the result serves."""

import json
import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image
from safetensors.numpy import load_file

from inference import CrossfixError, LocateOptions, Locator, comparing, lineage, publishing, weights
from inference.training import finishing, losses, running, teaching
from inference.training.config import TrainConfig
from inference.training.examples import site_examples, split_by_place
from inference.training.seasons import Translator
from inference.training.stepping import Stepper
from inference.training.windows import Drawer
from localization.ground import learned, search
from localization.ground.tuning import TUNING_FILE, Trust, Tuning
from localization.sites import read_site
from tests.crossfix.running import run
from tests.inference.tiny import retuned
from tests.making import is_hit, noise

BRIEF = TrainConfig(steps=4, rounds=2, batch=4, scenes=1, hard_pool=True)


@pytest.fixture(autouse=True)
def _briefly(monkeypatch):
    monkeypatch.setenv("CROSSFIX_RUNTIME", "torch")
    monkeypatch.setattr(finishing, "_MOST_TRIED", 1)
    monkeypatch.setattr(running, "_MOST_CHECKED", 5)
    monkeypatch.setattr(teaching, "_STEPS", 2)


@pytest.fixture
def cache(tiny):
    return tiny.cache


@pytest.fixture
def trained(tiny):
    return tiny.trained


@pytest.fixture(scope="module")
def examples(tiny):
    return split_by_place(site_examples(read_site(tiny.site)))


@pytest.fixture(scope="module")
def few(examples):
    splits = [[each for each in examples if each.split == name] for name in ("train", "validation")]
    return splits[0][:12] + splits[1][:5]


def poses(tiny, model, photos, **options):
    with Locator(tiny.site / "map.tif", model=model) as locator:
        results = [locator.locate(photo, LocateOptions(**options)) for photo in photos]
    return [result.candidates[0].pose for result in results]


def test_held_out_error_falls(trained):
    report = json.loads((trained / "training.json").read_text())
    first, *_, last = report["curve"]
    assert last["step"] == 50
    assert last["median_m"] < first["median_m"] / 2
    panoramas = report["validation"]["panorama"]
    assert panoramas["right_after"] > panoramas["right_before"]
    assert report["validation"]["perspective"]["trust"] == vars(Trust())
    assert (trained / "curves.csv").read_text().count("\n") == 3
    assert not (trained / weights.WORK_FOLDER).exists()


def test_held_out_photos_are_of_other_places(examples):
    train, held_out = (
        np.array([each.truth.xy_m for each in examples if each.split == name])
        for name in ("train", "validation")
    )
    assert np.linalg.norm(train[:, None] - held_out, axis=2).min() > 5


def test_a_network_that_has_no_say_gives_the_untrained_results(tiny, trained, few, tmp_path):
    photos = [few[-1].photo]
    silent = retuned(trained, tmp_path / "silent", panorama=Trust())
    assert poses(tiny, silent, photos) == poses(tiny, tiny.model, photos)
    assert poses(tiny, trained, photos) != poses(tiny, tiny.model, photos)


def test_a_pose_that_the_network_scores_unusually_low_is_doubted(tiny, trained, few, tmp_path):
    trust = Tuning.load(trained / TUNING_FILE).panorama
    assert trust.usual > 0
    confidences = []
    for name, usual in (("lax", 0), ("strict", 10 * trust.usual)):
        model = retuned(trained, tmp_path / name, panorama=replace(trust, usual=usual))
        with Locator(tiny.site / "map.tif", model=model) as locator:
            confidences.append(locator.locate(few[0].photo).candidates[0].confidence_pose)
    assert confidences[1] < min(0.2, confidences[0] / 2)


def test_the_exported_model_gives_the_same_poses(tiny, trained, few, tmp_path, monkeypatch):
    model = retuned(trained, tmp_path / "model", panorama=Trust(0.2, 1, 1, 1))
    photos = [each.photo for each in few[-2:]]
    on_torch = poses(tiny, model, photos)
    monkeypatch.delenv("CROSSFIX_RUNTIME")
    monkeypatch.setenv("CROSSFIX_CACHE", str(tmp_path))
    publishing.publish(model)
    exported = publishing.folder_of(weights.model_id(model))
    assert not list(exported.glob("model.safetensors"))
    for ours, theirs in zip(poses(tiny, exported, photos), on_torch, strict=True):
        assert is_hit(ours, vars(theirs), 0.1, 0.5)


def test_retrieval_and_proposals_steer_the_search(tiny, trained, few, tmp_path, monkeypatch):
    photos = [few[-1].photo]
    monkeypatch.setattr(search, "LARGE_TILES", 1)
    narrow = retuned(trained, tmp_path / "narrow", shortlist=0.25)
    for tile in ((0, 0), (1, 1)):
        monkeypatch.setattr(learned.LearnedField, "ranked", lambda *_, tile=tile: [tile] * 4)
        (pose,) = poses(tiny, narrow, photos, ignore_priors=True)
        assert (pose.x // 336, pose.y // 336) == tile
    monkeypatch.setattr(learned.Reading, "propose", lambda *_: np.array([[40, 120, 2.0]]))
    led = retuned(trained, tmp_path / "led", panorama=Trust(0, 0, 0, 100))
    (pose,) = poses(tiny, led, photos, ignore_priors=True)
    assert is_hit(pose, {"x": 160, "y": 480, "theta": 2})


@pytest.mark.parametrize("name", ["ciper.safetensors", TUNING_FILE])
def test_a_damaged_or_missing_file_is_named(tiny, trained, tmp_path, name):
    path = retuned(trained, tmp_path / "model") / name
    for spoil in (lambda: path.write_bytes(path.read_bytes()[:-9]), path.unlink):
        spoil()
        with pytest.raises(CrossfixError, match=name):
            Locator(tiny.site / "map.tif", model=path.parent)


def test_a_stopped_run_goes_on_to_the_same_model(tiny, few, cache, tmp_path):
    config = replace(
        BRIEF, tuned_blocks=1, pose_attention=True, learned_weights=True, season_loss=True
    )

    def train(name, config, stop_at=None):
        def progress(label, done, total):
            if (label, done) == ("Training", stop_at):
                raise KeyboardInterrupt

        running.train(few, config, running.Folders(tmp_path / name, tiny.model, cache), progress)
        return load_file(tmp_path / name / "ciper.safetensors")

    with pytest.raises(KeyboardInterrupt):
        train("stopped", config, stop_at=3)
    with pytest.raises(CrossfixError, match="other photos or settings"):
        train("stopped", replace(config, seed=1))
    whole, resumed = train("whole", config), train("stopped", config)
    assert all(np.array_equal(whole[name], resumed[name]) for name in whole)
    assert whole["attention.strengths"].any()
    with pytest.raises(CrossfixError, match="not empty"):
        train("whole", config)


@pytest.mark.thorough
def test_failures_and_new_sites_join_the_next_round(tiny, few, cache, tmp_path, monkeypatch):
    small = replace(running.TRAINING[0], size_m=100, photos=4, cameras=("panorama",), detail=0.25)
    monkeypatch.setattr(running, "TRAINING", [small])
    drawn, draw = [], Drawer.draw
    monkeypatch.setattr(Drawer, "draw", lambda *given: drawn.append(given[3]) or draw(*given))
    config, folders = replace(BRIEF, simulate=1), running.Folders(tmp_path, tiny.model, cache)
    assert running.train(few, config, folders, lambda *_: None)["photos"]["simulated"] == 8
    assert (len(drawn[0]), set(drawn[0])) == (16, {1})
    assert (len(drawn[-1]), set(drawn[-1]), drawn[-1][-4:].max()) == (20, {1, 3}, 3)


def test_photos_with_only_gps_train_and_far_dates_are_counted(tiny, cache, tmp_path):
    site = shutil.copytree(tiny.site, tmp_path / "site", ignore=lambda *_: ["truth.csv"])
    (site / "site.json").write_text('{"map_date": "2020-01-01"}')
    options = ["--model", tiny.model, "--cache", cache, "--steps", 1, "--batch", 2, "--json"]
    photos = json.loads(run("train", site, "--out", tmp_path / "a", *options).stdout)["photos"]
    assert photos["only_gps"] == photos["train"] + photos["validation"] > 30
    assert photos["over_3_months_apart"] >= photos["only_gps"]
    refusal = run("train", site, "--out", tmp_path / "b", *options, "--most-months", 3, status=2)
    assert "0 photos to train on" in refusal.stderr
    assert "most_months" in refusal.stderr
    off_map = {"split": "train", "verdict": "flagged", "reason": "off_map"}
    everything = site_examples(read_site(site))
    (site / "site.json").write_text(json.dumps({"reviews": {everything[0].photo.name: off_map}}))
    assert len(site_examples(read_site(site))) == len(everything) - 1
    (site / "site.json").write_text('{"tags_are_truth": true}')
    assert all(each.hides_prior for each in site_examples(read_site(site)))


def test_a_run_that_diverges_writes_no_model(tiny, few, cache, tmp_path, monkeypatch):
    monkeypatch.setattr(losses, "circle", lambda cosines, *_: cosines.sum() * np.nan)
    with pytest.raises(CrossfixError, match="diverged at step 1"):
        running.train(few, BRIEF, running.Folders(tmp_path, tiny.model, cache), lambda *_: None)
    assert not list(tmp_path.glob("*.safetensors"))


def test_a_comparison_counts_known_mistakes_and_no_photo_that_was_learned(
    tiny, trained, few, tmp_path, monkeypatch
):
    learned_from, off_map, rejected, vague, plain = (each.photo for each in few[:5])
    site = read_site(tiny.site)
    flag = {"split": "test", "verdict": "flagged"}
    reviews = {
        learned_from.name: {"split": "test"},
        plain.name: {"split": "test"},
        off_map.name: flag | {"reason": "off_map"},
        rejected.name: flag | {"negatives": [vars(poses(tiny, trained, [rejected])[0])]},
        vague.name: flag | {"negatives": [{"x": 0, "y": 0, "theta": 0}]},
    }
    known = {each.photo: each.truth for each in (few[0], few[4])}
    monkeypatch.setattr(comparing, "known_truth", lambda *_: known)
    every = Locator.locate_all
    monkeypatch.setattr(
        Locator,
        "locate_all",
        lambda *given, **more: (replace(r, status="located") for r in every(*given, **more)),
    )
    lineage.note_seen(parent := tmp_path / "parent", None, [learned_from])
    lineage.note_seen(child := retuned(trained, tmp_path / "child"), parent, [])
    found = comparing.compare(replace(site, reviews=reviews), trained, child, lambda *_: None)
    assert (found["photos"], found["unflagged"]["photos"], found["verdict"]) == (4, 1, "untested")
    assert found["challenger"] == {"right": 1, "top_3": 1, "located": 4, "located_wrong": 2}
    assert found["by_reason"]["off_map"]["challenger"]["located_wrong"] == 1


@pytest.mark.parametrize(
    ("command", "said"),
    [
        ("train {site} --out {file}/model", "is a file"),
        ("train {site} --out {empty} --cache {file}", "is a file"),
        ("seasons {site} {site} --out {file}/winter", "is a file"),
        ("seasons {empty} {site} --out {empty}/winter", "no photo that can be read"),
    ],
)
def test_a_bad_folder_is_refused_before_any_work(tiny, tmp_path, command, said):
    places = {"site": tiny.site, "file": tiny.site / "map.tif", "empty": tmp_path}
    assert said in run(*(word.format(**places) for word in command.split()), status=2).stderr


@pytest.mark.thorough
def test_two_processes_train_one_model(tiny, few, cache, tmp_path):
    (site := tmp_path / "site" / "photos").mkdir(parents=True)
    for path in (tiny.site / "map.tif", *(each.photo for each in few)):
        shutil.copy(path, site if path.suffix == ".jpg" else site.parent)
    true = json.loads((tiny.site / "site.json").read_text())["poses"]
    (site.parent / "site.json").write_text(
        json.dumps({"poses": {each.photo.name: true[each.photo.name] for each in few}})
    )
    options = ["--model", tiny.model, "--cache", cache, "--steps", 2, "--batch", 4, "--out"]
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node", 2]
    torchrun += ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    command = [*torchrun, "-m", "crossfix", "train", site.parent, *options, tmp_path / "two"]
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, check=False)
    assert (done.returncode, done.stdout.count("Trained on")) == (0, 1), done.stderr
    run("train", site.parent, *options, tmp_path / "one")
    one, two = (load_file(tmp_path / name / "ciper.safetensors") for name in ("one", "two"))
    # The other process's photos have moved the first one's weights.
    assert not np.allclose(one["photo_side.out.weight"], two["photo_side.out.weight"], atol=1e-5)


def test_five_photos_give_the_network_its_say_in_a_new_scene(tiny, trained, examples, tmp_path):
    scenes = Tuning.load(trained / TUNING_FILE).scenes
    strange = retuned(
        trained, tmp_path / "strange", scenes=replace(scenes, prototypes=-scenes.prototypes)
    )
    (site := tmp_path / "site" / "photos").mkdir(parents=True)
    shutil.copy(tiny.site / "map.tif", site.parent)
    true = json.loads((tiny.site / "site.json").read_text())["poses"]
    photos = [each.photo for each in examples if each.split == "train"][:25]
    five = {shutil.copy(each, site).rpartition("/")[2]: true[each.name] for each in photos[:5]}
    (site.parent / "site.json").write_text(json.dumps({"poses": five}))
    run("teach", site.parent, "--model", strange, "--out", tmp_path / "taught")
    before, after = (
        sum(
            map(
                is_hit,
                poses(tiny, model, photos[5:]),
                (true[each.name] for each in photos[5:]),
                strict=True,
            )
        )
        for model in (strange, tmp_path / "taught")
    )
    assert after > before
    assert Tuning.load(tmp_path / "taught" / TUNING_FILE).scenes.adapters[-1].any()


@pytest.mark.thorough
def test_the_translator_learns_a_season_and_adds_each_photo_again(
    tiny, few, cache, tmp_path, monkeypatch
):
    for name, tint in (("green", (0.4, 0.9, 0.4)), ("brown", (0.9, 0.6, 0.3))):
        (tmp_path / name).mkdir()
        for seed in range(3):
            Image.fromarray((noise(24, 24, seed) * tint).astype(np.uint8)).save(
                tmp_path / name / f"{seed}.png"
            )
    path = tmp_path / "translator"
    run("seasons", tmp_path / "green", tmp_path / "brown", "--out", path, "--steps", 60)
    green = (noise(80, 60, 9) * (0.4, 0.9, 0.4)).astype(np.uint8)
    changed = Translator.load(path)(green).astype(float)
    assert (changed - green).mean(axis=(0, 1)) @ (1, -1, 0) > 40
    assert np.corrcoef(changed[..., 1].ravel(), green[..., 1].ravel())[0, 1] > 0.8
    used, use = [], Stepper.use
    monkeypatch.setattr(Stepper, "use", lambda *given: used.append(given[1]) or use(*given))
    config = replace(BRIEF, steps=1, translator=path, season_loss=True)
    running.train(
        few, config, running.Folders(tmp_path / "model", tiny.model, cache), lambda *_: None
    )
    assert len({each.key for each in used[0]}) == 24


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("steps = ", "TOML"),
        ("step = 3", "unknown setting 'step'"),
        ('batch = "many"', "batch cannot be 'many'"),
        ("learning_rate = nan", "learning_rate cannot be nan"),
        ("pose_attention = true", "tuned_blocks"),
    ],
)
def test_a_bad_setting_is_named(tmp_path, text, said):
    (tmp_path / "run.toml").write_text(text)
    options = ["--out", tmp_path / "model", "--config", tmp_path / "run.toml"]
    assert said in run("train", tmp_path, *options, status=2).stderr
