"""Connects to a server, and makes the calls that concern no single session."""

import asyncio
import copy
import logging
import os
from collections.abc import AsyncGenerator, AsyncIterable, Iterable
from contextlib import aclosing
from typing import Self, TypeVar, Unpack

from pagestream import convert
from pagestream.aio.session import AsyncSession
from pagestream.entries import LibraryListing
from pagestream.options import (
    Options,
    ReadOptions,
    given_options,
    open_request,
)
from pagestream.results import (
    Hit,
    Page,
    ServerInfo,
    SessionInfo,
)
from pagestream.sources import Source, each_source
from pagestream.transport.connection import DEFAULT_ADDRESS, DEFAULT_PATIENCE, Connection, Tls
from pagestream.v1 import library_pb2
from pagestream.v1 import service_pb2 as pb

log = logging.getLogger("pagestream")

T = TypeVar("T")


class AsyncClient:
    """Connects to a server, and opens sessions on it.

    `patience` is how many seconds of an outage to wait out. `address` and `token` default to the
    variables PAGESTREAM_SERVER and PAGESTREAM_TOKEN.
    """

    def __init__(
        self,
        address: str | None = None,
        *,
        patience: float = DEFAULT_PATIENCE,
        token: str | None = None,
        tls: Tls | bool | None = None,
    ) -> None:
        address = address or os.environ.get("PAGESTREAM_SERVER") or DEFAULT_ADDRESS
        token = os.environ.get("PAGESTREAM_TOKEN", "") if token is None else token
        self._connection = Connection(
            address, patience, token, Tls() if tls is True else tls or None
        )

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        """Close the connection. Sessions stay on the server."""
        await self._connection.close()

    def with_token(self, token: str) -> Self:
        """Return a client that calls with another token. It shares this one's connection."""
        other = copy.copy(self)
        other._connection = self._connection.with_token(token)
        return other

    async def open(self, session_id: str | None = None, **options: Unpack[Options]) -> AsyncSession:
        """Open a new session, or resume the one that has this id."""
        request = open_request(session_id, options)
        await self._connection.call(self._connection.stub.OpenSession, request, request.session_id)
        return self.session(request.session_id)

    def session(self, session_id: str) -> AsyncSession:
        """Return a handle to an existing session, without contacting the server."""
        return AsyncSession(self._connection, session_id)

    async def read(
        self,
        sources: Source | Iterable[Source] | AsyncIterable[Source],
        session_id: str | None = None,
        **options: Unpack[ReadOptions],
    ) -> AsyncGenerator[Page, None]:
        """Read one whole document, yielding pages while `sources` is still yielding files.

        The same call again, with a `session_id`, resumes it. The session stays until it is deleted
        or reaches its `ttl`. An id that is made up for it is logged.
        """
        given = given_options(options, ReadOptions, "session")
        password = given.pop("password", None)

        async def feed(session: AsyncSession) -> None:
            sequence = 0
            async for source in each_source(sources):
                await session.push(source, sequence=(sequence := sequence + 1), password=password)
            await session.finish()

        async with await self.open(session_id, **given) as session:
            if not session_id:
                log.info("the document is kept on the server as session %s", session.id)
            feeding = asyncio.create_task(feed(session))
            async with aclosing(_while_feeding(session.pages(), feeding)) as pages:
                async for page in pages:
                    yield page

    async def sessions(self) -> AsyncGenerator[SessionInfo, None]:
        """Yield the state of every session, newest first."""
        request = pb.ListSessionsRequest()
        async for listed in self._connection.listing(self._connection.stub.ListSessions, request):
            for session in listed.sessions:
                yield convert.to_session(session)

    async def search(self, words: str) -> AsyncGenerator[Hit, None]:
        """Yield the pages that have all these words, the latest read first."""
        request = pb.SearchRequest(query=words)
        async for found in self._connection.listing(self._connection.stub.Search, request):
            for hit in found.hits:
                yield convert.to_hit(hit)

    async def library(
        self, words: str = "", *, session: str = "", part: int = 0, cursor: str = "", limit: int = 0
    ) -> LibraryListing:
        """List the documents of all sessions, newest first, or those that `words` are found in.

        `session` keeps to one session, and `part` to its document with the page of that number.
        To get more than the first `limit`, give a listing's `next` as the `cursor`.
        """
        request = library_pb2.ListLibraryRequest(
            query=words, session_id=session, page=part, page_token=cursor, page_size=limit
        )
        listed = await self._connection.call(self._connection.stub.ListLibrary, request, session)
        return convert.to_listing(listed)

    async def separator_sheet(self, barcode: str = "") -> bytes:
        """Return a PDF of a separator sheet. The document that follows it gets its `barcode`."""
        request = pb.GetSeparatorSheetRequest(barcode=barcode)
        return (await self._connection.call(self._connection.stub.GetSeparatorSheet, request)).pdf

    async def info(self) -> ServerInfo:
        """Return the server's version, engine, model, limits and current load."""
        request = pb.GetServerInfoRequest()
        return convert.to_server(
            await self._connection.call(self._connection.stub.GetServerInfo, request)
        )


async def _while_feeding(
    items: AsyncGenerator[T, None], feeding: asyncio.Task[None]
) -> AsyncGenerator[T, None]:
    """Yield `items`, but raise as soon as `feeding` fails, since the rest would never come."""
    reading = asyncio.ensure_future(anext(items, None))
    try:
        while True:
            await asyncio.wait([reading, feeding], return_when=asyncio.FIRST_COMPLETED)
            if feeding.done():
                feeding.result()
            if (item := await reading) is None:
                await feeding
                return
            yield item
            reading = asyncio.ensure_future(anext(items, None))
    finally:
        for task in (reading, feeding):
            task.cancel()
        await asyncio.gather(reading, feeding, return_exceptions=True)
        await items.aclose()
