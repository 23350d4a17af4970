"""Puts the georeference from the small files that come with a map where GDAL finds it.

They are parsed and written anew, because an .aux.xml as sent can point GDAL at other files.
"""

import math
from collections.abc import Mapping
from pathlib import Path
from xml.etree import ElementTree

import defusedxml.ElementTree
from pyproj import CRS
from pyproj.exceptions import CRSError

from localization.errors import BadMap
from localization.maps import describe_map

_WORLD = (".wld", ".tfw", ".tifw", ".tiffw", ".jgw", ".jpgw", ".jpegw", ".pgw", ".pngw", ".j2w")
_CRS = (".prj", ".wkt")
_AUXILIARY = ".aux.xml"
SIDECAR_SUFFIXES = (*_WORLD, *_CRS, _AUXILIARY)
_HINT = "Export it again from your GIS, or leave it out and give the scale."


def place_sidecars(raster: Path, sidecars: Mapping[str, bytes]) -> None:
    """`sidecars` holds contents by file name. The raster's own georeference wins over them."""
    world_path, auxiliary_path = raster.with_suffix(".wld"), Path(f"{raster}{_AUXILIARY}")
    world_path.unlink(missing_ok=True)
    auxiliary_path.unlink(missing_ok=True)
    world, wkt = None, None
    for name, content in sidecars.items():
        try:
            new_world, new_wkt = _read(name, content)
        except (ValueError, SyntaxError, CRSError) as error:
            raise BadMap(f"{name} does not hold a usable georeference.", _HINT) from error
        world, wkt = new_world or world, new_wkt or wkt
    if world:
        world_path.write_text("".join(f"{number!r}\n" for number in world))
    if wkt and describe_map(raster)["crs"] is None:
        dataset = ElementTree.Element("PAMDataset")
        ElementTree.SubElement(dataset, "SRS").text = wkt
        auxiliary_path.write_bytes(ElementTree.tostring(dataset, encoding="unicode").encode())


def _read(name: str, content: bytes) -> tuple[list[float] | None, str | None]:
    """A world file's six numbers and a CRS, as far as the file has them."""
    utf16 = content.startswith((b"\xff\xfe", b"\xfe\xff"))
    text = content.decode("utf-16" if utf16 else "utf-8-sig", errors="replace").strip()
    if name.lower().endswith(_WORLD):
        return _checked([float(word.replace(",", ".")) for word in text.split()]), None
    if name.lower().endswith(_CRS):
        return None, CRS.from_wkt(text).to_wkt()
    if name.lower().endswith(_AUXILIARY):
        return _read_auxiliary(text)
    raise BadMap(
        f"{name} is not a file that goes with a map.", f"Use {', '.join(SIDECAR_SUFFIXES)}."
    )


def _read_auxiliary(text: str) -> tuple[list[float] | None, str | None]:
    dataset = defusedxml.ElementTree.fromstring(text)
    world = None
    if numbers := dataset.findtext("GeoTransform"):
        c, a, b, f, d, e = map(float, numbers.split(","))
        # A world file places the first pixel's centre; a geotransform, its corner.
        world = _checked([a, d, b, e, c + (a + b) / 2, f + (d + e) / 2])
    wkt = dataset.findtext("SRS")
    return world, CRS.from_wkt(wkt).to_wkt() if wkt else None


def _checked(world: list[float]) -> list[float]:
    a, d, b, e, _, _ = world
    if not all(map(math.isfinite, world)) or a * e == b * d:
        raise ValueError("the pixels have no area")
    return world
