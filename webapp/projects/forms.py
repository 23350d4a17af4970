from django import forms

from localization.profiles import CAMERA_KINDS, HEIGHT_RANGE_M
from webapp.projects.models import NAME_CHARS, Role


class NameForm(forms.Form):
    name = forms.CharField(label="Project name", max_length=NAME_CHARS)


class SettingsForm(NameForm):
    """Every field but the name is one of LocateOptions."""

    camera = forms.TypedChoiceField(
        choices=[("", "Decide for each photo"), *((kind, kind.title()) for kind in CAMERA_KINDS)],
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


class MemberForm(forms.Form):
    username = forms.CharField(label="Account name", max_length=150)
    role = forms.ChoiceField(choices=Role.choices)
