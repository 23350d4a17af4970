"""Writes a table as CSV, GeoJSON, KML or GeoPackage."""

import csv
import io
import re
import warnings
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import shapely

from webapp.datasets.tables import NUMBERS, Table

CONTENT_TYPES = {
    "csv": "text/csv; charset=utf-8",
    "geojson": "application/geo+json",
    "kml": "application/vnd.google-earth.kml+xml",
    "gpkg": "application/geopackage+sqlite3",
}
_DRIVERS: dict[str, dict[str, Any]] = {
    "geojson": {"driver": "GeoJSON"},
    "kml": {"driver": "KML", "dataset_options": {"NameField": "photo"}},
    # GDAL before 3.7, and so many a QGIS, warns of newer versions.
    "gpkg": {"driver": "GPKG", "dataset_options": {"VERSION": "1.2"}},
}
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


def write(table: Table, kind: str) -> bytes:
    columns = table.columns
    if kind == "csv":
        return write_csv([list(columns), *zip(*columns.values(), strict=True)])
    from pyogrio.raw import write as write_layer  # It brings a GDAL of its own, which loads slowly.

    xy = np.array([columns["x"], columns["y"]], float).T
    # A GIS shows a raster with no georeference below the x axis, so the points go there too.
    points = shapely.points(xy if table.crs else xy * (1, -1))
    points[np.isnan(xy[:, 0])] = None
    fields = [
        np.array(values, float)
        if name in NUMBERS
        else np.array([text and _NOT_XML.sub("", text) for text in values], object)
        for name, values in columns.items()
    ]
    buffer = io.BytesIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "'crs' was not provided")
        write_layer(
            buffer,
            shapely.to_wkb(points),
            fields,
            list(columns),
            layer=table.name,
            geometry_type="Point",
            crs=table.crs and ":".join(table.crs.to_authority()),
            **_DRIVERS[kind],
        )
    return buffer.getvalue()


def write_csv(rows: Iterable[Sequence[Any]]) -> bytes:
    text = io.StringIO()
    # Quoted, since a spreadsheet set to semicolons would otherwise start a cell in mid-text.
    csv.writer(text, quoting=csv.QUOTE_NONNUMERIC).writerows(map(_inert, row) for row in rows)
    # Excel reads UTF-8 only after a byte order mark.
    return text.getvalue().encode("utf-8-sig")


def _inert(value: Any) -> Any:
    """Keeps a spreadsheet from running text as a formula."""
    if not isinstance(value, str):
        return value
    return re.sub(r"(^|[;\t\r\n])(?=[\s\"]*[=+\-@])", r"\1'", value)
