import json
from dataclasses import asdict

import pytest

from localization.errors import BadOption
from localization.options import LocateOptions
from localization.profiles import CameraProfile

SPOT = CameraProfile("spot", exif_model="Spot Cam", field_of_view_deg=100, distortion=(-0.2, 0.05))
MAST = CameraProfile("mast", height_m=6)


def test_a_profile_is_taken_by_name_or_else_by_the_photos_model():
    assert LocateOptions(profiles=(MAST, SPOT)).profile_for("SPOT CAM") == SPOT
    assert LocateOptions(profiles=(MAST, SPOT)).profile_for("") is None
    assert LocateOptions(camera="mast", profiles=(MAST, SPOT)).profile_for("Spot Cam") == MAST


def test_options_come_back_whole_from_json():
    options = LocateOptions(camera="spot", area_px=(0, 0, 9, 9), profiles=(SPOT,))
    assert LocateOptions.from_json(json.loads(json.dumps(asdict(options)))) == options


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ({"height": 2}, "unknown key"),
        ({"name": "drone"}, "not a kind of camera"),
        ({"height_m": "2"}, "height_m must be a number"),
        ({"distortion": [0.1]}, "needs field_of_view_deg"),
        ({"distortion": [0] * 5, "fisheye": True}, "up to 4 numbers"),
    ],
)
def test_a_bad_profile_names_its_fault(values, cause):
    with pytest.raises(BadOption, match=cause):
        CameraProfile.from_json({"name": "a"} | values)
