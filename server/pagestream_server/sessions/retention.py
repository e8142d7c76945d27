"""Deletes what is no longer needed: expired sessions, and the blobs of closed ones."""

import logging
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial

from pagestream_server.errors import StorageFullError
from pagestream_server.sessions import state, undo
from pagestream_server.sessions.options import Options
from pagestream_server.store.blobs import Blobs, input_sequence
from pagestream_server.store.database import Database
from pagestream_server.store.queries import Transaction
from pagestream_server.store.records import SessionRecord
from pagestream_server.store.tail_cache import TailCache

log = logging.getLogger(__name__)

_BATCH = 100
_GRACE_SECONDS = 86_400


def _expire(tx: Transaction) -> Sequence[SessionRecord]:
    sessions = tx.expired(now := time.time(), _BATCH)
    for session in sessions:
        state.expire(session, now)
    return sessions


def _swept(key: str, due: float | None, tx: Transaction) -> None:
    session = tx.session(key)
    if session is not None and session.sweep_at == due:
        session.sweep_at = None
        if session.id is None:
            tx.erase(session)


def _make_final(key: str, change_keys: list[str], tx: Transaction) -> None:
    if session := tx.session(key):
        changes = (tx.changes.get(key, change_key) for change_key in change_keys)
        undo.make_final(tx, session, filter(None, changes))


def _files_erased(key: str, erased: set[int], tx: Transaction) -> None:
    if (session := tx.session(key)) and tx.erased_inputs(key) <= erased:
        session.has_files_to_erase = False


async def postpone_overdue(database: Database) -> None:
    """Give expired sessions more time as a server starts, since its store may be a backup."""
    if count := await database.write(lambda tx: tx.postpone_expired(time.time(), _GRACE_SECONDS)):
        log.warning("%d sessions are past their ttl; they get it again, up to a day", count)


class Retention:
    """Deletes what closed sessions no longer need. `notify` is told the key of each."""

    def __init__(
        self,
        database: Database,
        blobs: Blobs,
        tails: TailCache,
        notify: Callable[[str], None],
        max_ttl: float | None,
    ) -> None:
        self._database, self._blobs, self._tails, self._notify = database, blobs, tails, notify
        self._max_ttl = max_ttl

    async def _compact_index(self) -> None:
        """Erase deleted words from the index. That takes room, so a full disk puts it off."""
        if await self._database.read(lambda tx: tx.index.holds_deleted_words()):
            with suppress(StorageFullError):
                await self._database.write(lambda tx: tx.index.compact())
            await self._database.scrub()

    async def _erase_contents(self, key: str) -> None:
        """A few rows at a time, so that other queries get through and a full disk needs little."""

        async def erase() -> None:
            while await self._database.write(lambda tx: tx.erase_contents(key, _BATCH)):
                await self._database.scrub()
            await self._compact_index()

        try:
            await erase()
        except StorageFullError:
            self._database.release_reserve()
            await erase()

    async def erase_leftovers(self, session: SessionRecord) -> None:
        """Delete the files that a session no longer needs, and the traces of its erased text."""
        if session.has_files_to_erase:
            key = session.key
            erased = await self._database.read(lambda tx: tx.erased_inputs(key))
            await self._blobs.purge(f"{key}/inputs", lambda name: input_sequence(name) in erased)
            await self._database.write(partial(_files_erased, key, erased))
        await self._compact_index()

    async def _expire_changes(self) -> None:
        expired = await self._database.read(lambda tx: tx.changes.expired(time.time(), _BATCH))
        for key, change_keys in expired.items():
            await self._database.write(partial(_make_final, key, change_keys))
        if expired:
            await self._database.scrub()

    async def purge(self, session: SessionRecord) -> None:
        """Delete what a closed session does not need."""
        key, blobs, taken = session.key, self._blobs, session.next_sequence
        self._notify(key)
        self._tails.discard_sessions([key])
        if session.state == "deleted":
            try:
                await blobs.purge(key)
            finally:
                await self._erase_contents(key)
            return
        await blobs.purge(f"{key}/tails")
        if Options.of(session).drop_inputs:
            await self._database.write(lambda tx: tx.forget_passwords(key, taken))
            # A complete session may have taken a correction since, which is still to be read.
            is_final = session.state == "cancelled"
            await blobs.purge(
                f"{key}/inputs", lambda name: is_final or input_sequence(name) < taken
            )

    async def sweep(self) -> None:
        """Expire the sessions whose time is up, and free the tails of those that have closed."""
        database, tails = self._database, self._tails
        if cached := tails.idle_sessions():
            tails.discard_sessions(cached - await database.read(lambda tx: tx.unclosed(cached)))
        tails.discard_strays()
        if max_ttl := self._max_ttl:
            # For the sessions that were opened under a longer limit, or none.
            await database.write(lambda tx: tx.limit_expiry(time.time() + max_ttl))
        if await database.read(lambda tx: tx.expired(time.time(), 1)):
            expired = await database.write(_expire)
            for session in expired:
                log.warning(
                    "session %s of %s has expired; its %d pages are deleted",
                    *(session.id, session.tenant, session.page_count),
                )
            for session in expired:
                await self.purge(session)
        # A second purge, for a write that was under way as the session closed, or a crash since.
        for session in await database.read(lambda tx: tx.due_for_sweep(time.time(), _BATCH)):
            await self.purge(session)
            await database.write(partial(_swept, session.key, session.sweep_at))
        await self._expire_changes()
        for session in await database.read(lambda tx: tx.with_files_to_erase(_BATCH)):
            await self.erase_leftovers(session)
        # The words that corrections have replaced, or that a crash or a full disk has left.
        await self._compact_index()
