"""Holds the gRPC channel, and the one place that decides between retrying and raising."""

import asyncio
import copy
import logging
import os
import re
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import grpc

from pagestream import errors
from pagestream.transport.resend import Backoff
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
_LOCAL = re.compile(
    r"unix(-abstract)?:.*|(dns:/*|ipv[46]:)?(localhost|127(\.\d+){3}|0\.0\.0\.0|\[::1?\])(:\d+)?",
    re.IGNORECASE,
)
_OPTIONS = [
    ("grpc.keepalive_time_ms", 30_000),
    ("grpc.keepalive_timeout_ms", 20_000),
    ("grpc.http2.max_pings_without_data", 0),
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 2_000),
    ("grpc.max_receive_message_length", 64 << 20),
    ("grpc.use_local_subchannel_pool", 1),
]


@dataclass(frozen=True)
class Tls:
    """Names the PEM files for TLS. Without `ca`, the usual public CA certificates are trusted."""

    ca: str | os.PathLike[str] | None = None
    # This client's own certificate and key, for a server that asks for one.
    cert: str | os.PathLike[str] | None = None
    key: str | os.PathLike[str] | None = None

    def credentials(self) -> grpc.ChannelCredentials:
        """Load the files as gRPC credentials. Raises PagestreamError if they cannot be used."""
        if bool(self.cert) != bool(self.key):
            raise errors.PagestreamError("a TLS certificate and its key go together; give both")
        return grpc.ssl_channel_credentials(*map(_pem, (self.ca, self.key, self.cert)))


def _pem(path: str | os.PathLike[str] | None) -> bytes | None:
    if not path:
        return None
    try:
        data = Path(path).read_bytes()
    except OSError as error:
        raise errors.PagestreamError(
            f"cannot read {os.fspath(path)}: {error.strerror}; check the path"
        ) from error
    if b"-----BEGIN " not in data:
        raise errors.PagestreamError(f"{os.fspath(path)} is not a PEM file; convert it to one")
    return data


def _fits_a_header(value: str) -> bool:
    return value.isascii() and value.isprintable() and " " not in value


# The process whose threads gRPC runs on, once it has been used.
_grpc_process: int | None = None


def check_not_forked() -> None:
    """Raise PagestreamError if this process was forked from one that had used the SDK.

    A fork does not copy gRPC's threads, so a call in the child would wait for ever.
    """
    global _grpc_process
    _grpc_process = _grpc_process or os.getpid()
    if _grpc_process != os.getpid():
        raise errors.PagestreamError(
            "this process was forked from one that had used Pagestream, which gRPC cannot survive; "
            'start it with multiprocessing.get_context("spawn"), or fork before the first client',
            "FORKED",
        )


def _checked(token: str) -> str:
    # A token that was read from a file ends in a newline.
    if not _fits_a_header(token := token.strip()):
        raise errors.UnauthenticatedError(
            "the token has a space or a character beyond ASCII in it; copy it again",
            "UNAUTHENTICATED",
        )
    return token


class Connection:
    """Owns the channel to a server, and retries calls through an outage for `patience` seconds."""

    def __init__(self, address: str, patience: float, token: str, tls: Tls | None) -> None:
        check_not_forked()
        self.address, self._patience = address, patience
        self._token = _checked(token)
        # gRPC would send even these through the environment's `https_proxy`.
        options = [*_OPTIONS, ("grpc.enable_http_proxy", int(not _LOCAL.fullmatch(address)))]
        if tls is None:
            self._channel = grpc.aio.insecure_channel(address, options=options)
        else:
            self._channel = grpc.aio.secure_channel(address, tls.credentials(), options=options)
        self.stub = PagestreamServiceStub(self._channel)
        self._has_answered = False
        # Shared with its copies.
        self._closed = asyncio.Event()

    def with_token(self, token: str) -> "Connection":
        """Return a connection on the same channel, whose calls have another token."""
        other = copy.copy(self)
        other._token = _checked(token)
        return other

    async def close(self) -> None:
        """Close the channel, which cancels the calls that are under way."""
        self._closed.set()
        await self._channel.close()

    def metadata(self, session_id: str) -> grpc.aio.Metadata:
        """Build a call's headers: the bearer token, and the session id that proxies route by."""
        check_not_forked()
        if self._closed.is_set():
            raise errors.PagestreamError(
                "the client has been closed; try again with another", "CLOSED"
            )
        metadata = grpc.aio.Metadata()
        if self._token:
            metadata.add("authorization", f"Bearer {self._token}")
        # An id that cannot be a header is left for the server to refuse, with its reason.
        if session_id and _fits_a_header(session_id):
            metadata.add("pagestream-session", session_id[:128])
        return metadata

    async def wait_or_raise(self, error: Exception, backoff: Backoff) -> None:
        """Sleep until the next attempt, or raise the SDK's error if there should be none."""
        if isinstance(error, grpc.aio.AioRpcError):
            error = errors.translate(error, self.address)
        assert isinstance(error, errors.PagestreamError)
        self._has_answered |= error.reason != "UNREACHABLE"
        patience = self._patience
        if not self._has_answered:
            patience = min(patience, _FIRST_CONTACT_SECONDS)
        if error.reason == "ENGINE_STARTING":
            # It is no outage, and a download can take long.
            log.info("%s", error.cause)
            return
        is_first = backoff.failing_since is None
        delay = backoff.delay(error, time.monotonic(), patience)
        if delay is None:
            raise error from None
        if is_first and self._has_answered:
            log.info("%s; trying again for up to %g s", error.cause, patience)
        await asyncio.sleep(delay)

    async def retrying(self, attempt: Callable[[], Awaitable[T]]) -> T:
        """Return the result of `attempt`, retrying while the server is unavailable or busy."""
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
        """Make a unary call, with retries. Every unary call of the protocol is safe to repeat."""
        return await self.retrying(
            lambda: method(request, metadata=self.metadata(session_id), timeout=_CALL_SECONDS)
        )

    async def listing(
        self, method: grpc.aio.UnaryUnaryMultiCallable[Any, Any], request: Any, session_id: str = ""
    ) -> AsyncIterator[Any]:
        """Yield each response of a call that has a `page_token`, to the last."""
        while True:
            yield (response := await self.call(method, request, session_id))
            if not response.next_page_token:
                return
            request.page_token = response.next_page_token

    async def receive(
        self, stream: grpc.aio.UnaryStreamCall[Any, T] | grpc.aio.StreamStreamCall[Any, T]
    ) -> T | None:
        """Return the stream's next message, or None at its orderly end.

        Raises UnavailableError if the stream goes silent.
        """
        try:
            async with asyncio.timeout(_SILENCE_SECONDS):
                message: Any = await stream.read()
        except TimeoutError:
            raise errors.unreachable(self.address, "it has gone silent") from None
        self._has_answered = True
        return None if message is grpc.aio.EOF else message
