"""Applies the guard's checks to every request."""

from fastapi import Request
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Receive, Scope, Send

from pagestream import errors
from pagestream.web import problems
from pagestream.web.gateway import Gateway
from pagestream.web.guard import accounts, bodies, headers, sites, users


class Guard:
    """Wraps the app, as ASGI middleware."""

    def __init__(self, app: ASGIApp, gateway: Gateway) -> None:
        self._app, self._gateway = app, gateway

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope)
        send = headers.with_security_headers(send)
        try:
            sites.check_site(request, self._gateway)
            if self._gateway.is_personal:
                users.check_user(scope)
            accounts.check_account(request)
            receive = await bodies.limited(request, self._gateway, receive)
        except (errors.PagestreamError, HTTPException) as error:
            await problems.response(error)(scope, receive, send)
        else:
            scope["query_string"] = accounts.without_account(scope["query_string"])
            await self._app(scope, receive, send)
