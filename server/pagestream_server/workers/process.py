"""Starts one worker process, gives it jobs, and kills it when one runs over its time."""

import asyncio
import logging
import os
import pickle
import socket
import subprocess
import sys
from collections.abc import Awaitable, Callable
from typing import Any, NamedTuple

from pagestream_page.inputs import UnreadableError
from pagestream_server.workers.messages import Call, Callback, Job, Result, framed

log = logging.getLogger(__name__)

# With huge pages, the kernel takes far less time to hand out the memory of a large image.
_ENVIRONMENT = {"GLIBC_TUNABLES": "glibc.malloc.hugetlb=1"}


class CrashError(Exception):
    """Says that a worker process ended by itself."""


class Handler(NamedTuple):
    """Passes a coroutine function to a job, which sees a plain function of one value."""

    function: Callable[[Any], Awaitable[Any]]
    answers: bool = False


class Worker:
    """Runs one job at a time in a process, which starts when it is first needed."""

    def __init__(self) -> None:
        self._running: tuple[subprocess.Popen[bytes], socket.socket] | None = None
        self._received = bytearray()

    def start(self) -> socket.socket:
        """Start the process unless it is running, and return its socket without waiting for it."""
        if self._running and self._running[0].poll() is not None:
            self.close()
        if self._running is None:
            ours, theirs = socket.socketpair()
            with theirs:
                # Decoders print their complaints. They are reported as errors instead.
                process = subprocess.Popen(
                    [sys.executable, "-P", "-m", f"{__package__}.main", str(theirs.fileno())],
                    env=_ENVIRONMENT | os.environ,
                    pass_fds=[theirs.fileno()],
                    stdin=subprocess.DEVNULL,
                    stdout=subprocess.DEVNULL,
                    stderr=subprocess.DEVNULL,
                )
            ours.setblocking(False)
            self._running = process, ours
        return self._running[1]

    async def _receive(self, link: socket.socket) -> Any:
        data = self._received
        while len(data) < (end := 4 + int.from_bytes(data[:4])):
            if not (more := await asyncio.get_running_loop().sock_recv(link, 1 << 16)):
                raise ConnectionResetError
            data += more
        message = pickle.loads(data[4:end])
        del data[:end]
        return message

    async def _converse(self, job: Job, deadline: asyncio.Timeout) -> Any:
        link, loop, arguments = self.start(), asyncio.get_running_loop(), job.arguments
        end, send = loop.time() + job.seconds, loop.sock_sendall
        plain = [Callback(a.answers) if isinstance(a, Handler) else a for a in arguments]
        await send(link, framed(job._replace(arguments=plain)))
        while isinstance(message := await self._receive(link), Call):
            deadline.reschedule(end)
            handler = arguments[message.place]
            answer = await handler.function(message.value)
            if handler.answers:
                await send(link, framed(answer))
        return message

    async def run(self, job: Job) -> Any:
        """Do a job in the process. Raises its error, TimeoutError or CrashError."""
        try:
            async with asyncio.timeout(job.first_seconds or job.seconds) as deadline:
                end = await self._converse(job, deadline)
        except BaseException as error:
            # Nothing else can stop a decoder.
            self.close()
            if isinstance(error, ConnectionError):
                raise CrashError from None
            raise
        if isinstance(end, Result):
            return end.value
        if end.error is None:
            log.error("a worker failed\n%s", end.traceback)
        raise end.error or UnreadableError(
            "CORRUPT_INPUT", f"the server failed to prepare it ({end.kind})"
        )

    def close(self) -> None:
        """Kill the process, if there is one, and wait until it has ended."""
        if self._running:
            (process, link), self._running = self._running, None
            process.kill()
            process.wait()
            link.close()
            self._received.clear()
