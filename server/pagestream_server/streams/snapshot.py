"""A session's results in document order, for listings and exports."""

import asyncio
import sys
from collections.abc import AsyncGenerator
from contextlib import aclosing
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from pagestream import ranges
from pagestream.formats import needs_scans
from pagestream.v1 import service_pb2 as pb
from pagestream.v1.document_pb2 import Document, Page, Split
from pagestream.v1.session_pb2 import Event
from pagestream_page.inputs import InputFile, UnreadableError
from pagestream_page.pdf.job import PdfJob
from pagestream_page.placement import Placement
from pagestream_page.results import Picture
from pagestream_server.document.split.splitter import Splitter
from pagestream_server.errors import (
    DocumentChangedError,
    InvalidRequestError,
    NoSecretError,
    ScanMissingError,
)
from pagestream_server.fair_queue import Requester
from pagestream_server.sessions import state
from pagestream_server.sessions.handle import Handle
from pagestream_server.sessions.inputs import InputFiles
from pagestream_server.sessions.options import Options
from pagestream_server.sessions.order import PageOrder
from pagestream_server.store.database import Database
from pagestream_server.store.queries import Transaction
from pagestream_server.store.records import InputRecord, SessionRecord
from pagestream_server.streams.follow import BATCH, follow
from pagestream_server.streams.notifier import Notifier
from pagestream_server.workers.pool import Ingest

# Enough that inserted sheets do not make a long file be fetched again.
_FILES_KEPT = 4


@dataclass(frozen=True)
class View:
    """Fixes the order of a document, and which pages have results, at one moment."""

    key: str
    order: list[range]
    # Pages up to this number have a result.
    done: int
    to_reread: frozenset[int]
    edits: int
    last_event: int

    @classmethod
    def of(cls, session: SessionRecord) -> "View":
        """Take the view of a session as it is now."""
        again = frozenset(map(int, session.rereads))
        order = PageOrder.of(session).pages
        return cls(session.key, order, session.pages_done, again, session.edits, session.last_event)

    def settled(self, after: int, through: int) -> int:
        """Return the last of these positions up to which no result is still to come."""
        for run in ranges.part(self.order, after, through):
            again = (number for number in self.to_reread if number in run)
            stop = min(run.stop, max(self.done + 1, run.start), *again)
            after += stop - run.start
            if stop < run.stop:
                break
        return after

    def next_pages(
        self, tx: Transaction, after: int, through: int, limit: int, words: bool = False
    ) -> list[Page]:
        """Load the first few results among these positions. Empty only if there is none."""
        pages: list[Page] = []
        for run in ranges.part(self.order, after, through):
            if run.start <= self.done and len(pages) < limit:
                last = min(run[-1], self.done)
                for page in tx.pages(self.key, run.start - 1, last, limit - len(pages), words):
                    page.position = after + run.index(page.number) + 1
                    pages.append(page)
            after += len(run)
        return pages


