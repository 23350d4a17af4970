"""A small CycleGAN (Zhu et al. 2017), which shows a photo as it might look in another season."""

from contextlib import suppress
from pathlib import Path

import numpy as np
import torch
from numpy.random import Generator
from safetensors import SafetensorError
from safetensors.torch import load_file, save
from torch import Tensor, nn
from torch.nn import functional

from inference.ciper.streams import zeroed
from inference.training.machines import Machine
from localization.arrays import Pixels
from localization.errors import BadOption, BadPhoto
from localization.folders import replacing, require_writable, sha256_of
from localization.images import resize
from localization.photos import find_photos, read_photo
from localization.tiles import Progress

_SIDE_PX, _CROP_PX, _BATCH, _WIDTH = 192, 64, 4, 24
_CYCLE_WEIGHT, _IDENTITY_WEIGHT = 4.0, 1.0
MOST_PHOTOS = 1000


class _Generator(nn.Module):
    """It gives only a smooth change of colour, so it cannot move what a label rests on."""

    def __init__(self) -> None:
        super().__init__()
        self.down = nn.Sequential(
            nn.Conv2d(3, _WIDTH, 4, 2, 1, padding_mode="replicate"),
            nn.ReLU(),
            nn.Conv2d(_WIDTH, _WIDTH, 4, 2, 1, padding_mode="replicate"),
        )
        self.blocks = nn.ModuleList(
            nn.Conv2d(_WIDTH, _WIDTH, 3, padding=1, padding_mode="replicate") for _ in range(3)
        )
        self.out = zeroed(nn.Conv2d(_WIDTH, 12, 1))

    def forward(self, pictures: Tensor, large: Tensor | None = None) -> Tensor:
        """From −1 to 1. The change can be applied to a `large` copy of the pictures."""
        hidden, large = self.down(pictures), pictures if large is None else large
        for block in self.blocks:
            hidden = hidden + block(hidden.relu())
        change = functional.interpolate(self.out(hidden), large.shape[2:], mode="bilinear")
        mixing, shift = change[:, 3:].unflatten(1, (3, 3)), change[:, :3]
        return large + (mixing * large[:, None]).sum(dim=2) + shift


def _critic() -> nn.Module:
    return nn.Sequential(
        nn.Conv2d(3, _WIDTH, 4, 2, 1),
        nn.LeakyReLU(0.2),
        nn.Conv2d(_WIDTH, 2 * _WIDTH, 4, 2, 1),
        nn.LeakyReLU(0.2),
        nn.Conv2d(2 * _WIDTH, 1, 4, 2, 1),
    )


class Translator:
    def __init__(self, generator: _Generator, sha256: str) -> None:
        self._generator, self._sha256 = generator, sha256

    def __repr__(self) -> str:
        """It names the cached photos."""
        return f"Translator({self._sha256})"

    @classmethod
    def load(cls, path: Path) -> "Translator":
        generator = _Generator()
        try:
            generator.load_state_dict(load_file(path))
        except (SafetensorError, OSError, RuntimeError) as error:
            raise BadOption(
                f"{path} is not a translator.", "Make one with `crossfix seasons`."
            ) from error
        return cls(generator, sha256_of(path))

    @torch.no_grad()
    def __call__(self, rgb: Pixels) -> Pixels:
        changed = self._generator(_tensor([_small(rgb)]), _tensor([rgb]))[0]
        return (
            ((changed + 1) * 127.5)
            .round()
            .clamp(0, 255)
            .byte()
            .permute(1, 2, 0)
            .contiguous()
            .numpy()
        )


def train_translator(
    sides: tuple[Path, Path],
    out: Path,
    steps: int,
    seed: int,
    machine: Machine,
    progress: Progress,
) -> None:
    """From the first folder's season to the second's. No photo needs a twin."""
    torch.manual_seed(seed)
    rng = np.random.default_rng(seed)
    require_writable(out.parent)
    pictures = [_pictures(folder, rng) for folder in sides]
    makers = nn.ModuleList([_Generator(), _Generator()]).to(machine.device)
    critics = nn.ModuleList([_critic(), _critic()]).to(machine.device)
    making, judging = (
        torch.optim.Adam(each.parameters(), 4e-4, (0.5, 0.999)) for each in (makers, critics)
    )
    for step in range(steps):
        progress("Training the translator", step, steps)
        for optimiser in (making, judging):
            optimiser.param_groups[0]["lr"] = 4e-4 * min(1, 2 * (1 - step / steps))
        real = [_crops(own, rng).to(machine.device) for own in pictures]
        # fake[k] shows the other side's photos in season k.
        fake = [makers[1 - side](real[1 - side]) for side in (0, 1)]
        losses = [
            (critics[side](fake[side]) - 1).square().mean()
            + _CYCLE_WEIGHT * functional.l1_loss(makers[side](fake[side]), real[1 - side])
            + _IDENTITY_WEIGHT * functional.l1_loss(makers[1 - side](real[side]), real[side])
            for side in (0, 1)
        ]
        _descend(making, losses)
        losses = [
            (critics[side](real[side]) - 1).square().mean()
            + critics[side](fake[side].detach()).square().mean()
            for side in (0, 1)
        ]
        _descend(judging, losses)
    progress("Training the translator", steps, steps)
    with replacing(out) as scratch:
        scratch.write_bytes(save(makers[0].cpu().state_dict()))


def _descend(optimiser: torch.optim.Optimizer, losses: list[Tensor]) -> None:
    optimiser.zero_grad()
    torch.stack(losses).sum().backward()
    optimiser.step()


def _pictures(folder: Path, rng: Generator) -> list[Pixels]:
    paths, pictures = find_photos([folder]), []
    for at in rng.permutation(len(paths))[:MOST_PHOTOS]:
        with suppress(BadPhoto):
            pictures.append(_small(read_photo(paths[at]).pixels(2 * _SIDE_PX)))
    if not pictures:
        raise BadOption(f"{folder} has no photo that can be read.", "Name a folder of photos.")
    return pictures


def _small(rgb: Pixels) -> Pixels:
    scale = _SIDE_PX / (rgb.shape[0] * rgb.shape[1]) ** 0.5
    return resize(rgb, *(max(_CROP_PX, round(side * scale)) for side in rgb.shape[1::-1]))


def _crops(pictures: list[Pixels], rng: Generator) -> Tensor:
    crops = []
    for index in rng.integers(len(pictures), size=_BATCH):
        y, x = rng.integers(np.array(pictures[index].shape[:2]) - _CROP_PX + 1)
        crops.append(pictures[index][y : y + _CROP_PX, x : x + _CROP_PX])
    return _tensor(crops)


def _tensor(pictures: list[Pixels]) -> Tensor:
    return torch.from_numpy(np.array(pictures)).permute(0, 3, 1, 2) / 127.5 - 1
