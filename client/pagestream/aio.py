"""Provides the SDK for asyncio. `pagestream.sync` wraps it for blocking code."""

import asyncio
import os
from collections.abc import AsyncGenerator, AsyncIterable, Callable, Iterable
from contextlib import aclosing, suppress
from typing import Any, Self, TypeVar, Unpack

import grpc

from pagestream import errors, ranges, results, waiting
from pagestream.options import (
    FORMATS,
    ExportOptions,
    Format,
    InputOptions,
    Options,
    ReadOptions,
    WaitOptions,
    given_options,
    open_request,
)
from pagestream.ranges import Pages
from pagestream.results import Delta, Page, Receipt, ServerInfo, SessionInfo
from pagestream.sources import Source, each_source, open_source
from pagestream.transport.connection import DEFAULT_ADDRESS, DEFAULT_PATIENCE, Connection, Tls
from pagestream.transport.downloads import Figure, Resumable, Unpacker
from pagestream.transport.feeder import Feeder
from pagestream.transport.resend import Backoff
from pagestream.v1 import service_pb2 as pb

T = TypeVar("T")


class AsyncSession:
    """Sends one document's files and fetches its results.

    Every method reconnects after a lost connection, and resumes where it was.
    """

    def __init__(self, connection: Connection, session_id: str) -> None:
        self.id = session_id
        self._connection = connection
        self._feeder = Feeder(connection, session_id)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        """Close the upload stream. The session stays open, and its pages are still read."""
        self._feeder.detach()

    async def _send(self, source: Source, options: InputOptions, **correction: int) -> Receipt:
        given = given_options(options, InputOptions, "input")
        given.update(correction)
        if "pages" in given:
            given["pages"] = ranges.to_messages(ranges.from_argument(given["pages"]))
        opened = await asyncio.to_thread(open_source, source, given.pop("name", None))
        with opened.file:
            header = pb.InputHeader(
                size=opened.size, sha256=opened.sha256, name=opened.name, **given
            )
            return results.to_receipt(await self._feeder.push(header, opened))

    async def push(self, source: Source, **options: Unpack[InputOptions]) -> Receipt:
        """Send an image or a PDF. Returns once it is stored durably, before it is read."""
        return await self._send(source, options)

    async def replace(
        self, number: int, source: Source, **options: Unpack[InputOptions]
    ) -> Receipt:
        """Send a rescan of the page with this number, which then gets a new revision."""
        return await self._send(source, options, replace_page=number)

    async def insert(
        self, source: Source, *, after: int, **options: Unpack[InputOptions]
    ) -> Receipt:
        """Send pages that follow the page numbered `after`, or with 0 that come first."""
        return await self._send(source, options, insert_after=after)

    async def exclude(self, numbers: Pages, *, undo: bool = False) -> SessionInfo:
        """Leave pages out of the document, or with `undo` bring them back."""
        request = pb.ExcludePagesRequest(
            session_id=self.id, pages=ranges.to_messages(ranges.from_argument(numbers)), undo=undo
        )
        response = await self._connection.call(self._connection.stub.ExcludePages, request, self.id)
        return results.to_session(response.session)

    async def retry(self, numbers: Pages | None = None, *, engine: str | None = None) -> list[int]:
        """Have these pages, or else the flagged ones, read again. Returns their numbers at once.

        With `engine`, that one reads them, on whichever server has it.
        """
        pages = None if numbers is None else ranges.to_messages(ranges.from_argument(numbers))
        request = pb.RetryPagesRequest(session_id=self.id, pages=pages, engine=engine or "")
        response = await self._connection.call(self._connection.stub.RetryPages, request, self.id)
        return [number for run in ranges.from_messages(response.pages) for number in run]

    async def skip(
        self, name: str = "", detail: str = "", *, sequence: int | None = None
    ) -> Receipt:
        """Record a failed page in place of a sheet that cannot be sent."""
        skip = pb.Skip(sequence=sequence or 0, name=name, detail=detail[:1024])
        return results.to_receipt(await self._feeder.skip(skip))

    async def flush(self) -> int:
        """Have every page so far read without waiting for more. Returns the last one's number."""
        return (await self._feeder.flush()).last_page

    async def finish(self, expected_pages: int | None = None) -> SessionInfo:
        """Tell the server that no more pages will come. Does not wait for them to be read.

        Raises ConflictError if `expected_pages` is given and the session has another count.
        """
        return results.to_session((await self._feeder.finish(expected_pages)).session)

    async def status(self) -> SessionInfo:
        """Return the session's current state and page counts."""
        request = pb.GetSessionRequest(session_id=self.id)
        response = await self._connection.call(self._connection.stub.GetSession, request, self.id)
        return results.to_session(response.session)

    async def cancel(self) -> SessionInfo:
        """Stop reading. The results so far are kept."""
        request = pb.CancelSessionRequest(session_id=self.id)
        response = await self._connection.call(
            self._connection.stub.CancelSession, request, self.id
        )
        return results.to_session(response.session)

    async def delete(self) -> None:
        """Delete the session, with its files and results. If it has expired, free its id."""
        try:
            await self.status()
        except errors.SessionNotFoundError as error:
            if "expired" not in error.metadata:
                raise
        self._feeder.detach()
        # It was there just now, so this is a repeat whose first reply was lost.
        with suppress(errors.SessionNotFoundError):
            request = pb.DeleteSessionRequest(session_id=self.id)
            await self._connection.call(self._connection.stub.DeleteSession, request, self.id)

    async def _resuming(
        self,
        method: grpc.aio.UnaryStreamMultiCallable[Any, T],
        request: Callable[[], Any],
        backoff: Backoff,
    ) -> AsyncGenerator[T, None]:
        """A stream's messages, through reconnections. `request` is asked again for each.

        The caller tells `backoff` of progress, since a stream that only repeats itself makes none.
        """
        while True:
            stream = method(request(), metadata=self._connection.metadata(self.id))
            try:
                while (message := await self._connection.receive(stream)) is not None:
                    yield message
                return
            except (grpc.aio.AioRpcError, errors.UnavailableError) as error:
                await self._connection.wait_or_raise(error, backoff)
            finally:
                stream.cancel()

    async def _watch(self, after: int, deltas: bool) -> AsyncGenerator[pb.WatchResponse, None]:
        backoff = Backoff()

        def request() -> pb.WatchRequest:
            return pb.WatchRequest(session_id=self.id, after_event_id=after, deltas=deltas)

        stream = self._resuming(self._connection.stub.Watch, request, backoff)
        async with aclosing(stream) as messages:
            async for message in messages:
                after = message.event.id or after
                if not message.HasField("session"):
                    backoff.progressed()
                yield message

    async def events(
        self, *, after: int = 0, deltas: bool = True
    ) -> AsyncGenerator[Page | Delta | SessionInfo, None]:
        """Yield results, live text and counts, until the session is complete or cancelled."""
        async with aclosing(self._watch(after, deltas)) as messages:
            async for message in messages:
                if message.event.HasField("page"):
                    yield results.to_page(message.event.page, message.event.id)
                elif message.HasField("delta"):
                    yield results.to_delta(message.delta)
                elif message.HasField("session"):
                    yield results.to_session(message.session)

    async def _pages(self, after: int, until: int | None) -> AsyncGenerator[Page, None]:
        # From a cursor, the last of the results that are asked for may be any page's revision.
        last_event = None
        if until is not None:
            info = await waiting.poll(self.status, lambda info: not info.pages_to_reread)
            if after and info.pages_done >= until:
                last_event = info.last_event_id
        if until == 0 or (last_event is not None and last_event <= after):
            return
        revisions: dict[int, int] = {}
        async with aclosing(self._watch(after, deltas=False)) as messages:
            async for message in messages:
                event, page = message.event, message.event.page
                if message.HasField("session"):
                    info = results.to_session(message.session)
                is_wanted = until is None or page.number <= until
                if is_wanted and page.revision > revisions.get(page.number, 0):
                    if page.revision > 1:
                        revisions[page.number] = page.revision
                    yield results.to_page(page, event.id)
                if until and (event.id >= last_event if last_event else page.number >= until):
                    return
        if info.state == "cancelled":
            raise errors.cancelled(self.id, info.pages_done, info.page_count)

    async def pages(
        self, *, after: int = 0, until: int | None = None, timeout: float | None = None
    ) -> AsyncGenerator[Page, None]:
        """Yield each result once and in order, to the end or to the page numbered `until`.

        A page that is retried or replaced after it was given comes again, with a higher revision.
        With `until`, rescans and retries under way are waited for. `timeout` is the most seconds to
        wait for any one page. Raises SessionClosedError at the end of a cancelled session.
        """
        async with aclosing(self._pages(after, until)) as pages:
            while page := await waiting.within(timeout, anext(pages, None), self.id):
                yield page

    async def _wait(self, options: WaitOptions, positions: range | None) -> SessionInfo:
        """The session, once the pages that are asked for have their results."""
        if options.get("partial"):
            return await self.status()
        reading = waiting.until_read(self.status, positions)
        return await waiting.within(options.get("timeout"), reading, self.id)

    async def results(
        self, *, words: bool = False, **options: Unpack[WaitOptions]
    ) -> AsyncGenerator[Page, None]:
        """Yield the newest result of each page that was sent, in the document's order.

        With `words`, a page's `lines` hold each word with its box, if its engine gives them.
        """
        given_options(options, WaitOptions, "wait")
        await self._wait(options, None)
        request = pb.ListPagesRequest(session_id=self.id, words=words)
        while True:
            listed = await self._connection.call(self._connection.stub.ListPages, request, self.id)
            for page in listed.pages:
                yield results.to_page(page)
            if not listed.next_page_token:
                return
            request.page_token = listed.next_page_token

    async def _download(self, asked: pb.ExportRequest) -> AsyncGenerator[bytes, None]:
        download, backoff = Resumable(self.id), Backoff()

        def request() -> pb.ExportRequest:
            download.restart()
            return asked

        stream = self._resuming(self._connection.stub.Export, request, backoff)
        async with aclosing(stream) as messages:
            async for message in messages:
                if new := download.take(message.data):
                    backoff.progressed()
                    yield new
                elif asked.follow and download.has_caught_up and not message.data:
                    backoff.idled()
        download.end()

    async def _export(
        self, asked: pb.ExportRequest, options: ExportOptions
    ) -> AsyncGenerator[bytes, None]:
        given = given_options(options, ExportOptions, "export")
        asked.session_id, asked.follow = self.id, given.get("follow", False)
        asked.omit_margins = given.get("omit_margins", False)
        if (pages := given.get("pages")) is not None:
            asked.first_page, asked.last_page = pages.start, min(pages.stop - 1, 1 << 30) or -1
        if asked.follow and "timeout" in given:
            raise ValueError("an export that follows a session has no end to time; leave one out")
        if not asked.follow:
            # Pinned, so that the same bytes come again after a reconnection.
            info = await self._wait(options, pages)
            done = info.pages_done
            if done >= max(asked.first_page, 1) and info.order == [range(1, info.page_count + 1)]:
                asked.last_page = min(asked.last_page or done, done)
        async with aclosing(self._download(asked)) as parts:
            async for part in parts:
                yield part
        if asked.follow and not given.get("partial"):
            waiting.check_not_cancelled(await self.status(), pages)

    async def export(
        self, format: Format = "md", **options: Unpack[ExportOptions]
    ) -> AsyncGenerator[bytes, None]:
        """Yield the document as one file, in parts, once the pages that were sent are read.

        Raises IncompleteError if they will not be, or after the last part if a scan is missing.
        Raises DocumentChangedError if a part already given is corrected.
        """
        if format not in FORMATS:
            raise ValueError(f"unknown format {format!r}; use one of {', '.join(FORMATS)}")
        asked = pb.ExportRequest(format=FORMATS[format])
        async with aclosing(self._export(asked, options)) as parts:
            async for part in parts:
                yield part

    async def export_with_figures(
        self, folder: str = "figures", **options: Unpack[ExportOptions]
    ) -> AsyncGenerator[bytes | Figure, None]:
        """Yield the Markdown in parts, as `export` does, and the figures it expects in `folder`."""
        asked = pb.ExportRequest(format=pb.EXPORT_FORMAT_MARKDOWN_TAR, figure_folder=folder)
        unpacker = Unpacker()
        async with aclosing(self._export(asked, options)) as parts:
            async for part in parts:
                for item in unpacker.add(part):
                    yield item

    async def markdown(self, **options: Unpack[ExportOptions]) -> str:
        """Return the Markdown that `export` gives, as one string."""
        return b"".join([part async for part in self.export("md", **options)]).decode()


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

        The same call again, with a `session_id`, resumes it.
        """
        given = given_options(options, ReadOptions, "session")
        password = given.pop("password", None)

        async def feed(session: AsyncSession) -> None:
            sequence = 0
            async for source in each_source(sources):
                await session.push(source, sequence=(sequence := sequence + 1), password=password)
            await session.finish()

        async with await self.open(session_id, **given) as session:
            feeding = asyncio.create_task(feed(session))
            async with aclosing(_while_feeding(session.pages(), feeding)) as pages:
                async for page in pages:
                    yield page

    async def sessions(self) -> AsyncGenerator[SessionInfo, None]:
        """Yield the state of every session, newest first."""
        request = pb.ListSessionsRequest()
        while True:
            listed = await self._connection.call(self._connection.stub.ListSessions, request)
            for session in listed.sessions:
                yield results.to_session(session)
            if not listed.next_page_token:
                return
            request.page_token = listed.next_page_token

    async def info(self) -> ServerInfo:
        """Return the server's version, engine, model, limits and current load."""
        request = pb.GetServerInfoRequest()
        return results.to_server(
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
