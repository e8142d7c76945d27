"""Keeps a percent-encoded slash from dividing a path, since a session's id may have one."""

from urllib.parse import unquote

from starlette.types import ASGIApp, Receive, Scope, Send


class KeepSlashes:
    """Decodes a path except for its `%2F` and `%25`, as ASGI middleware. Routes decode those."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        parts = (unquote(part) for part in scope["raw_path"].split(b"/"))
        scope["path"] = "/".join(part.replace("%", "%25").replace("/", "%2F") for part in parts)
        await self._app(scope, receive, send)
