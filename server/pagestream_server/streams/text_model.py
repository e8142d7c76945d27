"""Asks a text model on an OpenAI-compatible server for structured output."""

import asyncio
import os
import re
from typing import Any

import aiohttp
import msgspec
import tenacity
from yarl import URL

from pagestream_server.errors import TextModelError
from pagestream_server.settings import Settings

KEY = "PAGESTREAM_TEXT_MODEL_KEY"
# In seconds. A CPU may take minutes over one part, and other parts may be waiting before it.
_TIMEOUT = aiohttp.ClientTimeout(total=900, connect=10)
_AT_ONCE, _ATTEMPTS, _LONGEST_ANSWER = 4, 3, 4 << 20
_TOO_LONG = re.compile(r"context|too long|maximum.{0,30}length|max_model_len", re.IGNORECASE)


class TooLongError(Exception):
    """Says that a part, or the answer for it, does not fit the model's context."""


class _OutageError(TextModelError):
    """Says that the same request may succeed later."""


class _Message(msgspec.Struct):
    content: str | None = None


class _Choice(msgspec.Struct):
    message: _Message
    finish_reason: str | None = None


class _Completion(msgspec.Struct):
    choices: list[_Choice]


class TextModel:
    """Sends requests to the server that the operator has named.

    Its errors reach clients, so none has the key or the address.
    """

    def __init__(self, settings: Settings) -> None:
        url = URL(settings.text_model_url or "")
        self._url = url.with_path("/v1", keep_query=True) if url.path == "/" else url
        self._name, self.context = settings.text_model, settings.text_model_context
        self._key = os.environ.get(KEY, "").strip()
        self._room = asyncio.Semaphore(_AT_ONCE)

    def _refusal(self, status: int, body: bytes) -> Exception:
        said = body.decode(errors="replace")
        said = " ".join((said.replace(self._key, "...") if self._key else said).split())[:200]
        if status in (401, 403):
            return TextModelError(f"the text model's server refused the key; check {KEY}")
        if status == 413 or (status in (400, 422, 500) and _TOO_LONG.search(said)):
            return TooLongError()
        kind = _OutageError if status in (408, 429) or status >= 500 else TextModelError
        return kind(
            f"the text model's server answered {status} ({said}); "
            "check it, and --text-model-url and --text-model"
        )

    @tenacity.retry(
        retry=tenacity.retry_if_exception_type(_OutageError),
        stop=tenacity.stop_after_attempt(_ATTEMPTS),
        wait=tenacity.wait_exponential(0.25),
        reraise=True,
    )
    async def _request(self, path: str, body: dict[str, Any] | None = None) -> bytes:
        url = (self._url / path).with_query(self._url.query)
        headers = {"Authorization": f"Bearer {self._key}"} if self._key else None
        try:
            async with (
                aiohttp.ClientSession(timeout=_TIMEOUT, headers=headers) as http,
                # Documents go only where the operator said.
                http.request(
                    "POST" if body else "GET", url, json=body, allow_redirects=False
                ) as got,
            ):
                data = b""
                async for more in got.content.iter_any():
                    if len(data := data + more) > _LONGEST_ANSWER:
                        break
                if got.status != 200:
                    raise self._refusal(got.status, data)
                return data
        except (aiohttp.ClientError, TimeoutError, ValueError):
            raise _OutageError(
                "the text model's server cannot be reached, or broke off; "
                "start it, or check --text-model-url"
            ) from None

    async def check(self) -> None:
        """Raise TextModelError unless the server answers, so that no page is read in vain."""
        await self._request("models")

    async def answer(
        self, messages: list[dict[str, str]], schema: dict[str, Any], max_tokens: int
    ) -> dict[str, Any] | None:
        """Return the model's object, or None if it wrote something else. May raise TooLongError."""
        wanted = {"name": "fields", "strict": True, "schema": schema}
        body = {
            "model": self._name,
            "messages": messages,
            "temperature": 0,
            "max_tokens": max_tokens,
            "response_format": {"type": "json_schema", "json_schema": wanted},
        }
        async with self._room:
            data = await self._request("chat/completions", body)
        try:
            choice = msgspec.json.decode(data, type=_Completion).choices[0]
        except (msgspec.DecodeError, IndexError):
            raise TextModelError(
                "the text model's server does not answer as OpenAI's API does; "
                "check --text-model-url"
            ) from None
        if choice.finish_reason == "length":
            raise TooLongError
        try:
            return msgspec.json.decode(choice.message.content or "", type=dict[str, Any])
        except (msgspec.DecodeError, RecursionError):
            return None
