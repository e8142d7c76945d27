"""Sets up a render process, and runs its jobs."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any


def prepare() -> None:
    """Set up a new render process: its signals, its output, its threads and its imports.

    Ctrl-C is the server's to handle, and a server that was killed takes its workers along.
    """
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    # Decoders print their complaints. We report them as errors instead.
    for stream in (1, 2):
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
    # A worker takes one core, and leaves the others to the engine.
    os.nice(5)
    for library in ("OPENBLAS", "ORT_INTRA_OP", "ORT_INTER_OP"):
        os.environ[f"{library}_NUM_THREADS"] = "1"
    # If memory runs out, Linux should end a worker, and not the server or the engine.
    with suppress(OSError):
        Path("/proc/self/oom_score_adj").write_text("1000")

    # Only now, because the libraries read those variables as they load.
    import cv2

    from pagestream_page.decode import files

    cv2.setNumThreads(0)

    def follow() -> None:
        if server := multiprocessing.parent_process():
            while server.is_alive():
                server.join(1)
                files.close_deleted()
            os._exit(1)

    threading.Thread(target=follow, daemon=True).start()


def bounded(seconds: float, job: Callable[..., Any], *args: Any) -> Any:
    """Call `job`, and die if it outlasts twice the time after which the server would end it.

    A decoder holds the GIL, so no thread can notice meanwhile that the server has been killed.
    """
    signal.setitimer(signal.ITIMER_REAL, 2 * seconds + 1)
    try:
        return job(*args)
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)


def run(job: str, *args: Any) -> Any:
    """Call the function of `worker` that is named `job`, and return its result."""
    from pagestream_page import render

    return getattr(render, job)(*args)
