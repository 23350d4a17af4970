"""The public data sets' layouts, on made-up trees. A red dot marks the camera on each map."""

import math

import numpy as np
import pytest
from PIL import Image
from scipy.io import savemat

from inference.training.layouts import read_examples
from localization.errors import BadOption
from localization.levels import Box, Levels
from localization.photos import read_photo
from localization.query import Query
from tests.making import noise


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, str):
        path.write_text(content)
    else:
        Image.fromarray(content).save(path, quality=95)


def aerial(side, right_px=0, down_px=0):
    rgb, (x, y) = noise(side, side) // 4 + 60, (side // 2 + right_px, side // 2 + down_px)
    rgb[y - 4 : y + 4, x - 4 : x + 4] = 255, 0, 0
    return rgb


def cvusa(root):
    for number, name in enumerate(("train", "val")):
        paths = f"bingmap/19/{number}.jpg", f"streetview/panos/{number}.jpg"
        write(root / "splits" / f"{name}-19zl.csv", f"{','.join(paths)},annotations/0.png\r\n")
        write(root / paths[0], aerial(750))
        write(root / paths[1], noise(1232, 224))


def cvact(root):
    savemat(
        root / "ACT_data.mat", {"panoIds": ["aa", "bb", "cc"], "utm": [[0.0, 0], [2600, 0], [9, 9]]}
    )
    for name in ("aa", "bb"):
        write(root / "ANU_data_small" / "streetview" / f"{name}_grdView.jpg", noise(416, 208))
        write(
            root / "ANU_data_small" / "satview_polish" / f"{name}_satView_polish.jpg", aerial(1200)
        )


def vigor(root):
    """11.1 m north and 8.4 m east of the middle, at 0.113 m a pixel."""
    photo, tile = "a_b,40.700100,-73.999900,.jpg", "satellite_40.7_-74.0.png"
    write(root / "splits" / "NewYork" / "pano_label_balanced.txt", f"{photo} {tile} 97 -74 x 0 0\n")
    write(root / "NewYork" / "panorama" / photo, noise(512, 256))
    write(root / "NewYork" / "satellite" / tile, aerial(640, 75, -98))


def kitti(root):
    """It drives east, at 0.196 m a pixel."""
    drive = "2011_09_26/2011_09_26_drive_0002_sync"
    write(root / "satmap" / drive / "0000000005.png", aerial(512, 6, 1))
    write(root / "raw_data" / drive / "image_02" / "data" / "0000000005.png", noise(1242, 375))
    write(
        root / "raw_data" / drive / "oxts" / "data" / "0000000005.txt", "49.01 8.43 115 0 0 0 1\n"
    )
    calibration = (
        "calib_time: 09-Jan-2012 13:57:47\nS_rect_02: 1242 375\nP_rect_02: 7.215e+02 0 609\n"
    )
    write(root / "raw_data" / "2011_09_26" / "calib_cam_to_cam.txt", calibration)


@pytest.mark.parametrize(
    ("make", "count", "heading_deg", "wide_deg"),
    [(cvusa, 2, 0, 360), (cvact, 2, 0, 360), (vigor, 1, 0, 360), (kitti, 1, 90, 81.4)],
)
def test_each_camera_stands_where_its_map_shows_it(tmp_path, make, count, heading_deg, wide_deg):
    make(tmp_path)
    examples = read_examples(tmp_path)
    assert len({each.split for each in examples}) == len(examples) == count
    for example in examples:
        with example.overhead.open() as opened:
            levels = Levels(opened)
            rgb = levels.read(0.25, box := levels.bounds(0.25)).rgb.astype(int)
            lens = Query.of(read_photo(example.photo), opened.frame, example.options).lens
        dot_m = Box.centres(box)[rgb[..., 0] - rgb[..., 1] > 120].mean(axis=0) * 0.25
        assert math.dist(dot_m, example.truth.xy_m) < 0.4
        assert math.dist(dot_m, opened.frame.size_m / 2) > 1
        angles_deg = np.degrees([example.truth.heading_rad, lens.field_of_view_rad])
        assert angles_deg == pytest.approx([heading_deg, wide_deg], abs=0.1)


def test_a_broken_list_is_refused_by_the_layouts_name(tmp_path):
    write(tmp_path / "splits" / "train-19zl.csv", "only one column\n")
    with pytest.raises(BadOption, match="looks like CVUSA"):
        read_examples(tmp_path)
