"""Gives up on a request for which a model server has stopped writing."""

import asyncio
import itertools
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager


class Deadlines:
    """Allows each request to one server so many `seconds` between two signs of progress.

    A request that has not begun may be in the server's queue, so an older one's progress counts.
    """

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        # When each request under way last made progress, oldest request first.
        self._heard: dict[int, float] = {}
        self._tickets = itertools.count()

    @asynccontextmanager
    async def watch(self) -> AsyncIterator[Callable[[], None]]:
        """Yield the function that reports a request's progress. Raises TimeoutError on a stall."""
        ticket, loop = next(self._tickets), asyncio.get_running_loop()
        self._heard[ticket] = loop.time()
        oldest_that_counts = 0
        alarm: asyncio.TimerHandle

        def advance() -> None:
            nonlocal oldest_that_counts
            oldest_that_counts = ticket
            self._heard[ticket] = loop.time()

        def check() -> None:
            nonlocal alarm
            last = max(at for n, at in self._heard.items() if oldest_that_counts <= n <= ticket)
            due = last + self._seconds
            if due > loop.time():
                alarm = loop.call_at(due, check)
            else:
                limit.reschedule(due)

        alarm = loop.call_later(self._seconds, check)
        try:
            async with asyncio.timeout(None) as limit:
                yield advance
        finally:
            alarm.cancel()
            heard = self._heard.pop(ticket)
            if later := next((n for n in self._heard if n > ticket), None):
                self._heard[later] = max(self._heard[later], heard)
