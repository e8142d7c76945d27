"""uvloop, with a cure for gRPC's wake-up socket.

gRPC's polling thread writes a byte to it for each completed operation, and the loop reads one byte
a turn. With hundreds of streams the socket fills, the thread blocks, and every stream stands still
until the loop has turned hundreds of times.
"""

import socket
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import uvloop

_MORE_THAN_IT_HOLDS = 4096


def _once_for_each_byte(wakeups: socket.socket, callback: Callable[..., Any], *args: Any) -> None:
    with suppress(BlockingIOError):
        for _ in wakeups.recv(_MORE_THAN_IT_HOLDS, socket.MSG_PEEK | socket.MSG_DONTWAIT):
            callback(*args)


class EventLoop(uvloop.Loop):
    def add_reader(self, fd: Any, callback: Callable[..., Any], *args: Any) -> None:  # type: ignore[override]
        if isinstance(fd, socket.socket) and "PollerCompletionQueue" in repr(callback):
            super().add_reader(fd, _once_for_each_byte, fd, callback, *args)
        else:
            super().add_reader(fd, callback, *args)
