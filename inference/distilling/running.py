"""From a site and a teacher to a student's folder, with the trial of the two."""

import statistics
import time
from collections import deque
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from inference.distilling import losses
from inference.distilling.pictures import Pictures, varied
from inference.distilling.slicing import slice_into
from inference.distilling.student import Student, Trace
from inference.export import export_trunk
from inference.locator import Locator
from inference.publishing import write_export
from inference.runtimes import load_runtime, trunk_of
from inference.training.machines import Machine, open_machine
from inference.trials import Score, Trial, pictures_of
from inference.trunk import Trunk
from inference.weights import Model, find_weights, require_changeable
from localization.arrays import Pixels
from localization.encoding import TOKEN_PX
from localization.errors import BadOption
from localization.evaluation.cases import Tolerance
from localization.sites import Site
from localization.tiles import Progress

_SLICED_ON = 48
# The teacher's pass costs more than the student's step, so each is learned from a few times.
_BATCH, _KEPT = 4, 200
_RATE = 5e-4
_TIMED = 9


@dataclass(frozen=True)
class Distilled:
    teacher: Score
    student: Score
    share: float
    """Of the teacher's parameters."""
    speed: float
    """Of one pass over 256 tokens, as a multiple of the teacher's. Both are in fp32."""
    written: bool


def distill(
    site: Site,
    model: Model,
    out: Path,
    steps: int,
    seed: int,
    within: Tolerance,
    progress: Progress,
) -> Distilled:
    require_changeable(weights := find_weights(model))
    photos, rng = pictures_of(site), np.random.default_rng(seed)
    with Locator(site.map_path, site.metres_per_pixel, model, progress) as locator:
        if locator.map.is_road_map:
            raise BadOption(f"{site.name} has only a road map.", "Distilling needs imagery.")
        trial = Trial(site, photos[1::2], model, within, progress)
        pictures, teacher = Pictures(locator, photos[::2], site.options), trunk_of(weights)
        with open_machine("auto", mixed=False) as machine:
            pupil = Pupil(teacher, weights.frozen_blocks, pictures, machine, rng)
            pupil.learn(steps, progress)
        sample, student = pictures.of_map(rng), pupil.student.cpu()
    out.resolve().parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=out.resolve().parent, prefix=".partial-") as scratch:
        graph, folder = Path(scratch, "student.onnx"), Path(scratch, "model")
        export_trunk(student, weights.frozen_blocks, graph)
        write_export(model, folder, student=graph)
        score, speed = trial.score(folder), _speed(folder, model, sample)
        if written := score.located_wrong <= trial.source.located_wrong:
            folder.replace(out.resolve())
    return Distilled(trial.source, score, _size(student) / _size(teacher), speed, written)


class Pupil:
    def __init__(
        self,
        teacher: Trunk,
        frozen_blocks: int | None,
        pictures: Pictures,
        machine: Machine,
        rng: Generator,
    ) -> None:
        self._teacher = teacher.requires_grad_(False).to(machine.device)
        self._frozen, self._pictures, self._machine = frozen_blocks, pictures, machine
        self._rng = rng
        self.student = Student(teacher, frozen_blocks is not None).to(machine.device)
        typical = np.array([pictures.of_map(rng) for _ in range(_SLICED_ON)])
        slice_into(self.student, teacher, frozen_blocks, torch.tensor(typical).to(machine.device))

    def learn(self, steps: int, progress: Progress) -> None:
        parameters, rng = list(self.student.parameters()), self._rng
        # Adam moves each value alike, and these differ in size a hundredfold.
        rates = [_RATE * _size_of(name, each) for name, each in self.student.named_parameters()]
        groups = [{"params": [each]} for each in parameters]
        optimiser = torch.optim.AdamW(groups, betas=(0.9, 0.98), weight_decay=0, fused=True)
        lessons = deque[tuple[Pixels, Trace]](maxlen=_KEPT)
        with self._machine.threads() as pool:
            for step in range(steps):
                progress("Distilling", step, steps)
                if step % 2 == 0:
                    lessons += pool.map(self._lesson, [self._pictures.draw(rng) for _ in range(2)])
                batch = [lessons[at] for at in rng.integers(len(lessons), size=_BATCH)]
                each = list(pool.map(self._gradients, batch, rng.spawn(_BATCH)))
                for parameter, *gradients in zip(parameters, *each, strict=True):
                    parameter.grad = sum(gradients[1:], gradients[0]).contiguous()
                torch.nn.utils.clip_grad_norm_(parameters, 1)
                share = min((step + 1) / 30, 1, 1.5 * (1 - step / steps))
                for group, rate in zip(optimiser.param_groups, rates, strict=True):
                    group["lr"] = rate * share
                optimiser.step()
        progress("Distilling", steps, steps)

    @torch.no_grad()
    def _lesson(self, rgb: Pixels) -> tuple[Pixels, Trace]:
        return rgb, self.student.expected(self._teacher, self._frozen, self._tensor(rgb))

    def _gradients(self, lesson: tuple[Pixels, Trace], rng: Generator) -> tuple[Tensor, ...]:
        rgb, wanted = lesson
        own = self.student.trace(self._tensor(varied(rgb, rng)))
        draws = torch.tensor(rng.uniform(-1, 1, (losses.POSES, 3)), dtype=torch.float32)
        parts = losses.losses(own, wanted, len(rgb) // TOKEN_PX, draws)
        total = torch.stack([losses.WEIGHTS[name] * each for name, each in parts.items()]).sum()
        return torch.autograd.grad(total, list(self.student.parameters()))

    def _tensor(self, rgb: Pixels) -> Tensor:
        return torch.tensor(rgb[None], device=self._machine.device)


def _size_of(name: str, parameter: Tensor) -> float:
    """Against a usual weight's."""
    own = float(parameter.detach().square().mean().sqrt())
    return 0.05 if name.startswith("mixing") else min(1, own / 0.05)


def _size(trunk: Trunk) -> int:
    return sum(each.numel() for each in trunk.parameters())


def _speed(student: Path, teacher: Model, rgb: Pixels) -> float:
    runtimes, ratios = [load_runtime(find_weights(each)) for each in (teacher, student)], []
    for _ in range(_TIMED):
        times = [time.perf_counter()]
        for runtime in runtimes:
            runtime.encode(rgb)
            times.append(time.perf_counter())
        ratios.append((times[1] - times[0]) / (times[2] - times[1]))
    return statistics.median(ratios)
