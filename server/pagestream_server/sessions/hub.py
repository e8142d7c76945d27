"""Tells streams and runners that a session has changed, and carries its deltas."""

import asyncio
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from pagestream.v1.session_pb2 import Delta
from pagestream_server.store.database import Database
from pagestream_server.store.queries import Version

# A reader that is further behind than this loses the oldest.
_DELTAS_KEPT = 512


class Subscription:
    def __init__(self, wants_deltas: bool) -> None:
        self.deltas: deque[Delta] = deque(maxlen=_DELTAS_KEPT if wants_deltas else 0)
        self._changed = True
        self._wake = asyncio.Event()

    def notify(self) -> None:
        self._changed = True
        self._wake.set()

    def offer(self, delta: Delta) -> None:
        if self.deltas.maxlen:
            self.deltas.append(delta)
            self._wake.set()

    def take_change(self) -> bool:
        """Whether the store must be read again."""
        changed, self._changed = self._changed, False
        return changed

    async def wait(self, seconds: float | None = None) -> bool:
        """Wait for a change or a delta. False if `seconds` passed first."""
        if not self._changed and not self.deltas:
            self._wake.clear()
            with suppress(TimeoutError):
                async with asyncio.timeout(seconds):
                    await self._wake.wait()
        return self._changed or bool(self.deltas)


class Hub:
    def __init__(self) -> None:
        self.closed = False
        self._subscriptions: dict[str, set[Subscription]] = {}
        self._versions: dict[str, Version] = {}

    @contextmanager
    def subscribe(self, key: str, wants_deltas: bool = False) -> Iterator[Subscription]:
        subscription = Subscription(wants_deltas)
        self._subscriptions.setdefault(key, set()).add(subscription)
        try:
            yield subscription
        finally:
            self._subscriptions[key].remove(subscription)
            if not self._subscriptions[key]:
                del self._subscriptions[key]

    def notify(self, key: str) -> None:
        for subscription in self._subscriptions.get(key, ()):
            subscription.notify()

    def publish(self, key: str, delta: Delta) -> None:
        for subscription in self._subscriptions.get(key, ()):
            subscription.offer(delta)

    async def poll(self, database: Database) -> None:
        """Notice what other servers wrote, with one query for all subscribers."""
        keys = list(self._subscriptions)
        versions = await database.read(lambda tx: tx.versions(keys)) if keys else {}
        for key in keys:
            if key not in versions or versions[key] != self._versions.get(key):
                self.notify(key)
        self._versions = versions

    def close(self) -> None:
        self.closed = True
        for key in self._subscriptions:
            self.notify(key)
