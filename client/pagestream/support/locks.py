"""Provides a file lock that ends with its holders, and that a child process can inherit."""

import asyncio
import os
from pathlib import Path

from pagestream.errors import PagestreamError


class Lock:
    """Locks a file. A child process that inherits `descriptor` holds the lock too."""

    def __init__(self, path: Path) -> None:
        self.descriptor = os.open(path, os.O_CREAT | os.O_RDWR, 0o600)

    def take(self, shared: bool = False) -> bool:
        """Take the lock without waiting. Returns False if another holds it."""
        # Not at the top, since a client that only talks to a server needs no POSIX.
        try:
            import fcntl
        except ModuleNotFoundError:
            raise PagestreamError(
                "this needs the file locks of Linux or macOS; on Windows, run it under WSL"
            ) from None

        try:
            fcntl.flock(
                self.descriptor, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | fcntl.LOCK_NB
            )
        except BlockingIOError:
            return False
        return True

    async def wait(self, shared: bool = False) -> None:
        """Take the lock once it is free."""
        while not self.take(shared):
            await asyncio.sleep(0.05)

    def close(self) -> None:
        """Close the file, which releases the lock unless a child process still holds it."""
        os.close(self.descriptor)
