"""Messages between the server and its engine process: length-prefixed MessagePack on a socket.

A frame holds a list of them, since a step of the model makes one for every window.
"""

import asyncio
import socket
from collections.abc import Callable
from typing import Generic, TypeVar, cast

from msgspec import Struct, msgpack

from pagestream_engine.protocol import EngineInfo, Usage, Window, WindowEvent


class Read(Struct, tag=True):
    window: Window


class Stop(Struct, tag=True):
    id: str


class AskUsage(Struct, tag=True):
    id: str


class Chosen(Struct, tag=True):
    """Which engine and model are about to load, and why."""

    line: str


class Started(Struct, tag=True):
    info: EngineInfo


class Reply(Struct, tag=True):
    id: str
    event: WindowEvent


class UsageReply(Struct, tag=True):
    id: str
    usage: Usage


class Failed(Struct, tag=True):
    """The request with this id failed; with no id, the start did."""

    id: str
    message: str


ToEngine = Read | Stop | AskUsage
ToServer = Chosen | Started | Reply | UsageReply | Failed

T = TypeVar("T")


def frame(*messages: Struct) -> bytes:
    body = msgpack.encode(messages)
    return len(body).to_bytes(4) + body


class Link(asyncio.Protocol, Generic[T]):
    """One end of the socket. Messages go straight to `receive`: a task would cost a loop's turn."""

    def __init__(self, decoder: msgpack.Decoder[list[T]], receive: Callable[[T], None]) -> None:
        self._decoder, self._receive = decoder, receive
        self._transport: asyncio.Transport | None = None
        self._unread = bytearray()
        self._unsent: list[Struct] = []
        self.closed = asyncio.Event()

    async def connect(self, sock: socket.socket) -> None:
        await asyncio.get_running_loop().create_unix_connection(lambda: self, sock=sock)

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)

    def connection_lost(self, exc: Exception | None) -> None:
        self.closed.set()

    def data_received(self, data: bytes) -> None:
        self._unread += data
        while len(self._unread) >= (end := 4 + int.from_bytes(self._unread[:4])):
            messages = self._decoder.decode(self._unread[4:end])
            del self._unread[:end]
            for message in messages:
                self._receive(message)

    def send(self, message: Struct) -> None:
        if not self._unsent:
            asyncio.get_running_loop().call_soon(self._flush)
        self._unsent.append(message)

    def _flush(self) -> None:
        messages, self._unsent = self._unsent, []
        if self._transport is not None and not self._transport.is_closing():
            self._transport.write(frame(*messages))

    def close(self) -> None:
        if self._transport is not None:
            self._transport.abort()
