"""Fetches a session's state, results and exports."""

import json
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing
from typing import Any, TypeVar, Unpack

import grpc

from pagestream import convert, errors, waiting
from pagestream.chunks import Passage
from pagestream.fields import DocumentFields
from pagestream.formats import FORMATS, Format
from pagestream.options import (
    ExportOptions,
    FieldOptions,
    WaitOptions,
    given_options,
)
from pagestream.results import (
    Delta,
    Document,
    Match,
    Page,
    PageImage,
    SessionInfo,
)
from pagestream.transport.connection import Connection
from pagestream.transport.downloads import Figure, Resumable, Unpacker, changed
from pagestream.transport.resend import Backoff
from pagestream.v1 import document_pb2, fields_pb2
from pagestream.v1 import service_pb2 as pb

T = TypeVar("T")


class SessionReader:
    """Has the methods of `AsyncSession` that change nothing."""

    def __init__(self, connection: Connection, session_id: str) -> None:
        self.id = session_id
        self._connection, self._stub = connection, connection.stub

    async def _call(self, method: grpc.aio.UnaryUnaryMultiCallable[Any, T], request: Any) -> T:
        request.session_id = self.id
        return await self._connection.call(method, request, self.id)

    async def status(self) -> SessionInfo:
        """Return the session's current state and page counts."""
        response = await self._call(self._stub.GetSession, pb.GetSessionRequest())
        return convert.to_session(response.session)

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
            # A deleted page never comes, so the wait is for the last one before it.
            until = next((run.start - 1 for run in info.deleted if until in run), until)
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

    async def page(self, position: int) -> Page | None:
        """Return the result at this position in the document, or None if there is none yet."""
        request = pb.ListPagesRequest(first_page=position, page_size=1)
        found = (await self._call(self._stub.ListPages, request)).pages
        return next((convert.to_page(page) for page in found if page.position == position), None)

    async def matches(self, position: int, words: str) -> list[Match]:
        """Find these words, or the words that begin with them, on the page at this position."""
        request = pb.ListPagesRequest(first_page=position, page_size=1, query=words)
        listed = await self._call(self._stub.ListPages, request)
        is_read = any(page.position == position for page in listed.pages)
        return list(map(convert.to_match, listed.matches)) if is_read else []

    async def image(self, number: int, max_edge: int = 1600) -> PageImage:
        """Draw the page with this number as it was read, so that its boxes fit."""
        request = pb.GetPageImageRequest(number=number, max_edge=max_edge)
        return convert.to_image(await self._call(self._stub.GetPageImage, request))

    def input(self, sequence: int) -> AsyncGenerator[bytes, None]:
        """Yield, in parts, the file that was sent under this sequence number."""
        request = pb.GetInputRequest(session_id=self.id, sequence=sequence)
        return self._download(self._stub.GetInput, request, follow=False)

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
            pages=given.get("having"),
        )
        versions: list[str] = []
        stream = self._resuming(self._stub.ExtractFields, lambda: request, backoff := Backoff())
        async with aclosing(stream) as messages:
            async for message in messages:
                backoff.idled()
                if self._is_next(message.document.document, versions):
                    request.after = len(versions)
                    if message.document.files or not request.pages:
                        yield convert.to_fields(message.document)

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
