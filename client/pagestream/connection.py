"""The channel, and the one place that decides between trying again and raising."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

import grpc

from pagestream import errors
from pagestream.resend import Backoff
from pagestream.v1.service_pb2_grpc import PagestreamServiceStub

log = logging.getLogger("pagestream")

T = TypeVar("T")

DEFAULT_ADDRESS = "localhost:50051"
DEFAULT_PATIENCE = 300.0
# A server that has never answered is more likely a wrong address than one that is restarting.
_FIRST_CONTACT_SECONDS = 1.5
_CALL_SECONDS = 60
# Three missed heartbeats.
_SILENCE_SECONDS = 45
_OPTIONS = [
    ("grpc.keepalive_time_ms", 30_000),
    ("grpc.keepalive_timeout_ms", 20_000),
    ("grpc.http2.max_pings_without_data", 0),
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 2_000),
    ("grpc.max_receive_message_length", 64 << 20),
    ("grpc.use_local_subchannel_pool", 1),
]


def routing(session_id: str) -> list[tuple[str, str]]:
    """An id that cannot be a header is left for the server to refuse, with its reason."""
    is_valid = session_id.isascii() and session_id.isprintable() and " " not in session_id
    return [("pagestream-session", session_id[:128])] if session_id and is_valid else []


class Connection:
    def __init__(self, address: str, patience: float) -> None:
        self.address, self._patience = address, patience
        self._channel = grpc.aio.insecure_channel(address, options=_OPTIONS)
        self.stub = PagestreamServiceStub(self._channel)
        self._has_answered = False

    async def close(self) -> None:
        await self._channel.close()

    async def wait_or_raise(self, error: Exception, backoff: Backoff) -> None:
        if isinstance(error, grpc.aio.AioRpcError):
            error = errors.translate(error, self.address)
        assert isinstance(error, errors.PagestreamError)
        self._has_answered |= error.reason != "UNREACHABLE"
        patience = self._patience
        if not self._has_answered:
            patience = min(patience, _FIRST_CONTACT_SECONDS)
        is_first = backoff.failing_since is None
        delay = backoff.delay(error, time.monotonic(), patience)
        if delay is None:
            raise error from None
        if is_first and self._has_answered:
            log.info("%s; trying again for up to %g s", str(error).partition(";")[0], patience)
        await asyncio.sleep(delay)

    async def retrying(self, attempt: Callable[[], Awaitable[T]]) -> T:
        backoff = Backoff()
        while True:
            try:
                result = await attempt()
            except (grpc.aio.AioRpcError, errors.UnavailableError) as error:
                await self.wait_or_raise(error, backoff)
            else:
                self._has_answered = True
                return result

    async def call(
        self, method: grpc.aio.UnaryUnaryMultiCallable[Any, T], request: Any, session_id: str = ""
    ) -> T:
        """Every plain call of the protocol is safe to repeat."""
        metadata = grpc.aio.Metadata(*routing(session_id))
        return await self.retrying(
            lambda: method(request, metadata=metadata, timeout=_CALL_SECONDS)
        )

    async def receive(
        self, stream: grpc.aio.UnaryStreamCall[Any, T] | grpc.aio.StreamStreamCall[Any, T]
    ) -> T | None:
        """The stream's next message, or None at its orderly end."""
        try:
            async with asyncio.timeout(_SILENCE_SECONDS):
                message: Any = await stream.read()
        except TimeoutError:
            raise errors.unreachable(self.address, "it has gone silent") from None
        self._has_answered = True
        return None if message is grpc.aio.EOF else message
