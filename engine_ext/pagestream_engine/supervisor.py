"""Keeps an engine process alive: notices death and hangs, and starts another."""

import asyncio
import logging
from collections.abc import AsyncGenerator, Awaitable, Callable, Sequence
from contextlib import aclosing

from pagestream_engine.child import WORKER, ChildEngine
from pagestream_engine.protocol import (
    EngineError,
    EngineInfo,
    EngineSettings,
    Listener,
    PageText,
    Usage,
    Window,
    WindowEvent,
)

log = logging.getLogger(__name__)

# An engine that keeps dying before it has read a page is broken, and only a new pod may help.
MAX_FRUITLESS_DEATHS = 5
PING_SECONDS = 1.0


class Supervisor:
    """Provides an `Engine` that outlives its processes. Windows in flight at a death fail."""

    def __init__(
        self, settings: EngineSettings, timeout: float, command: Sequence[str] = WORKER
    ) -> None:
        self._settings, self._timeout, self._command = settings, timeout, command
        self._child: ChildEngine | None = None
        self._replaced = asyncio.Event()
        self._fruitless_deaths = 0

    async def start(self) -> None:
        """Start an engine process and wait until it is ready. Raises `EngineError` if it fails."""
        self._child = await ChildEngine.start(self._settings, self._command)
        self._replaced.set()
        self._replaced = asyncio.Event()

    @property
    def info(self) -> EngineInfo:
        """What the engine can do, once it has started."""
        assert self._child is not None
        return self._child.info

    @property
    def alive(self) -> bool:
        """Whether an engine process has started and is still running."""
        return self._child is not None and self._child.alive

    async def wait_until_alive(self) -> None:
        """Wait until an engine process is ready, which may be after a restart."""
        while not self.alive:
            await self._replaced.wait()

    def read(self, window: Window) -> AsyncGenerator[WindowEvent, None]:
        """Yield all of a window's events from the current engine process."""
        return self.relay(window, None)

    async def relay(
        self, window: Window, listener: Listener | None
    ) -> AsyncGenerator[WindowEvent, None]:
        """Yield a window's events like `read`, but pass its deltas to `listener` if given."""
        assert self._child is not None
        async with aclosing(self._child.read(window, listener)) as events:
            async for event in events:
                if isinstance(event, PageText):
                    self._fruitless_deaths = 0
                yield event

    async def usage(self) -> Usage:
        """Ask the current engine process for its slot and row counts."""
        assert self._child is not None
        return await self._child.usage()

    async def supervise(self, on_health: Callable[[bool], Awaitable[None]]) -> None:
        """Restart the engine whenever it dies or hangs. Raises when that cannot help."""
        while True:
            assert self._child is not None
            await on_health(True)
            pinging = asyncio.create_task(self._ping(self._child))
            try:
                cause = await self._child.wait_for_death()
            finally:
                pinging.cancel()
            await on_health(False)
            await self._child.reap()
            self._fruitless_deaths += 1
            if self._fruitless_deaths >= MAX_FRUITLESS_DEATHS:
                self._fruitless_deaths = 0
                raise EngineError(
                    f"{cause}, {MAX_FRUITLESS_DEATHS} times without reading a page; "
                    "see its output above, and check the device and its memory"
                )
            log.error("%s; starting another", cause)
            await self.start()
            log.info("the engine is back")

    async def _ping(self, child: ChildEngine) -> None:
        while child.alive:
            await asyncio.sleep(PING_SECONDS)
            try:
                async with asyncio.timeout(self._timeout):
                    await child.usage()
            except TimeoutError:
                child.kill(f"the engine did not answer for {self._timeout:g} s")
            except EngineError as error:
                child.kill(str(error))
            # SGLang's scheduler can still answer while another of its processes is stuck.
            if child.stalled_seconds > self._timeout:
                child.kill(f"the engine wrote nothing for {self._timeout:g} s")

    async def close(self) -> None:
        """Kill the engine process, if there is one, and wait for it to exit."""
        if self._child is not None:
            self._child.kill("the server is stopping")
            await self._child.reap()
