"""Refuses other web sites, other users, unknown tokens and large bodies, before a body is read."""

import ipaddress
import os
import re
import sys
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote, urlsplit

from fastapi import Request
from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from pagestream import errors
from pagestream.web import problems
from pagestream.web.gateway import Gateway

_MIB = 1 << 20
# JSON is held in memory, and a file is not.
_JSON, _JSON_WITH_A_FILE, _FORM_FIELDS = _MIB, 64 * _MIB, 64 << 10
_UPLOADS = re.compile(r"/v1/(?:read|files|sessions/[^/]+/inputs(?:/\d+)?)")
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; "
    "img-src 'self'; connect-src 'self'; base-uri 'none'; form-action 'none'; "
    "frame-ancestors 'none'",
    "Cache-Control": "no-store",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def _forbidden(message: str) -> errors.PagestreamError:
    return errors.PagestreamError(message, "FORBIDDEN")


def _is_ours(host: str, gateway: Gateway) -> bool:
    """Another site can point its own name at this machine, but cannot be an address."""
    with suppress(ValueError):
        name = urlsplit(f"//{host}").hostname or ""
        return name in ("localhost", *gateway.hosts) or bool(ipaddress.ip_address(name))
    return False


def _check_site(request: Request, gateway: Gateway) -> None:
    host, origin = request.headers.get("host", ""), request.headers.get("origin")
    if not (gateway.needs_tokens or _is_ours(host, gateway)):
        raise _forbidden("the gateway does not know this host name; give it as --allow-host")
    is_link = (request.method, request.scope["path"]) == ("GET", "/")
    site = request.headers.get("sec-fetch-site", "none")
    if (origin and origin.partition("://")[2] != host) or not (
        is_link or site in ("none", "same-origin")
    ):
        raise _forbidden("another web site made this request; open the gateway's own address")


def owner(client_port: int, server_port: int) -> int | None:
    """Return the user at the other end of a loopback connection, which Linux lists."""
    ends = [f"{client_port:04X}", f"{server_port:04X}"]
    for table in Path("/proc/net").glob("tcp*"):
        for line in table.read_text().splitlines():
            # A socket that has been closed has no inode, and is listed as root's.
            row = line.split() if f":{ends[0]} " in line else []
            if [end[-4:] for end in row[1:3]] == ends and row[9] != "0":
                return int(row[7])
    return None


def _check_user(scope: Scope) -> None:
    user = owner(scope["client"][1], scope["server"][1])
    if sys.platform == "linux" and user not in (0, os.getuid()):
        raise _forbidden("this gateway is another user's; run `pagestream web` yourself")


async def _limit(request: Request, gateway: Gateway) -> int:
    """The most bytes in the request's body. Nobody without a token may send a large one."""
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


def _with_slashes_kept(raw_path: bytes) -> str:
    """A session's id may have a slash, which must not divide the path."""
    parts = (unquote(part) for part in raw_path.split(b"/"))
    return "/".join(part.replace("%", "%25").replace("/", "%2F") for part in parts)


class Guard:
    """Wraps the app, as ASGI middleware."""

    def __init__(self, app: ASGIApp, gateway: Gateway) -> None:
        self._app, self._gateway = app, gateway

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        scope["path"], request, size = _with_slashes_kept(scope["raw_path"]), Request(scope), 0

        async def send_guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        async def receive_counted() -> Message:
            nonlocal size
            message = await receive()
            if (size := size + len(message.get("body", b""))) > limit:
                raise _too_large(limit, scope["path"])
            return message

        try:
            _check_site(request, self._gateway)
            if self._gateway.is_personal:
                _check_user(scope)
            limit = await _limit(request, self._gateway)
            if int(request.headers.get("content-length", 0)) > limit:
                raise _too_large(limit, scope["path"])
        except (errors.PagestreamError, HTTPException) as error:
            await problems.response(error)(scope, receive, send_guarded)
        else:
            await self._app(scope, receive_counted, send_guarded)
