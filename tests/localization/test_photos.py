import math

import numpy as np
import pytest
from PIL import Image
from PIL.ExifTags import GPS, Base
from PIL.TiffImagePlugin import IFDRational

from localization.errors import BadPhoto
from localization.photos import find_photos, read_photo
from tests.making import STORED, noise, save_photo


def gps(lat=(0, 30, 0), lon=(70, 15, 0), refs="SW", **more):
    position = {"GPSLatitude": lat, "GPSLongitude": lon, **more}
    position |= dict(zip(("GPSLatitudeRef", "GPSLongitudeRef"), refs, strict=False))
    return {GPS[name]: value for name, value in position.items()}


@pytest.fixture
def tagged(tmp_path):
    return lambda *rgb, **tags: read_photo(save_photo(tmp_path / "a.jpg", *rgb, **tags))


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "webp"])
@pytest.mark.parametrize("orientation", STORED)
def test_orientation_is_applied_once(tmp_path, orientation, suffix):
    upright = np.zeros((48, 64, 3), np.uint8)
    upright[:16, :16] = 255
    exif = Image.Exif()
    exif[Base.Orientation] = orientation
    Image.fromarray(STORED[orientation](upright)).save(tmp_path / f"a.{suffix}", exif=exif)
    photo = read_photo(tmp_path / f"a.{suffix}")
    assert (photo.width, photo.height) == (64, 48)
    assert np.abs(photo.pixels(64) - upright.astype(int)).mean() < 3


def test_sixteen_bits_are_scaled_and_a_misnamed_png_is_read(tmp_path):
    ramp = np.linspace(0, 40_000, 64).astype(np.uint16)[None].repeat(48, 0)
    Image.fromarray(ramp).save(tmp_path / "a.jpg", "PNG")
    assert read_photo(tmp_path / "a.jpg").pixels(64)[0, [0, 32, 63], 0] == pytest.approx(
        [0, 129, 255], abs=2
    )


def test_south_and_west_are_negative_even_under_one_degree(tagged):
    tags = tagged(gps=gps()).tags
    assert (tags.lat, tags.lon) == (-0.5, -70.25)


@pytest.mark.parametrize(
    "position",
    [
        gps((0, 0, 0), (0, 0, 0)),
        gps(lat=(IFDRational(0, 0),) * 3),
        gps(refs=""),
        gps(GPSStatus="V"),
    ],
)
def test_a_position_that_is_no_fix_is_unknown(tagged, position):
    assert tagged(gps=position).tags.lat is None


def test_a_magnetic_direction_is_turned_to_true_north(tagged):
    # In Seattle in 2020 the needle pointed about 15.5° east.
    place = gps((47, 36, 0), (122, 20, 0), "NW", GPSImgDirection=350, GPSImgDirectionRef="M")
    photo = tagged(gps=place, details={Base.DateTimeOriginal: "2020:06:01 12:00:00"})
    assert photo.tags.heading_deg == pytest.approx(5.5, abs=0.5)


def test_a_gimbal_of_three_zeros_is_unset(tagged):
    def gimbal(pitch, yaw):
        angles = {"GimbalRollDegree": 0, "GimbalPitchDegree": pitch, "GimbalYawDegree": yaw}
        return tagged(xmp={"RelativeAltitude": "+40.2", **angles})

    assert gimbal(0, 0).tags.tilt_deg is None
    photo = gimbal(-60, -90)
    assert (photo.kind, photo.tags.height_m, photo.tags.tilt_deg, photo.tags.heading_deg) == (
        "drone",
        40.2,
        30,
        270,
    )


def test_gpano_crop_tags_give_the_horizon_and_the_crops_heading(tagged):
    crop = {
        "ProjectionType": "equirectangular",
        "FullPanoWidthPixels": 4000,
        "FullPanoHeightPixels": 2000,
        "CroppedAreaImageWidthPixels": 2000,
        "CroppedAreaLeftPixels": 0,
        "CroppedAreaTopPixels": 750,
        "PoseHeadingDegrees": 100,
    }
    photo = tagged(noise(200, 60), xmp=crop)
    sphere = photo.sphere
    assert (sphere.width_rad, sphere.top_rad, sphere.height_rad) == pytest.approx(
        (math.pi, math.pi / 8, 0.3 * math.pi)
    )
    assert photo.tags.heading_deg == pytest.approx(10)


def test_an_untagged_wide_picture_is_a_panorama_only_if_its_ends_meet(tagged):
    def wave(turns):
        row = 128 + 100 * np.cos(np.linspace(0, turns * math.tau, 400, endpoint=False))
        return np.tile(row.astype(np.uint8)[:, None], (200, 1, 3))

    assert tagged(wave(1)).kind == "panorama"
    assert tagged(wave(0.5)).kind is None


