"""Reads a georeference from the small files that come with a map.

Uploaded ones are parsed here and never shown to GDAL, which an .aux.xml can point at other files.
"""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path, PurePath

import defusedxml.ElementTree
from pyproj import CRS
from pyproj.exceptions import CRSError

from localization.errors import BadMap
from localization.texts import decode

MAX_BYTES = 4 * 2**20
_WORLD = (".wld", ".tfw", ".tifw", ".tiffw", ".jgw", ".jpgw", ".jpegw", ".pgw", ".pngw", ".j2w")
_CRS = (".prj", ".wkt")
_AUXILIARY = ".aux.xml"
SIDECAR_SUFFIXES = (*_WORLD, *_CRS, _AUXILIARY)
_HINT = "Export it again from your GIS, or leave it out and give the scale."


@dataclass(frozen=True)
class Georeference:
    affine: tuple[float, ...] | None = None
    crs_wkt: str | None = None

    def __or__(self, weaker: "Georeference") -> "Georeference":
        return Georeference(self.affine or weaker.affine, self.crs_wkt or weaker.crs_wkt)


def is_sidecar(name: str) -> bool:
    return name.lower().endswith(SIDECAR_SUFFIXES)


def names_for(image: str, names: Iterable[str]) -> list[str]:
    """Of the files beside an image, its own: a.pgw, a.png.aux.xml, and else a-srs.wkt."""
    stem, own = PurePath(image).stem.lower(), image.lower()
    sidecars = sorted(filter(is_sidecar, names))
    exact = [f"{start}{suffix}" for start in (stem, own) for suffix in SIDECAR_SUFFIXES]
    found = [name for name in sidecars if name.lower() in exact]
    if not any(name.lower().endswith(_CRS) for name in found):
        starts = tuple(f"{stem}{mark}{word}." for mark in "-_." for word in ("srs", "crs"))
        found += [name for name in sidecars if name.lower().startswith(starts)]
    return found


def shared_out(images: list[str], contents: Mapping[str, bytes]) -> list[dict[str, bytes]]:
    """For files that were sent together. A CRS that is no image's own is that of all."""
    if len(images) == 1:
        return [dict(contents)]
    own = [names_for(image, contents) for image in images]
    spare = sorted(set(contents).difference(*own))
    if strays := [name for name in spare if not name.lower().endswith(_CRS)]:
        raise BadMap(
            f"{strays[0]} is named after none of the images.", "Rename it, or leave it out."
        )
    return [{name: contents[name] for name in (*spare, *names)} for names in own]


def beside(image: Path) -> dict[str, bytes]:
    try:
        names = names_for(image.name, (path.name for path in image.parent.iterdir()))
        return {name: _head(image.with_name(name)) for name in names}
    except OSError as error:
        raise BadMap(f"Cannot read {error.filename}: {error.strerror}.", _HINT) from error


def georeference(own: Georeference, sidecars: Mapping[str, bytes]) -> Georeference:
    """As in a GIS, an .aux.xml comes before the raster's own, and that before the other files."""
    strong, weak = Georeference(), Georeference()
    for name, content in sidecars.items():
        if len(content) > MAX_BYTES:
            raise BadMap(f"{name} is too large to be a georeference.", "Leave it out.")
        try:
            read = _read(name, content)
        except (ValueError, SyntaxError, LookupError, CRSError) as error:
            raise BadMap(f"{name} does not hold a usable georeference.", _HINT) from error
        if name.lower().endswith(_AUXILIARY):
            strong = read
        elif read.affine and weak.affine and read.affine != weak.affine:
            raise BadMap(f"{name} and another world file disagree.", "Keep only the image's own.")
        else:
            weak = read | weak
    return strong | own | weak


def _head(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(MAX_BYTES + 1)


def _read(name: str, content: bytes) -> Georeference:
    text = decode(content).strip("\x1a \t\r\n")
    if name.lower().endswith(_WORLD):
        a, d, b, e, c, f = (float(word.replace(",", ".")) for word in text.split())
        # A world file places the first pixel's centre; an affine, its corner.
        return Georeference(_checked(a, b, c - (a + b) / 2, d, e, f - (d + e) / 2))
    if name.lower().endswith(_CRS):
        return Georeference(crs_wkt=_wkt(text))
    if not name.lower().endswith(_AUXILIARY):
        raise BadMap(
            f"{name} is not a file that goes with a map.", f"Use {', '.join(SIDECAR_SUFFIXES)}."
        )
    dataset, affine = defusedxml.ElementTree.fromstring(text), None
    source, target = (
        [float(each.text or "") for each in dataset.iterfind(f".//GeodataXform/{end}GCPs/Double")]
        for end in ("Source", "Target")
    )
    if source != target:
        raise BadMap(
            f"{name} warps the map by control points.", "Export it from ArcGIS as a GeoTIFF."
        )
    if numbers := dataset.findtext("GeoTransform"):
        c, a, b, f, d, e = map(float, numbers.split(","))
        affine = _checked(a, b, c, d, e, f)
    wkt = dataset.findtext("SRS") or dataset.findtext("Metadata/GeodataXform/SpatialReference/WKT")
    return Georeference(affine, _wkt(wkt) if wkt else None)


def _wkt(text: str) -> str:
    return CRS.from_wkt(text).to_wkt("WKT2_2019")


def _checked(*affine: float) -> tuple[float, ...]:
    a, b, _, d, e, _ = affine
    if not all(map(math.isfinite, affine)) or a * e == b * d:
        raise ValueError("the pixels have no area")
    return affine
