"""Runs in a worker process: takes jobs from the server's socket, and answers each in turn."""

import ctypes
import gc
import os
import pickle
import pkgutil
import select
import signal
import socket
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO

from pagestream_engine import tracebacks
from pagestream_server.workers.messages import Call, Callback, Failure, Job, Result, framed

# The numbers of two of glibc's settings.
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3
# A freed block of up to this size is kept for the next page. Legal paper at 300 dpi takes 41 MiB,
# in colour or as labels, and a page needs about four such blocks.
_KEPT_BYTES = 48 << 20
_KEPT_BLOCKS = 4
# A worker that has had no job for so long gives that memory back. A scanner's next page is sooner.
_IDLE_SECONDS = 10
# Calls that follow each other this closely go together, since each would wake the server.
_BATCH_SECONDS = 0.1


def _set_up() -> None:
    # Ctrl-C is the server's to handle.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    # A worker takes one core, and gives way to the server and to a model's engine.
    os.nice(5)
    for library in ("OPENBLAS", "ORT_INTRA_OP", "ORT_INTER_OP"):
        os.environ[f"{library}_NUM_THREADS"] = "1"
    # ONNX Runtime would otherwise report to Microsoft, and keep an id of this machine.
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    # If memory runs out, Linux should end a worker, and not the server or the engine.
    with suppress(OSError):
        Path("/proc/self/oom_score_adj").write_text("1000")
    # Otherwise the kernel would clear new memory for each of a page's images.
    with suppress(AttributeError):
        ctypes.CDLL(None).mallopt(_M_MMAP_THRESHOLD, _KEPT_BYTES)
        ctypes.CDLL(None).mallopt(_M_TRIM_THRESHOLD, _KEPT_BLOCKS * _KEPT_BYTES)


def _follow(server: socket.socket, tidy: Callable[[], None]) -> None:
    """End this process when the server has gone, even in the middle of a job."""
    hang_up = select.poll()
    hang_up.register(server, select.POLLHUP)
    while not hang_up.poll(1000):
        tidy()
    os._exit(1)


def _release_memory_if_idle(server: socket.socket) -> None:
    next_job = select.poll()
    next_job.register(server, select.POLLIN)
    if not next_job.poll(1000 * _IDLE_SECONDS):
        with suppress(AttributeError):
            ctypes.CDLL(None).malloc_trim(0)


def run(job: Job, server: socket.socket, inbox: BinaryIO) -> Result | Failure:
    """Do a job, and die if it outlasts twice the time after which the server would end it.

    A decoder holds the GIL, so no thread can notice meanwhile that the server has been killed.
    """
    unsent, sent_at = bytearray(), 0.0

    def caller(index: int, callback: Callback) -> Callable[[Any], Any]:
        def call(value: Any) -> Any:
            nonlocal sent_at
            unsent.extend(framed(Call(index, value)))
            if callback.answers or time.monotonic() - sent_at > _BATCH_SECONDS:
                server.sendall(unsent)
                unsent.clear()
                sent_at = 0 if callback.answers else time.monotonic()
            return _receive(inbox) if callback.answers else None

        return call

    arguments = [
        caller(index, value) if isinstance(value, Callback) else value
        for index, value in enumerate(job.arguments)
    ]
    signal.setitimer(signal.ITIMER_REAL, 2 * job.seconds + 1)
    try:
        return Result(pkgutil.resolve_name(job.function)(*arguments))
    except Exception as error:
        return Failure.of(error, tracebacks.describe(error))
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        server.sendall(unsent)


def _receive(inbox: BinaryIO) -> Any:
    inbox.read(4)
    return pickle.load(inbox)


def main() -> None:
    """Serve the socket whose descriptor is the argument."""
    _set_up()
    # Imports make no garbage, and looking for some would make them slower.
    gc.disable()
    # Only now, because the libraries read the variables above as they load.
    import cv2

    from pagestream_page import read  # noqa: F401
    from pagestream_page.decode import files

    gc.freeze()
    gc.enable()
    cv2.setNumThreads(0)
    server = socket.socket(fileno=int(sys.argv[1]))
    threading.Thread(target=_follow, args=(server, files.close_deleted), daemon=True).start()
    inbox = server.makefile("rb")
    while True:
        _release_memory_if_idle(server)
        server.sendall(framed(run(_receive(inbox), server, inbox)))


if __name__ == "__main__":
    main()
