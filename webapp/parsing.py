"""Checks a request's data against a serializer."""

from typing import Any

from rest_framework.serializers import Serializer


def parse(shape: type[Serializer], data: Any) -> dict[str, Any]:
    serializer = shape(data=data)
    serializer.is_valid(raise_exception=True)
    return dict(serializer.validated_data)
