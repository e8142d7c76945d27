"""Sends single requests to a model server over HTTP."""

import asyncio
import logging
import os
import re
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import asynccontextmanager
from typing import TypeVar

import aiohttp
import msgspec
from yarl import URL

from pagestream_engine.chat import ollama, openai
from pagestream_engine.chat.deadlines import Deadlines
from pagestream_engine.chat.errors import Endpoint, Fault, FaultError, RefusedError
from pagestream_engine.chat.pieces import Body, Failure, Model, Piece
from pagestream_engine.protocol import EngineError, TryLaterError

log = logging.getLogger(__name__)

T = TypeVar("T")

_CONNECT_SECONDS = 10
# In bytes. One event may hold a whole page with its log probabilities, which takes about 2 MB.
_LONGEST_LINE = 8 << 20
_LONGEST_ERROR = 4096


class _Models(msgspec.Struct):
    data: list[Model] | None


async def _read(response: aiohttp.ClientResponse, most: int) -> bytes:
    """Return a response's body, or its first `most` bytes."""
    try:
        return await response.content.readexactly(most)
    except asyncio.IncompleteReadError as shorter:
        return shorter.partial


class Client:
    """Sends requests to one server, and raises RefusedError or TryLaterError for any that fails."""

    def __init__(self, endpoint: Endpoint) -> None:
        if not re.fullmatch("[ -~]*", endpoint.key):
            raise EngineError(
                f"{endpoint.key_variable} has a character that no header can hold; copy it again"
            )
        self._endpoint, self._name = endpoint, endpoint.name
        url = URL(endpoint.url)
        self._url = url.with_path("/v1", keep_query=True) if url.path == "/" else url
        self._deadlines = Deadlines(endpoint.timeout)
        self._is_ollama = False

    def _not_the_api(self, symptom: str) -> RefusedError:
        return RefusedError(f"{self._name} {symptom}; check {self._endpoint.url_flag}")

    @asynccontextmanager
    async def _request(
        self, path: str, body: Body | None = None
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        key = self._endpoint.key
        data = body and msgspec.json.encode(body)
        try:
            async with aiohttp.request(
                "POST" if data else "GET",
                (self._url / path).with_query(self._url.query),
                data=data and aiohttp.BytesPayload(data, content_type="application/json"),
                headers={"Authorization": f"Bearer {key}"} if key else None,
                timeout=aiohttp.ClientTimeout(connect=_CONNECT_SECONDS),
                # Documents go only where the operator said.
                allow_redirects=False,
            ) as response:
                if response.status != 200:
                    said = await _read(response, _LONGEST_ERROR)
                    wait = response.headers.get("Retry-After", "")
                    raise self._endpoint.error(response.status, said, wait)
                yield response
        except aiohttp.ClientConnectorCertificateError:
            raise RefusedError(
                f"{self._name}'s certificate is not trusted; name its CA in SSL_CERT_FILE"
            ) from None
        except aiohttp.ClientConnectorError as error:
            cause = os.strerror(error.errno) if error.errno and error.errno > 0 else "no such host"
            raise TryLaterError(f"{self._name} cannot be reached ({cause})") from None
        except aiohttp.ConnectionTimeoutError:
            raise TryLaterError(f"{self._name} cannot be reached (no answer)") from None
        except aiohttp.ClientError:
            raise FaultError(Fault.BROKEN, f"{self._name} broke off its answer") from None
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
            raise self._not_the_api("does not answer as OpenAI's API does") from None

    async def _get(self, path: str, kind: type[T]) -> T:
        try:
            async with asyncio.timeout(_CONNECT_SECONDS), self._request(path) as response:
                return msgspec.json.decode(await _read(response, _LONGEST_LINE), type=kind)
        except TimeoutError:
            raise TryLaterError(f"{self._name} does not answer") from None

    async def connect(self) -> list[Model]:
        """Find out which API to speak, and return the models that the server lists."""
        models = (await self._get("models", _Models)).data or []
        # Ollama gives each name a tag.
        may_be_ollama = bool(models) and all(":" in model.id for model in models)
        self._is_ollama = may_be_ollama and await self._has_ollamas_api()
        return models

    async def _has_ollamas_api(self) -> bool:
        try:
            await self._get(ollama.VERSION_PATH, ollama.Version)
        except EngineError:
            log.warning(
                "if %s is Ollama, let /api/version and /api/chat through to it; "
                "through /v1 alone, it silently cuts a prompt that does not fit its context",
                self._name,
            )
            return False
        return True

    async def _lines(self, response: aiohttp.ClientResponse) -> AsyncIterator[list[bytes]]:
        unread = b""
        async for data in response.content.iter_any():
            *lines, unread = (unread + data).split(b"\n")
            yield lines
            if len(unread) > _LONGEST_LINE:
                raise self._not_the_api(f"sent a line of over {_LONGEST_LINE >> 20} MiB")

    async def complete(self, body: Body) -> AsyncGenerator[Piece, None]:
        """Stream the answer to a chat, up to the piece that has a `finish`.

        The caller must not wait between pieces. Closing the generator closes the connection.
        """
        api = ollama if self._is_ollama else openai
        try:
            async with (
                self._deadlines.watch() as advance,
                self._request(api.PATH, api.request(body)) as response,
            ):
                if response.content_type != api.CONTENT_TYPE:
                    raise self._not_the_api("does not stream")
                async for lines in self._lines(response):
                    for event in filter(None, map(api.event, lines)):
                        if isinstance(event, Failure):
                            raise self._endpoint.error(event.status, event.error)
                        if event.text or event.thought:
                            advance()
                        yield event
                        if event.finish:
                            return
        except TimeoutError:
            seconds = self._endpoint.timeout
            raise FaultError(
                Fault.STALLED, f"{self._name} wrote nothing for {seconds:g} s"
            ) from None
        raise FaultError(
            Fault.UNFINISHED,
            f"{self._name} ended its answer without finishing it, "
            "as Ollama does after about 30 equal tokens",
        )
