"""Messages between the server and its engine process: length-prefixed MessagePack on a socket."""

import asyncio
from typing import Generic, TypeVar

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


def frame(message: Struct) -> bytes:
    body = msgpack.encode(message)
    return len(body).to_bytes(4) + body


class Link(Generic[T]):
    """One end of the socket."""

    def __init__(
        self,
        reader: asyncio.StreamReader,
        writer: asyncio.StreamWriter,
        decoder: msgpack.Decoder[T],
    ) -> None:
        self._reader, self._writer, self._decoder = reader, writer, decoder

    def send(self, message: Struct) -> None:
        if not self._writer.is_closing():
            self._writer.write(frame(message))

    async def receive(self) -> T | None:
        """The next message, or None once the other end is gone."""
        try:
            size = int.from_bytes(await self._reader.readexactly(4))
            return self._decoder.decode(await self._reader.readexactly(size))
        except (asyncio.IncompleteReadError, ConnectionError):
            return None

    def close(self) -> None:
        self._writer.close()
