"""Turns every failure of an API call into `{"error": {"code", "message", "hint"}}`."""

import logging
from collections.abc import Iterator
from typing import Any

from django.contrib.auth.decorators import login_not_required
from django.core.exceptions import (
    ObjectDoesNotExist,
    PermissionDenied,
    RequestDataTooBig,
    SuspiciousOperation,
)
from django.db import DataError, InterfaceError, OperationalError, connection
from django.http import Http404, HttpRequest, HttpResponse, JsonResponse
from django.views.decorators.csrf import csrf_exempt
from rest_framework import exceptions
from rest_framework.response import Response

from localization.errors import (
    CrossfixError,
    DiskFull,
    GpuOutOfMemory,
    InternalError,
    ModelUnavailable,
    ProviderUnavailable,
    full_disk,
)
from webapp import errors, locks

log = logging.getLogger(__name__)

_HTTP_STATUS = {
    errors.NotSignedIn.code: 401,
    errors.Forbidden.code: 403,
    errors.NotFound.code: 404,
    errors.Conflict.code: 409,
    errors.TooLarge.code: 413,
    errors.TooFast.code: 429,
    GpuOutOfMemory.code: 503,
    ModelUnavailable.code: 503,
    DiskFull.code: 507,
    errors.Unavailable.code: 503,
    ProviderUnavailable.code: 503,
}
_SEE_DOCS = "Mend the request and send it again; /api/v1/docs describes each call."


def status_of(code: int) -> int:
    return _HTTP_STATUS.get(code, 400 if code < 5000 else 500)


def handle_exception(exception: Exception, context: dict[str, Any]) -> Response:
    error = _translate(exception)
    status = status_of(error.code)
    if isinstance(error, errors.BadRequest):
        status = getattr(exception, "status_code", status)
    headers = {"WWW-Authenticate": getattr(exception, "auth_header", "")} if status == 401 else {}
    if wait_s := getattr(exception, "wait", None):
        headers["Retry-After"] = str(wait_s)
    elif status in (429, 503):
        headers["Retry-After"] = "1"
    return Response({"error": error.to_json()}, status=status, headers=headers)


def _translate(exception: Exception) -> CrossfixError:
    match exception:
        case errors.Unavailable():
            log.warning("%s (%s)", exception.message, exception.__cause__)
            return exception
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
        case RecursionError():
            return errors.BadRequest("The JSON is nested too deeply.", _SEE_DOCS)
        case SuspiciousOperation():
            return errors.BadRequest(str(exception), _SEE_DOCS)
    if refusal := full_disk(exception):
        return refusal
    # PostgreSQL's class 54: a name too long for an index, say.
    if isinstance(exception, DataError) or getattr(exception.__cause__, "pgcode", "") == "54000":
        return errors.BadRequest("A value is too long or too large to store.", "Shorten it.")
    if locks.was_refused(exception):
        return errors.Unavailable("The project is in the middle of a long change.", "Try again.")
    if isinstance(exception, OperationalError | InterfaceError):
        log.warning("The database is not answering: %s", " ".join(str(exception).split()))
        connection.close()
        return errors.Unavailable("The database is not answering.", "Try again in a moment.")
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


@login_not_required
@csrf_exempt
def no_such_call(request: HttpRequest) -> HttpResponse:
    error = errors.NotFound("The API has no such path.", "/api/v1/docs lists them; none ends in /.")
    return JsonResponse({"error": error.to_json()}, status=404)
