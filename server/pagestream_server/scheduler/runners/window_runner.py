"""Reads a session in windows of pages, each of which may start from the tail of the one before."""

import asyncio
import logging
import time
from collections import deque
from collections.abc import Coroutine
from typing import Any

from msgspec.structs import replace

from pagestream.reasons import MISMATCH
from pagestream_engine.protocol import EngineError, PageText, WindowEnd
from pagestream_server.document.page import check
from pagestream_server.fair_queue import Cost
from pagestream_server.metrics import Metrics
from pagestream_server.scheduler import planner
from pagestream_server.scheduler.admission import TextForecast, window_cost
from pagestream_server.scheduler.backend import Backend
from pagestream_server.scheduler.image_buffer import ImageBuffer
from pagestream_server.scheduler.lease import Lease
from pagestream_server.scheduler.planner import Hold, Policy, Queue, Render
from pagestream_server.scheduler.reservation import any_of
from pagestream_server.scheduler.runners.runner import NewBuffer, Runner, State
from pagestream_server.scheduler.runners.tail_saver import TailSaver
from pagestream_server.scheduler.window_request import WindowRequest
from pagestream_server.sessions.checkpoint import Plan, Position

log = logging.getLogger(__name__)

# A retracted window is replayed with room for its worst case, and then with the engine to itself.
_MAX_REPLAYS = 2


