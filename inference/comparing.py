"""Sets a challenger against the current model, on reviewed photos that neither has trained on."""

from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from typing import Any

from inference.locator import Locator
from inference.weights import Model
from localization.converting import one_file
from localization.evaluation.cases import Case, Tolerance
from localization.maps import open_map
from localization.options import LocateOptions
from localization.reviews import read_reviews
from localization.sites import Site
from localization.tiles import Progress
from localization.truth import known_truth

LEAST_PHOTOS, MOST_PHOTOS = 5, 500
Json = dict[str, Any]


def compare(site: Site, current: Model, challenger: Model, progress: Progress) -> Json:
    """On the test split's photos from the ground. Right is within 5 m and 10°."""
    with open_map(one_file(site.map_path), site.metres_per_pixel) as overhead:
        frame = overhead.frame
    truths, reviews = known_truth(site, frame), read_reviews(site, frame)
    held_out = [path for path in truths if path in reviews and reviews[path].split == "test"]
    # No training changes a photo from the air, so those would only make two models look level.
    held_out = [path for path in held_out if truths[path].labels.get("camera") != "drone"]
    # Flags first, since they are few and are what the model was trained for.
    held_out = sorted(sorted(held_out, key=lambda path: not reviews[path].flagged)[:MOST_PHOTOS])
    batches: dict[LocateOptions, list[Path]] = defaultdict(list)
    for path in held_out:
        batches[replace(reviews[path].over(site.options), top_k=3)].append(path)
    cases: dict[str, dict[Path, Case]] = {}
    for side, model in (("current", current), ("challenger", challenger)):
        with Locator(site.map_path, site.metres_per_pixel, model, progress) as locator:
            results = (
                each
                for options, paths in batches.items()
                for each in locator.locate_all(paths, options)
            )
            cases[side] = {each.photo: Case.of(each, truths[each.photo], frame) for each in results}

    held_out = [at for at in held_out if any(_on_ground(own[at]) for own in cases.values())]

    def row(paths: list[Path]) -> Json:
        return {"photos": len(paths)} | {
            side: _counts([own[at] for at in paths]) for side, own in cases.items()
        }

    reasons = sorted({reason for path in held_out if (reason := reviews[path].reason)})
    overall = row(held_out)
    return overall | {
        "verdict": verdict(overall),
        "by_reason": {
            each: row([at for at in held_out if reviews[at].reason == each]) for each in reasons
        },
    }


def verdict(row: Json) -> str:
    """One more confident mistake makes a model worse, whatever else it gains."""
    ours, theirs = row["challenger"], row["current"]
    if ours["right"] < theirs["right"] or ours["located_wrong"] > theirs["located_wrong"]:
        return "worse"
    if row["photos"] < LEAST_PHOTOS:
        return "untested"
    gains = ours["right"] > theirs["right"] or ours["located_wrong"] < theirs["located_wrong"]
    return "better" if gains else "level"


def _on_ground(case: Case) -> bool:
    return bool(case.misses) and case.result.camera != "drone"


def _counts(cases: list[Case]) -> dict[str, int]:
    within = Tolerance()
    return {
        "right": sum(case.first.within(within) for case in cases),
        "top_3": sum(any(miss.within(within) for miss in case.misses) for case in cases),
        "located": sum(case.located for case in cases),
        "located_wrong": sum(case.located and not case.first.within(within) for case in cases),
    }
