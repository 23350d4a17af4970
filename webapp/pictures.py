"""Encodes pixels for a browser."""

import io
from dataclasses import dataclass

from PIL import Image

from localization.arrays import Pixels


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
