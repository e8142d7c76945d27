"""Talks to an OpenAI-compatible server, and tells its outages from its refusals."""

import asyncio
import itertools
import os
import re
import time
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import asynccontextmanager, suppress
from email.utils import parsedate_to_datetime
from typing import Any, NamedTuple

import aiohttp
import msgspec
from msgspec import Struct, field, json
from yarl import URL

from pagestream_engine.protocol import EngineError, TryLaterError

_KEY = "PAGESTREAM_REMOTE_KEY"
_CONNECT_SECONDS = 10
# Whatever a server asks for, it is tried again after this.
_LONGEST_WAIT = 600
_TOO_LONG = re.compile(r"context|too long|maximum.{0,30}length|max_model_len", re.IGNORECASE)
_DATA = re.compile(r"[A-Za-z0-9+/=]{80,}")


class RefusedError(EngineError):
    """Says that the server will not answer this request, however often it is sent."""


class InternalError(TryLaterError):
    """Says that the server failed on a request, which may or may not be the request's doing."""


class _Logprob(Struct):
    logprob: float | None = None


class _Logprobs(Struct):
    content: list[_Logprob] | None = None


class _Delta(Struct):
    content: str | None = None


class _Choice(Struct):
    delta: _Delta = field(default_factory=_Delta)
    logprobs: _Logprobs | None = None
    finish_reason: str | None = None


class _Chunk(Struct):
    choices: list[_Choice] = []
    error: Any = None


class Model(Struct):
    """Holds what a server says of a model. vLLM gives its `root`, and llama.cpp its `meta`."""

    id: str
    owned_by: str | None = None
    root: Any = None
    meta: Any = None
    created: Any = None


class _Models(Struct):
    data: list[Model] | None


class Piece(NamedTuple):
    """Holds what one event of a stream adds. The last has a `finish`."""

    text: str
    logprob: float | None
    finish: str | None


_decode = json.Decoder(_Chunk).decode


def _retry_after(header: str) -> float:
    """It is a number of seconds, or a date."""
    seconds = 0.0
    with suppress(ValueError):
        seconds = (
            int(header)
            if header.isdecimal()
            else parsedate_to_datetime(header).timestamp() - time.time()
        )
    return min(max(seconds, 0), _LONGEST_WAIT)


