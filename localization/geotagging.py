"""A copy of a photo whose tags give a new position and heading."""

import io
import re
import struct
from collections.abc import Iterator
from pathlib import Path

from PIL import Image
from PIL.ExifTags import GPS, IFD, Base

from localization.photos import read_photo

_APP1, _SCAN = b"\xff\xe1", b"\xff\xda"
_EXIF, _XMP = b"Exif\0\0", b"http://ns.adobe.com/xap/1.0/\0"
_SEGMENT_BYTES = 65533
# What the receiver said of its own fix is not true of ours.
_STALE = (GPS.GPSHPositioningError, GPS.GPSDOP, GPS.GPSDestBearing, GPS.GPSDestBearingRef)
_KEPT_FROM_OTHER_FORMATS = (Base.Make, Base.Model, Base.DateTime, Base.Artist, Base.Copyright)


def tagged_copy(path: Path, lon: float, lat: float, bearing_deg: float) -> bytes:
    """A JPEG keeps its pixels, byte for byte. Any other format becomes an upright JPEG."""
    content = path.read_bytes()
    if not content.startswith(b"\xff\xd8"):
        content = _as_jpeg(path)
    with Image.open(io.BytesIO(content)) as image:
        exif = _exif_bytes(image.getexif(), lon, lat, bearing_deg)
    turn_deg = bearing_deg - (read_photo(path).tags.heading_deg or 0)
    segments = list(_segments(content))
    # Readers look for EXIF straight after the start, or after a JFIF segment there.
    parts = [each for each in segments[:1] if each.startswith(b"\xff\xe0")]
    parts.append(_segment(exif))
    for segment in segments[len(parts) - 1 :]:
        if segment.startswith(_APP1) and segment[4:].startswith(_XMP):
            parts.append(_segment(_moved_xmp(segment[4:], lon, lat, turn_deg)))
        elif not (segment.startswith(_APP1) and segment[4:].startswith(_EXIF)):
            parts.append(segment)
    return b"".join([content[:2], *parts])


def _as_jpeg(path: Path) -> bytes:
    photo, buffer, exif = read_photo(path), io.BytesIO(), Image.Exif()
    with Image.open(path) as image:
        own, xmp = image.getexif(), image.info.get("xmp") or b""
        exif.update({tag: own[tag] for tag in _KEPT_FROM_OTHER_FORMATS if tag in own})
        for ifd in (IFD.Exif, IFD.GPSInfo):
            exif.get_ifd(ifd).update(own.get_ifd(ifd))
        profile = image.info.get("icc_profile") if image.mode.startswith("RGB") else None
    for tag in (IFD.Interop, IFD.MakerNote):
        exif.get_ifd(IFD.Exif).pop(tag, None)
    xmp = re.sub(rb'(tiff:Orientation(?:="|>))\d', rb"\g<1>1", xmp)
    Image.fromarray(photo.pixels(65500)).save(
        buffer,
        "JPEG",
        quality=95,
        exif=_written(exif),
        icc_profile=profile,
        xmp=xmp * (len(xmp) < 65000),
    )
    return buffer.getvalue()


def _exif_bytes(exif: Image.Exif, lon: float, lat: float, bearing_deg: float) -> bytes:
    lon = (lon + 180) % 360 - 180
    gps = {tag: value for tag, value in exif.get_ifd(IFD.GPSInfo).items() if tag not in _STALE}
    fix = {
        GPS.GPSVersionID: b"\2\3\0\0",
        GPS.GPSLatitudeRef: "NS"[lat < 0],
        GPS.GPSLatitude: _parts(lat),
        GPS.GPSLongitudeRef: "EW"[lon < 0],
        GPS.GPSLongitude: _parts(lon),
        GPS.GPSImgDirectionRef: "T",
        GPS.GPSImgDirection: round(bearing_deg, 2) % 360,
        GPS.GPSMapDatum: "WGS-84",
        GPS.GPSStatus: "A",
    }
    exif[IFD.GPSInfo] = gps | fix
    if written := _written(exif):
        return written
    least = Image.Exif()
    least[IFD.GPSInfo] = fix
    if exif.get(Base.Orientation) in range(1, 9):
        least[Base.Orientation] = exif[Base.Orientation]
    return least.tobytes()


def _written(exif: Image.Exif) -> bytes:
    """Empty for tags that cannot be written back, as some cameras' cannot."""
    try:
        written = exif.tobytes()
    except (TypeError, ValueError, LookupError, AttributeError, ArithmeticError, struct.error):
        return b""
    return written if len(written) <= _SEGMENT_BYTES else b""


def _parts(degrees: float) -> tuple[int, int, float]:
    minutes, hundred_thousandths = divmod(round(abs(degrees) * 3600e5), 6_000_000)
    return *divmod(minutes, 60), hundred_thousandths / 1e5


def _moved_xmp(packet: bytes, lon: float, lat: float, turn_deg: float) -> bytes:
    """Drones and panoramas repeat their pose in XMP, and many programs believe that first."""

    def field(names: str) -> re.Pattern[bytes]:
        return re.compile(rf"""(:(?:{names})(?:=["']|>)\s*)([-+]?\d+\.?\d*)(?=\s*["'<])""".encode())

    def put(names: str, value: float, text: bytes) -> bytes:
        return field(names).sub(lambda found: found[1] + b"%+.8f" % value, text)

    moved = put("GpsLongitude|GpsLongtitude", lon, put("GpsLatitude", lat, packet))
    # Adobe's copies of the EXIF tags need no rewriting, only to be gone.
    stale = rb"exif:GPS(?:Latitude|Longitude|ImgDirection)(?:Ref)?"
    moved = re.sub(rb"""\s%b=(["']).*?\1|<(%b)>[^<]*</\2>""" % (stale, stale), b"", moved)
    gimbal = any(float(found[2]) for found in field(r"Gimbal\w+Degree").finditer(packet))
    for name in ("PoseHeadingDegrees", "GimbalYawDegree" if gimbal else "FlightYawDegree"):
        if found := field(name).search(moved):
            low = 0 if name.startswith("Pose") else -180
            moved = put(name, (float(found[2]) + turn_deg - low) % 360 + low, moved)
    # Packets end in padding, which is there to be used up.
    return moved if len(moved) <= _SEGMENT_BYTES else re.sub(rb"\s{64,}", b"\n", moved)


def _segments(content: bytes) -> Iterator[bytes]:
    """Those after the start marker, and then all the rest as one."""
    at = 2
    while content[at : at + 1] == b"\xff" and content[at : at + 2] != _SCAN:
        # A marker may have fill bytes before it.
        size = 1 if content[at + 1] == 0xFF else 2 + int.from_bytes(content[at + 2 : at + 4], "big")
        yield content[at : at + size]
        at += size
    yield content[at:]


def _segment(body: bytes) -> bytes:
    return _APP1 + struct.pack(">H", len(body) + 2) + body
