"""Coordinate systems, by the codes that people give."""

import re

from pyproj import CRS
from pyproj.exceptions import ProjError

from localization.errors import BadOption


def find_system(code: str) -> CRS:
    """Only registered codes, since a PROJ string can name files on the server."""
    found = re.fullmatch(r"\s*(?:([A-Za-z]\w*)[\s:]+)?(\w+)\s*", code, re.ASCII)
    try:
        crs = found and CRS.from_authority((found[1] or "EPSG").upper(), found[2]).to_2d()
    except ProjError:
        crs = None
    if not crs or not (crs.is_projected or crs.is_geographic):
        raise BadOption(
            f"{code} is not the code of a projected or geographic coordinate system.",
            "Give one such as EPSG:4326.",
        )
    return crs