class Client:
    """Sends requests to the server at `url`. One that is silent for `timeout` seconds is given up.

    No message of its errors has the key or the address, since they reach Pagestream's clients.
    """

    def __init__(self, url: str, timeout: float) -> None:
        self._url, self._timeout = URL(url), timeout
        if self._url.path == "/":
            self._url = self._url.with_path("/v1", keep_query=True)
        self._key = os.environ.get(_KEY, "").strip()
        if not re.fullmatch("[ -~]*", self._key):
            raise EngineError(f"{_KEY} has a character that no header can hold; copy it again")
        self._http: aiohttp.ClientSession | None = None
        # When each request under way last heard from the server, oldest request first.
        self._heard: dict[int, float] = {}
        self._tickets = itertools.count()

    def _said(self, error: Any) -> str:
        """A server may quote the key, or the whole request."""
        with suppress(msgspec.DecodeError):
            error = json.decode(error) if isinstance(error, bytes) else error
        for name in "error", "message", "detail":
            error = error.get(name, error) if isinstance(error, dict) else error
        text = error.decode(errors="replace") if isinstance(error, bytes) else str(error)
        text = text.replace(self._key, "...") if self._key else text
        return " ".join(_DATA.sub("...", text).split())[:200]

    def _error(self, status: int, body: Any, retry_after: str = "") -> EngineError:
        said = self._said(body)
        if status in (401, 403):
            return RefusedError(f"the model server refused the key ({status}); check {_KEY}")
        if status in (400, 413, 500) and (status == 413 or _TOO_LONG.search(said)):
            return RefusedError(
                f"the page does not fit the model server's context ({said}); "
                "give that server a longer context, or lower --page-cap"
            )
        if status in (408, 429) or status >= 500:
            kind = InternalError if status == 500 else TryLaterError
            return kind(f"the model server answers {status} ({said})", _retry_after(retry_after))
        step = "; check --remote-url and --model" if status == 404 or status < 400 else ""
        return RefusedError(f"the model server refused the request with {status} ({said}){step}")

    @asynccontextmanager
    async def _request(
        self, path: str, body: dict[str, Any] | None = None
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        self._http = self._http or aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0),
            timeout=aiohttp.ClientTimeout(connect=_CONNECT_SECONDS),
            headers={"Authorization": f"Bearer {self._key}"} if self._key else None,
        )
        try:
            async with self._http.request(
                "POST" if body else "GET",
                (self._url / path).with_query(self._url.query),
                data=body
                and aiohttp.BytesPayload(json.encode(body), content_type="application/json"),
                # Pages go only where the operator said.
                allow_redirects=False,
            ) as response:
                if response.status != 200:
                    wait = response.headers.get("Retry-After", "")
                    raise self._error(response.status, await response.content.read(4096), wait)
                yield response
        except aiohttp.ClientConnectorCertificateError:
            raise RefusedError(
                "the model server's certificate is not trusted; name its CA in SSL_CERT_FILE"
            ) from None
        except aiohttp.ClientConnectorError as error:
            cause = os.strerror(error.errno) if error.errno and error.errno > 0 else "no such host"
            raise TryLaterError(f"the model server cannot be reached ({cause})") from None
        except (aiohttp.ClientError, TimeoutError):
            raise TryLaterError("the model server broke off its answer") from None
        except msgspec.DecodeError:
            raise RefusedError(
                "the model server does not answer as OpenAI's API does; check --remote-url"
            ) from None

    async def find(self, name: str) -> Model:
        """Look a model up among those that the server lists."""
        try:
            async with asyncio.timeout(_CONNECT_SECONDS), self._request("models") as response:
                models = json.decode(await response.read(), type=_Models).data or []
        except TimeoutError:
            raise TryLaterError("the model server does not answer") from None
        for model in models:
            if model.id in (name, f"{name}:latest"):
                return model
        listed = ", ".join(self._said(model.id) for model in models[:10]) or "none"
        raise RefusedError(f"the model server has no model {name}; it has {listed}")

    @asynccontextmanager
    async def _unless_stalled(self, is_queued: asyncio.Event) -> AsyncIterator[int]:
        """A request that has not begun may be queued, so a word for an older one counts for it."""
        ticket, loop = next(self._tickets), asyncio.get_running_loop()
        self._heard[ticket] = loop.time()

        alarm: asyncio.TimerHandle

        def check() -> None:
            nonlocal alarm
            first = 0 if is_queued.is_set() else ticket
            due = max(t for n, t in self._heard.items() if first <= n <= ticket) + self._timeout
            if due > loop.time():
                alarm = loop.call_at(due, check)
            else:
                limit.reschedule(due)

        alarm = loop.call_later(self._timeout, check)
        try:
            async with asyncio.timeout(None) as limit:
                yield ticket
        except TimeoutError:
            raise TryLaterError(f"the model server wrote nothing for {self._timeout:g} s") from None
        finally:
            alarm.cancel()
            heard = self._heard.pop(ticket)
            if later := next((n for n in self._heard if n > ticket), None):
                self._heard[later] = max(self._heard[later], heard)

    async def complete(self, body: dict[str, Any]) -> AsyncGenerator[list[Piece], None]:
        """Stream a chat completion, as many pieces at a time as have come.

        The caller must not wait between them. Closing the generator closes the connection.
        """
        loop, unread = asyncio.get_running_loop(), b""
        (is_queued := asyncio.Event()).set()
        async with (
            self._unless_stalled(is_queued) as ticket,
            self._request("chat/completions", body | {"stream": True}) as response,
        ):
            if response.content_type != "text/event-stream":
                raise RefusedError("the model server does not stream; check --remote-url")
            async for data in response.content.iter_any():
                *lines, unread = (unread + data).split(b"\n")
                if pieces := [piece for line in lines if (piece := self._piece(line))]:
                    self._heard[ticket] = loop.time()
                    if any(piece.text for piece in pieces):
                        is_queued.clear()
                    yield pieces
                    if any(piece.finish for piece in pieces):
                        return
        raise TryLaterError("the model server broke off its answer")

    def _piece(self, line: bytes) -> Piece | None:
        if not line.startswith(b"data:") or not (data := line[5:].strip()):
            return None
        if data == b"[DONE]":
            return Piece("", None, "stop")
        chunk = _decode(data)
        if chunk.error:
            code = chunk.error.get("code") if isinstance(chunk.error, dict) else None
            raise self._error(code if isinstance(code, int) else 500, chunk.error)
        if not chunk.choices:
            return None
        choice = chunk.choices[0]
        if choice.finish_reason in ("abort", "error"):
            raise InternalError("the model server gave the request up")
        if choice.finish_reason == "content_filter":
            raise RefusedError("the model server's content filter stopped the page")
        tokens = choice.logprobs and choice.logprobs.content
        logprob = sum(token.logprob or 0 for token in tokens) if tokens else None
        return Piece(choice.delta.content or "", logprob, choice.finish_reason)

    async def close(self) -> None:
        """Close the connections."""
        if self._http:
            await self._http.close()
