"""Small maps and photos, made on the spot."""

import io

import numpy as np
import rasterio
from PIL import Image
from rasterio.transform import Affine

NORTH_UP = Affine(0.5, 0, 500_000, 0, -0.5, 5_500_000)
# Top left, top right, bottom left, bottom right.
QUARTERS = [(200, 60, 60), (60, 200, 60), (150, 60, 200), (200, 200, 60)]


def quartered(width=600, height=400):
    rgb = np.array(QUARTERS, np.uint8).reshape(2, 2, 3)
    return rgb.repeat(height // 2, axis=0).repeat(width // 2, axis=1)


def geotiff(transform=NORTH_UP, crs="EPSG:32632", rgb=None):
    rgb = quartered() if rgb is None else rgb
    height, width, count = rgb.shape
    with rasterio.MemoryFile() as memory:
        with memory.open("GTiff", width, height, count, crs, transform, "uint8") as raster:
            raster.write(rgb.transpose(2, 0, 1))
        return memory.read()


def picture(rgb, kind="PNG", **options):
    buffer = io.BytesIO()
    Image.fromarray(rgb).save(buffer, kind, **options)
    return buffer.getvalue()


def photo(seed=0, width=64, **options):
    noise = np.random.default_rng(seed).integers(0, 256, (48, width, 3), np.uint8)
    return picture(noise, "JPEG", **options)


def site(folder, photos):
    """`photos` holds contents by name."""
    (folder / "photos").mkdir(parents=True)
    (folder / "map.tif").write_bytes(geotiff())
    for name, content in photos.items():
        (folder / "photos" / name).parent.mkdir(exist_ok=True)
        (folder / "photos" / name).write_bytes(content)
    return folder
