"""Provides the blocking SDK, by running `pagestream.aio` on a thread of its own.

The docstrings there give the details of each method.
"""

import asyncio
import copy
import threading
from collections.abc import AsyncGenerator, Coroutine, Generator, Iterable
from typing import Any, Self, TypeVar, Unpack

from pagestream.aio import AsyncClient, AsyncSession
from pagestream.chunks import Passage
from pagestream.entries import LibraryListing
from pagestream.errors import PagestreamError
from pagestream.fields import DocumentFields
from pagestream.formats import Format
from pagestream.options import (
    ExportOptions,
    FieldOptions,
    InputOptions,
    Options,
    PutOptions,
    ReadOptions,
    RetryOptions,
    WaitOptions,
)
from pagestream.ranges import Pages
from pagestream.results import (
    Delta,
    Document,
    Hit,
    Match,
    Page,
    PageImage,
    Receipt,
    ServerInfo,
    SessionInfo,
)
from pagestream.sources import Source
from pagestream.transport.connection import DEFAULT_PATIENCE, Tls, check_not_forked
from pagestream.transport.downloads import Figure

T = TypeVar("T")

_loop: asyncio.AbstractEventLoop | None = None
_starting = threading.Lock()


def _run(work: Coroutine[Any, Any, T]) -> T:
    """All clients share one loop, because gRPC's poller is not safe across several."""
    global _loop
    try:
        check_not_forked()
    except PagestreamError:
        work.close()
        raise
    with _starting:
        if _loop is None:
            _loop = asyncio.new_event_loop()
            threading.Thread(target=_loop.run_forever, name="pagestream", daemon=True).start()
    future = asyncio.run_coroutine_threadsafe(work, _loop)
    try:
        return future.result()
    finally:
        # After Ctrl-C, the work stops too.
        future.cancel()


def _iterate(items: AsyncGenerator[T, None]) -> Generator[T, None, None]:
    async def step() -> T | None:
        return await anext(items, None)

    # If the caller stops early, the loop closes `items` when it is collected.
    while (item := _run(step())) is not None:
        yield item


class Session:
    """Sends one document's files and fetches its results. See `AsyncSession` for details."""

    def __init__(self, session: AsyncSession) -> None:
        self.id = session.id
        self._async = session

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Close the upload stream. The session stays open, and its pages are still read."""
        _run(self._async.close())

    def push(self, source: Source, **options: Unpack[InputOptions]) -> Receipt:
        """Send an image or a PDF. Returns once it is stored durably, before it is read."""
        return _run(self._async.push(source, **options))

    def replace(self, number: int, source: Source, **options: Unpack[InputOptions]) -> Receipt:
        """Send a rescan of the page with this number, which then gets a new revision."""
        return _run(self._async.replace(number, source, **options))

    def insert(self, source: Source, *, after: int, **options: Unpack[InputOptions]) -> Receipt:
        """Send pages that follow the page numbered `after`, or with 0 that come first."""
        return _run(self._async.insert(source, after=after, **options))

    def exclude(self, numbers: Pages, *, undo: bool = False) -> SessionInfo:
        """Leave pages out of the document, or with `undo` bring them back."""
        return _run(self._async.exclude(numbers, undo=undo))

    def put(self, source: Source, **options: Unpack[PutOptions]) -> Receipt:
        """Send a file as `push` does, but beside other senders, none of which it fences."""
        return _run(self._async.put(source, **options))

    def move(self, numbers: int | range, *, after: int) -> SessionInfo:
        """Put a page, or a range of them, behind the page numbered `after`, or with 0 in front."""
        return _run(self._async.move(numbers, after=after))

    def retry(self, numbers: Pages | None = None, **options: Unpack[RetryOptions]) -> list[int]:
        """Have these pages, or else the flagged ones, read again. Returns their numbers at once."""
        return _run(self._async.retry(numbers, **options))

    def correct(
        self,
        number: int,
        old: str = "",
        new: str = "",
        *,
        place: tuple[int, int] | None = None,
        accept: bool = False,
        confirm: tuple[int, int, str] | None = None,
        undo_key: str | None = None,
    ) -> Page:
        """Replace the text `old` on a page by `new`, and return the page's new revision."""
        return _run(
            self._async.correct(
                number, old, new, place=place, accept=accept, confirm=confirm, undo_key=undo_key
            )
        )

    def undo(self, key: str) -> SessionInfo:
        """Take back the correction, retry, rescan or insertion that was given this `undo_key`."""
        return _run(self._async.undo(key))

    def rename(self, title: str, *, part: int = 0) -> SessionInfo:
        """Give the session a title, or its document that has the page numbered `part`."""
        return _run(self._async.rename(title, part=part))

    def split(
        self,
        rule: str | None = None,
        *,
        before: Iterable[int] = (),
        join: Iterable[int] = (),
        replace: bool = False,
    ) -> SessionInfo:
        """Divide the session into documents by a rule, such as "blank", "barcode" or "every:2"."""
        return _run(self._async.split(rule, before=before, join=join, replace=replace))

    def documents(
        self, rule: str | None = None, *, follow: bool = False
    ) -> Generator[Document, None, None]:
        """Yield the documents among the pages that are read, or with `follow` as they end."""
        return _iterate(self._async.documents(rule, follow=follow))

    def fields(
        self, rule: str | None = None, **options: Unpack[FieldOptions]
    ) -> Generator[DocumentFields, None, None]:
        """Yield the fields of each document, once the pages that were sent are read."""
        return _iterate(self._async.fields(rule, **options))

    def correct_field(self, number: int, name: str, value: object) -> None:
        """Set a built-in field of the document that has the page with this number."""
        _run(self._async.correct_field(number, name, value))

    def page(self, position: int) -> Page | None:
        """Return the result at this position in the document, or None if there is none yet."""
        return _run(self._async.page(position))

    def matches(self, position: int, words: str) -> list[Match]:
        """Find these words, or the words that begin with them, on the page at this position."""
        return _run(self._async.matches(position, words))

    def image(self, number: int, max_edge: int = 1600) -> PageImage:
        """Draw the page with this number as it was read, so that its boxes fit."""
        return _run(self._async.image(number, max_edge))

    def input(self, sequence: int) -> Generator[bytes, None, None]:
        """Yield, in parts, the file that was sent under this sequence number."""
        return _iterate(self._async.input(sequence))

    def skip(self, name: str = "", detail: str = "", *, sequence: int | None = None) -> Receipt:
        """Record a failed page in place of a sheet that cannot be sent."""
        return _run(self._async.skip(name, detail, sequence=sequence))

    def flush(self) -> int:
        """Have every page so far read without waiting for more. Returns the last one's number."""
        return _run(self._async.flush())

    def finish(self, expected_pages: int | None = None) -> SessionInfo:
        """Tell the server that no more pages will come. Does not wait for them to be read."""
        return _run(self._async.finish(expected_pages))

    def status(self) -> SessionInfo:
        """Return the session's current state and page counts."""
        return _run(self._async.status())

    def cancel(self) -> SessionInfo:
        """Stop reading. The results so far are kept."""
        return _run(self._async.cancel())

    def delete_document(self, part: int, version: str = "") -> None:
        """Delete, of a session that is split, the document that has the page numbered `part`."""
        _run(self._async.delete_document(part, version))

    def delete(self) -> None:
        """Delete the session, with its files and results. If it has expired, free its id."""
        _run(self._async.delete())

    def events(
        self, *, after: int = 0, deltas: bool = True
    ) -> Generator[Page | Delta | SessionInfo, None, None]:
        """Yield results, live text and counts, until the session is complete or cancelled."""
        return _iterate(self._async.events(after=after, deltas=deltas))

    def pages(
        self, *, after: int = 0, until: int | None = None, timeout: float | None = None
    ) -> Generator[Page, None, None]:
        """Yield each result once and in order, to the end or to the page numbered `until`."""
        return _iterate(self._async.pages(after=after, until=until, timeout=timeout))

    def results(
        self, *, words: bool = False, **options: Unpack[WaitOptions]
    ) -> Generator[Page, None, None]:
        """Yield the newest result of each page that was sent, in the document's order."""
        return _iterate(self._async.results(words=words, **options))

    def export(
        self, format: Format = "md", **options: Unpack[ExportOptions]
    ) -> Generator[bytes, None, None]:
        """Yield the document as one file, in parts, once the pages that were sent are read."""
        return _iterate(self._async.export(format, **options))

    def export_with_figures(
        self, folder: str = "figures", **options: Unpack[ExportOptions]
    ) -> Generator[bytes | Figure, None, None]:
        """Yield the Markdown in parts, as `export` does, and the figures it expects in `folder`."""
        return _iterate(self._async.export_with_figures(folder, **options))

    def passages(self, **options: Unpack[ExportOptions]) -> Generator[Passage, None, None]:
        """Yield each whole block of the Markdown, with its pages and boxes, to cut chunks from."""
        return _iterate(self._async.passages(**options))

    def markdown(self, **options: Unpack[ExportOptions]) -> str:
        """Return the Markdown that `export` gives, as one string."""
        return _run(self._async.markdown(**options))


