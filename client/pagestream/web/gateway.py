"""Holds what the routes share, and gives each request a client with its caller's token."""

import asyncio
from collections.abc import AsyncIterator, Coroutine
from dataclasses import dataclass, field
from typing import Annotated, Any, NamedTuple, TypeVar
from urllib.parse import unquote

from fastapi import Depends, Request
from fastapi.security import HTTPBearer

from pagestream import AsyncClient, AsyncSession
from pagestream.web.problems import invalid

T = TypeVar("T")

COOKIE = "pagestream_token"
# In seconds. A session that is only for one answer expires, in case the gateway is killed.
BRIEFLY = 3600


class RunningScan(NamedTuple):
    """Names the device that a scan uses, if one was named, and holds what stops the scan."""

    device: str | None
    stop: asyncio.Event


class SignIn(NamedTuple):
    """Holds what the cookie of a browser says: whose token it is, and the token."""

    account: str
    token: str

    @classmethod
    def of(cls, request: Request) -> "SignIn":
        """Read a request's cookie. Both parts are empty if it has none."""
        account, _, token = request.cookies.get(COOKIE, "").partition(":")
        return cls(account, token) if token else cls("", "")

    def __str__(self) -> str:
        return f"{self.account}:{self.token}"


def bearer_token(request: Request) -> str | None:
    """Return the token of the request's Authorization header, if it has one."""
    scheme, _, token = request.headers.get("authorization", "").partition(" ")
    return token if scheme.lower() == "bearer" else None


@dataclass
class Gateway:
    """Says which server the gateway is a client of, and who may use it."""

    client: AsyncClient
    # It listens on loopback and acts in its user's name, so it serves nobody else.
    is_personal: bool = False
    # The server refuses a call without a token, so a page that rebinds its name gains nothing.
    needs_tokens: bool = False
    # Further names that it is reached by.
    hosts: tuple[str, ...] = ()
    # For a session that names none, as Mistral's clients cannot.
    language: str | None = None
    # The server's, once it has been asked.
    max_input_bytes: int = 0
    # The scans that are under way, by their sessions' ids.
    scans: dict[str, RunningScan] = field(default_factory=dict)

    def client_for(self, request: Request) -> AsyncClient:
        """Return a client with the caller's token: that of the header, or else of the cookie."""
        token = bearer_token(request)
        if token is None:
            token = SignIn.of(request).token
        return self.client.with_token(token) if token else self.client


def gateway_of(request: Request) -> Gateway:
    """Return the gateway that serves a request."""
    gateway: Gateway = request.app.state.gateway
    return gateway


async def _client(
    request: Request, _documented: Annotated[object, Depends(HTTPBearer(auto_error=False))]
) -> AsyncClient:
    return gateway_of(request).client_for(request)


Client = Annotated[AsyncClient, Depends(_client)]


async def _session(client: Client, id: str) -> AsyncIterator[AsyncSession]:
    async with client.session(unquote(id)) as session:
        yield session


Session = Annotated[AsyncSession, Depends(_session)]


async def _hung_up(request: Request) -> None:
    while (await request.receive())["type"] != "http.disconnect":
        pass


async def while_connected(request: Request, work: Coroutine[Any, Any, T]) -> T:
    """Do some long work, unless the caller hangs up. The request's body must have been read."""
    task, leaving = asyncio.ensure_future(work), asyncio.ensure_future(_hung_up(request))
    try:
        await asyncio.wait([task, leaving], return_when=asyncio.FIRST_COMPLETED)
        if not task.done():
            raise invalid("the caller has hung up")
        return task.result()
    finally:
        task.cancel()
        leaving.cancel()
        await asyncio.gather(task, leaving, return_exceptions=True)
