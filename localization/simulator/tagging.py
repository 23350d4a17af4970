"""Saves a shot as a JPEG, with the tags that its kind of camera would write."""

import math
from datetime import datetime
from pathlib import Path

from PIL import Image
from PIL.ExifTags import GPS, IFD, Base

from localization.arrays import Pixels
from localization.cameras import Pinhole
from localization.frames import MapFrame
from localization.simulator.shots import Shot
from localization.tags import FULL_FRAME_DIAGONAL_MM

_XMP = (
    '<x:xmpmeta xmlns:x="adobe:ns:meta/">'
    '<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#"><rdf:Description'
    ' xmlns:GPano="http://ns.google.com/photos/1.0/panorama/"'
    ' xmlns:drone-dji="http://www.dji.com/drone-dji/1.0/" {}/></rdf:RDF></x:xmpmeta>'
)


def save_photo(
    path: Path,
    rgb: Pixels,
    shot: Shot,
    taken: datetime,
    frame: MapFrame,
    pixel_m: float,
    gps_error_m: float,
) -> None:
    exif, lens = Image.Exif(), shot.camera.lens
    exif[Base.Make], exif[Base.Model] = "Crossfix", f"Simulated {shot.kind} {shot.walk}"
    details = exif.get_ifd(IFD.Exif)
    details[Base.DateTimeOriginal] = taken.strftime("%Y:%m:%d %H:%M:%S")
    xmp: dict[str, object] = {}
    if isinstance(lens, Pinhole):
        details[Base.FocalLengthIn35mmFilm] = round(
            lens.focal * FULL_FRAME_DIAGONAL_MM / math.hypot(1, lens.aspect)
        )
    else:
        xmp["GPano:ProjectionType"] = "equirectangular"
    if shot.kind == "drone":
        xmp["drone-dji:RelativeAltitude"] = f"{shot.altimeter_m:+.1f}"
        xmp["drone-dji:GimbalPitchDegree"] = round(math.degrees(shot.camera.tilt_rad)) - 90
    if frame.crs_wkt:
        gps, xy_px = exif.get_ifd(IFD.GPSInfo), shot.gps_m / pixel_m
        lon, lat = frame.to_lon_lat(*xy_px)
        gps[GPS.GPSLatitudeRef], gps[GPS.GPSLatitude] = "NS"[lat < 0], _sexagesimal(lat)
        gps[GPS.GPSLongitudeRef], gps[GPS.GPSLongitude] = "EW"[lon < 0], _sexagesimal(lon)
        gps[GPS.GPSHPositioningError] = max(gps_error_m, 0.01)
        if shot.compass_rad is not None:
            gps[GPS.GPSImgDirectionRef] = "T"
            gps[GPS.GPSImgDirection] = round(frame.bearing_deg(xy_px, shot.compass_rad), 1)
    attributes = " ".join(f'{name}="{value}"' for name, value in xmp.items())
    Image.fromarray(rgb).save(path, quality=88, exif=exif, xmp=_XMP.format(attributes).encode())


def _sexagesimal(degrees: float) -> tuple[float, float, float]:
    minutes, seconds = divmod(abs(degrees) * 3600, 60)
    return *divmod(minutes, 60), round(seconds, 5)
