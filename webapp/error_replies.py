"""Turns every failure of an API call into `{"error": {"code", "message", "hint"}}`."""

import logging
from collections.abc import Iterator
from typing import Any

from django.core.exceptions import (
    ObjectDoesNotExist,
    PermissionDenied,
    RequestDataTooBig,
    SuspiciousOperation,
)
from django.http import Http404
from rest_framework import exceptions
from rest_framework.response import Response

from localization.errors import CrossfixError, DiskFull, InternalError, PhotoTooLarge, full_disk
from webapp import errors

log = logging.getLogger(__name__)

_HTTP_STATUS: dict[type[CrossfixError], int] = {
    errors.NotSignedIn: 401,
    errors.Forbidden: 403,
    errors.NotFound: 404,
    errors.Conflict: 409,
    errors.TooLarge: 413,
    PhotoTooLarge: 413,
    errors.TooFast: 429,
    DiskFull: 507,
}
_SEE_DOCS = "Mend the request and send it again; docs/api.md describes each call."


def handle_exception(exception: Exception, context: dict[str, Any]) -> Response:
    error = _translate(exception)
    status = _HTTP_STATUS.get(type(error), 400 if error.code < 5000 else 500)
    if isinstance(error, errors.BadRequest):
        status = getattr(exception, "status_code", status)
    headers = {"WWW-Authenticate": getattr(exception, "auth_header", "")} if status == 401 else {}
    if wait_s := getattr(exception, "wait", None):
        headers["Retry-After"] = str(wait_s)
    return Response({"error": error.to_json()}, status=status, headers=headers)


def _translate(exception: Exception) -> CrossfixError:
    match exception:
        case CrossfixError():
            return exception
        case exceptions.NotAuthenticated() | exceptions.AuthenticationFailed():
            return errors.NotSignedIn("You are not signed in.", "Sign in, or send a valid token.")
        case exceptions.PermissionDenied() | PermissionDenied():
            return errors.Forbidden(str(exception), "Reload the page, or ask a project admin.")
        case Http404() | ObjectDoesNotExist():
            return errors.NotFound(
                "There is no such thing in your projects.", "It may have been removed."
            )
        case RequestDataTooBig():
            return errors.TooLarge("The request is too large.", _SEE_DOCS)
        case exceptions.Throttled():
            return errors.TooFast("You have made too many calls this minute.", "Wait, and go on.")
        case exceptions.APIException():
            return errors.BadRequest(" ".join(_sentences(exception.detail)), _SEE_DOCS)
        case SuspiciousOperation():
            return errors.BadRequest(str(exception), _SEE_DOCS)
    if refusal := full_disk(exception):
        return refusal
    log.error("An API call failed", exc_info=exception)
    return InternalError("The server met an error.", "Its log has the details.")


def _sentences(detail: Any, field: str = "") -> Iterator[str]:
    if isinstance(detail, dict):
        for name, inner in detail.items():
            yield from _sentences(inner, field if name == "non_field_errors" else str(name))
    elif isinstance(detail, list):
        for inner in detail:
            yield from _sentences(inner, field)
    else:
        yield f"{field}: {detail}" if field else str(detail)
