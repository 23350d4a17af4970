"""Encodes pixels for a browser."""

import io
from dataclasses import dataclass

import numpy as np
from PIL import Image

from localization.arrays import Pixels
from localization.images import Patch


@dataclass(frozen=True)
class Picture:
    content: bytes
    content_type: str


def encode(pixels: Pixels) -> Picture:
    """(rows, columns, 3) as JPEG; with a fourth channel, for transparency, as PNG."""
    buffer, image = io.BytesIO(), Image.fromarray(pixels)
    if image.mode == "RGBA":
        image.save(buffer, "PNG", compress_level=1)
        return Picture(buffer.getvalue(), "image/png")
    image.save(buffer, "JPEG", quality=88)
    return Picture(buffer.getvalue(), "image/jpeg")


def encode_patch(patch: Patch) -> Picture:
    """Clear where it has no imagery."""
    if patch.valid.all():
        return encode(patch.rgb)
    return encode(np.dstack([patch.rgb, patch.valid * np.uint8(255)]))