class Client:
    """Connects to a server, and is safe to share between threads. See `AsyncClient` for details."""

    def __init__(
        self,
        address: str | None = None,
        *,
        patience: float = DEFAULT_PATIENCE,
        token: str | None = None,
        tls: Tls | bool | None = None,
    ) -> None:
        async def connect() -> AsyncClient:
            return AsyncClient(address, patience=patience, token=token, tls=tls)

        self._async = _run(connect())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Close the connection. Sessions stay on the server."""
        _run(self._async.close())

    def with_token(self, token: str) -> Self:
        """Return a client that calls with another token. It shares this one's connection."""
        other = copy.copy(self)
        other._async = self._async.with_token(token)
        return other

    def open(self, session_id: str | None = None, **options: Unpack[Options]) -> Session:
        """Open a new session, or resume the one that has this id."""
        return Session(_run(self._async.open(session_id, **options)))

    def session(self, session_id: str) -> Session:
        """Return a handle to an existing session, without contacting the server."""
        return Session(self._async.session(session_id))

    def read(
        self,
        sources: Source | Iterable[Source],
        session_id: str | None = None,
        **options: Unpack[ReadOptions],
    ) -> Generator[Page, None, None]:
        """Read one whole document, yielding pages while `sources` is still yielding files."""
        return _iterate(self._async.read(sources, session_id, **options))

    def sessions(self) -> Generator[SessionInfo, None, None]:
        """Yield the state of every session, newest first."""
        return _iterate(self._async.sessions())

    def search(self, words: str) -> Generator[Hit, None, None]:
        """Yield the pages that have all these words, the latest read first."""
        return _iterate(self._async.search(words))

    def library(
        self, words: str = "", *, session: str = "", part: int = 0, cursor: str = "", limit: int = 0
    ) -> LibraryListing:
        """List the documents of all sessions, newest first, or those that `words` are found in."""
        return _run(
            self._async.library(words, session=session, part=part, cursor=cursor, limit=limit)
        )

    def separator_sheet(self, barcode: str = "") -> bytes:
        """Return a PDF of a separator sheet. The document that follows it gets its `barcode`."""
        return _run(self._async.separator_sheet(barcode))

    def info(self) -> ServerInfo:
        """Return the server's version, engine, model, limits and current load."""
        return _run(self._async.info())
