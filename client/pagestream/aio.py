"""Provides the SDK for asyncio. `pagestream.sync` wraps it for blocking code."""

import asyncio
import copy
import json
import logging
import os
import uuid
from collections.abc import AsyncGenerator, AsyncIterable, Awaitable, Callable, Iterable
from contextlib import aclosing, suppress
from functools import partial
from typing import Any, Self, TypeVar, Unpack

import grpc

from pagestream import convert, errors, ranges, waiting
from pagestream.chunks import Passage
from pagestream.fields import DocumentFields
from pagestream.formats import FORMATS, Format
from pagestream.options import (
    ExportOptions,
    FieldOptions,
    InputOptions,
    Options,
    PutOptions,
    ReadOptions,
    RetryOptions,
    WaitOptions,
    given_options,
    open_request,
)
from pagestream.ranges import Pages
from pagestream.results import (
    Delta,
    Document,
    Hit,
    Page,
    PageImage,
    Receipt,
    ServerInfo,
    SessionInfo,
)
from pagestream.sources import OpenSource, Source, each_source, open_source
from pagestream.transport import feeder
from pagestream.transport.connection import DEFAULT_ADDRESS, DEFAULT_PATIENCE, Connection, Tls
from pagestream.transport.downloads import Figure, Resumable, Unpacker, changed
from pagestream.transport.resend import Backoff
from pagestream.v1 import document_pb2, fields_pb2
from pagestream.v1 import service_pb2 as pb

log = logging.getLogger("pagestream")

T = TypeVar("T")


