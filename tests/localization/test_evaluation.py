import math
from pathlib import Path

import numpy as np
import pytest

from localization.evaluation.cases import Case, Miss, Tolerance
from localization.evaluation.metrics import summarise, worst
from localization.frames import PixelPose
from localization.results import Candidate, Result
from localization.truth import Truth

FACING_RIGHT = Truth(np.array([100.0, 50.0]), math.pi / 2)


def case(status, confidence, *metres, prior=()):
    first = Candidate(PixelPose(0, 0, 0), 0.5, confidence, confidence, 2, 90, 60, None)
    result = Result(Path("a.jpg"), status, "model", "panorama", (first,) * len(metres))
    return Case(
        result, FACING_RIGHT, [Miss(m, 1, m, 0) for m in metres], [Miss(m, 1) for m in prior]
    )


CASES = [
    case("located", 0.99, 0.4, 30, prior=[3]),
    case("located", 0.97, 8, 2, prior=[20]),
    case("uncertain", 0.4, 30, 20, 40, 50, 1, prior=[9]),
    case("failed", 0),
]


def test_an_error_splits_along_and_across_the_true_view():
    miss = Miss.of(np.array([103.0, 46.0]), math.radians(350), FACING_RIGHT)
    assert (miss.metres, miss.along_m, miss.across_m, miss.degrees) == pytest.approx((5, 3, 4, 100))


def test_a_missing_true_heading_is_not_scored_but_a_missing_answer_is():
    assert Miss.of(FACING_RIGHT.xy_m, 3, Truth(FACING_RIGHT.xy_m, None)).within(Tolerance())
    assert not Miss.of(FACING_RIGHT.xy_m, None, FACING_RIGHT).within(Tolerance())


def test_the_figures_of_four_photos_worked_by_hand():
    summary = summarise(CASES, Tolerance())
    model, prior = summary["model"], summary["prior"]
    assert (summary["located"], summary["located_wrong"], summary["failed"]) == (2, 1, 1)
    assert model["recall"] == {"1": 0.25, "3": 0.5, "5": 0.75}
    assert model["map"] == pytest.approx({"1": 1 / 4, "3": 1.5 / 4, "5": 1.7 / 4})
    assert model["nur"]["5"] == 0.25
    assert model["position_m"] == {"median": 19, "p90": None}
    assert (prior["recall"]["1"], prior["position_m"]["median"]) == (0.25, 14.5)
    curve = [(point["coverage"], point["precision"]) for point in summary["precision_coverage"]]
    assert curve == [(0.25, 1), (0.5, 0.5), (0.75, 1 / 3)]
    assert summary["reliability"][-1] == pytest.approx(
        {"photos": 2, "confidence": 0.98, "right": 0.5}
    )


def test_the_worst_case_is_the_confident_wrong_one():
    assert worst(CASES, Tolerance()) == CASES[1:3]
