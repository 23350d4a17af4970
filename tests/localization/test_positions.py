import math

import pytest
from pyproj import CRS, Transformer

from localization.errors import BadOption
from localization.frames import MapFrame
from localization.positions import Position, Shot, read_positions
from localization.tracks import describe_track, parse_offset
from tests.making import UTM, gpx

FRAME = MapFrame(600, 400, UTM["transform"][:6], CRS(32632).to_wkt())
PLAIN = MapFrame(600, 400, given_metres_per_pixel=0.5)
LON, LAT = 9.001, 49.652
EAST, NORTH = Transformer.from_crs(4326, 32632, always_xy=True).transform(LON, LAT)
X, Y = ~UTM["transform"] * (EAST, NORTH)
SHOTS = {1: Shot("day1/a.jpg"), 2: Shot("day1/b.jpg"), 3: Shot("day2/b.jpg")}
EIGHT_S = 1714550400.0
WALK = [(0, LON, LAT), (20, LON + 2e-4, LAT), (500, LON + 2e-4, LAT + 1e-4), (900, LON + 2e-3, LAT)]


@pytest.fixture
def read(tmp_path):
    def read(text, shots=SHOTS, frame=FRAME, name="where.csv", **options):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return read_positions(tmp_path / name, shots, frame, name=name, **options)

    return read


@pytest.mark.parametrize(
    "text",
    [
        f"photo,lat,lon,heading_deg\na.jpg,{LAT},{LON},90",
        "\ufeffSurvey of May\n\nImage;Longitude;LATITUDE;Heading\n\nA.JPG;9,001;49,652;-270\n;;;",
        "SourceFile,GPSLatitude,GPSLongitude,GPSImgDirection\n"
        'C:\\Photos\\day1\\a.jpg,"49 deg 39\' 7.20"" N","9 deg 0\' 3.60"" E",90',
        "file\tlat\tlon\tbearing\na\tN49°39,12′\t9.001° E\t90°\nday2/b.jpg\t0\t0\t",
        f"photo,Easting (m),Northing (m),heading\nunit,m,m,deg\n../a.jpg,{EAST},{NORTH},90,,note",
        f"photo;easting;northing;heading\na;{EAST:,.4f};{NORTH:,.4f};90".translate(
            {44: 46, 46: 44}
        ),
        f"SourceFile,FileName,lat,lon,heading\nday1/a.jpg,b.jpg,{LAT},{LON},90\nTotal,,1 photo,,",
        f"photo,x,y,heading_deg,crs\na.jpg,{EAST},{NORTH},90,EPSG:32632\nday1/b.jpg,,,,EPSG:32632",
        f"photo,x_px,y_px,heading_deg\na.jpg,{X},{Y},90",
    ],
)
def test_a_table_as_people_write_it_gives_the_same_position(read, text):
    ((key, found),) = read(text).positions.items()
    assert (key, found.lon, found.lat) == pytest.approx((1, LON, LAT), abs=1e-8)
    assert found.heading_deg == pytest.approx(90, abs=0.01)


def test_a_map_with_no_georeference_takes_pixels(read):
    found = read("photo,x_px,y_px,heading_deg,error_m\na.jpg,10,-20,180,3 m", frame=PLAIN)
    assert found.positions == {1: Position(xy_px=(10, -20), theta=math.pi, error_m=3)}
    assert found.notes == ["where.csv gives nothing for 2 of the 3 photos."]
    with pytest.raises(BadOption, match=r"line 2: .* use x_px and y_px"):
        read(f"photo,lat,lon\na.jpg,{LAT},{LON}", frame=PLAIN)


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        (f"b.jpg,{LAT},{LON}", "line 2: there are several photos"),
        (f"day3/a.jpg,{LAT},{LON}", "places none of the photos"),
        (f"a.jpg,{LON},{LAT}", "not swapped"),
        (f"a.jpg,{LAT},", "line 2: one of"),
        (f"a.jpg,{LAT} E,{LON}", "line 2: lat is"),
        (f"a.jpg,-{LAT} N,{LON}", "line 2: lat is"),
        (f"a.jpg,49 61 0,{LON}", "line 2: lat is"),
        (f'a.jpg,{LAT},{LON},"open\nday1/b.jpg,{LAT},{LON}', "never closed"),
        ("a.jpg,49,652,9,001", "line 2: there are more values"),
        (f"a.jpg,{LAT},{LON}\nday1/a.jpg,{LAT},9", "line 3: day1/a.jpg has another pose"),
    ],
)
def test_a_table_in_doubt_names_its_line_and_the_cause(read, lines, cause):
    with pytest.raises(BadOption, match=cause):
        read(f"photo,lat,lon\n{lines}")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("photo,x,y\na.jpg,1,2", "need a crs column"),
        ("photo;x_px;y_px\na.jpg;1,234;2", "thousands"),
    ],
)
def test_numbers_that_can_be_read_two_ways_are_refused(read, text, cause):
    with pytest.raises(BadOption, match=cause):
        read(text)


