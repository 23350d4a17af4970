"""The figures of an evaluation, as plain data."""

import math
import statistics
from collections import defaultdict
from dataclasses import asdict
from itertools import groupby, pairwise
from typing import Any

from localization.evaluation.cases import NO_ANSWER, Case, Miss, Tolerance

TOP_KS = (1, 3, 5)
NUR = Tolerance(0.5, 5)
_LADDER = (
    NUR,
    Tolerance(1, 5),
    Tolerance(2, 5),
    Tolerance(5, 10),
    Tolerance(10, 20),
    Tolerance(25, 180),
)
_CONFIDENCE_EDGES = (0, 0.1, 0.3, 0.5, 0.7, 0.85, 0.95, math.inf)


def summarise(cases: list[Case], tolerance: Tolerance) -> dict[str, Any]:
    groups: dict[str, dict[str, list[Case]]] = defaultdict(lambda: defaultdict(list))
    for case in cases:
        for name, value in case.labels.items():
            groups[name][value].append(case)
    return {
        "tolerance": asdict(tolerance),
        **_scores(cases, tolerance),
        "precision_coverage": _precision_coverage(cases, tolerance),
        "reliability": _reliability(cases, tolerance),
        "by": {
            name: {value: _scores(group[value], tolerance) for value in sorted(group)}
            for name, group in groups.items()
        },
        "cases": [_described(case, tolerance) for case in cases],
    }


def worst(cases: list[Case], tolerance: Tolerance) -> list[Case]:
    """The wrong answers: the located first, then the most confident."""
    wrong = [case for case in cases if case.misses and not case.first.within(tolerance)]
    return sorted(wrong, key=lambda case: (-case.located, -case.confidence))


def _scores(cases: list[Case], tolerance: Tolerance) -> dict[str, Any]:
    located = [case for case in cases if case.located]
    return {
        "photos": len(cases),
        "located": len(located),
        "located_wrong": sum(not case.first.within(tolerance) for case in located),
        "failed": sum(case.result.status == "failed" for case in cases),
        "model": _accuracy([case.misses for case in cases], tolerance),
        "prior": _accuracy([case.prior for case in cases], tolerance),
    }


def _rank(misses: list[Miss], tolerance: Tolerance) -> float:
    return next((rank for rank, miss in enumerate(misses, 1) if miss.within(tolerance)), math.inf)


def _accuracy(answers: list[list[Miss]], tolerance: Tolerance) -> dict[str, Any]:
    def hits(within: Tolerance) -> dict[str, int]:
        return {str(k): sum(_rank(misses, within) <= k for misses in answers) for k in TOP_KS}

    def recall(within: Tolerance) -> dict[str, float]:
        return {k: count / len(answers) for k, count in hits(within).items()}

    ranks = [_rank(misses, tolerance) for misses in answers]
    firsts = [misses[0] if misses else NO_ANSWER for misses in answers]
    return {
        "hits": hits(tolerance),
        "recall": recall(tolerance),
        # A photo has one right answer, so its average precision is one over that answer's rank.
        "map": {str(k): statistics.fmean((rank <= k) / rank for rank in ranks) for k in TOP_KS},
        "nur": recall(NUR),
        "thresholds": {str(within): recall(within) for within in _LADDER},
        "position_m": _spread([miss.metres for miss in firsts]),
        "along_m": _spread([miss.along_m for miss in firsts]),
        "across_m": _spread([miss.across_m for miss in firsts]),
        "heading_deg": _spread([miss.degrees for miss in firsts]),
    }


def _spread(errors: list[float | None]) -> dict[str, float | None]:
    known = sorted(error for error in errors if error is not None) or [math.inf]
    ninth_tenth = known[math.ceil(0.9 * len(known)) - 1]
    return {"median": _finite(statistics.median(known)), "p90": _finite(ninth_tenth)}


def _finite(value: float | None) -> float | None:
    return round(value, 3) if value is not None and math.isfinite(value) else None


def _precision_coverage(cases: list[Case], tolerance: Tolerance) -> list[dict[str, float]]:
    """What accepting every first candidate down to each confidence would give."""
    points, accepted, right = [], 0, 0
    ordered = sorted((case for case in cases if case.misses), key=lambda case: -case.confidence)
    for confidence, equals in groupby(
        ordered, lambda case: math.floor(1000 * case.confidence) / 1000
    ):
        for case in equals:
            accepted, right = accepted + 1, right + case.first.within(tolerance)
        points.append(
            {
                "confidence": confidence,
                "coverage": accepted / len(cases),
                "precision": right / accepted,
            }
        )
    return points


def _reliability(cases: list[Case], tolerance: Tolerance) -> list[dict[str, float]]:
    bins = (
        [case for case in cases if case.misses and low <= case.confidence < high]
        for low, high in pairwise(_CONFIDENCE_EDGES)
    )
    return [
        {
            "photos": len(members),
            "confidence": statistics.fmean(case.confidence for case in members),
            "right": statistics.fmean(case.first.within(tolerance) for case in members),
        }
        for members in bins
        if members
    ]


def _described(case: Case, tolerance: Tolerance) -> dict[str, Any]:
    return {
        "photo": str(case.result.photo),
        "status": case.result.status,
        "confidence_pose": round(case.confidence, 4),
        "rank": _finite(_rank(case.misses, tolerance)),
        **{name: _finite(value) for name, value in asdict(case.first).items()},
        **({"error": case.result.error.to_json()} if case.result.error else {}),
    }
