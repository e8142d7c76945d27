"""Reads a session's pages side by side, each by itself, and delivers them in order."""

import asyncio
from collections import deque

from pagestream_server.fair_queue import Cost
from pagestream_server.metrics import Metrics
from pagestream_server.scheduler.backend import Backend
from pagestream_server.scheduler.lease import Lease
from pagestream_server.scheduler.reservation import Reservation, any_of
from pagestream_server.scheduler.runners.runner import NewBuffer, Runner, State
from pagestream_server.scheduler.runners.single_page import SinglePageReader


class PageRunner(Runner):
    """Runs a session whose pages do not depend on each other, or a retry by another engine.

    A page holds its reservation while it is rendered, read and checked, so sessions alternate.
    """

    def __init__(
        self,
        backend: Backend,
        new_buffer: NewBuffer,
        metrics: Metrics,
        lease: Lease,
        draining: asyncio.Event,
    ) -> None:
        super().__init__(backend, new_buffer, metrics, lease, draining)
        self._next_page = self._checkpoint.delivered.page
        # The pages that have no result yet, in order, and the places that they hold or wait for.
        self._reading: deque[asyncio.Task[None]] = deque()
        self._reservations: set[Reservation] = set()
        self._idle = asyncio.Event()
        self._idle.set()

    def _close(self) -> None:
        for reservation in self._reservations:
            reservation.release()
        super()._close()

    async def _next_state(self) -> State:
        self._news.clear()
        self._session = await self._lease.check()
        # So many may go ahead of a slow page, and wait for it with their results.
        has_room = len(self._reading) < 2 * self._info.max_running
        if self._due():
            return State.REVISE
        if self._next_page <= self._session.page_count and has_room:
            return State.READ
        if self._reading:
            return State.WAIT
        return State.COMPLETE if self._is_done() else State.PARK

    async def _wait(self) -> None:
        await any_of(self._news, self._draining)

    async def _quiesce(self) -> None:
        await self._idle.wait()

    async def _read(self) -> None:
        self._reservations.add(reservation := Reservation(self._backend.admission, self._lease))
        await reservation.acquire(Cost(), self._draining, movable=self._idle)
        if self._draining.is_set():
            reservation.release()
            return
        before = self._reading[-1] if self._reading else None
        reading = self._read_page(self._next_page, reservation, before)
        self._reading.append(self._tasks.create_task(reading))
        self._next_page += 1
        self._idle.clear()

    async def _read_page(
        self, number: int, reservation: Reservation, before: asyncio.Task[None] | None
    ) -> None:
        await self._pages.prepare_alone(number)
        reader = SinglePageReader(self._backend, self._metrics, self._lease, reservation)
        page = await reader.read(self._pages, number)
        reservation.release()
        self._reservations.remove(reservation)
        if before:
            await asyncio.shield(before)
        await self._deliver(page, in_window=False)
        self._pages.forget_before(number + 1)
        self._reading.popleft()
        if not self._reading:
            self._idle.set()
        self._news.set()
