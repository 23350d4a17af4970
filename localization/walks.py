"""Lets each of the photos that were taken in a row help its neighbours."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

from localization.aerial.flights import carry, contradict
from localization.cores import spread
from localization.deciding import rank
from localization.engines import Engine
from localization.ground.judging import decide_together
from localization.odometry import Step, step_between
from localization.pipeline import Finding
from localization.scans.steps import step_between_scans

# Two photos that each agree with the map this well need no check against each other.
_FIRM_AGREEMENT = 16.0
_CLEARLY_FIRMER = 1.4


def settle(engine: Engine, walk: list[Finding]) -> list[Finding]:
    """Only photos that show the same scene are tied, so a break in the walk drags nothing."""
    if not all(finding.located for finding in walk):
        chains = list(_chains(walk))
        walk = [
            each
            for chain, steps in chains
            for each in (_fused(engine, chain, steps) if steps else chain)
        ]
    while doubtful := _contradicted(walk, carried := _carried(engine, walk)):
        walk = [_in_doubt(each) if index in doubtful else each for index, each in enumerate(walk)]
    return carried


def _chains(walk: list[Finding]) -> Iterator[tuple[list[Finding], list[Step]]]:
    chain = walk[:1]
    steps: list[Step] = []
    for b, step in zip(walk[1:], spread(lambda pair: _step(*pair), pairwise(walk)), strict=True):
        if step:
            chain, steps = [*chain, b], [*steps, step]
        else:
            yield chain, steps
            chain, steps = [b], []
    yield chain, steps


def _step(a: Finding, b: Finding) -> Step | None:
    """Scans measure it, where pictures can only estimate its length."""
    if not (a.cloud and b.cloud):
        return None
    if a.shapes and b.shapes and (step := step_between_scans(a.shapes, b.shapes)):
        return step
    return step_between(a.sighting, b.sighting) if a.sighting and b.sighting else None


def _fused(engine: Engine, chain: list[Finding], steps: list[Step]) -> list[Finding]:
    members = [(each.sighting, each.cloud) for each in chain if each.cloud]
    note = f"It was placed together with {len(steps)} more of the same walk."
    return [
        # Its scan has settled it, and a weaker neighbour's could only blur that.
        finding
        if finding.shapes and finding.located
        else replace(finding, guesses=guesses).noting(note)
        for finding, guesses in zip(
            chain, decide_together(engine.levels, members, steps), strict=True
        )
    ]


def _carried(engine: Engine, walk: list[Finding]) -> list[Finding]:
    """Each located photo from the air proposes a pose to the next one, both ways."""
    walk, order = list(walk), range(len(walk))
    for firm, next_ in (*pairwise(order), *pairwise(order[::-1])):
        a, b = walk[firm], walk[next_]
        if a.located and not b.located and a.aloft and b.aloft:
            guesses = carry(engine.levels, a.query, rank(a.guesses)[0].guess, b.query, b.guesses)
            if guesses:
                note = "It was placed with the help of its neighbour in the flight."
                walk[next_] = replace(b, guesses=guesses, notes=(note,))
    return walk


def _contradicted(own: list[Finding], carried: list[Finding]) -> set[int]:
    """The photos from the air that were located by themselves, and that the flight disproves.

    Where two stretches of a flight disagree, the clearly weaker one gives way, or else both do.
    """
    aloft = [each.located and each.aloft for each in carried]
    firmness = [
        rank(each.guesses)[0].guess.evidence["agreement"] if each.located and up else 0
        for each, up in zip(own, aloft, strict=True)
    ]
    stretches, clashes = [[0]], []
    for a, b in pairwise(range(len(own))):
        tied = aloft[a] and aloft[b]
        if tied and min(firmness[a], firmness[b]) < _FIRM_AGREEMENT:
            one, other = (rank(carried[index].guesses)[0].guess.camera for index in (a, b))
            if contradict(own[a].query, one, own[b].query, other):
                clashes.append(len(stretches))
                tied = False
        if not tied:
            stretches.append([])
        stretches[-1].append(b)
    doubtful: set[int] = set()
    for clash in clashes:
        weak, firm = sorted(
            stretches[clash - 1 : clash + 1], key=lambda run: max(firmness[at] for at in run)
        )
        clear = max(firmness[at] for at in firm) > _CLEARLY_FIRMER * max(
            firmness[at] for at in weak
        )
        doubtful.update(at for at in (weak if clear else weak + firm) if own[at].located)
    return doubtful


def _in_doubt(finding: Finding) -> Finding:
    excess = max(guess.log_odds for guess in finding.guesses)
    guesses = [replace(guess, log_odds=guess.log_odds - excess) for guess in finding.guesses]
    return replace(finding, guesses=guesses, notes=("Its neighbour in the flight disagrees.",))
