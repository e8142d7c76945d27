"""Reads a session's results in document order, and notices corrections meanwhile."""

import sys
from collections.abc import AsyncGenerator
from contextlib import aclosing
from dataclasses import replace
from functools import partial

from pagestream import ranges
from pagestream.v1 import service_pb2 as pb
from pagestream.v1.document_pb2 import Page
from pagestream.v1.session_pb2 import Event
from pagestream_server.errors import (
    DocumentChangedError,
    InvalidRequestError,
)
from pagestream_server.sessions import state
from pagestream_server.sessions.handle import Handle
from pagestream_server.store.database import Database
from pagestream_server.store.queries import Transaction
from pagestream_server.store.records import InputRecord, SessionRecord
from pagestream_server.streams.follow import BATCH, follow
from pagestream_server.streams.notifier import Notifier
from pagestream_server.streams.view import View


def document_changed(session_id: str) -> DocumentChangedError:
    """Build the error for a correction that makes untrue what an export has given."""
    return DocumentChangedError(
        f"session {session_id} was corrected while it was being exported; export it again"
    )


class Snapshot:
    """Gives the results that a session has now, or with `follow` all of them as they come."""

    def __init__(
        self,
        database: Database,
        notifier: Notifier,
        session: SessionRecord,
        asked: pb.ExportRequest,
    ) -> None:
        if asked.first_page < 0 or (asked.last_page and asked.last_page < max(asked.first_page, 1)):
            raise InvalidRequestError("the range of pages is empty; give it as first to last")
        self._database, self._notifier = database, notifier
        self._session_id = asked.session_id
        self._handle = Handle(session.key, asked.session_id)
        self._before = self._given = max(asked.first_page - 1, 0)
        self._limit = asked.last_page or sys.maxsize
        # Lines of JSON each stand alone, so a corrected page can simply come again.
        self._as_events = asked.follow and asked.format == pb.EXPORT_FORMAT_JSONL
        self._following = asked.follow and not self._as_events
        self._view = View.of(session)
        # The session's state, which is final once `pages` has been read through.
        self.state: str = session.state

    @property
    def can_be_split(self) -> bool:
        """Whether the pages begin at the first and come once each, as a splitter needs."""
        return not (self._before or self._as_events)

    def _look(self, tx: Transaction) -> None:
        """Adopt what has changed, unless that would make untrue what was given."""
        session = self._handle.load(tx)
        old, new = self._view, View.of(session)
        if new.edits != old.edits:
            given = ranges.part(old.order, self._before, self._given)
            revised = (n for n in tx.pages_since(old.key, old.last_event) if n <= old.done)
            if given != ranges.part(new.order, self._before, self._given) or any(
                ranges.holds(given, number) for number in revised
            ):
                raise document_changed(self._session_id)
        if self._following:
            self.state, self._following = session.state, not state.is_closed(session)
            self._view = new
        elif new.edits != old.edits:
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

    def _results(self, numbers: range, tx: Transaction) -> list[Page]:
        return tx.pages(self._view.key, numbers.start - 1, numbers[-1], len(numbers))

    async def _excluded(self, positions: range) -> AsyncGenerator[Page, None]:
        """Yield the results of the excluded pages that follow these positions."""
        for run in [run for position in positions for run in self._view.gaps.get(position, ())]:
            for start in range(0, len(run), BATCH):
                batch = partial(self._results, run[start : start + BATCH])
                for page in await self._database.read(batch):
                    page.position = 0
                    yield page

    async def pages_with_excluded(self) -> AsyncGenerator[Page, None]:
        """Yield what `pages` does, and each excluded page in its place, with the position 0."""
        last = self._before
        async with aclosing(self.pages()) as pages:
            async for page in pages:
                async for excluded in self._excluded(range(last, page.position)):
                    yield excluded
                last = page.position
                yield page
        async for excluded in self._excluded(range(last, last + 1)):
            yield excluded

    async def input(self, sequence: int) -> InputRecord | None:
        """Load one of the session's inputs."""
        return await self._database.read(lambda tx: tx.input(self._view.key, sequence))

    async def first_input_of(self, number: int) -> InputRecord | None:
        """Load the input that added a page to the session, and not a rescan of it."""
        return await self._database.read(lambda tx: tx.input_of_page(self._view.key, number))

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
