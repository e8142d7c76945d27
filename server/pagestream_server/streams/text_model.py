"""Asks a text model on an OpenAI-compatible server for structured output."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import msgspec
import tenacity

from pagestream_engine.chat.errors import Endpoint, TooLongError
from pagestream_engine.chat.model import ChatModel
from pagestream_engine.chat.pieces import Body, Text
from pagestream_engine.protocol import EngineError, TryLaterError
from pagestream_server.errors import TextModelError
from pagestream_server.settings import Settings

_KEY = "PAGESTREAM_TEXT_MODEL_KEY"
# A CPU may take minutes over one part's prompt, and another program's may be waiting before it.
_TIMEOUT_SECONDS = 900
_AT_ONCE = 4
# A client is waiting, so an outage is reported, and not waited out.
_ATTEMPTS = 4

_retried = tenacity.retry(
    retry=tenacity.retry_if_exception_type(TryLaterError),
    stop=tenacity.stop_after_attempt(_ATTEMPTS),
    wait=tenacity.wait_exponential(0.125),
    reraise=True,
)


@contextmanager
def _reported() -> Iterator[None]:
    """Turn any error but TooLongError into one for the client."""
    try:
        yield
    except TooLongError:
        raise
    except TryLaterError as error:
        raise TextModelError(f"{error}; check it, and --text-model-url") from None
    except EngineError as error:
        raise TextModelError(str(error)) from None


class TextModel:
    """Sends requests to the server that the operator has named."""

    def __init__(self, settings: Settings) -> None:
        self._name, self.context = settings.text_model, settings.text_model_context
        endpoint = Endpoint(
            url=settings.text_model_url or "",
            key=os.environ.get(_KEY, "").strip(),
            timeout=_TIMEOUT_SECONDS,
            name="the text model's server",
            key_variable=_KEY,
            url_flag="--text-model-url",
            model_flag="--text-model",
            cap_flag="--text-model-context",
        )
        with _reported():
            self._chat = ChatModel(endpoint, _AT_ONCE, may_think=True)

    async def check(self) -> None:
        """Raise TextModelError unless the server answers, so that no page is read in vain."""
        with _reported():
            await _retried(self._chat.connect)()

    @_retried
    async def _object(self, key: uuid.UUID, body: Body) -> dict[str, Any] | None:
        answer = Text(body["max_tokens"])
        cut_off_by = await self._chat.ask(key, body, answer.add)
        try:
            # An object that is closed is whole, whatever became of the space after it.
            return msgspec.json.decode(answer.text, type=dict[str, Any])
        except (msgspec.DecodeError, RecursionError):
            if cut_off_by or answer.is_full:
                raise TooLongError(cut_off_by or "the model ran out of room") from None
            return None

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
        with _reported():
            return await self._object(uuid.uuid4(), body)
