from pathlib import Path
from typing import Any

from rest_framework import serializers

from localization.positions import Found
from webapp.limits import NAME_CHARS
from webapp.maps.models import Map
from webapp.maps.services import require_map
from webapp.photos import positions
from webapp.photos.selection import Filters, describe, select, selected_ids
from webapp.projects.models import Can
from webapp.routing import Call, endpoint


class Source(Filters):
    # The readers have a better message for an empty file.
    file = serializers.FileField(max_length=NAME_CHARS, allow_empty_file=True, required=False)
    clock_offset = serializers.CharField(max_length=40, required=False)
    tags = serializers.BooleanField(required=False, help_text="Use the photos' own, not a file.")

    def validate(self, attrs: dict[str, Any]) -> dict[str, Any]:
        if ("file" in attrs) == attrs.get("tags", False):
            raise serializers.ValidationError("Give either a file, or tags.")
        return attrs


@endpoint("POST", Can.OPERATE, Source, slow=True)
def set_priors(call: Call) -> dict[str, Any]:
    overhead = require_map(call.project)
    if "file" in call.data:
        found = _read(call, overhead)
        queued = positions.set_priors(overhead, {**found.positions})
    else:
        found, ids = Found(), selected_ids(call.project, call.data)
        queued = positions.set_priors(overhead, dict.fromkeys(ids))
    call.record("set priors", f"from {_source(call)} for {describe(queued, call.data)}")
    return {"queued": queued, "notes": found.notes}


@endpoint("POST", Can.REVIEW, Source, slow=True)
def accept_known(call: Call) -> dict[str, Any]:
    overhead = require_map(call.project)
    found = _read(call, overhead)
    accepted = positions.accept_known(overhead, found, call.user, _source(call))
    call.record("accepted known poses", f"from {_source(call)} for {describe(accepted, call.data)}")
    return {"accepted": accepted, "notes": found.notes}


def _read(call: Call, overhead: Map) -> Found[int]:
    photos = select(call.project, call.data)
    if (file := call.data.get("file")) is None:
        return positions.from_tags(photos)
    path = Path(file.temporary_file_path())
    return positions.from_file(photos, overhead, path, file.name, call.data.get("clock_offset"))


def _source(call: Call) -> str:
    return call.data["file"].name if "file" in call.data else "the photos' own tags"
