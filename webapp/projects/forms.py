import re
from typing import Any, cast

from django import forms

from localization.profiles import CAMERA_KINDS, HEIGHT_RANGE_M
from webapp.projects.models import NAME_CHARS, Role

_KINDS = [("", "Decide for each photo"), *((kind, kind.title()) for kind in CAMERA_KINDS)]


class NameForm(forms.Form):
    name = forms.CharField(label="Project name", max_length=NAME_CHARS)


class SettingsForm(NameForm):
    """Every field but the name is one of LocateOptions."""

    camera = forms.TypedChoiceField(
        choices=_KINDS,
        required=False,
        empty_value=None,
    )
    camera_height_m = forms.FloatField(
        label="Camera height in metres",
        help_text="Above the ground. Leave it empty to use each photo's tags, or to search.",
        min_value=HEIGHT_RANGE_M[0],
        max_value=HEIGHT_RANGE_M[1],
        required=False,
    )
    ignore_priors = forms.BooleanField(
        label="Ignore the photos' GPS and compass tags", required=False
    )

    def offer(self, profiles: list[dict[str, Any]]) -> None:
        field = cast(forms.TypedChoiceField, self.fields["camera"])
        field.choices = [*_KINDS, *((each["name"], each["name"]) for each in profiles)]


class CameraForm(forms.Form):
    """The fields of a CameraProfile, which checks their values."""

    name = forms.CharField(label="Profile name", max_length=NAME_CHARS)
    kind = forms.ChoiceField(choices=_KINDS[1:])
    exif_model = forms.CharField(
        label="EXIF model",
        help_text="Photos with this model tag take the profile by themselves.",
        max_length=200,
        required=False,
        empty_value=None,
    )
    height_m = forms.FloatField(label="Height in metres", required=False)
    tilt_deg = forms.FloatField(
        label="Tilt in degrees", help_text="0 looks down, 90 at the horizon.", required=False
    )
    field_of_view_deg = forms.FloatField(
        label="Field of view in degrees", help_text="Across the width.", required=False
    )
    distortion = forms.CharField(
        label="Lens distortion",
        help_text="OpenCV's k1 k2 p1 p2 k3, or k1 to k4 for a fisheye.",
        max_length=200,
        required=False,
    )
    fisheye = forms.BooleanField(label="Fisheye lens", required=False)

    def clean_distortion(self) -> list[float]:
        # A comma between two digits may be a decimal one, so it never parts numbers.
        parts = re.split(r"[\s;\[\]]+|,(?!\d)", self.cleaned_data["distortion"])
        try:
            return [float(part.replace(",", ".")) for part in parts if part]
        except ValueError as error:
            raise forms.ValidationError(
                "Give the distortion as numbers with spaces between."
            ) from error


class MemberForm(forms.Form):
    username = forms.CharField(label="Account name", max_length=150)
    role = forms.ChoiceField(choices=Role.choices)
