"""Runs the server until a signal stops it, or its default engine cannot be restarted."""

import asyncio
import gc
import logging
import signal
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from pathlib import Path

from pagestream_engine.protocol import EngineSettings
from pagestream_engine.supervisor import Supervisor
from pagestream_server import logs
from pagestream_server.api.event_loop import EventLoop
from pagestream_server.idling import until_idle
from pagestream_server.server import serving
from pagestream_server.settings import Settings
from pagestream_server.workers.process import Worker

log = logging.getLogger(__name__)


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()


def run(
    settings: Settings, workers: Sequence[Worker], command: Sequence[str], stop_with_stdin: bool
) -> None:
    """Serve until a signal. SIGTERM drains; SIGINT or a second one stops at once, safely.

    `command` starts the process of a model's engine.
    """
    with asyncio.Runner(loop_factory=EventLoop) as runner:
        runner.run(_run(settings, workers, command, stop_with_stdin))


async def _run(
    settings: Settings, workers: Sequence[Worker], command: Sequence[str], stop_with_stdin: bool
) -> None:
    loop, main = asyncio.get_running_loop(), asyncio.current_task()
    assert main is not None
    asked_to_drain = asyncio.Event()
    server = None
    stopping = False

    def stop(gently: bool) -> None:
        nonlocal stopping
        if gently and server is not None and not asked_to_drain.is_set():
            asked_to_drain.set()
        elif not stopping:
            stopping = True
            main.cancel()

    def stdin_closed() -> None:
        loop.remove_reader(0)
        stop(gently=False)

    loop.set_exception_handler(logs.report_loop_error)
    loop.add_signal_handler(signal.SIGTERM, stop, True)
    loop.add_signal_handler(signal.SIGINT, stop, False)
    if stop_with_stdin and not settings.library:
        loop.add_reader(0, stdin_closed)

    def supervised(engine: EngineSettings) -> Supervisor | None:
        is_model = engine.name != "pipeline"
        return Supervisor(engine, settings.engine_timeout, command) if is_model else None

    others = {str(other.name): supervised(other) for other in settings.other_engines}
    with suppress(asyncio.CancelledError), ExitStack() as stack:
        async with serving(settings, supervised(settings.engine), workers, others) as server:
            # A full collection stops every stream. So it is rare, and skips what was imported.
            gc.freeze()
            gc.set_threshold(*gc.get_threshold()[:2], 100)
            log.info("listening on %s", server.listener.address)
            supervising = asyncio.ensure_future(
                loop.create_future()
                if settings.lazy_default
                else server.backend.engine.supervise(server.report_engine)
            )
            asked = asyncio.create_task(asked_to_drain.wait())
            if settings.library:
                idle = until_idle(
                    server.data.root, lambda: server.dispatcher.active > 0, settings.idle_seconds
                )
                (idling := asyncio.create_task(idle)).add_done_callback(
                    lambda _: asked_to_drain.set()
                )
                stack.callback(idling.cancel)
                stack.callback(_remove_if_empty, Path(settings.listen.removeprefix("unix:")).parent)
            try:
                await asyncio.wait([supervising, asked], return_when=asyncio.FIRST_COMPLETED)
                if supervising.done():
                    supervising.result()
                log.info("draining for up to %g s", settings.drain)
                await server.drain(settings.drain)
            finally:
                stopping = True
                supervising.cancel()
                asked.cancel()
