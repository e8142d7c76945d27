"""Tells streams and runners that a session has changed, and carries its deltas."""

import asyncio
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import msgspec

from pagestream.v1.session_pb2 import Delta
from pagestream_server.store.database import Database
from pagestream_server.store.queries import Version

# A reader that is further behind than this loses the oldest.
_DELTAS_KEPT = 512
_DELTA_LENGTH = 4096


class Text(msgspec.Struct, frozen=True, gc=False):
    """Holds what a `Delta` does, but is cheap to make."""

    page: int
    attempt: int
    offset: int
    text: str


class Subscription:
    """Collects one reader's news of one session."""

    def __init__(self, wants_deltas: bool, wants_results: bool) -> None:
        self.wants_results = wants_results
        self.deltas: deque[Text] = deque(maxlen=_DELTAS_KEPT if wants_deltas else 0)
        self._changed = True
        self._wake = asyncio.Event()
        self._alarm: asyncio.TimerHandle | None = None

    def notify(self) -> None:
        """Mark the session as changed."""
        self._changed = True
        self._wake.set()

    def offer(self, delta: Text) -> None:
        """Queue a delta, if this reader wants them."""
        if self.deltas.maxlen:
            self.deltas.append(delta)
            self._wake.set()

    def take_delta(self) -> Delta:
        """Take the oldest delta, joined with those that go on from it, since messages are dear."""
        first = self.deltas.popleft()
        text = first.text
        while self.deltas and len(text) < _DELTA_LENGTH:
            following = self.deltas[0]
            place = first.page, first.attempt, first.offset + len(text)
            if (following.page, following.attempt, following.offset) != place:
                break
            text += self.deltas.popleft().text
        return Delta(page=first.page, attempt=first.attempt, offset=first.offset, text=text)

    def take_change(self) -> bool:
        """Return whether the store must be read again, and clear that mark."""
        changed, self._changed = self._changed, False
        return changed

    async def wait(self, seconds: float | None = None) -> bool:
        """Wait for a change or a delta. False if `seconds` passed first."""
        deadline = None if seconds is None else time.monotonic() + seconds
        while not self._changed and not self.deltas:
            # An alarm is left running when something comes, since one for each token is dear.
            if deadline is not None and self._alarm is None:
                if (left := deadline - time.monotonic()) <= 0:
                    return False
                self._alarm = asyncio.get_running_loop().call_later(left, self._ring)
            self._wake.clear()
            await self._wake.wait()
        return True

    async def wait_for_delta(self, until: asyncio.Future[Any]) -> bool:
        """Wait for a delta. Returns False once `until` is done."""

        def wake(_: object) -> None:
            self._wake.set()

        until.add_done_callback(wake)
        while not (self.deltas or until.done()):
            self._wake.clear()
            await self._wake.wait()
        until.remove_done_callback(wake)
        return not until.done()

    def _ring(self) -> None:
        self._alarm = None
        self._wake.set()


class Notifier:
    """Wakes the subscribers of a session, whether this server wrote to it or another did."""

    def __init__(self) -> None:
        self.closed = False
        self._subscriptions: dict[str, set[Subscription]] = {}
        self._versions: dict[str, Version] = {}
        self._writes_seen = 0

    @contextmanager
    def subscribe(
        self, key: str, wants_deltas: bool = False, wants_results: bool = True
    ) -> Iterator[Subscription]:
        """Hear of a session for as long as the block lasts. It starts with a change pending."""
        subscription = Subscription(wants_deltas, wants_results)
        self._subscriptions.setdefault(key, set()).add(subscription)
        try:
            yield subscription
        finally:
            self._subscriptions[key].remove(subscription)
            if not self._subscriptions[key]:
                del self._subscriptions[key]

    def is_followed(self, key: str) -> bool:
        """Return whether anyone is waiting for a session's results."""
        return any(each.wants_results for each in self._subscriptions.get(key, ()))

    def notify(self, key: str) -> None:
        """Tell a session's subscribers to read the store again."""
        for subscription in self._subscriptions.get(key, ()):
            subscription.notify()

    def notify_of_result(self, key: str, event: int) -> None:
        """Report a write that added this one event, so that the next poll need not."""
        if (known := self._versions.get(key)) and known[0] == event - 1:
            self._versions[key] = event, *known[1:]
        for subscription in self._subscriptions.get(key, ()):
            if subscription.wants_results:
                subscription.notify()

    def publish(self, key: str, delta: Text) -> None:
        """Give a delta to a session's subscribers."""
        for subscription in self._subscriptions.get(key, ()):
            subscription.offer(delta)

    async def poll(self, database: Database) -> None:
        """Notice what other servers wrote, with one query for all subscribers."""
        if not database.is_shared and database.writes == self._writes_seen:
            return
        keys, writes = list(self._subscriptions), database.writes
        versions = await database.read(lambda tx: tx.versions(keys)) if keys else {}
        for key in keys:
            if key not in versions or versions[key] != self._versions.get(key):
                self.notify(key)
        self._versions, self._writes_seen = versions, writes

    def close(self) -> None:
        """Wake every subscriber, so that it finds the server stopping."""
        self.closed = True
        for key in self._subscriptions:
            self.notify(key)