class AsyncSession:
    """Sends one document's files and fetches its results.

    Every method reconnects after a lost connection, and resumes where it was.
    """

    def __init__(self, connection: Connection, session_id: str) -> None:
        self.id = session_id
        self._connection, self._stub = connection, connection.stub
        self._feeder = feeder.Feeder(connection, session_id)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        """Close the upload stream. The session stays open, and its pages are still read."""
        self._feeder.detach()

    async def _call(self, method: grpc.aio.UnaryUnaryMultiCallable[Any, T], request: Any) -> T:
        request.session_id = self.id
        return await self._connection.call(method, request, self.id)

    async def _send(
        self,
        source: Source | OpenSource,
        given: dict[str, Any],
        upload: Callable[[pb.InputHeader, OpenSource], Awaitable[pb.Ack]],
    ) -> Receipt:
        if "pages" in given:
            given["pages"] = ranges.to_messages(ranges.from_argument(given["pages"]))
        opened = await asyncio.to_thread(open_source, source, given.pop("name", None))
        with opened.file:
            header = pb.InputHeader(
                size=opened.size, sha256=opened.sha256, name=opened.name, **given
            )
            return convert.to_receipt(await upload(header, opened))

    async def _feed(self, source: Source, options: InputOptions, **correction: int) -> Receipt:
        given = given_options(options, InputOptions, "input") | correction
        return await self._send(source, given, self._feeder.push)

    async def put(self, source: Source | OpenSource, **options: Unpack[PutOptions]) -> Receipt:
        """Send a file as `push` does, but beside other senders, none of which it fences.

        With a `sequence`, it waits a while for the inputs before it.
        """
        names = {"replace": "replace_page", "after": "insert_after"}
        given = {names.get(k, k): v for k, v in given_options(options, PutOptions, "input").items()}
        if "sequence" not in given:
            given.setdefault("key", uuid.uuid4().hex)
        return await self._send(source, given, partial(feeder.put, self._connection, self.id))

    async def push(self, source: Source, **options: Unpack[InputOptions]) -> Receipt:
        """Send an image or a PDF. Returns once it is stored durably, before it is read."""
        return await self._feed(source, options)

    async def replace(
        self, number: int, source: Source, **options: Unpack[InputOptions]
    ) -> Receipt:
        """Send a rescan of the page with this number, which then gets a new revision."""
        return await self._feed(source, options, replace_page=number)

    async def insert(
        self, source: Source, *, after: int, **options: Unpack[InputOptions]
    ) -> Receipt:
        """Send pages that follow the page numbered `after`, or with 0 that come first."""
        return await self._feed(source, options, insert_after=after)

    async def exclude(self, numbers: Pages, *, undo: bool = False) -> SessionInfo:
        """Leave pages out of the document, or with `undo` bring them back."""
        pages = ranges.to_messages(ranges.from_argument(numbers))
        request = pb.ExcludePagesRequest(pages=pages, undo=undo)
        return convert.to_session((await self._call(self._stub.ExcludePages, request)).session)

    async def move(self, numbers: int | range, *, after: int) -> SessionInfo:
        """Put a page, or a range of them, behind the page numbered `after`, or with 0 in front."""
        [pages] = ranges.to_messages(ranges.from_argument(numbers))
        request = pb.MovePagesRequest(pages=pages, after=after)
        return convert.to_session((await self._call(self._stub.MovePages, request)).session)

    async def retry(
        self, numbers: Pages | None = None, **options: Unpack[RetryOptions]
    ) -> list[int]:
        """Have these pages, or else the flagged ones, read again. Returns their numbers at once."""
        pages = None if numbers is None else ranges.to_messages(ranges.from_argument(numbers))
        request = pb.RetryPagesRequest(pages=pages, **given_options(options, RetryOptions, "retry"))
        response = await self._call(self._stub.RetryPages, request)
        return [number for run in ranges.from_messages(response.pages) for number in run]

    async def correct(
        self,
        number: int,
        old: str = "",
        new: str = "",
        *,
        place: tuple[int, int] | None = None,
        accept: bool = False,
    ) -> Page:
        """Replace the text `old` on a page by `new`, and return the page's new revision.

        It must stand there once, or be all the text of the block and cell that `place` names.
        Raises ConflictError if it does not. With `accept`, the page is no longer flagged.
        """
        request = pb.CorrectPageRequest(
            number=number,
            old_text=old,
            new_text=new,
            place=pb.TextPlace(block=place[0], cell=place[1]) if place else None,
            accept=accept,
            key=uuid.uuid4().hex[:16],
        )
        return convert.to_page((await self._call(self._stub.CorrectPage, request)).page)

    async def rename(self, title: str) -> SessionInfo:
        """Give the session a title for people. Its id stays."""
        request = pb.RenameSessionRequest(title=title)
        return convert.to_session((await self._call(self._stub.RenameSession, request)).session)

    async def split(
        self, rule: str | None = None, *, before: Iterable[int] = (), join: Iterable[int] = ()
    ) -> SessionInfo:
        """Divide the session into documents by a rule, such as "blank", "barcode" or "every:2".

        Whatever the rule, the pages numbered `before` begin a document, and those in `join` do not.
        """
        request = pb.SplitSessionRequest(rule=rule, before=before, joined=join)
        return convert.to_session((await self._call(self._stub.SplitSession, request)).session)

    async def documents(
        self, rule: str | None = None, *, follow: bool = False
    ) -> AsyncGenerator[Document, None]:
        """Yield the documents among the pages that are read, by `rule` or the session's own split.

        With `follow`, each comes as soon as the next begins. Raises DocumentChangedError if one
        that was given is corrected.
        """
        request = pb.ListDocumentsRequest(session_id=self.id, follow=follow, rule=rule)
        versions: list[str] = []
        stream = self._resuming(self._stub.ListDocuments, lambda: request, backoff := Backoff())
        async with aclosing(stream) as messages:
            async for message in messages:
                backoff.idled()
                if self._is_next(message.document, versions):
                    yield convert.to_document(message.document)

    def _is_next(self, document: document_pb2.Document, versions: list[str]) -> bool:
        """Add a new document to `versions`. Raises if one that comes again has changed."""
        if document.number > len(versions):
            versions.append(document.version)
            return True
        if document.number and versions[document.number - 1] != document.version:
            raise changed(self.id)
        return False

    async def fields(
        self, rule: str | None = None, **options: Unpack[FieldOptions]
    ) -> AsyncGenerator[DocumentFields, None]:
        """Yield the fields of each document, by `rule` or the session's own split.

        It waits for the pages that were sent to be read. A bad schema raises PagestreamError, even
        in an empty session. Raises DocumentChangedError as `documents` does.
        """
        given = given_options(options, FieldOptions, "field")
        if not given.get("follow"):
            await self._wait(options, None)
        schema = given.get("schema", "")
        request = fields_pb2.ExtractFieldsRequest(
            session_id=self.id,
            rule=rule,
            follow=given.get("follow", False),
            date_order=given.get("date_order", ""),
            schema=schema if isinstance(schema, str) else json.dumps(dict(schema)),
            instructions=given.get("instructions", ""),
        )
        versions: list[str] = []
        stream = self._resuming(self._stub.ExtractFields, lambda: request, backoff := Backoff())
        async with aclosing(stream) as messages:
            async for message in messages:
                backoff.idled()
                if self._is_next(message.document.document, versions):
                    request.after = len(versions)
                    yield convert.to_fields(message.document)

    async def correct_field(self, number: int, name: str, value: object) -> None:
        """Set a built-in field of the document that has the page with this number.

        The value survives a new reading. "" says that there is none, and None withdraws it.
        """
        typed = None if value is None else str(value)
        request = fields_pb2.CorrectFieldRequest(number=number, name=name, value=typed)
        await self._call(self._stub.CorrectField, request)

    async def page(self, position: int) -> Page | None:
        """Return the result at this position in the document, or None if there is none yet."""
        request = pb.ListPagesRequest(first_page=position, page_size=1)
        found = (await self._call(self._stub.ListPages, request)).pages
        return next((convert.to_page(page) for page in found if page.position == position), None)

    async def image(self, number: int, max_edge: int = 1600) -> PageImage:
        """Draw the page with this number as it was read, so that its boxes fit."""
        request = pb.GetPageImageRequest(number=number, max_edge=max_edge)
        return convert.to_image(await self._call(self._stub.GetPageImage, request))

    def input(self, sequence: int) -> AsyncGenerator[bytes, None]:
        """Yield, in parts, the file that was sent under this sequence number."""
        request = pb.GetInputRequest(session_id=self.id, sequence=sequence)
        return self._download(self._stub.GetInput, request, follow=False)

    async def skip(
        self, name: str = "", detail: str = "", *, sequence: int | None = None
    ) -> Receipt:
        """Record a failed page in place of a sheet that cannot be sent."""
        skip = pb.Skip(sequence=sequence or 0, name=name, detail=detail[:1024])
        return convert.to_receipt(await self._feeder.skip(skip))

    async def flush(self) -> int:
        """Have every page so far read without waiting for more. Returns the last one's number."""
        return (await self._feeder.flush()).last_page

    async def finish(self, expected_pages: int | None = None) -> SessionInfo:
        """Tell the server that no more pages will come. Does not wait for them to be read.

        Raises ConflictError if `expected_pages` is given and the session has another count.
        """
        return convert.to_session((await self._feeder.finish(expected_pages)).session)

    async def status(self) -> SessionInfo:
        """Return the session's current state and page counts."""
        response = await self._call(self._stub.GetSession, pb.GetSessionRequest())
        return convert.to_session(response.session)

    async def cancel(self) -> SessionInfo:
        """Stop reading. The results so far are kept."""
        response = await self._call(self._stub.CancelSession, pb.CancelSessionRequest())
        return convert.to_session(response.session)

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
            await self._call(self._stub.DeleteSession, pb.DeleteSessionRequest())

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

        stream = self._resuming(self._stub.Watch, request, backoff)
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
                    yield convert.to_page(message.event.page, message.event.id)
                elif message.HasField("delta"):
                    yield convert.to_delta(message.delta)
                elif message.HasField("session"):
                    yield convert.to_session(message.session)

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
                    info = convert.to_session(message.session)
                is_wanted = until is None or page.number <= until
                if is_wanted and page.revision > revisions.get(page.number, 0):
                    if page.revision > 1:
                        revisions[page.number] = page.revision
                    yield convert.to_page(page, event.id)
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
            response = await self._call(self._stub.GetSession, pb.GetSessionRequest(brief=True))
            return convert.to_session(response.session)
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
        async for listed in self._connection.listing(self._stub.ListPages, request, self.id):
            for page in listed.pages:
                yield convert.to_page(page)

    async def _download(
        self, method: grpc.aio.UnaryStreamMultiCallable[Any, Any], asked: Any, follow: bool
    ) -> AsyncGenerator[bytes, None]:
        download, backoff = Resumable(self.id), Backoff()

        def request() -> Any:
            download.restart()
            return asked

        stream = self._resuming(method, request, backoff)
        async with aclosing(stream) as messages:
            async for message in messages:
                if new := download.take(message.data):
                    backoff.progressed()
                    yield new
                elif follow and download.has_caught_up and not message.data:
                    backoff.idled()
        download.end()

    async def _export(
        self, asked: pb.ExportRequest, options: ExportOptions
    ) -> AsyncGenerator[bytes, None]:
        given = given_options(options, ExportOptions, "export")
        asked.session_id, asked.follow = self.id, given.get("follow", False)
        asked.omit_margins = given.get("omit_margins", False)
        asked.allow_loss = given.get("allow_loss", False)
        asked.original_images = given.get("original_images", False)
        asked.max_chars = given.get("max_chars", 0)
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
        async with aclosing(self._download(self._stub.Export, asked, asked.follow)) as parts:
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
        asked = pb.ExportRequest(format=FORMATS[format].value)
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

    async def passages(self, **options: Unpack[ExportOptions]) -> AsyncGenerator[Passage, None]:
        """Yield each whole block of the Markdown, with its pages and boxes, to cut chunks from."""
        asked, rest = pb.ExportRequest(format=pb.EXPORT_FORMAT_PASSAGES), b""
        async with aclosing(self._export(asked, options)) as parts:
            async for part in parts:
                *lines, rest = (rest + part).split(b"\n")
                for line in lines:
                    yield Passage.from_json(json.loads(line))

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
