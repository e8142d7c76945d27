"""Keeps a session for each file that an agent has lately asked about, and deletes them all."""

import asyncio
import sys
import uuid
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from pagestream import errors, ranges
from pagestream.aio import AsyncClient, AsyncSession
from pagestream.integrations.mcp.folders import Folders
from pagestream.support.temporary import ORPHAN_SECONDS

SESSION_PREFIX = "mcp-reading-"
_MOST_KEPT = 16


@dataclass
class Reading:
    """Holds the session of some pages of a file, or a session of the library."""

    session: AsyncSession
    name: str
    page_count: int
    # The file's pages that the session has, in order.
    pages: Sequence[range] = (range(1, sys.maxsize),)
    users: int = 0

    def number(self, position: int) -> int:
        """Return the number in the file of the session's page at this position."""
        return ranges.part(self.pages, position - 1, position)[0].start


class Readings:
    """Sends a file once, however many calls it takes to page through it."""

    def __init__(self, client: AsyncClient, folders: Folders) -> None:
        self._client, self._folders = client, folders
        # By the file's path, state and pages. The one that was used last is at the end.
        self._kept: dict[tuple[Path, int, int, tuple[range, ...]], Reading] = {}
        self._lock = asyncio.Lock()

    def name_of(self, session_id: str) -> str | None:
        """Return the path of the file that a session holds whole, if it is one of these."""
        whole = (reading for key, reading in self._kept.items() if not key[-1])
        return next((r.name for r in whole if r.session.id == session_id), None)

    async def _send(self, name: str, path: Path, pages: Sequence[range]) -> Reading:
        source = await asyncio.to_thread(self._folders.open, name)
        session = self._client.session(SESSION_PREFIX + uuid.uuid4().hex[:16])
        try:
            await self._client.open(session.id, ttl=ORPHAN_SECONDS)
            receipt = await session.put(source, pages=pages or None)
            await session.finish()
        except BaseException:
            source.file.close()
            await asyncio.shield(_delete(session))
            raise
        return Reading(session, str(path), len(receipt.pages), pages or Reading.pages)

    async def _make_room(self) -> None:
        idle = [key for key in list(self._kept)[:-1] if not self._kept[key].users]
        for key in idle[: max(len(self._kept) - _MOST_KEPT, 0)]:
            await _delete(self._kept.pop(key).session)

    @asynccontextmanager
    async def of(self, name: str, pages: Sequence[range] = ()) -> AsyncIterator[Reading]:
        """Yield the reading of a file's pages, or of all of them. A changed file is read anew."""
        path = self._folders.file(name)
        status = path.stat()
        key = path, status.st_size, status.st_ctime_ns, tuple(pages)
        async with self._lock:
            reading = self._kept.get(key)
            if reading is None or not await _exists(reading.session):
                reading = await self._send(name, path, pages)
            self._kept.pop(key, None)
            self._kept[key] = reading
            await self._make_room()
            reading.users += 1
        try:
            yield reading
        finally:
            reading.users -= 1

    async def close(self) -> None:
        """Delete the sessions."""
        await asyncio.gather(*(_delete(reading.session) for reading in self._kept.values()))


async def _exists(session: AsyncSession) -> bool:
    try:
        await session.status()
    except errors.SessionNotFoundError:
        return False
    return True


async def _delete(session: AsyncSession) -> None:
    # A server that cannot do it now does it when the session's time is up.
    with suppress(errors.PagestreamError):
        await session.delete()
