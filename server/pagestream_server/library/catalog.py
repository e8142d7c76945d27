"""Keeps the stored parts and names of sessions true, so that a listing need read no page.

A change only marks its session, and the work is done here afterwards. A tenant's new sessions are
left alone until it lists its library, so programs that never do pay nothing.
"""

import asyncio
import logging
import time
from collections.abc import Iterable, Sequence
from functools import partial

from pagestream_server import errors
from pagestream_server.library.parts import parts_of
from pagestream_server.store.queries import Transaction
from pagestream_server.store.records import PartRecord, SessionRecord
from pagestream_server.streams.fields import Extractor
from pagestream_server.streams.readers import Readers

log = logging.getLogger(__name__)

# Sessions in one transaction, which holds up every other on SQLite.
_BATCH = 50
# A session of many photos is found by the names of its first files.
_FILE_NAMES = 100
# A listing waits no longer than this, and then gives what is stored.
_PATIENCE_SECONDS = 1.0
# A stack that is being read changes with each page. After it has been split, it rests for this
# many times as long as that took, so that watching the list takes little from the reading.
_REST = 10


def _names(tx: Transaction, session: SessionRecord, parts: Sequence[PartRecord]) -> dict[int, str]:
    if not parts:
        files = (name for name, _ in tx.inputs(session.key, _FILE_NAMES))
        return {0: " ".join([session.title, *files])}
    return {
        part.first_page: " ".join([part.title or part.unique_stem, session.title, part.file_name])
        for part in parts
    }


def _store(tx: Transaction, session: SessionRecord, parts: Sequence[PartRecord]) -> None:
    tx.parts.replace(session.key, parts)
    tx.index.put_names(session.key, _names(tx, session, parts))
    session.listing = "current"


def _store_whole(keys: Sequence[str], tx: Transaction) -> None:
    for session in tx.parts.lock_free(keys):
        if session.state == "deleted":
            session.listing = "current"
        elif not session.is_split:
            _store(tx, session, [])


def _arrangement(session: SessionRecord) -> tuple[object, ...]:
    return session.layout, session.split, session.titles


def _store_parts(was: SessionRecord, parts: Sequence[PartRecord], tx: Transaction) -> bool:
    """Store the parts that were made of a session as it `was`, unless they no longer fit it."""
    session = tx.session(was.key)
    if session is None or session.state == "deleted" or _arrangement(session) != _arrangement(was):
        return False
    _store(tx, session, parts)
    if session.last_event != was.last_event:
        session.outdate_listing()
    return True


def _has_parts(session: SessionRecord) -> bool:
    return session.is_split and session.state != "deleted"


class Catalog:
    """Brings sessions' listings up to date: in the background, and for a caller who waits."""

    def __init__(self, readers: Readers, extractor: Extractor) -> None:
        self._readers, self._extractor, self._database = readers, extractor, readers.database
        # Those who have listed their library since the server started.
        self._tenants: set[str] = set()
        self._splitting: dict[str, asyncio.Task[bool]] = {}
        self._resting_until: dict[str, float] = {}
        self._catching_up: asyncio.Task[None] | None = None

    async def _parts(self, session: SessionRecord) -> list[PartRecord]:
        try:
            return await parts_of(self._readers, self._extractor, session)
        except errors.InvalidRequestError as error:
            log.warning("session %s is listed whole, since %s", session.id, error)
            return []

    async def _split(self, key: str) -> bool:
        """Store a session's parts. False if it was changed or deleted meanwhile."""
        started = time.monotonic()
        try:
            session = await self._database.read(lambda tx: tx.session(key))
            if session is None:
                return False
            parts = await self._parts(session) if _has_parts(session) else []
            return await self._database.write(partial(_store_parts, session, parts))
        except (errors.DocumentChangedError, errors.SessionNotFoundError):
            return False
        finally:
            now = time.monotonic()
            self._resting_until = {k: end for k, end in self._resting_until.items() if end > now}
            self._resting_until[key] = now + _REST * (now - started)
            del self._splitting[key]

    def _split_once(self, key: str) -> asyncio.Task[bool]:
        if key not in self._splitting:
            self._splitting[key] = asyncio.create_task(self._split(key))
        return self._splitting[key]

    async def update(self, session: SessionRecord) -> bool:
        """Wait until a session's stored parts are no older than this call. False if they are."""
        if session.listing == "current" or not session.is_split:
            return True
        if under_way := self._splitting.get(session.key):
            await asyncio.shield(under_way)
        return await asyncio.shield(self._split_once(session.key))

    async def update_soon(self, tenant: str, sessions: Iterable[SessionRecord]) -> None:
        """Update the parts of these sessions of a tenant, for as long as a listing may wait."""
        self._tenants.add(tenant)
        deadline = time.monotonic() + _PATIENCE_SECONDS
        for session in sessions:
            now = time.monotonic()
            is_resting = session.runnable and now < self._resting_until.get(session.key, 0)
            if session.is_split and session.listing != "current" and not is_resting:
                task = self._split_once(session.key)
                await asyncio.wait([task], timeout=max(deadline - now, 0))
                if not task.done():
                    return
                task.result()

    async def _due(self) -> list[SessionRecord]:
        """List the outdated sessions, other than stacks that are being read."""
        tenants = list(self._tenants)
        outdated = await self._database.read(lambda tx: tx.parts.outdated(tenants, _BATCH))
        return [each for each in outdated if not (each.is_split and each.runnable)]

    async def _catch_up(self) -> None:
        tried: set[str] = set()
        while due := [session for session in await self._due() if session.key not in tried]:
            tried.update(session.key for session in due)
            if whole := [session.key for session in due if not _has_parts(session)]:
                await self._database.write(partial(_store_whole, whole))
            for session in filter(_has_parts, due):
                await asyncio.shield(self._split_once(session.key))

    def _catch_up_once(self) -> asyncio.Task[None]:
        if self._catching_up is None or self._catching_up.done():
            self._catching_up = asyncio.create_task(self._catch_up())
        return self._catching_up

    async def catch_up(self) -> None:
        """Update every session that is due. It is a chore of the server's."""
        await self._catch_up_once()

    async def catch_up_soon(self, tenant: str) -> bool:
        """Index a tenant's names, for as long as a search may wait. Returns whether all are."""
        self._tenants.add(tenant)

        async def is_done() -> bool:
            return not any(session.tenant == tenant for session in await self._due())

        if await is_done():
            return True
        done, _ = await asyncio.wait([self._catch_up_once()], timeout=_PATIENCE_SECONDS)
        for task in done:
            task.result()
        return bool(done) and await is_done()

    def close(self) -> None:
        """Stop the work that is under way. Its sessions stay marked."""
        for task in filter(None, [self._catching_up, *self._splitting.values()]):
            task.cancel()
