"""Writes a session's tails to the blob store in the background."""

import asyncio
import logging
from contextlib import suppress

from pagestream_server.errors import StoreError
from pagestream_server.sessions.lease import Lease
from pagestream_server.sessions.ledger import Position
from pagestream_server.sessions.resources import Resources

log = logging.getLogger(__name__)

_RETRY_SECONDS = 1.0


class TailSaver:
    """A newer tail replaces one that is still queued."""

    def __init__(self, resources: Resources, lease: Lease) -> None:
        self._resources, self._lease = resources, lease
        self._queued: Position | None = None
        self._stored = lease.ledger.base.tail
        self._wake = asyncio.Event()
        self.settled = asyncio.Event()
        self.settled.set()

    def offer(self, position: Position) -> None:
        assert position.tail is not None
        self._resources.tails.pin(position.tail)
        self.close()
        self._queued = position
        self.settled.clear()
        self._wake.set()

    async def run(self) -> None:
        while await self._wake.wait():
            self._wake.clear()
            position, self._queued = self._queued, None
            if position is not None and position.tail is not None:
                try:
                    await self._save(position, position.tail)
                finally:
                    self._resources.tails.unpin(position.tail)
            if self._queued is None:
                self.settled.set()

    async def _save(self, position: Position, name: str) -> None:
        blobs = self._resources.blobs
        while True:
            try:
                await blobs.put(name, self._resources.tails.path(name))
                break
            except StoreError as error:
                log.warning(
                    "session %s: a tail is not yet saved: %s", self._lease.session.id, error
                )
                await asyncio.sleep(_RETRY_SECONDS)
                if self._queued is not None or not self._resources.tails.path(name).exists():
                    return
        unused: str | None = name
        if self._lease.ledger.tail_stored(position):
            await self._lease.save()
            unused, self._stored = self._stored, name
        if unused:
            # What stays behind is purged when the session closes.
            with suppress(StoreError):
                await blobs.delete(unused)

    def close(self) -> None:
        """Drop the tail that is queued."""
        if self._queued is not None and self._queued.tail is not None:
            self._resources.tails.unpin(self._queued.tail)
        self._queued = None