@pytest.mark.parametrize(
    ("kept", "cause"), [(0, "empty"), (3, "damaged|not a kind"), (2000, "cut short")]
)
def test_a_broken_file_names_its_cause(tmp_path, kept, cause):
    path = save_photo(tmp_path / "a.jpg")
    path.write_bytes(path.read_bytes()[:kept])
    with pytest.raises(BadPhoto, match=cause):
        read_photo(path).pixels(64)


def test_a_folder_gives_its_photos_and_nothing_else(tmp_path):
    names = [
        "a/x.JPG",
        "b/x.JPG",
        "b/x.DNG",
        "b/clip.mp4",
        ".DS_Store",
        "__MACOSX/x.jpg",
        "._x.jpg",
    ]
    for name in names:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    assert find_photos([tmp_path, tmp_path / "a"]) == [tmp_path / name for name in names[:2]]


@pytest.mark.parametrize(
    ("mode", "kind"),
    [
        ("CMYK", "JPEG"),
        ("L", "JPEG"),
        ("P", "PNG"),
        ("RGBA", "PNG"),
        ("LA", "PNG"),
        ("RGB", "WEBP"),
        ("RGB", "MPO"),
    ],
)
def test_every_kind_of_colour_looks_as_it_should_at_any_size(tmp_path, mode, kind):
    rgb = np.full((480, 640, 3), (200, 40, 40), np.uint8)
    image = Image.fromarray(rgb).quantize() if mode == "P" else Image.fromarray(rgb).convert(mode)
    if "A" in mode:
        image.paste((0,) * len(mode), (0, 0, 320, 480))
    more = (
        {"save_all": True, "append_images": [Image.new("RGB", image.size)]} if kind == "MPO" else {}
    )
    image.save(tmp_path / "a", kind, **more)
    colour = (88,) * 3 if mode[0] == "L" else (200, 40, 40)
    for side_px in (640, 64):
        left, right = read_photo(tmp_path / "a").pixels(side_px)[5, [5, -5]].tolist()
        assert right == pytest.approx(colour, abs=4)
        assert left == pytest.approx((255,) * 3 if "A" in mode else colour, abs=4)


def test_zero_denominators_lose_only_their_own_fields(tagged):
    broken = IFDRational(1, 0)
    photo = tagged(
        gps=gps(GPSAltitude=broken, GPSImgDirection=broken, GPSHPositioningError=broken),
        details={Base.FocalLength: broken, Base.FocalLengthIn35mmFilm: 0},
    )
    known = {key: value for key, value in photo.describe().items() if value}
    assert set(known) == {"width", "height", "lat", "lon", "device"}


@pytest.mark.parametrize(
    "xmp",
    [
        {"GpsLatitude": "-0.5", "GpsLongtitude": "-70.25"},
        {"GPSLatitude": "0,30.0S", "GPSLongitude": "70,15,0W"},
    ],
)
def test_xmp_gives_the_position_that_exif_lacks(tagged, xmp):
    tags = tagged(
        gps=gps((0, 0, 0), (0, 0, 0)), xmp=xmp | {"RtkStdLon": 0.03, "RtkStdLat": 0.04}
    ).tags
    assert (tags.lat, tags.lon, tags.position_error_m, tags.no_fix) == (-0.5, -70.25, 0.05, False)


def test_a_compass_with_no_position_is_turned_for_the_maps_place(tagged):
    tags = tagged(gps=gps((0, 0, 0), (0, 0, 0), GPSImgDirection=350, GPSImgDirectionRef="M")).tags
    assert (tags.no_fix, tags.heading_deg) == (True, None)
    assert tags.heading_at(-122.3, 47.6) == pytest.approx(5, abs=0.7)


@pytest.mark.parametrize(
    ("details", "stamp", "zone_h"),
    [
        ({Base.OffsetTimeOriginal: "-03:30"}, None, -3.5),
        ({}, (6, 29, 50), 5.5),
        ({}, (9, 46, 0), None),
    ],
)
def test_the_clocks_zone_comes_from_its_tag_or_the_satellites(tagged, details, stamp, zone_h):
    position = gps(GPSDateStamp="2020:06:01", GPSTimeStamp=stamp) if stamp else None
    photo = tagged(gps=position, details=details | {Base.DateTimeOriginal: "2020:06:01 12:00:00"})
    assert photo.tags.zone_s == (zone_h and zone_h * 3600)
