"""What a photo's EXIF and XMP say about the camera. A broken field is an unknown field."""

import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

from PIL.ExifTags import GPS, IFD, Base
from PIL.Image import Image

FULL_FRAME_DIAGONAL_MM = math.hypot(36, 24)
_UNEVEN_ZONES_H = (-9.5, -3.5, -2.5, 3.5, 4.5, 5.5, 5.75, 6.5, 9.5, 10.5, 12.75, 13.75)
# Makers of nothing but aircraft. DJI also makes hand-held cameras, so its XMP decides.
_DRONE_MAKES = ("autel", "parrot", "sensefly", "skydio", "wingtra", "yuneec")


@dataclass(frozen=True)
class SphereCrop:
    """The part of the sphere that an equirectangular picture covers, in radians."""

    width_rad: float
    top_rad: float
    """Elevation of the top edge above the horizon."""
    height_rad: float

    @classmethod
    def full_circle(cls, aspect: float) -> "SphereCrop":
        """A picture taken as 360° wide, with the horizon across its middle."""
        height_rad = min(math.pi, math.tau * aspect)
        return cls(math.tau, height_rad / 2, height_rad)


@dataclass(frozen=True)
class Tags:
    lat: float | None = None
    lon: float | None = None
    position_error_m: float | None = None
    heading_deg: float | None = None
    """From true north, of the viewing direction."""
    height_m: float | None = None
    """Above the take-off point."""
    tilt_deg: float | None = None
    """0 looks straight down, 90 at the horizon."""
    focal_px: float | None = None
    is_drone: bool = False
    sphere: SphereCrop | None = None
    model: str = ""
    serial: str = ""
    taken_s: float | None = None
    """On the camera's own clock."""
    zone_s: float | None = None
    """How far that clock is ahead of UTC."""
    no_fix: bool = False
    """It has a GPS position that is zeros, void or broken."""
    magnetic_deg: float | None = None
    """The compass's own reading, which takes a place to turn into a heading."""
    xy_px: tuple[float, float] | None = None
    theta: float | None = None
    """These two come only from a table, for a map with no georeference."""

    def heading_at(self, lon: float, lat: float) -> float | None:
        """From true north, were the photo taken there."""
        if self.heading_deg is not None or self.magnetic_deg is None:
            return self.heading_deg
        from pygeomag import GeoMag

        # The World Magnetic Model's releases span these years.
        year = min(max(1970 + (self.taken_s or 1.75e9) / 31_556_952, 2010), 2029.9)
        field = GeoMag(base_year=int(year)).calculate(glat=lat, glon=lon, alt=0, time=year)
        return (self.magnetic_deg + float(field.d)) % 360


def read_tags(image: Image, width: int, height: int) -> Tags:
    """`width` and `height` are the upright picture's."""
    exif = image.getexif()
    details, gps = exif.get_ifd(IFD.Exif), exif.get_ifd(IFD.GPSInfo)
    xmp = _xmp(image)
    lat, lon = _position(gps) or _xmp_position(xmp) or (None, None)
    tilt_deg, heading_deg = _gimbal(xmp)
    sphere = _sphere(xmp, width, height)
    if sphere is not None:
        heading_deg = _panorama_heading(xmp)
    compass_deg = _within(gps.get(GPS.GPSImgDirection), 0, 360)
    magnetic = str(gps.get(GPS.GPSImgDirectionRef)).startswith("M")
    if heading_deg is None and not magnetic:
        heading_deg = compass_deg
    taken_s = _taken_s(details)
    height_m = _within(xmp.get("RelativeAltitude"), 2, 10_000)
    make, model = (_text(exif.get(tag)).lower() for tag in (Base.Make, Base.Model))
    tags = Tags(
        lat=lat,
        lon=lon,
        position_error_m=_within(gps.get(GPS.GPSHPositioningError), 1e-3, 1e5) or _rtk_error_m(xmp),
        heading_deg=None if heading_deg is None else heading_deg % 360,
        height_m=height_m,
        tilt_deg=tilt_deg,
        focal_px=_focal_px(details, width, height),
        is_drone=height_m is not None
        or "FlightYawDegree" in xmp
        or make.startswith(_DRONE_MAKES)
        or (make.startswith("dji") and model.startswith("fc")),
        sphere=sphere,
        model=_text(exif.get(Base.Model)),
        serial=_text(details.get(Base.BodySerialNumber)),
        taken_s=taken_s,
        zone_s=_zone_s(details, gps, taken_s),
        no_fix=lat is None and GPS.GPSLatitude in gps,
        magnetic_deg=compass_deg if magnetic else None,
    )
    if lat is None or lon is None:
        return tags
    return replace(tags, heading_deg=tags.heading_at(lon, lat))


