"""Tells the server of a person's library when to read on by itself, and when to stop."""

import asyncio
import fcntl
import logging
import os
import time
from collections.abc import Callable
from pathlib import Path

log = logging.getLogger(__name__)

_LOOK_SECONDS = 0.25


def is_attended(folder: Path) -> bool:
    """Return whether a command, such as `pagestream web`, wants every unfinished session read.

    Such a command holds `reading.lock` shared.
    """
    try:
        with (folder / "reading.lock").open() as lock:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    except FileNotFoundError:
        pass
    return False


async def until_idle(folder: Path, is_busy: Callable[[], bool], seconds: float) -> None:
    """Return once no command has used the library, and nothing was read, for so many seconds.

    Commands hold `users.lock` shared. It is then ours until we exit, and the next waits.
    It also returns if its socket is removed, since no command could reach it. They start another.
    """
    lock = os.open(folder / "users.lock", os.O_CREAT | os.O_RDWR, 0o600)
    used_at = time.monotonic()
    while (folder / "users.lock").exists():
        await asyncio.sleep(_LOOK_SECONDS)
        if (folder / "address").is_symlink() and not (folder / "address").exists():
            log.warning("the library's socket has been removed, so its server stops")
            return
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            used_at = time.monotonic()
            continue
        if is_busy():
            used_at = time.monotonic()
        elif time.monotonic() - used_at >= seconds:
            return
        fcntl.flock(lock, fcntl.LOCK_UN)
