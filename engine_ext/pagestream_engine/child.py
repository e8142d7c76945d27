"""Starts one engine process, and lets the server send it requests."""

import asyncio
import contextlib
import logging
import os
import signal
import socket
import subprocess
import sys
import time
import uuid
from collections.abc import AsyncGenerator, Iterator, Sequence
from pathlib import Path

from msgspec import json, msgpack

from pagestream_engine import wire
from pagestream_engine.protocol import (
    Delta,
    EngineError,
    EngineInfo,
    EngineSettings,
    Listener,
    TryLaterError,
    Usage,
    Window,
    WindowEnd,
    WindowEvent,
)

log = logging.getLogger(__name__)

WORKER = (sys.executable, "-m", "pagestream_engine.worker")
# Page images that SGLang leaves in shared memory when it crashes and kills its resource tracker.
LEFTOVERS = "sgl_shm_*_{pid}_*"
SHARED_MEMORY = Path("/dev/shm")
_DIED = "the engine process died"
_DIED_LOADING = (
    "the engine process ended while loading the model; "
    "see its output above, and check that there is enough free memory"
)


class ChildEngine:
    """Runs an engine in a process group of its own.

    SGLang takes over signal handlers, and kills its relatives when it stops or crashes, so it
    cannot share a process or a group with the server.
    """

    info: EngineInfo

    def __init__(self, process: subprocess.Popen[bytes]) -> None:
        self._process = process
        self._link = wire.Link(msgpack.Decoder(list[wire.ToServer]), self._receive)
        # The request with no id is the start.
        self._inboxes: dict[str, asyncio.Queue[wire.ToServer]] = {"": asyncio.Queue()}
        self._listeners: dict[str, Listener] = {}
        self._watching: asyncio.Task[None] | None = None
        self._cause_of_death = ""
        self._windows = 0
        self._last_progress = 0.0

    @classmethod
    async def start(
        cls, settings: EngineSettings, command: Sequence[str] = WORKER
    ) -> "ChildEngine":
        """Start the process and wait until it is ready. Raises `EngineError` if it fails."""
        ours, theirs = socket.socketpair()
        with theirs:
            process = subprocess.Popen(
                [*command, str(theirs.fileno()), json.encode(settings).decode()],
                stdin=subprocess.PIPE,
                stdout=2,
                pass_fds=[theirs.fileno()],
            )
        engine = cls(process)
        try:
            await engine._link.connect(ours)
            engine._watching = asyncio.create_task(engine._watch())
            message = await engine._inboxes[""].get()
            if not isinstance(message, wire.Started):
                assert isinstance(message, wire.Failed)
                raise EngineError(_DIED_LOADING if message.message == _DIED else message.message)
        except BaseException:
            engine.kill("it did not start")
            raise
        return engine

    def _receive(self, message: wire.ToServer) -> None:
        if isinstance(message, wire.Chosen):
            log.info("%s", message.line)
            return
        if isinstance(message, wire.Started):
            self.info = message.info
        request = "" if isinstance(message, wire.Started) else message.id
        if not (inbox := self._inboxes.get(request)):
            return
        if isinstance(message, wire.Reply):
            self._last_progress = time.monotonic()
            if isinstance(message.event, Delta) and (listener := self._listeners.get(request)):
                listener(message.event)
                return
        inbox.put_nowait(message)

    async def _watch(self) -> None:
        await self._link.closed.wait()
        self.kill(_DIED)

    @property
    def alive(self) -> bool:
        """Whether the process has neither been killed nor been seen to die."""
        return not self._cause_of_death

    @property
    def stalled_seconds(self) -> float:
        """How long there have been windows in flight, and no word on any of them."""
        return time.monotonic() - self._last_progress if self._windows else 0.0

    async def wait_for_death(self) -> str:
        """Wait until the process dies or is killed, and return the cause."""
        assert self._watching is not None
        await asyncio.shield(self._watching)
        return self._cause_of_death

    def kill(self, cause: str) -> None:
        """End the whole group, and fail every request in flight with `cause`."""
        if self._cause_of_death:
            return
        self._cause_of_death = cause
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(self._process.pid, signal.SIGKILL)
        # In case it has not yet made its group.
        self._process.kill()
        self._link.close()
        for request, inbox in self._inboxes.items():
            inbox.put_nowait(wire.Failed(request, cause))

    async def reap(self) -> None:
        """Wait for a killed engine to give back its memory."""
        await asyncio.to_thread(self._process.communicate)
        for leftover in SHARED_MEMORY.glob(LEFTOVERS.format(pid=self._process.pid)):
            leftover.unlink(missing_ok=True)

    @contextlib.contextmanager
    def _inbox(self, request: str) -> Iterator[asyncio.Queue[wire.ToServer]]:
        if self._cause_of_death:
            raise EngineError(self._cause_of_death)
        self._inboxes[request] = asyncio.Queue()
        try:
            yield self._inboxes[request]
        finally:
            del self._inboxes[request]
            self._link.send(wire.Stop(request))

    async def read(
        self, window: Window, listener: Listener | None = None
    ) -> AsyncGenerator[WindowEvent, None]:
        """Yield a window's events. Raises `EngineError` if the engine fails or dies.

        With a `listener`, deltas are passed straight to it and are not yielded.
        """
        with self._inbox(window.id) as inbox:
            if listener:
                self._listeners[window.id] = listener
            self._link.send(wire.Read(window))
            if not self._windows:
                self._last_progress = time.monotonic()
            self._windows += 1
            try:
                while isinstance(message := await inbox.get(), wire.Reply):
                    yield message.event
                    if isinstance(message.event, WindowEnd):
                        return
            finally:
                self._windows -= 1
                self._listeners.pop(window.id, None)
            assert isinstance(message, wire.Failed)
            if message.retry_seconds is not None:
                raise TryLaterError(message.message, message.retry_seconds)
            raise EngineError(message.message)

    async def usage(self) -> Usage:
        """Ask the engine for its slot and row counts. Raises `EngineError` if it fails or dies."""
        request = uuid.uuid4().hex
        with self._inbox(request) as inbox:
            self._link.send(wire.AskUsage(request))
            message = await inbox.get()
        if isinstance(message, wire.Failed):
            raise EngineError(message.message)
        assert isinstance(message, wire.UsageReply)
        return message.usage