def _text(value: Any) -> str:
    return "".join(filter(str.isprintable, value)).strip()[:200] if isinstance(value, str) else ""


def _taken_s(details: Mapping[int, Any]) -> float | None:
    try:
        taken = datetime.strptime(_text(details.get(Base.DateTimeOriginal)), "%Y:%m:%d %H:%M:%S")
    except ValueError:
        return None
    fraction_s = _within(f"0.{_text(details.get(Base.SubsecTimeOriginal))}", 0, 1)
    return (taken - datetime(1970, 1, 1)).total_seconds() + (fraction_s or 0)


def _zone_s(
    details: Mapping[int, Any], gps: Mapping[int, Any], taken_s: float | None
) -> float | None:
    """By its zone tag, or else by the satellites' time where that is a whole zone away."""
    text = _text(details.get(Base.OffsetTimeOriginal) or details.get(Base.OffsetTime))
    if found := re.fullmatch(r"([-+])([01]\d):([0-5]\d)", text, re.ASCII):
        return (-1 if found[1] == "-" else 1) * (3600.0 * int(found[2]) + 60 * int(found[3]))
    try:
        day = datetime.strptime(_text(gps.get(GPS.GPSDateStamp)), "%Y:%m:%d")
        hours, minutes, seconds = map(float, gps[GPS.GPSTimeStamp])
        utc_s = (day - datetime(1970, 1, 1)).total_seconds() + 3600 * hours + 60 * minutes + seconds
        ahead_s = (taken_s or 0) - utc_s
        zone_s = 900.0 * round(ahead_s / 900)
    except (ValueError, TypeError, KeyError, ArithmeticError):
        return None
    # An old fix must not pass for a zone that no country has.
    real = zone_s / 3600 in (*range(-12, 15), *_UNEVEN_ZONES_H)
    return zone_s if real and abs(ahead_s - zone_s) < 120 else None


def _within(value: Any, low: float, high: float) -> float | None:
    try:
        number = float(value)
    except (TypeError, ValueError, ArithmeticError):
        return None
    return number if low <= number <= high else None


def _xmp(image: Image) -> dict[str, str]:
    """Every XMP value by its bare name, whether written as an attribute or as an element."""

    def leaves(name: str, node: Any) -> Iterator[tuple[str, str]]:
        if isinstance(node, str):
            yield name, node
        elif isinstance(node, Mapping):
            for key, child in node.items():
                yield from leaves(key, child)
        elif isinstance(node, list):
            for child in node:
                yield from leaves(name, child)

    try:
        return dict(leaves("", image.getxmp()))
    except (SyntaxError, ValueError, RecursionError):
        return {}


def _position(gps: Mapping[int, Any]) -> tuple[float, float] | None:
    lat = _degrees(gps.get(GPS.GPSLatitude), gps.get(GPS.GPSLatitudeRef), "NS", 90)
    lon = _degrees(gps.get(GPS.GPSLongitude), gps.get(GPS.GPSLongitudeRef), "EW", 180)
    # Receivers with no fix write zeros, or mark the position void.
    if lat is None or lon is None or lat == lon == 0 or gps.get(GPS.GPSStatus) == "V":
        return None
    return lat, lon


def _xmp_position(xmp: Mapping[str, str]) -> tuple[float, float] | None:
    """DJI writes signed degrees, and Adobe degrees, minutes and a side with commas between."""

    def degrees(names: tuple[str, ...], refs: str, limit: float) -> float | None:
        text = next((xmp[name].strip() for name in names if name in xmp), "")
        if text[-1:].isalpha():
            return _degrees(tuple(text[:-1].split(",")), text[-1], refs, limit)
        return _within(text, -limit, limit)

    lat = degrees(("GpsLatitude", "GPSLatitude"), "NS", 90)
    lon = degrees(("GpsLongitude", "GpsLongtitude", "GPSLongitude"), "EW", 180)
    void = xmp.get("GpsStatus") == "Invalid"
    return None if lat is None or lon is None or lat == lon == 0 or void else (lat, lon)


