"""Chooses photos. Lists, the map, the queue, bulk changes and exports all take these filters."""

from collections.abc import Mapping
from typing import Any

from django.db.models import QuerySet
from rest_framework import serializers

from webapp.limits import NAME_CHARS
from webapp.photos.models import Photo, Review, Status
from webapp.projects.models import Project
from webapp.reviews.models import Reason
from webapp.shapes import Box, Id, Listed, Shape

_LOOKUPS = {
    "status": "status",
    "review": "review",
    "batch": "batch",
    "device": "device",
    "name": "name__icontains",
    "assignee": "assignee",
    "reason": "decision__reason",
    "off_map": "off_map",
    "ids": "pk__in",
    "changed_after": "revision__gt",
}


class Filters(Shape):
    status = serializers.ChoiceField(Status.values, required=False)
    review = serializers.ChoiceField(Review.values, required=False)
    batch = Id(required=False)
    device = serializers.CharField(max_length=NAME_CHARS, required=False)
    name = serializers.CharField(max_length=NAME_CHARS, required=False)
    assignee = Id(required=False)
    reason = serializers.ChoiceField(Reason.values, required=False)
    off_map = serializers.BooleanField(required=False)
    ids = Listed(child=Id(), max_length=1000, required=False)
    changed_after = Id(required=False, help_text="A `revision` of the project.")
    within = Box(required=False)


def select(project: Project, filters: Mapping[str, Any]) -> QuerySet[Photo]:
    """Keys that are no filter are passed over."""
    conditions = {lookup: filters[name] for name, lookup in _LOOKUPS.items() if name in filters}
    if box := filters.get("within"):
        conditions |= {"x__range": box[::2], "y__range": box[1::2]}
    return project.photos.filter(**conditions)


def selected_ids(project: Project, filters: Mapping[str, Any]) -> list[int]:
    return sorted(select(project, filters).values_list("id", flat=True))


def devices_in(project: Project) -> list[str]:
    """Those that a filter offers."""
    return list(project.photos.values_list("device", flat=True).distinct().order_by("device")[:100])


def describe(count: int, filters: Mapping[str, Any]) -> str:
    """For the audit log."""
    terms = [f"{name} {filters[name]}" for name in (*_LOOKUPS, "within") if name in filters]
    return f"{count} photo{'s' * (count != 1)}" + (f" with {', '.join(terms)}" if terms else "")
