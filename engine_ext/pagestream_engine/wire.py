"""Carries messages between the server and its engine process, as length-prefixed MessagePack.

A frame on the socket holds a list of them, since a step of the model makes one for every window.
"""

import asyncio
import socket
from collections.abc import Callable
from typing import Generic, TypeVar, cast

from msgspec import Struct, msgpack

from pagestream_engine.protocol import EngineInfo, Usage, Window, WindowEvent


class Read(Struct, tag=True):
    """Asks the engine to read a window. The window's id is the request's."""

    window: Window


class Stop(Struct, tag=True):
    """Cancels the request with this id, if it is still running."""

    id: str


class AskUsage(Struct, tag=True):
    """Asks the engine for a `UsageReply` with this id."""

    id: str


class Chosen(Struct, tag=True):
    """Announces which engine and model are about to load, and why."""

    line: str


class Started(Struct, tag=True):
    """Tells the server that the engine has loaded and warmed up, or that its info has changed."""

    info: EngineInfo


class Reply(Struct, tag=True):
    """Carries one event of the window with this id."""

    id: str
    event: WindowEvent


class UsageReply(Struct, tag=True):
    """Answers the `AskUsage` with this id."""

    id: str
    usage: Usage


class Failed(Struct, tag=True):
    """Reports that the request with this id failed. An empty id means that the start did."""

    id: str
    message: str
    # Given for a `TryLaterError`.
    retry_seconds: float | None = None


ToEngine = Read | Stop | AskUsage
ToServer = Chosen | Started | Reply | UsageReply | Failed

T = TypeVar("T")


def frame(*messages: Struct) -> bytes:
    """Encode messages as one frame: a 4-byte big-endian length, then a MessagePack list."""
    body = msgpack.encode(messages)
    return len(body).to_bytes(4) + body


class Link(asyncio.Protocol, Generic[T]):
    """Sends and receives messages at one end of the socket.

    Messages go straight to `receive`, because a task would cost an iteration of the event loop.
    """

    def __init__(self, decoder: msgpack.Decoder[list[T]], receive: Callable[[T], None]) -> None:
        self._decoder, self._receive = decoder, receive
        self._transport: asyncio.Transport | None = None
        self._unread = bytearray()
        self._unsent: list[Struct] = []
        self.closed = asyncio.Event()

    async def connect(self, sock: socket.socket) -> None:
        """Take over a connected Unix socket, and start receiving from it."""
        await asyncio.get_running_loop().create_unix_connection(lambda: self, sock=sock)

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        """Keep the transport to send on."""
        self._transport = cast(asyncio.Transport, transport)

    def connection_lost(self, exc: Exception | None) -> None:
        """Set `closed`, whatever ended the connection."""
        self.closed.set()

    def data_received(self, data: bytes) -> None:
        """Buffer the bytes, and pass each message of every complete frame to `receive`."""
        self._unread += data
        while len(self._unread) >= (end := 4 + int.from_bytes(self._unread[:4])):
            messages = self._decoder.decode(self._unread[4:end])
            del self._unread[:end]
            for message in messages:
                self._receive(message)

    def send(self, message: Struct) -> None:
        """Queue a message for the frame that is sent in the event loop's next iteration.

        It is dropped if the link is not open by then.
        """
        if not self._unsent:
            asyncio.get_running_loop().call_soon(self._flush)
        self._unsent.append(message)

    def _flush(self) -> None:
        messages, self._unsent = self._unsent, []
        if self._transport is not None and not self._transport.is_closing():
            self._transport.write(frame(*messages))

    def close(self) -> None:
        """Close the socket at once, dropping whatever is unsent."""
        if self._transport is not None:
            self._transport.abort()
