"""Turns errors into responses, in the shape that Mistral's API gives them."""

from collections.abc import Mapping
from typing import Any

from fastapi import Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse, Response
from starlette.exceptions import HTTPException

from pagestream import errors
from pagestream.web.answers import Problem

# The others say that the request does not fit the state of things, which is 409.
_BY_REASON = {
    **dict.fromkeys(("INVALID_REQUEST", "NO_SECRET"), 400),
    **dict.fromkeys(("UNAUTHENTICATED", "ACCOUNT_CHANGED"), 401),
    **dict.fromkeys(("FORBIDDEN", "QUOTA_EXCEEDED"), 403),
    **dict.fromkeys(("SESSION_NOT_FOUND", "NOT_READ"), 404),
    **dict.fromkeys(("INPUTS_DROPPED", "SCAN_MISSING"), 410),
    "INPUT_TOO_LARGE": 413,
    "UNSUPPORTED_FORMAT": 415,
    "OVERLOADED": 429,
    **dict.fromkeys(("INTERNAL", "UNIMPLEMENTED", "TEXT_MODEL_FAILED"), 502),
    "CLOSED": 503,
    "STORAGE_FULL": 507,
}
_BY_KIND = {errors.InputError: 422, errors.UnavailableError: 503}
# Every route's errors, for the OpenAPI document. They are JSON, whatever the route's own type is.
DOCUMENTED: dict[int | str, dict[str, Any]] = {
    "default": {
        "description": "An error",
        "content": {"application/json": {"schema": {"$ref": "#/components/schemas/Problem"}}},
    }
}


def invalid(message: str) -> errors.PagestreamError:
    """Build the error for a request that is wrong in itself."""
    return errors.PagestreamError(message, "INVALID_REQUEST")


def forbidden(message: str) -> errors.PagestreamError:
    """Build the error for a caller who may not make this request."""
    return errors.PagestreamError(message, "FORBIDDEN")


def body(message: str, reason: str) -> Problem:
    """Return an error's JSON."""
    return Problem(object="error", message=message, type=reason.lower(), code=reason)


def response(error: Exception) -> Response:
    """Build the response for an error of the SDK's, of validation, of HTTP's or of the disk's."""
    headers: Mapping[str, str] = {}
    if isinstance(error, RequestValidationError):
        # Without the input, which may be a whole document.
        detail = [{key: each[key] for key in ("loc", "msg", "type")} for each in error.errors()]
        said = "; ".join(f"{'.'.join(map(str, each['loc']))}: {each['msg']}" for each in detail)
        return JSONResponse(body(said, "INVALID_REQUEST").model_dump() | {"detail": detail}, 422)
    if isinstance(error, HTTPException):
        if error.status_code == 204:
            return Response(status_code=204)
        reason = "INPUT_TOO_LARGE" if error.status_code == 413 else "INVALID_REQUEST"
        return JSONResponse(
            body(error.detail, reason).model_dump(), error.status_code, error.headers
        )
    if not isinstance(error, errors.PagestreamError):
        said = f"the gateway cannot keep the file ({error}); make room in its temporary folder"
        return JSONResponse(body(said, "STORAGE_FULL").model_dump(), 507)
    status = _BY_REASON.get(error.reason) or _BY_KIND.get(type(error), 409)
    if isinstance(error, errors.OverloadedError):
        headers = {"Retry-After": str(int(error.retry_after) + 1)}
    elif status == 401:
        headers = {"WWW-Authenticate": "Bearer"}
    return JSONResponse(body(str(error), error.reason or "CONFLICT").model_dump(), status, headers)


async def handle(_request: Request, error: Exception) -> Response:
    """Answer a request that raised."""
    return response(error)
