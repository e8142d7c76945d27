"""Limits the size of a request's body."""

import re
from contextlib import suppress

from fastapi import Request
from starlette.exceptions import HTTPException
from starlette.types import Message, Receive

from pagestream import errors
from pagestream.web.gateway import Gateway

_MIB = 1 << 20
# In bytes. JSON is held in memory, so it gets less than a file, which goes to disk.
_JSON = _MIB
# /v1/ocr takes its file inside the JSON.
_JSON_WITH_A_FILE = 64 * _MIB
# A form has its other fields and its boundaries beside the file.
_FORM_FIELDS = 64 << 10
_UPLOADS = re.compile(r"/v1/(?:read|extract|files|sessions/[^/]+/inputs(?:/\d+)?)")


async def _limit(request: Request, gateway: Gateway) -> int:
    """Return the most bytes that the body may have. A large one needs a valid token."""
    path, client = request.scope["path"], gateway.client_for(request)
    if request.method == "GET" or not (path == "/v1/ocr" or _UPLOADS.fullmatch(path)):
        return _JSON
    gateway.max_input_bytes = gateway.max_input_bytes or (await client.info()).max_input_bytes
    # The cheapest call that needs a token.
    with suppress(errors.SessionNotFoundError):
        await client.session("-").status()
    return _JSON_WITH_A_FILE if path == "/v1/ocr" else gateway.max_input_bytes + _FORM_FIELDS


def _too_large(limit: int, path: str) -> HTTPException:
    step = "send the file to /v1/files" if path == "/v1/ocr" else "send it in smaller parts"
    return HTTPException(413, f"the request is larger than {limit // _MIB} MiB; {step}")


async def limited(request: Request, gateway: Gateway, receive: Receive) -> Receive:
    """Return a `receive` that raises past the limit. Raises now if the declared size is past it."""
    limit = await _limit(request, gateway)
    path = request.scope["path"]
    if int(request.headers.get("content-length", 0)) > limit:
        raise _too_large(limit, path)
    size = 0

    async def receive_counted() -> Message:
        nonlocal size
        message = await receive()
        size += len(message.get("body", b""))
        if size > limit:
            raise _too_large(limit, path)
        return message

    return receive_counted