class Snapshot:
    """Gives an export the results that a session has now, or all of them as they come."""

    def __init__(
        self,
        database: Database,
        notifier: Notifier,
        ingest: Ingest,
        files: InputFiles,
        session: SessionRecord,
        asked: pb.ExportRequest,
    ) -> None:
        if asked.first_page < 0 or (asked.last_page and asked.last_page < max(asked.first_page, 1)):
            raise InvalidRequestError("the range of pages is empty; give it as first to last")
        if needs_scans(asked.format):
            state.check_inputs_kept(session)
        self._database, self._notifier = database, notifier
        self._ingest, self._files = ingest, files
        self._handle = Handle(session.key, asked.session_id)
        self._who = Requester(session.tenant)
        self._drops_inputs = Options.of(session).drop_inputs
        self._before = self._given = max(asked.first_page - 1, 0)
        self._limit = asked.last_page or sys.maxsize
        # Lines of JSON each stand alone, so a corrected page can simply come again.
        self._as_events = asked.follow and asked.format == pb.EXPORT_FORMAT_JSONL
        self._following = asked.follow and not self._as_events
        self._view = View.of(session)
        self.session, self.model = asked.session_id, session.model
        self.figure_folder = asked.figure_folder or "figures"
        self.omit_margins = asked.omit_margins
        self.state: str = session.state
        self._without_scan: list[range] = []
        self._cause = ""
        self.split = Split(**session.split)
        # Filled in by `find_starts`.
        self.starts: set[int] = set()

    def _changed(self) -> DocumentChangedError:
        return DocumentChangedError(
            f"session {self.session} was corrected while it was being exported; export it again"
        )

    def _look(self, tx: Transaction) -> None:
        """Take in what has changed, unless that would make untrue what was given."""
        session = self._handle.load(tx)
        old, new = self._view, View.of(session)
        if new.edits != old.edits:
            given = ranges.part(old.order, self._before, self._given)
            revised = (n for n in tx.pages_since(old.key, old.last_event) if n <= old.done)
            if given != ranges.part(new.order, self._before, self._given) or any(
                ranges.holds(given, number) for number in revised
            ):
                raise self._changed()
        if self._following:
            self.state, self._following = session.state, not state.is_closed(session)
            self._view = new
        else:
            self._view = replace(new, done=old.done)

    def _batch(self, after: int, words: bool, tx: Transaction) -> list[Page]:
        self._look(tx)
        through = self._view.settled(after, self._limit) if self._following else self._limit
        pages = self._view.next_pages(tx, after, through, BATCH, words)
        self._given = max([self._given, *(page.position for page in pages)])
        return pages

    async def pages(self, words: bool = False) -> AsyncGenerator[Page, None]:
        """Yield the results in order. Raises if a correction makes untrue what was given."""
        after, since = self._before, self._view.last_event
        async with aclosing(follow(self._database, self._notifier, self._handle, None)) as changes:
            while after < self._limit:
                batch = await self._database.read(partial(self._batch, after, words))
                for page in batch:
                    after = page.position
                    yield page
                if not batch and not self._following:
                    break
                while not batch and not isinstance(await anext(changes), SessionRecord):
                    pass
        if self._as_events:
            async with aclosing(self._events(since)) as later:
                async for page in later:
                    yield page
        # A second pass gives the same pages.
        self._limit, self._following = after, False

    async def _events(self, after: int) -> AsyncGenerator[Page, None]:
        async with aclosing(follow(self._database, self._notifier, self._handle, after)) as items:
            async for item in items:
                if isinstance(item, Event) and self._before < item.page.position <= self._limit:
                    yield item.page
                elif isinstance(item, SessionRecord) and (
                    state.is_closed(item)
                    or View.of(item).settled(self._before, self._limit) >= self._limit
                ):
                    return

    async def _source(self, page: Page) -> InputRecord | None:
        return self._files.held.get(page.input.sequence) or await self._database.read(
            lambda tx: tx.input(self._handle.key, page.input.sequence)
        )

    async def documents(self) -> AsyncGenerator[Document, None]:
        """Yield the documents that `split` divides the pages into, each once it has ended."""
        splitter = Splitter(self.split)
        async with aclosing(self.pages()) as pages:
            async for page in pages:
                for document in await asyncio.to_thread(splitter.add, page):
                    yield document
        for document in splitter.close():
            yield document

    async def find_starts(self) -> None:
        """Find the `starts` of a session that is split. With `follow`, it waits for the end."""
        if self.split.ByteSize() and not (self._before or self._as_events):
            self.starts |= {document.first_page async for document in self.documents()}

    def scratch(self) -> Path:
        """Return a folder that `close` deletes."""
        return self._files.make_folder()

    async def _lacks_scan(self, number: int, sequence: int, error: UnreadableError) -> None:
        if error.reason == "MISSING" and self._drops_inputs:
            raise state.inputs_dropped(self.session) from None
        rescans = await self._database.read(lambda tx: tx.rescans(self._handle.key, number))
        if rescans and rescans[-1].sequence > sequence:
            raise self._changed() from None
        self._without_scan = ranges.merged([*self._without_scan, ranges.span(number, number)])
        self._cause = error.cause

    async def picture(self, page: Page, max_edge: int) -> Picture | None:
        """Draw a page's scan. None if it has none, which `check_scans` reports if it should."""
        source, files = await self._source(page), self._files
        if source is None or not page.width:
            return None
        await files.fetch(source)
        kept = list(files.held)[-_FILES_KEPT:]
        files.drop(lambda other: other.sequence not in kept)
        try:
            place = files.open(source), page.input.index, Placement.of(page)
            return await self._ingest.picture(self._who, *place, max_edge)
        except UnreadableError as error:
            await self._lacks_scan(page.number, source.sequence, error)
            return None

    def _password(self, page: Page, source: InputRecord, before: str) -> str:
        """The password that the copy is to have, which must keep each page as safe as its own."""
        if (password := self._files.password(source)) is None:
            raise NoSecretError(
                f"the password of {source.name} is under a key that is not in --secret-file, so "
                "its copy cannot be locked; have that key put back, or choose another format"
            )
        if password and before and password != before:
            raise InvalidRequestError(
                f"page {page.number} is from a PDF with another password than the pages before, "
                f"and a copy can have only one; export from position {page.position} by itself"
            )
        return password or before

    async def bound(self, for_archive: bool) -> Path:
        """Bind the pages into a searchable PDF, under the password of any that had one."""
        files: dict[int, InputFile] = {}
        job, password = PdfJob(self.scratch() / "book.pdf", for_archive, files=files), ""
        sequences = {}
        async for page in self.pages(words=True):
            job.add(page)
            sequences[page.number] = page.input.sequence
            if (source := await self._source(page)) and source.skip_detail is None:
                # PDF/A forbids encryption.
                password = "" if for_archive else self._password(page, source, password)
                await self._files.fetch(source)
                try:
                    files[source.sequence] = self._files.open(source)
                except UnreadableError as error:
                    await self._lacks_scan(page.number, source.sequence, error)
        try:
            lacking = await self._ingest.bind(
                self._who, replace(job, password=password), len(sequences)
            )
        except UnreadableError as error:
            raise InvalidRequestError(
                f"the PDF cannot be written, since {error.cause}; export other pages or formats"
            ) from None
        for number, cause in lacking.items():
            await self._lacks_scan(number, sequences[number], UnreadableError("", cause))
        return job.target

    def check_scans(self) -> None:
        """Raise if a `picture` could not be given of a page that has one."""
        if self._without_scan:
            first, count = self._without_scan[0].start, ranges.count(self._without_scan)
            raise ScanMissingError(
                f"the export lacks the scan of page {first}"
                f"{f' and of {count - 1} more' if count > 1 else ''}: {self._cause}; "
                "`replace` takes a rescan"
            )

    async def guard(self) -> None:
        """Let go of each file that is erased. Raises when the session is deleted."""

        def erased(sequences: list[int], tx: Transaction) -> set[int]:
            key = self._handle.load(tx).key
            return {n for n in sequences if (source := tx.input(key, n)) and not source.size}

        with self._notifier.subscribe(self._handle.key, wants_results=False) as changes:
            while await changes.wait():
                changes.take_change()
                gone = await self._database.read(partial(erased, list(self._files.held)))
                self._files.drop(partial(_is_among, gone))

    def close(self) -> None:
        """Delete the local copies of the inputs."""
        self._files.close()


def _is_among(sequences: set[int], source: InputRecord) -> bool:
    return source.sequence in sequences
