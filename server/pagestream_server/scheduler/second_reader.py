"""Lends the pipeline engine to the sessions of a model, within a budget of CPU time."""

import asyncio
import logging
import time
import uuid
from contextlib import aclosing, suppress

from pagestream_engine.cores import cores
from pagestream_engine.protocol import EngineError, PageText, Window
from pagestream_page.geometry import Recognition
from pagestream_server.fair_queue import Cost, Requester
from pagestream_server.scheduler.backends import Backends

log = logging.getLogger(__name__)

ENGINE = "pipeline"
# Of all the cores' time. So it costs under a fifth of the pages, even if the model shares them.
_SHARE = 1 / 7
# It saves up for so many seconds, since a batch of pages can end together.
_SAVED_SECONDS = 180
# What a page is taken to cost, until some have been read.
_FIRST_GUESS = 2.0
_RESTART_SECONDS = 5


class SecondReader:
    """Reads pages with the line recogniser, and counts the seconds that this may take."""

    def __init__(self, backends: Backends, is_wanted: bool) -> None:
        # Although it may fail to start.
        self.exists = is_wanted and ENGINE in backends
        self._backends, self._cores = backends, cores()
        self._credit, self._counted_at, self._usual = 0.0, time.monotonic(), _FIRST_GUESS
        self._reading = 0
        self._has_warned = False

    @property
    def is_idle(self) -> bool:
        """Whether it has a core that reads nothing."""
        return self._reading < self._cores

    def afford(self) -> bool:
        """Set the time for a whole page aside, if the budget has any left."""
        now, rate = time.monotonic(), _SHARE * self._cores
        self._credit = min(self._credit + rate * (now - self._counted_at), rate * _SAVED_SECONDS)
        self._counted_at = now
        if can := self._credit > 0:
            self._credit -= self._usual
        return can

    async def read(
        self, who: Requester, image: str, language: str, sample: bool = False
    ) -> Recognition:
        """Read an image, or a few lines of it. Raises EngineError if that cannot be done."""
        self._reading += 1
        try:
            return await self._read(who, image, language, sample)
        finally:
            self._reading -= 1

    async def _read(self, who: Requester, image: str, language: str, sample: bool) -> Recognition:
        backend = await self._backends.get(ENGINE)
        window = Window(
            id=uuid.uuid4().hex, mode="", index=0, pages=[image], language=language, sample=sample
        )
        async with backend.admission.holding(who, Cost()):
            with suppress(TimeoutError):
                await asyncio.wait_for(backend.engine.wait_until_alive(), _RESTART_SECONDS)
            started, sharing = time.monotonic(), max(self._reading / self._cores, 1)
            async with aclosing(backend.engine.relay(window, lambda _: None)) as events:
                event = await anext(events)
        if not (isinstance(event, PageText) and event.recognition):
            raise EngineError(getattr(event, "shortfall", ""))
        if not sample:
            self._usual += ((time.monotonic() - started) / sharing - self._usual) / 4
        return event.recognition

    def warn(self, error: Exception) -> None:
        """Log, once, why pages go unchecked. Each page's result says that it did."""
        if not self._has_warned:
            log.warning("pages are not checked by a second reader, since %s", error)
        self._has_warned = True
