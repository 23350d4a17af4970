"""Lets each of the photos that were taken in a row help its neighbours."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

from localization.aerial.flights import carry
from localization.deciding import rank
from localization.ground.judging import decide_together
from localization.odometry import Step, step_between
from localization.pipeline import Engine, Finding


def settle(engine: Engine, walk: list[Finding]) -> list[Finding]:
    """Only photos that show the same scene are tied, so a break in the walk drags nothing."""
    if all(finding.located for finding in walk):
        return walk
    settled: list[Finding] = []
    for chain, steps in _chains(walk):
        settled += _fused(engine, chain, steps) if steps else chain
    return _carried(engine, settled)


def _chains(walk: list[Finding]) -> Iterator[tuple[list[Finding], list[Step]]]:
    chain = walk[:1]
    steps: list[Step] = []
    for a, b in pairwise(walk):
        step = (
            a.cloud
            and b.cloud
            and a.sighting
            and b.sighting
            and step_between(a.sighting, b.sighting)
        )
        if step:
            chain, steps = [*chain, b], [*steps, step]
        else:
            yield chain, steps
            chain, steps = [b], []
    yield chain, steps


def _fused(engine: Engine, chain: list[Finding], steps: list[Step]) -> list[Finding]:
    members = [(each.sighting, each.cloud) for each in chain if each.sighting and each.cloud]
    note = f"It was placed together with {len(steps)} more of the same walk."
    return [
        replace(finding, guesses=guesses, notes=(*finding.notes, note))
        for finding, guesses in zip(
            chain, decide_together(engine.fields.levels, members, steps), strict=True
        )
    ]


def _carried(engine: Engine, walk: list[Finding]) -> list[Finding]:
    """Each located photo from the air proposes a pose to the next one, both ways."""
    walk, order = list(walk), range(len(walk))
    for firm, next_ in (*pairwise(order), *pairwise(order[::-1])):
        a, b = walk[firm], walk[next_]
        if a.located and not b.located and a.sighting is None and b.sighting is None:
            guesses = carry(
                engine.fields.levels, a.query, rank(a.guesses)[0].guess, b.query, b.guesses
            )
            if guesses:
                note = "It was placed with the help of its neighbour in the flight."
                walk[next_] = replace(b, guesses=guesses, notes=(note,))
    return walk