def on_track(read, seconds, zone_h=None, content=None, **options):
    zone_s = None if zone_h is None else 3600 * zone_h
    shots = {at: Shot("a", EIGHT_S + at, zone_s) for at in seconds} | {"untimed": Shot("b")}
    return read(content or gpx(WALK[2:], WALK[:2]), shots, name="a.GPX", **options).positions


def test_a_photo_is_placed_between_points_and_through_a_pause_but_not_across_a_gap(read):
    found = on_track(read, [-60, -5, 5, 260, 700, 905], zone_h=0)
    places = {at: (each.lon - LON, each.lat - LAT) for at, each in found.items()}
    expected = {-5: (0, 0), 5: (5e-5, 0), 260: (2e-4, 5e-5), 905: (2e-3, 0)}
    assert places == {at: pytest.approx(each, abs=1e-8) for at, each in expected.items()}
    assert 10 < found[5].error_m < found[-5].error_m


def test_the_clock_is_set_by_the_offset_or_else_the_zone_or_else_is_in_no_doubt(read):
    (plain,) = on_track(read, [10]).values()
    assert list(on_track(read, [7210], zone_h=2).values()) == [plain]
    assert list(on_track(read, [7225], zone_h=9, clock_offset_s=7215).values()) == [plain]
    with pytest.raises(BadOption, match=r"name no time zone.* would fit"):
        on_track(read, [7210])
    all_day = gpx([(at, LON, LAT) for at in range(-7200, 7200, 100)])
    with pytest.raises(BadOption, match="name no time zone"):
        on_track(read, [10], content=all_day)
    with pytest.raises(BadOption, match=r"recorded, 2024-05-01 08:00:00 to .* says 2024-05-03"):
        on_track(read, [2 * 86400], zone_h=0)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_tracks_encoding_does_not_matter(read, encoding):
    assert on_track(read, [10], content=gpx(WALK).encode(encoding)) == on_track(read, [10])


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (gpx(WALK)[:-40], "cut short"),
        (gpx(WALK).replace("time>", "name>"), "track with no times"),
        (
            gpx(WALK).replace(
                "</trk>", "</trk><trk>" + gpx([(5, 9, 49), (30, 9, 49)]).split("<trk>")[1][:-6]
            ),
            "at one time",
        ),
        (gpx(), "no recorded track"),
        (gpx([(0, 0, 0)]), "no GPS fix"),
        (gpx([(0, 9, 490)]), "not on the globe"),
        ("<kml/>", "not a GPX file"),
        ('<!DOCTYPE gpx [<!ENTITY a "b">]><gpx>&a;</gpx>', "not a GPX file"),
    ],
    ids=lambda each: each[:20],
)
def test_a_track_that_places_nothing_says_why(read, content, cause):
    with pytest.raises(BadOption, match=cause):
        on_track(read, [10], content=content)


def test_a_track_is_described(tmp_path):
    (tmp_path / "a.gpx").write_text(gpx(WALK, []), "utf-8")
    facts = describe_track(tmp_path / "a.gpx")
    assert (facts["track_points"], facts["span_utc"]) == (
        4,
        "2024-05-01 08:00:00 to 2024-05-01 08:15:00",
    )


def test_a_clock_offset_has_its_unit_in_its_form():
    texts = {"+2": 7200, "0": 0, "UTC−03:30": -12600, "2:00:15": 7215, "-45s": -45}
    assert {text: parse_offset(text) for text in texts} == texts
    for text in ("45", "7200", "2:75", "soon"):
        with pytest.raises(BadOption, match="no clock offset"):
            parse_offset(text)


def test_exiftools_sides_and_magnetic_north_are_applied(read):
    london = MapFrame(600, 400, (0.5, 0, 706_700, 0, -0.5, 5_709_900), CRS(32630).to_wkt())
    header = (
        "SourceFile,GPSLatitude,GPSLongitude,GPSLongitudeRef,GPSImgDirection,GPSImgDirectionRef"
    )
    found = read(f"{header}\na.jpg,51.5,0.02,W,90,Magnetic North", frame=london).positions[1]
    assert (found.lon, found.heading_deg) == (-0.02, pytest.approx(91, abs=0.5))


@pytest.mark.parametrize(
    ("cells", "xy_px"),
    [("1.234;2.050;90,5", (1234, 2050)), ("1234,567;205,125;", (1234.567, 205.125))],
)
def test_a_tables_other_numbers_tell_its_decimal_mark(read, cells, xy_px):
    assert read(f"photo;x_px;y_px;heading\na.jpg;{cells}", frame=PLAIN).positions[1].xy_px == xy_px


def test_a_table_from_another_disk_finds_the_photos_and_a_stray_line_is_counted(read):
    shots = {name: Shot(f"/here/{name}", short_name=name) for name in ("a.jpg", "b.jpg")}
    found = read(
        f"photo,lat,lon\nC:\\there\\a.jpg,{LAT},{LON}\nC:\\there\\b.jpg,{LON},{LAT}", shots
    )
    assert (len(found.positions), found.notes[0][-15:]) == (2, "off the map: 1.")


def test_fields_that_a_logger_fills_loosely_do_not_matter(read):
    loose = gpx(WALK).replace("<time>", "<ele>12,5</ele><fix>3D</fix><time>\n  ")
    assert on_track(read, [10], content=loose) == on_track(read, [10])
