"""An engine as the scheduler sees it."""

import asyncio
import logging
from collections.abc import AsyncGenerator, Awaitable, Callable
from typing import Protocol, cast

from pagestream_engine.protocol import EngineInfo, Listener, Usage, Window, WindowEvent
from pagestream_server.scheduler.admission import queue_for, window_cost
from pagestream_server.store.tail_cache import TailCache

log = logging.getLogger(__name__)


class ManagedEngine(Protocol):
    """Lets the server start, watch and stop an engine."""

    @property
    def info(self) -> EngineInfo:
        """What the engine can do, once it has started."""

    async def usage(self) -> Usage:
        """Count its free and total KV slots and request rows."""

    async def start(self) -> None:
        """Start the engine, and wait until it has loaded its model."""

    async def close(self) -> None:
        """Stop the engine."""

    @property
    def alive(self) -> bool:
        """Whether it can take a window now."""

    async def wait_until_alive(self) -> None:
        """Wait out a restart."""

    async def supervise(self, on_health: Callable[[bool], Awaitable[None]]) -> None:
        """Restart it whenever it dies. Raises EngineError when that cannot help."""


class Decoder(Protocol):
    """Reads windows of pages, as every engine but the pipeline does."""

    def relay(self, window: Window, listener: Listener) -> AsyncGenerator[WindowEvent, None]:
        """Read a window, but hand its deltas to `listener`, which saves waking a task for each."""


class Backend:
    """Holds a started engine, its queue, and the tails that it writes.

    Its windows may fill `memory` bytes of shared memory.
    """

    def __init__(self, engine: ManagedEngine, tails: TailCache, retries: int, memory: int) -> None:
        self.engine, self.tails, self.retries = engine, tails, retries
        # Why it cannot read now, for people, and an event that is set when that changes.
        self.outage, self.outage_changed = "", asyncio.Event()
        self.admission = queue_for(self.info, memory)

    @property
    def info(self) -> EngineInfo:
        """What the engine can do."""
        return self.engine.info

    @property
    def decoder(self) -> Decoder:
        """The engine, for a runner that has windows for it."""
        return cast(Decoder, self.engine)

    def report_outage(self, why: str) -> None:
        """Say why the engine cannot read, or with "" that it can again."""
        if why != self.outage:
            if why and not self.outage:
                log.warning("pages are waiting, since %s", why)
            self.outage_changed.set()
            self.outage, self.outage_changed = why, asyncio.Event()

    @property
    def spare_sessions(self) -> int:
        """How many more sessions with the default options it could start on now."""
        info = self.info
        return self.admission.spare(window_cost(info, next(iter(info.modes)), info.auto_window))