def _rtk_error_m(xmp: Mapping[str, str]) -> float | None:
    lon_m, lat_m = (_within(xmp.get(f"RtkStd{axis}"), 1e-3, 1e3) for axis in ("Lon", "Lat"))
    return math.hypot(lon_m, lat_m) if lon_m and lat_m and xmp.get("RtkFlag") != "0" else None


def _degrees(parts: Any, ref: Any, refs: str, limit: float) -> float | None:
    letter = str(ref).strip("\0 ").upper()[:1] if isinstance(ref, str) else ""
    values = [
        _within(part, 0, 3600) for part in (parts[:3] if isinstance(parts, tuple) else [parts])
    ]
    if not letter or letter not in refs or None in values:
        return None
    degrees = sum((value or 0) / 60**place for place, value in enumerate(values))
    return _within(degrees if letter == refs[0] else -degrees, -limit, limit)


def _gimbal(xmp: Mapping[str, str]) -> tuple[float | None, float | None]:
    """Tilt and heading in degrees."""
    roll, pitch, yaw = (
        _within(xmp.get(f"Gimbal{axis}Degree"), -360, 360) for axis in ("Roll", "Pitch", "Yaw")
    )
    flight_yaw = _within(xmp.get("FlightYawDegree"), -360, 360)
    # Some models write three zeros in place of the gimbal's angles.
    if not (roll or pitch or yaw):
        return None, flight_yaw or None
    # Looking down, the same attitude is sometimes written with roll and yaw both turned by 180°.
    if yaw is not None and abs(roll or 0) > 170:
        yaw += 180
    return (None if pitch is None else pitch + 90), (flight_yaw if yaw is None else yaw)


def _focal_px(details: Mapping[int, Any], width: int, height: int) -> float | None:
    equivalent_mm = _within(details.get(Base.FocalLengthIn35mmFilm), 5, 2000)
    if equivalent_mm is None:
        return None
    long_px, short_px = max(width, height), min(width, height)
    # A picture wider than 3:2 is a crop of a 4:3 sensor, whose diagonal the tag describes.
    diagonal_px = long_px * 1.25 if long_px > 1.55 * short_px else math.hypot(width, height)
    return equivalent_mm / FULL_FRAME_DIAGONAL_MM * diagonal_px


def _pano_px(xmp: Mapping[str, str], name: str) -> float | None:
    return _within(xmp.get(f"{name}Pixels"), 0, 1e7)


def _sphere(xmp: Mapping[str, str], width: int, height: int) -> SphereCrop | None:
    if xmp.get("ProjectionType", "").strip().lower() != "equirectangular":
        return None
    # Shares of the full sphere, not pixels, stay right after the picture is resized.
    full_width = _pano_px(xmp, "FullPanoWidth")
    crop_width = _pano_px(xmp, "CroppedAreaImageWidth") or width
    width_rad = math.tau * min(1.0, crop_width / full_width) if full_width else math.tau
    height_rad = min(math.pi, width_rad * height / width)
    full_height = _pano_px(xmp, "FullPanoHeight") or (full_width or 0) / 2
    top = _pano_px(xmp, "CroppedAreaTop")
    if not full_height or top is None or top >= full_height:
        return SphereCrop(width_rad, height_rad / 2, height_rad)
    return SphereCrop(width_rad, math.pi * (0.5 - top / full_height), height_rad)


def _panorama_heading(xmp: Mapping[str, str]) -> float | None:
    """GPano gives the heading of the full sphere's centre; ours is the crop's."""
    heading_deg = _within(xmp.get("PoseHeadingDegrees"), -360, 360)
    full, crop, left = (
        _pano_px(xmp, name)
        for name in ("FullPanoWidth", "CroppedAreaImageWidth", "CroppedAreaLeft")
    )
    if heading_deg is None or not full or not crop or left is None:
        return heading_deg
    return heading_deg + 360 * ((left + crop / 2) / full - 0.5)
