"""Puts the routes and the browser app together, and serves them."""

import logging
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version

import uvicorn
from fastapi import FastAPI
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.staticfiles import StaticFiles

from pagestream import PagestreamError, viewer
from pagestream.web import problems
from pagestream.web.gateway import Gateway
from pagestream.web.guard.middleware import Guard
from pagestream.web.paths import KeepSlashes
from pagestream.web.routes import (
    browser,
    corrections,
    events,
    fields,
    files,
    library,
    ocr,
    scans,
    sessions,
)

_EXPECTED = PagestreamError, RequestValidationError, HTTPException, OSError, ClientDisconnect


def create(gateway: Gateway) -> FastAPI:
    """Build the ASGI app. It has no page of API docs, since those load scripts from elsewhere."""
    app = FastAPI(title="Pagestream", version=version("pagestream"), docs_url=None, redoc_url=None)
    app.state.gateway = gateway
    for module in ocr, files, sessions, events, corrections, library, fields, scans, browser:
        app.include_router(module.router, prefix="/v1", responses=problems.DOCUMENTED)
    app.mount("/viewer", StaticFiles(packages=[(viewer.__name__, "static")]))
    app.mount("/", StaticFiles(packages=[(__package__, "static")], html=True))
    for kind in _EXPECTED:
        app.add_exception_handler(kind, problems.handle)
    app.add_middleware(Guard, gateway)
    # The last one added runs first, so the guard sees the path that the routes will.
    app.add_middleware(KeepSlashes)
    return app


class Server(uvicorn.Server):
    """Serves a gateway. Signals are left to the command."""

    def __init__(self, gateway: Gateway) -> None:
        # The guard needs the true peer, and a log of requests would hold what people search for.
        config = uvicorn.Config(
            create(gateway),
            ws="none",
            lifespan="off",
            log_level="warning",
            proxy_headers=False,
            timeout_graceful_shutdown=1,
        )
        super().__init__(config)
        logging.getLogger("uvicorn.error").disabled = False

    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield

    async def serve_on(self, listener: socket.socket) -> None:
        """Serve until cancelled."""
        # asyncio sets this only on sockets of its own. Without it, an answer's body waits 40 ms
        # for its headers to be acknowledged. Connections inherit it from the listener.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        try:
            await self.serve([listener])
        finally:
            if self.started:
                # It would report each event stream that it cuts off as an error.
                logging.getLogger("uvicorn.error").disabled = True
                await self.shutdown([listener])
