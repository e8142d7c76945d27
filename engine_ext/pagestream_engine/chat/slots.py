"""Limits the requests that a model server has at once."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager


class Slots:
    """Lets up to `total` requests be in flight, in their order of arrival."""

    def __init__(self, total: int) -> None:
        self.total = total
        self.in_flight = 0
        self._free = asyncio.Semaphore(total)
        # Nobody overtakes a request that is waiting for all the slots.
        self._queue = asyncio.Lock()

    @asynccontextmanager
    async def take(self, alone: bool) -> AsyncIterator[None]:
        """Hold a slot, or with `alone` all of them."""
        async with AsyncExitStack() as held:
            async with self._queue:
                for _ in range(self.total if alone else 1):
                    await held.enter_async_context(self._free)
            self.in_flight += 1
            try:
                yield
            finally:
                self.in_flight -= 1
