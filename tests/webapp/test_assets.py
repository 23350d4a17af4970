import json

import pytest

from tests.webapp import files

IN_UTM = {
    "type": "Feature",
    "crs": {"type": "name", "properties": {"name": "urn:ogc:def:crs:EPSG::32632"}},
    "properties": {"NAME": "Pump"},
    "geometry": {"type": "Point", "coordinates": [*files.NORTH_UP @ (150, 100), 312.5]},
}


def point(*coordinates):
    return json.dumps({"type": "Point", "coordinates": coordinates}).encode()


@pytest.mark.parametrize(
    "content",
    [
        files.assets(),
        b"\xef\xbb\xbf" + files.assets(),
        files.assets().decode().encode("utf-16"),
        json.dumps(IN_UTM).encode(),
    ],
    ids=["plain", "mark", "utf-16", "projected"],
)
def test_assets_come_back_in_the_maps_pixels(operator, content):
    operator.add_map()
    assert operator.add_assets(content).status_code == 201
    (feature,) = operator.ask("assets")["layers"][0]["features"]
    assert feature["properties"] == {"label": "Pump"}
    assert feature["geometry"]["coordinates"] == [150, 100]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"name,lat,lon", "not JSON"),
        (b"[1]", "not GeoJSON"),
        (b"[" * 100_000, "not GeoJSON"),
        (b'{"type": "FeatureCollection", "features": []}', "no geometry"),
        (point("a", 1), "not GeoJSON"),
        (point(500_000, 5_500_000), "not in longitude and latitude"),
        (point(*files.lon_lat(1, 1)[::-1]), "near the map"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_a_file_that_cannot_be_laid_on_the_map_says_why(operator, content, cause):
    operator.add_map()
    assert cause in operator.add_assets(content).json()["error"]["message"]
    assert operator.ask("assets") == {"layers": []}
