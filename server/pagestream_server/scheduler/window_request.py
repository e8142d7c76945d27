"""One window in the engine."""

import asyncio
import itertools
import random
import uuid
from collections import Counter
from collections.abc import Sequence
from contextlib import aclosing

from msgspec.structs import replace

from pagestream.v1 import document_pb2 as pb
from pagestream_engine.protocol import (
    Crop,
    Delta,
    EngineError,
    PageText,
    TryLaterError,
    Window,
    WindowEnd,
)
from pagestream_server.scheduler.backend import Backend
from pagestream_server.scheduler.image_buffer import ImageBuffer
from pagestream_server.scheduler.lease import Lease
from pagestream_server.sessions.checkpoint import Plan, Position
from pagestream_server.store.blobs import tail_name
from pagestream_server.streams.notifier import Text

# In seconds, between two tries during an outage.
_FIRST_PAUSE, _LONGEST_PAUSE = 0.5, 10


class WindowRequest:
    """Sends one window to the engine, and pins its tails until it is closed.

    Deltas go straight to readers. Results queue for the runner, so the store never stalls decoding.
    An outage is waited out here, however long it takes.
    """

    def __init__(
        self, backend: Backend, lease: Lease, start: Position, plan: Plan, is_last: bool
    ) -> None:
        self._backend, self._lease = backend, lease
        self.id = uuid.uuid4().hex
        self.start, self.plan = start, plan
        info = backend.info
        carries = lease.options.carries(info)
        tail = tail_name(lease.key, lease.epoch, plan.last) if carries and not is_last else None
        self.end = start.after(plan, tail)
        self.overlap = start.previous if carries and start.tail is None else None
        self.previous = start.previous if info.needs_previous and start.tail else None
        # Its last page looped, or its pages are shifted, so its tail must not be carried on.
        self.tainted = False
        self._tails = [name for name in (start.tail, tail) if name]
        for name in self._tails:
            backend.tails.pin(name)
        self._outcomes: asyncio.Queue[PageText | WindowEnd | EngineError] = asyncio.Queue()
        self._written: Counter[int] = Counter()
        self._task: asyncio.Task[None] | None = None

    @property
    def context(self) -> pb.PageContext.ValueType:
        """What its pages are read with: a tail, the page before, or nothing."""
        if self.start.tail:
            return pb.PAGE_CONTEXT_CARRIED
        return pb.PAGE_CONTEXT_REBUILT if self.overlap else pb.PAGE_CONTEXT_FRESH

    @property
    def images(self) -> list[int]:
        """The numbers of all the pages that the model is shown."""
        seen = self.overlap, self.previous, *self.plan.pages, self.plan.lookahead
        return [page for page in seen if page]

    @property
    def may_shift(self) -> bool:
        """Whether text could be given to the wrong page, if the model skipped one."""
        return self._backend.info.counts_markers and len(self.images) > 1

    def submit(
        self,
        pages: ImageBuffer,
        *,
        alone: bool,
        after: "WindowRequest | None" = None,
        retry: int = 0,
        part: str | None = None,
        written: int = 0,
        regions: Sequence[Crop] = (),
    ) -> None:
        """Start reading. With `after`, it is sent early, behind the window that writes its tail.

        With `part`, it reads that image of its one page, of which so much has been `written`.
        """
        self._written[self.plan.pages[0]] = written

        def tail(name: str | None) -> str | None:
            return str(self._backend.tails.path(name)) if name else None

        window = Window(
            id=self.id,
            mode=self._lease.options.mode,
            index=self.start.index,
            pages=[part or pages.image(number) for number in self.plan.pages],
            lookahead=pages.image(self.plan.lookahead) if self.plan.lookahead else None,
            overlap=pages.image(self.overlap) if self.overlap else None,
            previous=pages.image(self.previous) if self.previous else None,
            tail_in=tail(self.start.tail),
            tail_out=tail(self.end.tail),
            after=after.id if after else None,
            # A retry is believed only if the model is sure enough of it.
            confidence=self._lease.options.confidence or retry > 0,
            retry=retry,
            alone=alone,
            priority=self._backend.admission.priority(self._lease.requester),
            regions=list(regions),
        )
        unread = (page for page in self.plan.pages if page in self._lease.checkpoint.attempts)
        self._task = asyncio.create_task(self._run(window))
        pages.checks.begin(unread, self.may_shift, self._task)

    def reject(self, why: str) -> None:
        """End without reaching the engine."""
        self._outcomes.put_nowait(WindowEnd(shortfall=why))

    async def _run(self, window: Window) -> None:
        backend = self._backend
        for deferred in itertools.count():
            try:
                relayed = backend.decoder.relay(replace(window, deferred=deferred), self._publish)
                async with aclosing(relayed) as events:
                    async for event in events:
                        assert not isinstance(event, Delta)
                        backend.report_outage("")
                        self._outcomes.put_nowait(event)
                return
            except TryLaterError as error:
                backend.report_outage(str(error))
                pause = min(_FIRST_PAUSE * 2 ** min(deferred, 8), _LONGEST_PAUSE)
                await asyncio.sleep(max(error.seconds, pause * random.uniform(0.75, 1.25)))
                await backend.engine.wait_until_alive()
                self._begin_again()
            except EngineError as error:
                self._outcomes.put_nowait(error)
                return

    def _begin_again(self) -> None:
        """A new attempt tells readers to drop what was written."""
        attempts = self._lease.checkpoint.attempts
        for page in (+self._written).keys() & attempts.keys():
            attempts[page] += 1
        self._written.clear()

    def _publish(self, delta: Delta) -> None:
        page = self.plan.pages[delta.offset]
        # A page that is only being replayed has no attempt.
        attempt = self._lease.checkpoint.attempts.get(page)
        # The page's next attempt must not get what a closed window still writes.
        if delta.text and attempt and self._task and not self._task.cancelling():
            text = Text(page, attempt, self._written[page], delta.text)
            self._lease.publish(text)
            self._backend.report_outage("")
        self._written[page] += len(delta.text)

    async def next(self) -> PageText | WindowEnd | EngineError:
        """Wait for the next page's text, or for how the window ended."""
        return await self._outcomes.get()

    async def wait_until_ended(self) -> None:
        """Wait until the engine has let go of the window."""
        if self._task is not None:
            await asyncio.wait([self._task])

    def close(self) -> None:
        """Stop the window if it is still running, and unpin its tails."""
        if self._task is not None:
            self._task.cancel()
        while self._tails:
            self._backend.tails.unpin(self._tails.pop())
