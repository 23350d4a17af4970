"""Pages of a list. Without a `limit`, a list comes whole."""

from collections.abc import Mapping
from typing import Any, TypeVar

from django.db.models import Model, QuerySet
from rest_framework import serializers

from webapp.shapes import Id, Shape

Row = TypeVar("Row", bound=Model)


class Paged(Shape):
    offset = Id(default=0)
    limit = serializers.IntegerField(min_value=0, max_value=500, required=False)


def page_of(rows: QuerySet[Row], query: Mapping[str, Any]) -> QuerySet[Row]:
    start = query["offset"]
    return rows[start : start + query["limit"]] if "limit" in query else rows[start:]
