"""Holds each reply that a test gets to the OpenAPI document, so that the two cannot drift apart."""

from functools import cache

from jsonschema import Draft202012Validator

from webapp.schema.views import openapi


def closed(schema):
    """The document lets replies grow. Here, a key that it lacks is a fault."""
    if isinstance(schema, list):
        return list(map(closed, schema))
    if not isinstance(schema, dict):
        return schema
    shut = {"additionalProperties": False} if "required" in schema and "type" in schema else {}
    return {key: closed(value) for key, value in schema.items()} | shut


@cache
def validator(operation_id, status):
    document = openapi()
    operations = (each for path in document["paths"].values() for each in path.values())
    (replies,) = (each["responses"] for each in operations if each["operationId"] == operation_id)
    reply = replies.get(str(status)) or replies[f"{status // 100}XX"]
    schema = reply["content"]["application/json"]["schema"]
    return Draft202012Validator(closed(schema | {"components": document["components"]}))


def require_documented(response):
    if response.get("Content-Type") != "application/json" or not response.content:
        return
    endpoints = getattr(getattr(response.resolver_match.func, "cls", None), "endpoints", {})
    if endpoint := endpoints.get(response.request["REQUEST_METHOD"]):
        validator(endpoint.act.__name__, response.status_code).validate(response.json())
