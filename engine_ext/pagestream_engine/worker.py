"""Runs the engine process: loads an engine and serves it on a socket inherited from the server."""

import asyncio
import gc
import logging
import os
import signal
import socket
import sys
import threading
from collections.abc import Coroutine
from contextlib import aclosing
from multiprocessing import resource_tracker
from typing import Any

import uvloop
from msgspec import json, msgpack

from pagestream_engine import catalog, tracebacks, wire
from pagestream_engine.protocol import (
    EngineError,
    EngineSettings,
    LoadedEngine,
    TryLaterError,
    Window,
)

log = logging.getLogger(__name__)


def detach() -> None:
    """Lead a process group, and end it when stdin closes, which it does however the server ends."""
    # Started outside the group, so that it survives to free the shared memory that we leave.
    os.environ["PYTHONWARNINGS"] = "ignore:resource_tracker"
    resource_tracker.ensure_running()
    os.setsid()

    def wait() -> None:
        while os.read(0, 1):
            pass
        os.killpg(os.getpid(), signal.SIGKILL)

    threading.Thread(target=wait, name="die-with-server", daemon=True).start()


async def serve(engine: LoadedEngine, sock: socket.socket) -> None:
    """Warm the engine up, then answer the server's requests until the socket closes."""
    tasks: dict[str, asyncio.Task[None]] = {}
    described = engine.info

    async def read(window: Window) -> None:
        nonlocal described
        async with aclosing(engine.read(window)) as events:
            async for event in events:
                if engine.info is not described:
                    link.send(wire.Started(described := engine.info))
                link.send(wire.Reply(window.id, event))

    async def report(request: str) -> None:
        link.send(wire.UsageReply(request, await engine.usage()))

    def start(request: str, work: Coroutine[Any, Any, None]) -> None:
        def done(task: asyncio.Task[None]) -> None:
            del tasks[request]
            if not task.cancelled() and (error := task.exception()):
                message = str(error)
                if not isinstance(error, EngineError):
                    log.error("the engine failed", exc_info=error)
                    message = f"the engine raised {tracebacks.summary(error)}"
                later = error.seconds if isinstance(error, TryLaterError) else None
                link.send(wire.Failed(request, message, later))

        tasks[request] = asyncio.create_task(work)
        tasks[request].add_done_callback(done)

    def receive(message: wire.ToEngine) -> None:
        if isinstance(message, wire.Read):
            start(message.window.id, read(message.window))
        elif isinstance(message, wire.AskUsage):
            start(message.id, report(message.id))
        elif task := tasks.get(message.id):
            task.cancel()

    link = wire.Link(msgpack.Decoder(list[wire.ToEngine]), receive)
    await link.connect(sock)
    try:
        await engine.warm_up()
    except EngineError as error:
        link.send(wire.Failed("", str(error)))
    else:
        # Not before, since no document has been seen, and a start needs its whole errors.
        tracebacks.withhold_messages()
        # Or each full collection would walk all that was imported, for half a second.
        gc.collect()
        gc.freeze()
        gc.enable()
        link.send(wire.Started(described := engine.info))
    await link.closed.wait()


def main() -> None:
    """Load and serve an engine. The arguments are a socket's descriptor and settings as JSON."""
    detach()
    # Until the engine is warm. Imports make little garbage, and looking for it slows them.
    gc.disable()
    sock = socket.socket(fileno=int(sys.argv[1]))
    sock.set_inheritable(False)
    settings = json.decode(sys.argv[2], type=EngineSettings)
    try:
        choice = catalog.choose(settings)
        sock.sendall(wire.frame(wire.Chosen(choice.announcement)))
        engine = catalog.load(choice, settings)
    except Exception as error:
        message = str(error)
        if not isinstance(error, EngineError):
            log.exception("the engine failed to load")
            message = f"the engine failed to load ({error!r}); see its output above"
        sock.sendall(wire.frame(wire.Failed("", message)))
        sys.exit(1)
    try:
        uvloop.run(serve(engine, sock.dup()))
    except Exception:
        # Logged while `sock` is open: once it closes, the server kills this process.
        log.exception("the engine failed")


if __name__ == "__main__":
    main()
