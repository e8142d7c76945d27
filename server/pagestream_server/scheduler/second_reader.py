"""Lends the pipeline engine to the sessions of a model, without holding up their renders."""

import asyncio
import logging
import time
from collections import defaultdict
from collections.abc import Collection
from contextlib import AbstractAsyncContextManager
from dataclasses import replace
from pathlib import Path
from typing import Any

from pagestream_engine.protocol import EngineError
from pagestream_page.inputs import InputFile, UnreadableError
from pagestream_page.models import ModelError
from pagestream_page.options import Extent, RenderOptions
from pagestream_page.results import Reading
from pagestream_server.fair_queue import Cost, FairQueue, Requester
from pagestream_server.pipeline.engine import NAME, Pipeline
from pagestream_server.scheduler.backends import Backends
from pagestream_server.scheduler.pace import Pace

log = logging.getLogger(__name__)


class SecondReader:
    """Reads a model's images with the recognisers, and times how long each model waits for that."""

    def __init__(self, backends: Backends, pipeline: Pipeline, is_wanted: bool) -> None:
        self.is_wanted = is_wanted
        self._backends, self._pipeline = backends, pipeline
        # One worker is left free of checks, so that a render need not wait for one to end.
        self._places = max(pipeline.jobs.pool.size - 1, 1)
        self._queue = FairQueue(Cost(places=self._places), lanes=0)
        self._unfinished: set[asyncio.Task[Any]] = set()
        self._paces: dict[str, Pace] = defaultdict(lambda: Pace(time.monotonic()))
        self._timers: set[asyncio.Task[None]] = set()
        self._has_warned = False

    def may_skip(self, engine: str, who: Requester, document_pages: int) -> bool:
        """Return whether the next page of a document that this engine reads is to go unchecked."""
        return self._paces[engine].may_skip(
            time.monotonic(),
            document_pages=document_pages,
            is_urgent=who.urgent,
            has_room=len(self._unfinished) < self._places,
        )

    def expect(self, reading: asyncio.Task[Any]) -> None:
        """Count a page's reading as under way, from before its task first runs."""
        self._unfinished.add(reading)
        reading.add_done_callback(self._unfinished.discard)

    def follow(
        self, engine: str, request: asyncio.Task[None], readings: Collection[asyncio.Task[Any]]
    ) -> None:
        """Time a request to an engine, and then its wait for the second readings of its pages."""
        timer = asyncio.create_task(self._time(self._paces[engine], request, readings))
        self._timers.add(timer)
        timer.add_done_callback(self._timers.discard)

    async def _time(
        self, pace: Pace, request: asyncio.Task[None], readings: Collection[asyncio.Task[Any]]
    ) -> None:
        pace.count(time.monotonic(), reading=1)
        await asyncio.wait([request])
        pace.count(time.monotonic(), reading=-1)
        # A wait for the recognisers to be downloaded and loaded is no shortage of cores.
        if readings and self._backends.peek(NAME):
            pace.count(time.monotonic(), waiting=1)
            await asyncio.wait(readings)
            pace.count(time.monotonic(), waiting=-1)

    async def read(self, who: Requester, image: str, language: str, extent: Extent) -> Reading:
        """Read an image that was rendered for a model. Raises EngineError if that fails."""
        backend = await self._backends.get(NAME)
        options = self._pipeline.options(RenderOptions(is_prepared=True), language)
        options = replace(options, extent=extent)
        # A region model cannot begin without a page's blocks, so they are no mere check.
        queue = backend.admission if extent == "blocks" else self._queue
        try:
            async with queue.holding(who, Cost()):
                return await self._pipeline.jobs.read(who, InputFile(Path(image)), 0, options)
        except ModelError as error:
            raise EngineError(str(error)) from None
        except UnreadableError as error:
            raise EngineError(f"the recognisers cannot read a page, as {error.cause}") from None

    def turn(self, who: Requester) -> AbstractAsyncContextManager[None]:
        """Wait for a worker that may do a check, and hold it for the block."""
        return self._queue.holding(who, Cost())

    def warn(self, error: Exception) -> None:
        """Log, once, why pages go unchecked. Each page's result says so too."""
        if not self._has_warned:
            log.warning("pages are not checked by a second reader, since %s", error)
        self._has_warned = True
