"""Asks the engine and the store how they are, for the probes and the metrics."""

import asyncio
import time
from collections.abc import Awaitable
from contextlib import suppress
from typing import TypeVar

from pagestream_engine.protocol import EngineError
from pagestream_server.api.health import Health
from pagestream_server.errors import StoreError
from pagestream_server.metrics import Metrics
from pagestream_server.scheduler.backend import ManagedEngine
from pagestream_server.scheduler.backends import Backends
from pagestream_server.store.blobs import Blobs
from pagestream_server.store.database import Database

T = TypeVar("T")

_STORE_SECONDS = 10.0


class EngineMonitor:
    """Polls the engine, which is live if its decoding loop has answered within `timeout`."""

    def __init__(
        self, engine: ManagedEngine, health: Health, metrics: Metrics, timeout: float
    ) -> None:
        self._engine, self._health, self._metrics, self._timeout = engine, health, metrics, timeout
        self._answered = time.monotonic()

    async def poll(self) -> None:
        """Update the liveness probe and the gauges of KV."""
        try:
            usage = await asyncio.wait_for(self._engine.usage(), self._timeout)
        except (EngineError, TimeoutError):
            self._metrics.kv.clear()
        else:
            self._answered = time.monotonic()
            used = usage.total_slots - usage.free_slots
            self._metrics.kv.set(kv_slots_used=used, kv_slots=usage.total_slots)
        await self._health.set_live(time.monotonic() - self._answered < self._timeout)


class StoreMonitor:
    """Polls the two parts of the store, and reports whether each answers."""

    def __init__(self, metrics: Metrics) -> None:
        self._metrics = metrics

    async def poll_database(self, database: Database, backends: Backends) -> None:
        """Count the work that waits for this server's engines."""
        roster = backends.roster
        asking = database.read(lambda tx: tx.census(roster))
        if (census := await self._answer("database", asking)) is None:
            self._metrics.census.clear()
        else:
            self._metrics.census.set(**census._asdict())

    async def poll_blobs(self, blobs: Blobs) -> None:
        """Ask whether the blob store answers, and has the bucket."""
        await self._answer("blobs", blobs.ping())

    async def _answer(self, part: str, question: Awaitable[T]) -> T | None:
        up, asking = self._metrics.store_up.labels(part), asyncio.ensure_future(question)
        try:
            # A question holds a thread until it is answered, so a late one is not asked again.
            await asyncio.wait([asking], timeout=_STORE_SECONDS)
            if not asking.done():
                up.set(0)
            with suppress(StoreError):
                answer = await asking
                up.set(1)
                return answer
            up.set(0)
            return None
        finally:
            asking.cancel()
