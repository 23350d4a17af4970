"""Small photos and rasters with chosen tags."""

import math
from datetime import datetime, timedelta

import numpy as np
import rasterio
from PIL import Image
from PIL.ExifTags import IFD, Base
from rasterio.transform import Affine

UTM = {"crs": "EPSG:32632", "transform": Affine(0.5, 0, 500_000, 0, -0.5, 5_500_000)}


# How an upright picture is stored under each EXIF orientation.
STORED = {
    1: lambda a: a,
    2: np.fliplr,
    3: lambda a: np.rot90(a, 2),
    4: np.flipud,
    5: lambda a: a.swapaxes(0, 1),
    6: np.rot90,
    7: lambda a: np.rot90(a, 2).swapaxes(0, 1),
    8: lambda a: np.rot90(a, -1),
}


def noise(width=64, height=48, seed=0):
    return np.random.default_rng(seed).integers(30, 220, (height, width, 3), np.uint8)


def save_photo(path, rgb=None, gps=None, details=None, xmp=None, **base):
    exif = Image.Exif()
    exif.update({Base[name]: value for name, value in base.items()})
    for ifd, values in ((IFD.GPSInfo, gps), (IFD.Exif, details)):
        if values:
            exif.get_ifd(ifd).update(values)
    attributes = " ".join(f'n:{name}="{value}"' for name, value in (xmp or {}).items())
    packet = f'<n:xmpmeta xmlns:n="test"><n:Description {attributes}/></n:xmpmeta>'
    image = Image.fromarray(noise() if rgb is None else rgb)
    image.save(path, exif=exif, xmp=packet.encode(), quality=95)
    return path


def untagged(photo, folder):
    with Image.open(photo) as image:
        return save_photo(folder / photo.name, np.asarray(image))


def save_raster(path, pixels, driver="GTiff", mask=None, **profile):
    """`pixels` is (rows, columns, bands)."""
    rows, columns, bands = pixels.shape
    with rasterio.open(
        path, "w", driver, columns, rows, bands, dtype=pixels.dtype, **profile
    ) as out:
        out.write(pixels.transpose(2, 0, 1))
        if mask is not None:
            out.write_mask(mask)
    return path


def read_raster(path):
    with rasterio.open(path) as raster:
        return raster.read().transpose(1, 2, 0), raster.crs, raster.transform


def miss(pose, true, pixel_m=0.25):
    """Metres and degrees between a pose and a true one from site.json."""
    turned = abs((pose.theta - true["theta"] + math.pi) % math.tau - math.pi)
    return math.dist((pose.x, pose.y), (true["x"], true["y"])) * pixel_m, math.degrees(turned)


def is_hit(pose, true, metres=5, degrees=10):
    apart_m, turned_deg = miss(pose, true)
    return apart_m <= metres and turned_deg <= degrees


def gpx(*segments):
    """Each segment is a list of (seconds after 08:00 UTC on 1 May 2024, lon, lat)."""

    def point(second, lon, lat):
        time = datetime(2024, 5, 1, 8) + timedelta(seconds=second)
        return f'<trkpt lat="{lat}" lon="{lon}"><time>{time.isoformat()}Z</time></trkpt>'

    body = "".join(f"<trkseg>{''.join(point(*each) for each in one)}</trkseg>" for one in segments)
    start = '<gpx version="1.1" creator="é" xmlns="http://www.topografix.com/GPX/1/1">'
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{start}<trk>{body}</trk></gpx>'
