"""What the geometry needs from a network: a feature vector for each square of a picture."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import cv2
import numpy as np

from localization.arrays import Floats, Mask, Pixels
from localization.devices import Device
from localization.images import Patch

TOKEN_PX = 14
_MIN_VALID_SHARE = 0.6


class Encoder(Protocol):
    device: Device
    """Where the search runs, which is where the network does."""

    @property
    def key(self) -> str:
        """Differs between models, so it can name cached features."""

    def encode(self, rgb: Pixels) -> Floats:
        """(rows, columns, 3), both multiples of TOKEN_PX, to (rows/14, columns/14, width)."""

    def encode_all(self, pictures: Sequence[Pixels]) -> Floats:
        """The same for several of one size, as (pictures, rows/14, columns/14, width)."""


@dataclass(frozen=True)
class Tokens:
    features: Floats
    """(rows, columns, width)"""
    valid: Mask
    """(rows, columns)"""

    def blurred(self, sigma_tokens: float) -> Floats:
        """Each token's neighbourhood mean, in which empty tokens have no part."""
        weight = self.valid.astype(np.float32)[..., None]
        total, share = (
            cv2.GaussianBlur(part, (0, 0), sigma_tokens, borderType=cv2.BORDER_CONSTANT)
            for part in (self.features * weight, weight)
        )
        return total / np.maximum(share.reshape(weight.shape), 1e-6)


def unit(features: Floats) -> Floats:
    lengths = np.sqrt(np.einsum("...i,...i", features, features))
    return features / np.maximum(lengths, 1e-6)[..., None]


def valid_tokens(valid: Mask) -> Mask:
    rows, columns = (side // TOKEN_PX for side in valid.shape)
    return valid.reshape(rows, TOKEN_PX, columns, TOKEN_PX).mean((1, 3)) >= _MIN_VALID_SHARE


def filled(patch: Patch) -> Pixels:
    """The picture with its mean colour where it is empty: a black edge would be a landmark."""
    if patch.valid.all():
        return patch.rgb
    mean = np.array(cv2.mean(patch.rgb, patch.valid.view(np.uint8))[:3], np.uint8)
    return np.where(patch.valid[..., None], patch.rgb, mean)


def encode(encoder: Encoder, patch: Patch) -> Tokens:
    return Tokens(encoder.encode(filled(patch)), valid_tokens(patch.valid))
