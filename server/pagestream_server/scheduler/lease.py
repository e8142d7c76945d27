"""The right to decode a session. Every write of a runner goes through it, and checks it."""

import asyncio
import time
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import TypeVar

from pagestream.v1.document_pb2 import Page
from pagestream_server.fair_queue import Requester
from pagestream_server.sessions import corrections, state
from pagestream_server.sessions.checkpoint import Checkpoint
from pagestream_server.sessions.events import add_result, announce
from pagestream_server.sessions.options import Options
from pagestream_server.store.database import Database
from pagestream_server.store.queries import Transaction
from pagestream_server.store.records import InputRecord, SessionRecord
from pagestream_server.streams.notifier import Notifier, Subscription, Text

T = TypeVar("T")

# A session with no more pages waiting is a live scanner or a short file, and is urgent.
_SHORT_BACKLOG = 10


class LeaseLostError(Exception):
    """Says that the session was closed, or that another server may have it by now."""


def _requester(session: SessionRecord, was_urgent: bool = True) -> Requester:
    """The last pages of a book are not urgent. A scanner is so again once it has caught up."""
    backlog = session.page_count - session.pages_done + len(session.rereads)
    return Requester(session.tenant, urgent=was_urgent and backlog <= _SHORT_BACKLOG)


class Lease:
    """Gives one runner its session: to read, to write results to, and to stream text from."""

    def __init__(self, database: Database, notifier: Notifier, session: SessionRecord) -> None:
        self._database, self._notifier = database, notifier
        self.session, self.options = session, Options.of(session)
        self.key, self.epoch = session.key, session.lease_epoch
        # Who waits in the queues, as of the last check.
        self.requester = _requester(session)
        # Whether there may be other servers to take the session.
        self.is_shared = database.is_shared
        # In memory it runs ahead of the store. Each write saves it whole.
        self.checkpoint = Checkpoint.load(session.ledger)
        self._one_write = asyncio.Lock()
        # After a write that failed or was cancelled, the checkpoint may count a result that is not
        # stored. Only a new lease, which loads it again, may go on.
        self._in_doubt = False

    def subscribe(self) -> AbstractContextManager[Subscription]:
        """Hear of changes to the session, other than the results that this lease writes."""
        return self._notifier.subscribe(self.key, wants_results=False)

    def publish(self, text: Text) -> None:
        """Pass text that is being decoded to the session's readers."""
        self._notifier.publish(self.key, text)

    async def read(self, query: Callable[[Transaction], T]) -> T:
        """Run a query, without checking that the lease still holds."""
        return await self._database.read(query)

    def _checked(self, tx: Transaction) -> SessionRecord:
        session = tx.session(self.key)
        if session is None or not state.holds_lease(session, self.epoch, time.time()):
            raise LeaseLostError
        self.requester = _requester(session, self.requester.urgent)
        return session

    async def check_with_barrier(self, page: int) -> tuple[SessionRecord, int | None]:
        """Load the session, and the first page from `page` on that a flush or finish follows."""

        def load(tx: Transaction) -> tuple[SessionRecord, int | None]:
            session = self._checked(tx)
            flush = tx.next_flush(self.key, page)
            if flush is not None and flush <= session.page_count:
                return session, flush
            return session, session.page_count if session.state == "finishing" else None

        return await self._database.read(load)

    async def check(self) -> SessionRecord:
        """Load the session. Raises LeaseLostError if the lease no longer holds."""
        return await self._database.read(self._checked)

    async def _write(self, change: Callable[[Transaction, SessionRecord], T]) -> T:
        async with self._one_write:
            return await self._write_now(change)

    async def _write_now(self, change: Callable[[Transaction, SessionRecord], T]) -> T:
        if self._in_doubt:
            raise LeaseLostError
        stored = self.checkpoint.dump()

        def write(tx: Transaction) -> T:
            session = self._checked(tx)
            session.ledger = stored
            return change(tx, session)

        self._in_doubt = True
        result = await self._database.write(write)
        self._in_doubt = False
        return result

    async def save(self) -> None:
        """Store the checkpoint."""
        await self._write(lambda *_: None)

    async def deliver(
        self, page: Page, read_by_model: bool, looped: bool, fingerprint: str
    ) -> None:
        """Store the next page's result. The flags say what became of it in the chain of windows."""

        def deliver(tx: Transaction, session: SessionRecord) -> int:
            assert page.number == session.pages_done + 1
            session.pages_done += 1
            add_result(tx, session, page, False, fingerprint)
            return session.last_event

        async with self._one_write:
            self.checkpoint.deliver(page.number, read_by_model, looped)
            event = await self._write_now(deliver)
        self._notifier.notify_of_result(self.key, event)

    async def revise(self, page: Page, ticket: int, fingerprint: str) -> Sequence[InputRecord]:
        """Store a page's new result for this `ticket`. Returns the inputs that it leaves unused."""

        def revise(tx: Transaction, session: SessionRecord) -> Sequence[InputRecord]:
            return corrections.take_reading(tx, session, page, ticket, fingerprint)

        async with self._one_write:
            self.checkpoint.forget(page.number)
            unused = await self._write_now(revise)
        await self._database.scrub()
        self._notifier.notify(self.key)
        return unused

    async def say_waiting(self, why: str) -> None:
        """Show readers why the session waits, or with "" that it no longer does."""

        def say(tx: Transaction) -> None:
            self._checked(tx).waiting = why

        await self._database.write(say)
        self._notifier.notify(self.key)

    async def offer(self, offered: bool) -> None:
        """Let a server with room take the lease, or stop letting it."""

        def offer(_: Transaction, session: SessionRecord) -> None:
            session.offered_epoch = self.epoch if offered else 0

        await self._write(offer)

    async def complete(self) -> SessionRecord:
        """Close the session, unless a correction has just given it more work."""

        def complete(tx: Transaction) -> SessionRecord:
            session = self._checked(tx)
            announce(tx, session, state.complete(session, time.time()))
            return session

        session = await self._database.write(complete)
        self._notifier.notify(self.key)
        return session

    async def release_if_idle(self, work_version: int) -> bool:
        """Give the lease up, unless the session has got new work since `work_version`."""

        def release(_: Transaction, session: SessionRecord) -> bool:
            if session.work_version != work_version:
                return False
            session.lease_owner, session.runnable, session.waiting = None, False, ""
            return True

        return await self._write(release)

    async def hand_over(self) -> None:
        """Leave the session to another server, with no page under suspicion."""

        def release(tx: Transaction) -> None:
            session = self._checked(tx)
            checkpoint = Checkpoint.load(session.ledger)
            checkpoint.recover(was_interrupted=False)
            session.ledger, session.lease_owner = checkpoint.dump(), None

        await self._database.write(release)
