"""Takes one session's queued pages through the engine, for as long as it has any.

A runner starts from the checkpoint alone. So waking an idle session, adopting one from a drained
server and recovering from a crash are the same path.
"""

import asyncio
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Coroutine
from enum import Enum, auto
from typing import Any

from pagestream.v1.document_pb2 import Page
from pagestream_server.metrics import Metrics
from pagestream_server.scheduler.backend import Backend
from pagestream_server.scheduler.lease import Lease
from pagestream_server.scheduler.page_buffer import PageBuffer
from pagestream_server.scheduler.reservation import Reservation
from pagestream_server.scheduler.runners.revise import revise
from pagestream_server.scheduler.runners.single_page import SinglePageReader
from pagestream_server.scheduler.window_request import WindowRequest
from pagestream_server.store.records import SessionRecord

NewBuffer = Callable[[Backend, Lease], PageBuffer]


class State(Enum):
    """Names what a runner does next. The last three end its run."""

    # Send new pages to the engine.
    READ = auto()
    # Read a page that has a result again, for a retry or a rescan.
    REVISE = auto()
    # Wait for work that is under way, or for a lookahead page.
    WAIT = auto()
    # Nothing can be done without more input, so give the lease up.
    PARK = auto()
    # The server is stopping, or it is another engine's turn, so leave the session.
    DRAIN = auto()
    # Every page of a finished session has its result.
    COMPLETE = auto()


class Runner(ABC):
    """Drives a session through the states. A subclass chooses each, and says how pages are read."""

    def __init__(
        self,
        backend: Backend,
        new_buffer: NewBuffer,
        metrics: Metrics,
        lease: Lease,
        draining: asyncio.Event,
    ) -> None:
        self._backend, self._metrics, self._lease, self._draining = (
            backend,
            metrics,
            lease,
            draining,
        )
        self._info = backend.info
        self._session, self._checkpoint = lease.session, lease.checkpoint
        # Pages that are read again have a buffer of their own, since a rescan is another image.
        self._pages, self._revised = new_buffer(backend, lease), new_buffer(backend, lease)
        # The windows in flight, oldest first.
        self._requests: deque[WindowRequest] = deque()
        self._reservation = Reservation(backend.admission, lease, self._requests)
        self._single = SinglePageReader(backend, metrics, lease, self._reservation)
        self._tasks = asyncio.TaskGroup()
        # Set when there may be something new to do.
        self._news = asyncio.Event()

    @abstractmethod
    async def _next_state(self) -> State:
        """Load the session, and choose what to do. It is not called while draining."""

    @abstractmethod
    async def _read(self) -> None:
        """Carry out READ."""

    @abstractmethod
    async def _wait(self) -> None:
        """Carry out WAIT."""

    @abstractmethod
    async def _quiesce(self) -> None:
        """Before a hand-over, let the work that is under way become durable."""

    def _background(self) -> list[Coroutine[Any, Any, None]]:
        return [self._watch(), self._show_outages()]

    def _close(self) -> None:
        self._cancel_requests()
        self._pages.close()
        self._revised.close()

    async def run(self) -> SessionRecord | None:
        """Read until there is nothing to do. Returns the session if this completed it."""
        try:
            async with self._tasks:
                background = [self._tasks.create_task(job) for job in self._background()]
                last = await self._run_states()
                for task in background:
                    task.cancel()
            return await self._lease.complete() if last is State.COMPLETE else None
        except ExceptionGroup as errors:
            raise errors.exceptions[0] from None
        finally:
            self._close()

    async def _choose_state(self) -> State:
        if self._draining.is_set():
            return State.DRAIN
        state = await self._next_state()
        is_our_turn = self._session.guest == self._lease.session.guest
        return state if is_our_turn or state is State.COMPLETE else State.DRAIN

    async def _run_states(self) -> State:
        while True:
            match state := await self._choose_state():
                case State.READ:
                    await self._read()
                case State.REVISE:
                    number, ticket = self._due()[0]
                    page = await revise(self._lease, self._single, self._revised, number, ticket)
                    self._metrics.page_done(page, None)
                case State.WAIT:
                    await self._wait()
                case State.PARK:
                    if await self._lease.release_if_idle(self._session.work_version):
                        return state
                case State.DRAIN:
                    await self._quiesce()
                    await self._lease.hand_over()
                    return state
                case State.COMPLETE:
                    return state

    async def _watch(self) -> None:
        """Raises as soon as the session is cancelled, deleted or taken over."""
        seen = self._session.work_version
        with self._lease.subscribe() as subscription:
            while await subscription.wait():
                subscription.take_change()
                if (version := (await self._lease.check()).work_version) != seen:
                    seen = version
                    self._news.set()

    async def _show_outages(self) -> None:
        shown = self._session.waiting
        while True:
            changed = self._backend.outage_changed
            if shown != (shown := self._backend.outage):
                await self._lease.say_waiting(shown)
            await changed.wait()

    def _is_done(self) -> bool:
        session = self._session
        all_read = self._checkpoint.delivered.page > session.page_count and not session.rereads
        return session.state == "finishing" and all_read

    def _due(self) -> list[tuple[int, int]]:
        """The pages that have a result and are to be read again, in order, with their tickets."""
        session = self._session
        asked = (
            (int(page), ticket)
            for page, ticket in session.rereads.items()
            if session.reread_engines.get(page, "") == session.guest
        )
        return sorted(due for due in asked if due[0] < self._checkpoint.delivered.page)

    async def _deliver(self, page: Page, in_window: bool, looped: bool = False) -> None:
        await self._lease.deliver(page, in_window, looped, self._pages.fingerprint(page))
        self._metrics.page_done(page, self._pages.waited(page.number))

    def _cancel_requests(self) -> None:
        """Stop the windows in flight, and give their room back."""
        while self._requests:
            self._requests.pop().close()
        self._reservation.release()
