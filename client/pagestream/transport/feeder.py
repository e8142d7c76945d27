"""Feeds a session over a stream that it reopens whenever it breaks."""

import asyncio
import uuid
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import suppress
from typing import TypeVar

import grpc

from pagestream import errors
from pagestream.sources import OpenSource
from pagestream.transport.connection import Connection
from pagestream.transport.resend import CHUNK_BYTES, Outbox
from pagestream.v1 import service_pb2 as pb

T = TypeVar("T")


class _Stream:
    outbox: Outbox

    def __init__(self, connection: Connection, session_id: str) -> None:
        self._connection = connection
        # Credit bounds what waits here.
        self._requests: asyncio.Queue[pb.FeedRequest | None] = asyncio.Queue()
        self.call = connection.stub.Feed(self._drain(), metadata=connection.metadata(session_id))
        # When the server ends a call, gRPC leaves the task that reads `_drain` waiting.
        self.call.add_done_callback(lambda _: self._requests.put_nowait(None))

    async def _drain(self) -> AsyncIterator[pb.FeedRequest]:
        while (request := await self._requests.get()) is not None:
            yield request

    def send(self, request: pb.FeedRequest) -> None:
        self._requests.put_nowait(request)

    async def receive(self) -> pb.FeedResponse:
        response = await self._connection.receive(self.call)
        if response is None:
            raise errors.unreachable(self._connection.address, "it closed the stream")
        if response.HasField("credit"):
            self.outbox.credit += response.credit.bytes
        elif response.HasField("ack"):
            self.outbox.acknowledged(response.ack.sequence)
        elif response.HasField("rejected"):
            raise errors.InputError(response.rejected.message, response.rejected.reason)
        return response

    async def ask(self, request: pb.FeedRequest, reply: str) -> pb.FeedResponse:
        self.send(request)
        while (response := await self.receive()).WhichOneof("kind") != reply:
            pass
        return response


class Feeder:
    """Sends a session's inputs, flushes and finish, one step at a time.

    Each step is repeated on a new stream until the server has confirmed it.
    """

    def __init__(self, connection: Connection, session_id: str) -> None:
        self._connection = connection
        self._attach = pb.Attach(session_id=session_id, omit_events=True, feeder=uuid.uuid4().hex)
        self._stream: _Stream | None = None
        self._one_step = asyncio.Lock()

    def _hang_up(self) -> None:
        if self._stream is not None:
            self._stream.call.cancel()
            self._stream = None

    def detach(self) -> None:
        """Close the stream.

        The next step attaches as a newcomer, and so takes the session from any other client.
        """
        self._hang_up()
        self._attach.reconnect = False

    async def _step(self, step: Callable[[_Stream], Awaitable[T]]) -> T:
        async def attempt() -> T:
            try:
                if self._stream is None:
                    self._stream = stream = _Stream(self._connection, self._attach.session_id)
                    response = await stream.ask(pb.FeedRequest(attach=self._attach), "attached")
                    stream.outbox = Outbox(response.attached)
                    self._attach.reconnect = True
                return await step(self._stream)
            except BaseException:
                # Whatever went wrong, a new stream starts from what the server has stored.
                self._hang_up()
                raise

        async with self._one_step:
            try:
                return await self._connection.retrying(attempt)
            except errors.FencedError:
                self.detach()
                raise

    async def push(self, header: pb.InputHeader, source: OpenSource) -> pb.Ack:
        """Upload a file and return its acknowledgement. Raises InputError if it is rejected."""

        is_numbered, taken = bool(header.sequence), 0

        async def step(stream: _Stream) -> pb.Ack:
            # The number sticks, so that a resend is known for one.
            header.sequence = header.sequence or stream.outbox.next_sequence
            stream.outbox.start(header)
            stream.send(pb.FeedRequest(header=header))
            while True:
                if span := stream.outbox.next_chunk():
                    data = await asyncio.to_thread(source.read, *span)
                    chunk = pb.Chunk(sequence=header.sequence, offset=span[0], data=data)
                    stream.send(pb.FeedRequest(chunk=chunk))
                elif (response := await stream.receive()).HasField("ack"):
                    return response.ack

        while True:
            try:
                return await self._step(step)
            except errors.ConflictError as error:
                # A `put` may have taken the number that we chose.
                if is_numbered or error.reason != "INPUT_CONFLICT" or header.sequence == taken:
                    raise
                taken, header.sequence = header.sequence, 0

    async def skip(self, skip: pb.Skip) -> pb.Ack:
        """Use up a sequence number on a failed page, and return the acknowledgement."""

        async def step(stream: _Stream) -> pb.Ack:
            skip.sequence = skip.sequence or stream.outbox.next_sequence
            return (await stream.ask(pb.FeedRequest(skip=skip), "ack")).ack

        return await self._step(step)

    async def _last_input(self, stream: _Stream) -> int:
        """The stream has not heard of the inputs that were `put` beside it."""
        request = pb.GetSessionRequest(session_id=self._attach.session_id)
        found = await self._connection.call(
            self._connection.stub.GetSession, request, request.session_id
        )
        return max(found.session.next_sequence, stream.outbox.next_sequence) - 1

    async def flush(self) -> pb.Flushed:
        """Ask for the inputs sent so far to be read now, and return the confirmation."""

        async def step(stream: _Stream) -> pb.Flushed:
            flush = pb.Flush(after_sequence=await self._last_input(stream))
            return (await stream.ask(pb.FeedRequest(flush=flush), "flushed")).flushed

        return await self._step(step)

    async def finish(self, expected_pages: int | None) -> pb.Finished:
        """Declare that no more inputs will come, and close the stream once that is confirmed."""

        async def step(stream: _Stream) -> pb.Finished:
            last = await self._last_input(stream)
            finish = pb.Finish(last_sequence=last, expected_pages=expected_pages)
            response = await stream.ask(pb.FeedRequest(finish=finish), "finished")
            self.detach()
            return response.finished

        return await self._step(step)


async def put(
    connection: Connection, session_id: str, header: pb.InputHeader, source: OpenSource
) -> pb.Ack:
    """Upload a file without attaching, from its start at each try."""

    async def attempt() -> pb.Ack:
        call = connection.stub.PutInput(metadata=connection.metadata(session_id))
        try:
            # The server may answer before the end, and a write then fails without saying why.
            with suppress(asyncio.InvalidStateError, grpc.aio.AioRpcError):
                await call.write(pb.PutInputRequest(session_id=session_id, header=header))
                for offset in range(0, source.size, CHUNK_BYTES):
                    length = min(CHUNK_BYTES, source.size - offset)
                    data = await asyncio.to_thread(source.read, offset, length)
                    await call.write(pb.PutInputRequest(data=data))
                await call.done_writing()
            return (await call).ack
        finally:
            call.cancel()

    return await connection.retrying(attempt)
