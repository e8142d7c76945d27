"""A server's engines: those that start on their first use also fail apart from it."""

import asyncio
import logging
import time
from collections.abc import Callable, Collection, Mapping

from pagestream_engine.protocol import EngineError
from pagestream_server.metrics import Metrics
from pagestream_server.scheduler.backend import Backend, ManagedEngine
from pagestream_server.store.queries import Roster

log = logging.getLogger(__name__)

# Between two tries to start an engine.
_PAUSE_SECONDS = 30.0


class Backends:
    """Gives each engine's backend by name. The `hidden` ones serve only the server itself.

    The first of the `engines` is the default, and also answers to "".
    """

    def __init__(
        self,
        engines: Mapping[str, ManagedEngine],
        hidden: Collection[str],
        new_backend: Callable[[ManagedEngine], Backend],
        metrics: Metrics,
    ) -> None:
        self._engines, self._new_backend, self._metrics = engines, new_backend, metrics
        self.names = [name for name in engines if name not in hidden]
        self._started: dict[str, Backend] = {}
        self._starts: dict[str, asyncio.Task[None]] = {}
        # When each last failed to start, and why.
        self._failures: dict[str, tuple[float, str]] = {}
        self._supervising: dict[str, asyncio.Task[None]] = {}

    def __contains__(self, name: str) -> bool:
        return name in self._engines

    def take_started(self, name: str) -> None:
        """Take up an engine that its owner has started, and will supervise and stop."""
        self._started[name] = self._new_backend(self._engines[name])

    def peek(self, name: str = "") -> Backend | None:
        """Return a backend if its engine has started."""
        return self._started.get(name or self.names[0])

    @property
    def roster(self) -> Roster:
        """What sessions can be read with."""
        return {name: (b.info if (b := self.peek(name)) else None) for name in ("", *self.names)}

    def spare_sessions(self, name: str = "") -> int:
        """Count how many more sessions an engine that has started could begin on now."""
        return backend.spare_sessions if (backend := self.peek(name)) else 0

    async def get(self, name: str) -> Backend:
        """Return a backend, once its engine has started. Raises EngineError if it cannot."""
        name = name or self.names[0]
        if name not in self._started:
            failed_at, _ = self._failures.get(name, (-_PAUSE_SECONDS, ""))
            if name not in self._starts and time.monotonic() - failed_at >= _PAUSE_SECONDS:
                self._starts[name] = asyncio.create_task(self._start(name))
            if name in self._starts:
                await asyncio.shield(self._starts[name])
        if name not in self._started:
            raise EngineError(self._failures[name][1])
        return self._started[name]

    async def _try_start(self, name: str) -> str:
        """Why it failed, if it did."""
        try:
            await self._engines[name].start()
        except EngineError as error:
            return f"the {name} engine cannot start: {error}"
        return ""

    async def _start(self, name: str) -> None:
        if cause := await self._try_start(name):
            if name not in self._failures:
                log.error("%s", cause)
            self._failures[name] = time.monotonic(), cause
        else:
            self.take_started(name)
            self._supervising[name] = asyncio.create_task(self._supervise(name))
        del self._starts[name]

    async def _supervise(self, name: str) -> None:
        backend = self._started[name]

        async def report(alive: bool) -> None:
            self._metrics.engine_deaths.inc(not alive)
            backend.report_outage("" if alive else f"the {name} engine is restarting")

        while True:
            try:
                await backend.engine.supervise(report)
            except EngineError as error:
                cause = f"the {name} engine has failed: {error}"
            log.error("%s", cause)
            while cause:
                backend.report_outage(cause)
                await asyncio.sleep(_PAUSE_SECONDS)
                cause = await self._try_start(name)

    async def close(self) -> None:
        """Stop the engines that were started here."""
        tasks = self._supervising | self._starts
        for task in tasks.values():
            task.cancel()
        await asyncio.gather(*tasks.values(), return_exceptions=True)
        for name in tasks:
            await self._engines[name].close()
