"""Runs the server until a signal stops it, or its default engine cannot be restarted."""

import asyncio
import gc
import logging
import signal
from collections.abc import Sequence
from contextlib import ExitStack, closing, suppress
from functools import partial
from pathlib import Path

from pagestream_engine.cores import cores
from pagestream_engine.supervisor import Supervisor
from pagestream_server import logs
from pagestream_server.idling import until_idle
from pagestream_server.server import serving
from pagestream_server.settings import Settings
from pagestream_server.workers.pool import RenderProcess

log = logging.getLogger(__name__)

_MOST_RENDER_WORKERS = 8


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()


async def run(settings: Settings, worker: Sequence[str], stop_with_stdin: bool) -> None:
    """Serve until a signal. SIGTERM drains; SIGINT or a second one stops at once, safely."""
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
    supervised = partial(Supervisor, timeout=settings.engine_timeout, command=worker)
    engine, second_reader = supervised(settings.engine), supervised(settings.recognizer)
    others = {str(other.name): supervised(other) for other in settings.other_engines}
    with suppress(asyncio.CancelledError), ExitStack() as stack:
        count = settings.render_workers or min(cores(), _MOST_RENDER_WORKERS)
        renderers = [
            stack.enter_context(closing(RenderProcess()))
            for _ in range(count + settings.render_lanes)
        ]
        async with serving(settings, engine, renderers, others, second_reader) as server:
            # A full collection stops every stream. So it is rare, and skips what was imported.
            gc.freeze()
            gc.set_threshold(*gc.get_threshold()[:2], 100)
            log.info("listening on %s", server.listener.address)
            supervising = asyncio.ensure_future(
                loop.create_future()
                if settings.lazy_default
                else engine.supervise(server.report_engine)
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
