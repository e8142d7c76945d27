"""Carries out what clients ask of sessions, each request as one transaction."""

import asyncio
import time
import uuid
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

import msgspec

from pagestream.ranges import Runs
from pagestream.v1 import session_pb2 as pb
from pagestream.v1.service_pb2 import RetryPagesRequest
from pagestream_server import errors
from pagestream_server.api import engines
from pagestream_server.scheduler.backends import Backends
from pagestream_server.scheduler.dispatcher import Dispatcher
from pagestream_server.sessions import corrections, quotas, state, undo
from pagestream_server.sessions.details import details
from pagestream_server.sessions.events import announce
from pagestream_server.sessions.handle import Handle, find
from pagestream_server.sessions.options import Options, checked_languages, checked_rotation
from pagestream_server.sessions.retention import Retention
from pagestream_server.sessions.tenant import Tenant
from pagestream_server.settings import Settings
from pagestream_server.store.blobs import Blobs, input_name
from pagestream_server.store.database import Database
from pagestream_server.store.queries import Transaction
from pagestream_server.store.records import InputRecord, SessionRecord
from pagestream_server.streams.notifier import Notifier

T = TypeVar("T")


class SessionService:
    """Changes sessions for clients, and wakes the readers and the runner that must know."""

    def __init__(
        self,
        database: Database,
        blobs: Blobs,
        notifier: Notifier,
        dispatcher: Dispatcher,
        retention: Retention,
        backends: Backends,
        settings: Settings,
    ) -> None:
        self._database, self._blobs, self._notifier = database, blobs, notifier
        self._dispatcher, self._retention = dispatcher, retention
        self._backends, self._settings = backends, settings

    async def open(
        self,
        tenant: Tenant,
        session_id: str,
        asked: pb.SessionOptions | None,
        labels: dict[str, str],
    ) -> SessionRecord:
        """Create a session, or return the one with this id if the options agree with its own."""
        wanted, settings = pb.SessionOptions(), self._settings
        wanted.MergeFrom(asked or pb.SessionOptions())
        known = await self._database.read(lambda tx: tx.session_by_id(tenant.name, session_id))
        if known and not asked and labels in ({}, known.labels):
            # Going on with a session needs no engine yet.
            return state.found(known, session_id)
        if known and not wanted.engine and known.engine in self._backends.names:
            wanted.engine = known.engine
        info = (await engines.for_session(self._backends, wanted, settings.second_reader)).info
        options = Options.resolve(wanted, info)
        session_id = session_id or uuid.uuid4().hex[:16]
        overloaded = self._dispatcher.is_full_for(tenant.name)

        def open_(tx: Transaction) -> SessionRecord:
            now = time.time()
            session = tx.session_by_id(tenant.name, session_id)
            if session is not None:
                held = Options.of(state.found(session, session_id))
                differs = asked is not None and not options.agree_with(held, asked)
                differs |= wanted.engine not in ("", held.engine or self._backends.names[0])
                if differs or (labels and labels != session.labels):
                    raise errors.SessionExistsError(
                        f"session {session_id} exists with other options or labels (window "
                        f"{held.window or 'auto'}, mode {held.mode}, model {session.model}); "
                        "leave them out to go on with it, or choose another id"
                    )
                return session
            in_force = options.within(settings.max_ttl)
            quotas.check_sessions(tx, tenant)
            if overloaded:
                raise errors.OverloadedError(
                    f"the server is already reading {settings.max_active_sessions} sessions; "
                    "try again shortly"
                )
            session = SessionRecord(
                key=uuid.uuid4().hex,
                tenant=tenant.name,
                id=session_id,
                model=info.model,
                engine=options.engine,
                carries=info.carries,
                options=msgspec.to_builtins(in_force),
                labels=labels,
                created_at=now,
                updated_at=now,
                expires_at=now + in_force.ttl,
            )
            tx.add(session)
            return session

        return await self._database.write(open_)

    async def get(self, tenant: Tenant, session_id: str) -> SessionRecord:
        """Load a session."""
        return await self._database.read(lambda tx: find(tx, tenant, session_id))

    async def describe(
        self, tenant: Tenant, session_id: str, limit: int
    ) -> tuple[SessionRecord, pb.SessionDetails]:
        """Load a session with its details, which have up to `limit` entries in each list."""
        return await self._database.read(
            lambda tx: (session := find(tx, tenant, session_id), details(tx, session, limit))
        )

    async def list(
        self, tenant: Tenant, before: tuple[float, str] | None, count: int, limit: int
    ) -> Sequence[tuple[SessionRecord, pb.SessionDetails]]:
        """Describe `count` of a tenant's sessions, newest first, from a cursor."""
        return await self._database.read(
            lambda tx: [(s, details(tx, s, limit)) for s in tx.sessions(tenant.name, before, count)]
        )

    async def cancel(self, tenant: Tenant, session_id: str) -> SessionRecord:
        """Stop reading a session, and keep its results."""

        def cancel(tx: Transaction) -> SessionRecord:
            session = find(tx, tenant, session_id)
            announce(tx, session, state.cancel(session, time.time()))
            return session

        session = await self._database.write(cancel)
        await self._tidy(session)
        return session

    async def delete(self, tenant: Tenant, session_id: str) -> str:
        """Delete a session, and return its key. Of an expired one, only the id is left to free."""

        def any_state(tx: Transaction) -> SessionRecord:
            return tx.session_by_id(tenant.name, session_id) or state.found(None, session_id)

        def delete(tx: Transaction) -> SessionRecord:
            state.delete(session := any_state(tx), time.time())
            return session

        try:
            session = await self._database.write(delete)
        except errors.StorageFullError:
            await self._blobs.purge((await self._database.read(any_state)).key)
            self._database.release_reserve()
            session = await self._database.write(delete)
        # A client that hangs up must not leave half of it.
        await asyncio.shield(self._tidy(session))
        return session.key

    async def retry(
        self, tenant: Tenant, session_id: str, pages: Runs, asked: RetryPagesRequest
    ) -> tuple[SessionRecord, Runs]:
        """Have pages read again, by default the flagged ones. Also returns which they are."""
        # Finding them takes a while in a long document, so it is done without the lock.
        pages = pages or await self._database.read(
            lambda tx: corrections.flagged(tx, find(tx, tenant, session_id))
        )

        engine, names = asked.engine, self._backends.names
        if engine in names:
            await engines.started(self._backends, engine)
        if language := checked_languages(asked.language):
            await engines.check_language(self._backends, language)

        def retry(tx: Transaction) -> SessionRecord:
            session = find(tx, tenant, session_id)
            if undo.is_known(tx, session, asked.undo_key):
                return session
            if not engine:
                state.check_model(session, self._backends.roster)
            engines.check_name(engine, sorted({*names, *tx.advertised(time.time())}))
            if not asked.discard_corrections:
                corrections.check_uncorrected(tx, session, pages)
            guest = engine if engine != session.engine else ""
            corrections.retry(tx, session, pages, guest, asked.undo_key)
            if asked.HasField("rotation"):
                corrections.turn(session, pages, checked_rotation(asked.rotation))
            if language:
                corrections.set_language(session, pages, language)
            return session

        session = await self._database.write(retry)
        self._notifier.notify(session.key)
        self._dispatcher.wake(session.key, session.tenant)
        return session, pages

    async def change(
        self, tenant: Tenant, session_id: str, change: Callable[[Transaction, SessionRecord], T]
    ) -> tuple[SessionRecord, T]:
        """Make a change that gives the engine no work. Returns the session, and the result."""
        session, result = await self._database.write(
            lambda tx: (found := find(tx, tenant, session_id), change(tx, found))
        )
        self._notifier.notify(session.key)
        return session, result

    async def undo(self, tenant: Tenant, session_id: str, key: str) -> SessionRecord:
        """Take back the change that was made with this key."""
        session, _ = await self.change(tenant, session_id, lambda tx, s: undo.undo(tx, s, key))
        await self.after_erasure(session)
        return session

    async def after_erasure(self, session: SessionRecord) -> None:
        """Erase what a change has left unused, and have any work that it has left done."""
        if session.runnable:
            self._dispatcher.wake(session.key, session.tenant)
        # The sweep does it otherwise.
        with suppress(errors.StoreError):
            await asyncio.shield(self._retention.erase_leftovers(session))

    async def _tidy(self, session: SessionRecord) -> None:
        # The change is stored, and the sweep purges again, so an outage here fails nothing.
        with suppress(errors.StoreError):
            await self._retention.purge(session)

    async def attach(
        self, tenant: Tenant, session_id: str, feeder: str, reconnect: bool
    ) -> SessionRecord:
        """Make this client the session's feeder, which fences the one before."""

        def attach(tx: Transaction) -> SessionRecord:
            session = find(tx, tenant, session_id)
            state.attach(session, self._backends.roster, feeder, reconnect)
            return session

        session = await self._database.write(attach)
        self._notifier.notify(session.key)
        return session

    async def _add_work(self, feed: Handle, change: Callable[[Transaction, SessionRecord], T]) -> T:
        result = await self._database.write(lambda tx: change(tx, feed.load(tx)))
        self._notifier.notify(feed.key)
        self._dispatcher.wake(feed.key, feed.tenant.name)
        return result

    def _check(
        self,
        tx: Transaction,
        feed: Handle,
        session: SessionRecord,
        new: InputRecord,
        half_sent: int = 0,
    ) -> InputRecord | None:
        """The input that this one repeats. Raises if the session could not take it."""
        keyed = tx.input_by_key(session.key, new.key) if new.key else None
        repeated = state.check_input(session, new, tx.input(session.key, new.sequence), keyed)
        if repeated is None:
            state.check_model(session, self._backends.roster)
            quotas.check_bytes(tx, feed.tenant, new.size, half_sent)
        return repeated

    async def room_for(self, feed: Handle, new: InputRecord, half_sent: int = 0) -> int | None:
        """Return how many more pages the session can hold, or None if the input is a repeat."""

        def room(tx: Transaction) -> int | None:
            session = feed.load(tx)
            if self._check(tx, feed, session, new, half_sent) is not None:
                return None
            return max(self._settings.max_pages - session.page_count, 0)

        return await self._database.read(room)

    async def add_input(
        self, feed: Handle, new: InputRecord, file: Path | None = None
    ) -> tuple[InputRecord, bool]:
        """Store an input. Also returns whether it is a repeat, which like a skip needs no file."""

        def add(tx: Transaction, session: SessionRecord) -> tuple[InputRecord, bool]:
            repeated = self._check(tx, feed, session, new)
            if repeated is not None and repeated.sequence == new.sequence:
                return repeated, True
            stored = replace(new)
            state.take_input(session, stored, repeated, time.time())
            if stored.is_correction and repeated is None:
                corrections.place(tx, session, stored)
            tx.add(stored)
            return stored, repeated is not None

        blob = input_name(new)
        if file is not None:
            await self._blobs.put(blob, file)
        try:
            return await self._add_work(feed, add)
        except errors.SessionNotFoundError:
            await self._blobs.purge(feed.key)
            raise
        except errors.QuotaExceededError:
            await self._blobs.delete(blob)
            raise
        except errors.InputConflictError:
            taken = await self._database.read(lambda tx: tx.input(feed.key, new.sequence))
            if taken and input_name(taken) != blob:
                await self._blobs.delete(blob)
            raise

    async def flush(self, feed: Handle, sequence: int) -> int:
        """Have the pages up to an input read without waiting. Returns the last of them."""
        return await self._add_work(
            feed, lambda tx, s: state.flush(s, sequence, tx.input(s.key, sequence), time.time())
        )

    async def finish(self, feed: Handle, last: int, pages: int | None) -> SessionRecord:
        """Take no more pages. `last` and `pages` are what the client believes that it sent."""

        def finish(tx: Transaction, session: SessionRecord) -> SessionRecord:
            announce(tx, session, state.finish(session, last, pages, time.time()))
            return session

        session = await self._add_work(feed, finish)
        if state.is_closed(session):
            await self._tidy(session)
        return session