class WindowRunner(Runner):
    """Runs a session on an engine that writes markup. At most two windows are in flight."""

    _pages: ImageBuffer

    def __init__(
        self,
        backend: Backend,
        new_buffer: NewBuffer,
        metrics: Metrics,
        lease: Lease,
        draining: asyncio.Event,
    ) -> None:
        super().__init__(backend, new_buffer, metrics, lease, draining)
        checkpoint, self._options = lease.checkpoint, lease.options
        self._carries = lease.options.carries(self._info)
        self._saver = TailSaver(backend.tails, lease)
        self._replay = deque(checkpoint.plans)
        # Where the next window starts.
        self._cursor = checkpoint.base if checkpoint.plans else checkpoint.rewind(checkpoint.base)
        # The planner's last answer, and when the wait for a lookahead page ends.
        self._step: Plan | Hold = Hold.WAIT
        self._linger_until: float | None = None
        self._text = TextForecast()
        # How often the oldest window has been retracted.
        self._retractions = 0

    def _background(self) -> list[Coroutine[Any, Any, None]]:
        return [*super()._background(), self._saver.run()]

    def _close(self) -> None:
        super()._close()
        self._saver.close()

    async def _next_state(self) -> State:
        lingered = self._linger_until is not None and time.monotonic() >= self._linger_until
        self._step = await self._plan(lingered)
        if isinstance(self._step, Plan):
            self._linger_until = None
            return State.READ
        self._cancel_requests()
        if self._is_done():
            return State.COMPLETE
        if self._draining.is_set():
            return State.DRAIN
        if self._due():
            return State.REVISE
        if self._step is Hold.LINGER or not self._saver.settled.is_set():
            return State.WAIT
        return State.PARK

    async def _wait(self) -> None:
        if self._step is Hold.LINGER:
            self._linger_until = self._linger_until or time.monotonic() + self._options.linger
            await any_of(self._draining, self._news, seconds=self._linger_until - time.monotonic())
        else:
            await any_of(self._news, self._saver.settled)

    async def _quiesce(self) -> None:
        self._cancel_requests()
        await self._saver.settled.wait()

    # Planning

    def _policy(self, early: bool) -> Policy:
        if self._checkpoint.crashes or (self._info.carries and not self._carries):
            return Policy(size=1, fixed=False, lookahead=False)
        window = self._options.window
        return Policy(window or self._info.auto_window, early or window > 0, self._info.lookahead)

    def _cost(self, pages: int, first: int, last: int) -> Cost:
        """What a window of so many pages holds, if it is shown those from `first` to `last`."""
        if self._checkpoint.crashes or self._retractions == _MAX_REPLAYS:
            return self._backend.admission.capacity
        text = self._info.page_cap if self._retractions else self._text.tokens
        sizes = self._pages.sizes(first, last)
        return window_cost(self._info, self._options.mode, pages, sizes, text)

    def _cost_with(self, pages: int, last: int) -> Cost:
        """A window that is sent early brings its images at once, but its KV only in its turn."""
        cost = self._cost(pages, self._cursor.previous or self._cursor.page, last)
        for request in self._requests:
            ahead = self._cost(len(request.plan.pages), request.images[0], request.images[-1])
            cost = Cost(max(cost.slots, ahead.slots), cost.memory + ahead.memory, cost.places)
        return cost

    async def _plan(self, lingered: bool = False, early: bool = False) -> Plan | Hold:
        """The next window, with the room for it. Nothing is rendered before it is admitted."""
        while not self._draining.is_set():
            self._news.clear()
            if not self._replay:
                # A replay can end before blank pages that were delivered after its last window.
                page = max(self._cursor.page, self._checkpoint.delivered.page)
                self._cursor = replace(self._cursor, page=page)
            first = self._cursor.page
            self._session, barrier = await self._lease.check_with_barrier(first)
            if self._due():
                break
            policy = self._policy(early)
            if self._checkpoint.must_fail(first):
                await self._pages.prepare([first])
                self._pages.fail_page(first)
            queue = Queue(first, self._session.page_count, barrier, self._pages.readable)
            step = self._replay[0] if self._replay else planner.plan(queue, policy, lingered)
            if isinstance(step, Hold) or self._is_done():
                return step if isinstance(step, Hold) else Hold.WAIT
            if not step.pages:
                assert isinstance(step, Plan)
                return step
            queued = (barrier or queue.last) - first + 1
            if isinstance(step, Plan):
                cost = self._cost_with(len(step.pages), step.lookahead or step.last)
            else:
                cost = self._cost_with(min(queued, policy.size), step.pages[-1])
            if not self._reservation.covers(cost):
                if early:
                    return Hold.WAIT
                self._cancel_requests()
                await self._reservation.acquire(cost, self._draining, self._saver.settled)
            elif isinstance(step, Render):
                await self._pages.prepare(step.pages)
            else:
                return step
        return Hold.WAIT

    # Reading

    async def _submit(self, plan: Plan, after: WindowRequest | None = None) -> None:
        session = self._session
        is_last = session.state == "finishing" and plan.last >= session.page_count
        request = WindowRequest(self._backend, self._lease, self._cursor, plan, is_last)
        self._requests.append(request)
        self._cursor = request.end
        if self._replay:
            self._replay.popleft()
        await self._pages.prepare(request.images)
        readable = self._pages.readable
        if request.overlap and not readable[request.overlap]:
            request.overlap = None
        # A file can be lost, and a newer release can find a page blank, before a replay.
        if not all(readable[number] for number in request.images):
            request.reject("a page of the window is no longer one for the model")
            return
        if (
            request.start.tail
            and not after
            and not await self._backend.tails.fetch(request.start.tail)
        ):
            request.reject("the tail is missing from the blob store")
            return
        if not after:
            await self._backend.engine.wait_until_alive()
        self._checkpoint.start_window(plan, replayable=self._carries)
        await self._lease.save()
        request.submit(self._pages, alone=not self._carries and len(plan.pages) == 1, after=after)

    async def _send_early(self, request: WindowRequest, ended: asyncio.Event) -> None:
        """Send the next window while this one decodes, once it is settled and nobody waits."""
        while not (ended.is_set() or self._backend.admission.contended or self._checkpoint.crashes):
            if self._carries and request.end.tail is None:
                return
            async with self._reservation.sending:
                step = await self._plan(early=True)
                if isinstance(step, Plan) and step.pages:
                    if not (ended.is_set() or self._backend.admission.contended):
                        await self._submit(step, after=request)
                    return
            if isinstance(step, Hold):
                await self._render_ahead()
                await any_of(ended, self._news)
            else:
                self._cursor = self._cursor.after(step, None)

    async def _render_ahead(self) -> None:
        """The next auto window takes what has come by then, so it need not wait for rendering."""
        if not (self._options.window or self._draining.is_set()):
            first, size = self._cursor.page, self._policy(early=True).size
            await self._pages.prepare(range(first, min(first + size, self._session.page_count + 1)))

    async def _read(self) -> None:
        """Read a window, and then those that are sent early behind it."""
        plan = self._step
        assert isinstance(plan, Plan)
        if plan.pages:
            await self._submit(plan)
        else:
            self._cursor = self._cursor.after(plan, None)
        while self._requests:
            request, ended = self._requests[0], asyncio.Event()
            sending = asyncio.create_task(self._send_early(request, ended))
            try:
                outcome = await self._collect(request)
                ended.set()
                await sending
            finally:
                sending.cancel()
            await self._settle(request, outcome)
        self._cancel_requests()
        if not self._draining.is_set():
            await self._deliver_unread(self._cursor.page - 1)
            self._forget_before(self._cursor)

    async def _collect(self, request: WindowRequest) -> WindowEnd | EngineError:
        is_shifted = False
        while isinstance(outcome := await request.next(), PageText):
            number = request.plan.pages[outcome.offset]
            looped = outcome.looped or outcome.surplus
            request.tainted = looped or is_shifted
            self._text.add(outcome.tokens)
            if number < self._checkpoint.delivered.page:
                continue
            await self._deliver_unread(number - 1)
            result = await self._pages.read_as(number, outcome)
            result.context = request.context
            result.lookahead = number != request.plan.pages[-1] or bool(request.plan.lookahead)
            result.lookahead &= self._info.lookahead
            result.attempt = self._checkpoint.attempts[number]
            check(result, self._pages.glyphs(number))
            await self._pages.checks.verify(result)
            if result.reason == MISMATCH:
                request.tainted = is_shifted = True
            best = await self._single.retry(self._pages, result)
            await self._deliver(best, True, looped)
        return outcome

    async def _deliver_unread(self, last: int) -> None:
        """Deliver the pages up to `last` that no window holds: blank, failed or inserted ones."""
        while (number := self._checkpoint.delivered.page) <= last:
            await self._pages.prepare([number])
            await self._deliver(await self._single.read(self._pages, number), in_window=False)

    def _forget_before(self, position: Position) -> None:
        still_seen = position.previous if self._info.needs_previous else None
        self._pages.forget_before(position.page, but=still_seen)

    async def _settle(self, request: WindowRequest, outcome: WindowEnd | EngineError) -> None:
        checkpoint = self._checkpoint
        if (
            isinstance(outcome, WindowEnd)
            and outcome.retracted
            and self._retractions < _MAX_REPLAYS
        ):
            self._replay_retracted()
            return
        self._retractions = 0
        if isinstance(outcome, WindowEnd) and not outcome.shortfall:
            self._metrics.window_done(request.context)
        if isinstance(outcome, EngineError):
            log.error(
                "session %s: %s; its pages will be read one by one", self._session.id, outcome
            )
            checkpoint.record_crash()
            await self._rewind(request.start)
        elif request.tainted and self._carries:
            # The next window starts fresh.
            await self._rewind(checkpoint.delivered)
        elif outcome.shortfall or (request.end.tail and not outcome.tail_written):
            why = outcome.shortfall or "the engine left no tail"
            log.warning("session %s: %s; going on without it", self._session.id, why)
            if request.start.tail is None and checkpoint.delivered.index == request.start.index:
                # There was no tail to lose, so the same window would only fail again.
                checkpoint.record_crash()
            await self._rewind(checkpoint.delivered)
        else:
            await self._deliver_unread(request.plan.last)
            if request.end.tail:
                self._saver.offer(request.end)
            self._requests.popleft().close()
            checkpoint.end_window(self._requests[0].plan if self._requests else None)
            self._backend.tails.discard_sessions([self._lease.key], keep=request.end.tail)
            self._forget_before(request.end)
            if self._draining.is_set():
                self._cancel_requests()

    def _replay_retracted(self) -> None:
        """Send the same windows again from the same tail, so that the text is the same too."""
        self._metrics.window_retracted()
        self._retractions += 1
        self._cursor = self._requests[0].start
        self._replay.extendleft(request.plan for request in reversed(self._requests))
        self._cancel_requests()
        self._checkpoint.end_window(None)

    async def _rewind(self, start: Position) -> None:
        self._cancel_requests()
        self._replay.clear()
        self._checkpoint.end_window(None)
        self._cursor = self._checkpoint.rewind(start)
        await self._lease.save()
