"""Tells drf-spectacular what an `Endpoint` declares."""

from typing import Any

from drf_spectacular.openapi import AutoSchema
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import OpenApiExample
from rest_framework.parsers import MultiPartParser

from webapp.calls.api import Base64, localize
from webapp.projects.models import Can
from webapp.routing import Endpoint
from webapp.schema.forms import ERROR, schema_of
from webapp.schema.replies import BY_NAME
from webapp.shapes import Id, Pixel, Shape

Json = dict[str, Any]
_JSON = "application/json"
_CALLS = {
    "With an image": {"ground_image": "…", "satellite_image": "…", "metres_per_pixel": 0.25},
    "On a stored map": {"ground_image": "…", "map": 1, "prior": {"x": 400, "y": 250}},
}


def declared(endpoints: list[Any]) -> list[Any]:
    """Leaves out the workers' calls, and puts the rest in the order of their docs."""
    order = list(BY_NAME)

    def place(listed: Any) -> int:
        *_, method, view = listed
        return order.index(view.cls.endpoints[method].act.__name__)

    return sorted((each for each in endpoints if hasattr(each[-1].cls, "endpoints")), key=place)


class FromEndpoints(AutoSchema):
    @property
    def _endpoint(self) -> Endpoint:
        return vars(type(self.view))["endpoints"][self.method]

    def get_operation_id(self) -> str:
        return self._endpoint.act.__name__

    def get_tags(self) -> list[str]:
        return [BY_NAME[self.get_operation_id()][0]]

    def get_summary(self) -> str:
        return BY_NAME[self.get_operation_id()][1].summary

    def get_description(self) -> str:  # type: ignore[override]
        needs = self._endpoint.needs
        roles = " or ".join(needs.value) if isinstance(needs, Can) else needs
        return f"Needs the role of {roles}." if roles else ""

    def get_auth(self) -> list[Any]:
        return [{"token": []}]

    def get_override_parameters(self) -> list[Any]:
        endpoint = self._endpoint
        return [endpoint.shape] if endpoint.shape and endpoint.reads_query else []

    def _get_serializer(self) -> Any:
        return self._endpoint.shape() if self._endpoint.shape else None

    def get_request_serializer(self) -> Any:
        if self._endpoint.raw:
            return {"application/octet-stream": OpenApiTypes.BINARY}
        return None if self._endpoint.reads_query else self._endpoint.shape

    def get_examples(self) -> list[OpenApiExample]:
        examples = _CALLS.items() if self._endpoint is localize else ()
        return [OpenApiExample(name, body, request_only=True) for name, body in examples]

    def map_parsers(self) -> list[str]:
        shape, takes_files = self._endpoint.shape, MultiPartParser in self.view.parser_classes
        file = shape().fields.get("file") if shape else None
        return [_JSON] * (not (file and file.required)) + ["multipart/form-data"] * takes_files

    def get_serializer_name(self, serializer: Any, direction: Any) -> str:
        # Several apps have a shape of one name.
        return type(serializer).__module__.split(".")[1].title() + type(serializer).__name__

    def _map_basic_serializer(self, serializer: Any, direction: Any) -> Json:
        closed = {"additionalProperties": False} if isinstance(serializer, Shape) else {}
        return super()._map_basic_serializer(serializer, direction) | closed

    def _map_serializer_field(
        self, field: Any, direction: Any, bypass_extensions: Any = False
    ) -> Any:
        if isinstance(field, Base64):
            return {"type": "string", "contentEncoding": "base64", "description": field.help_text}
        schema = super()._map_serializer_field(field, direction, bypass_extensions)
        # The docs would otherwise offer the bounds as examples.
        return schema | {"examples": [1]} if isinstance(field, Id | Pixel) else schema

    def _get_parameters(self) -> list[Json]:
        """A list in a query is one value, with commas."""
        return [
            each | ({"explode": False} if each["schema"].get("type") == "array" else {})
            for each in super()._get_parameters()
        ]

    def _get_response_bodies(self, direction: Any = "response") -> Json:
        doc = BY_NAME[self.get_operation_id()][1]
        forms = {str(status): form for status, form in doc.replies.items()}
        bodies: Json = {
            status: {"description": "An error" if status >= "4" else "Success"}
            | ({"content": {_JSON: {"schema": schema_of(form)}}} if form else {})
            for status, form in (forms | {"4XX": ERROR, "5XX": ERROR}).items()
        }
        for kind in doc.files:
            success = bodies.setdefault("200", {"description": "The file", "content": {}})
            success["content"][kind.partition(";")[0]] = {}
        return bodies
