"""Gets a model's answer to a request, whatever its server makes of the request or the answer."""

import asyncio
import logging
from collections.abc import Callable, Hashable
from contextlib import aclosing, suppress

from pagestream_engine.chat import optional_fields
from pagestream_engine.chat.client import Client
from pagestream_engine.chat.errors import (
    LONGER_CONTEXT,
    BadRequestError,
    Endpoint,
    Fault,
    FaultError,
    RefusedError,
    TooLongError,
)
from pagestream_engine.chat.pieces import Body, Model, Piece, Text
from pagestream_engine.chat.slots import Slots
from pagestream_engine.chat.suspects import Suspects
from pagestream_engine.chat.thoughts import ThoughtFilter
from pagestream_engine.protocol import EngineError, TryLaterError

log = logging.getLogger(__name__)

# Takes a piece of text, and returns whether more is wanted.
Reader = Callable[[Piece], bool]

# A closing tag in the answer to this is the model's own, since no page could have printed it.
QUESTION = "Reply with the word OK."
# A model that thinks about that question is done in a few hundred tokens.
_QUESTION_TOKENS = 1024
# The makers of thinking models allow this many tokens for a hard problem.
_MOST_THOUGHTS = 32768


def _chat(model: str, text: str, max_tokens: int) -> Body:
    messages = [{"role": "user", "content": text}]
    return {"model": model, "messages": messages, "temperature": 0, "max_tokens": max_tokens}


class ChatModel:
    """Asks one model, with up to `at_once` requests in flight.

    With `may_think`, it is told not to think, and may turn out to do so all the same.
    """

    def __init__(self, endpoint: Endpoint, at_once: int, may_think: bool) -> None:
        self._endpoint, self._name = endpoint, endpoint.name
        self._client = Client(endpoint)
        self.slots = Slots(at_once)
        self._suspects = Suspects()
        # Looked up again after an outage, since the server may come back with other weights.
        self._models: list[Model] | None = None
        self._fields: Body = optional_fields.NO_THINKING if may_think else {}
        self._rejected_fields: set[str] = set()
        # Whether its thoughts begin with no tag, as when the server has no parser for them.
        self._is_opened: bool | None = None if may_think else False
        self._finding_out = asyncio.Lock()
        # The server counts thoughts towards `max_tokens`, so it is then left to the reader.
        self._thinks = False

    async def connect(self) -> list[Model]:
        """Ask the server for its models, and return them. Raises TryLaterError or RefusedError."""
        self._models = models = await self._client.connect()
        return models

    async def models(self) -> list[Model]:
        """Return the server's models, and ask for them only if it has failed since it last said."""
        return await self.connect() if self._models is None else self._models

    async def ask(self, key: Hashable, body: Body, reader: Reader) -> str:
        """Give an answer's text to `reader`. Returns why the server cut it off, if it did.

        After a TryLaterError, drop the text and ask again with the same `key`. That ends, in an
        answer or a RefusedError, unless the server is down.
        """
        is_on_trial = self._suspects.is_on_trial(key)
        try:
            async with self.slots.take(alone=is_on_trial):
                await self.models()
                if is_on_trial:
                    await self._check_that_it_is_up(body["model"])
                return await self._try(key, body, reader, is_on_trial)
        except TryLaterError:
            self._models = None
            raise

    async def _check_that_it_is_up(self, model: str) -> None:
        """Raise TryLaterError unless the server answers a trivial request, if only to refuse it."""
        with suppress(RefusedError):
            async with aclosing(self._client.complete(_chat(model, ".", 1))) as pieces:
                async for piece in pieces:
                    if piece.text or piece.thought:
                        return

    async def _try(self, key: Hashable, body: Body, reader: Reader, is_on_trial: bool) -> str:
        thoughts = ThoughtFilter(bool(self._is_opened))
        if self._thinks:
            body = optional_fields.without(body, ["max_tokens"])
        try:
            finish = await self._send(body, thoughts, reader)
            cut_off = self._cut_off(finish, body)
        except FaultError as error:
            if not self._suspects.record(key, error.fault, is_on_trial):
                raise
            kind = TooLongError if error.fault is Fault.CACHE_FULL else RefusedError
            finish, cut_off = None, kind(str(error))
        is_whole = bool(finish) and not cut_off
        for piece in thoughts.end(is_whole):
            if not reader(piece):
                break

        read_thoughts = thoughts.may_have_passed_some(is_whole) and await self._opens(body["model"])
        capped_thoughts = thoughts.has_thoughts and finish == "length" and "max_tokens" in body
        self._thinks |= thoughts.has_thoughts or read_thoughts
        if read_thoughts or capped_thoughts:
            raise TryLaterError("the model thinks before it answers, so it is asked again")
        if cut_off and not thoughts.has_text:
            raise cut_off
        return str(cut_off or "")

    def _cut_off(self, finish: str | None, body: Body) -> RefusedError | None:
        """Return why an answer with this finish reason is not whole, if it is not."""
        if finish == "content_filter":
            raise RefusedError(f"{self._name}'s content filter stopped the answer")
        if finish == "unknown":
            return RefusedError(f"{self._name} ended its answer without saying that it was whole")
        if finish != "length":
            return None
        if "max_tokens" not in body:
            return TooLongError(f"the answer filled {self._name}'s context; {LONGER_CONTEXT}")
        return TooLongError(
            f"the answer reached the limit that {self._endpoint.cap_flag} sets, "
            f"or filled {self._name}'s context; raise that flag, or {LONGER_CONTEXT}"
        )

    async def _send(self, body: Body, thoughts: ThoughtFilter, reader: Reader) -> str | None:
        """Stream an answer, and leave out optional fields one by one until the server agrees."""
        left_out = set(self._rejected_fields)
        while True:
            sent = optional_fields.without(body | self._fields, left_out)
            try:
                finish = await self._stream(sent, thoughts, reader)
                break
            except BadRequestError as error:
                blamed = optional_fields.to_blame(sent, error.said)
                if not blamed or thoughts.has_begun:
                    raise
                left_out.add(blamed)
        # Only an answer shows that the fields were at fault, and not the rest of the request.
        for name in sorted(left_out - self._rejected_fields):
            loss = "pages have no confidence" if name == "logprobs" else "the model may think"
            log.warning("%s refuses %s, so it is left out, and %s", self._name, name, loss)
            self._rejected_fields.add(name)
        return finish

    async def _stream(self, body: Body, thoughts: ThoughtFilter, reader: Reader) -> str | None:
        """Return the answer's finish reason, or None if `reader` wanted no more."""
        async with aclosing(self._client.complete(body)) as pieces:
            async for piece in pieces:
                if not all(map(reader, thoughts.add(piece))):
                    return None
                if thoughts.withheld > _MOST_THOUGHTS:
                    raise RefusedError(
                        f"the model thought for {_MOST_THOUGHTS} tokens and could not be told "
                        "not to; use a model that does not think"
                    )
        return piece.finish

    async def _opens(self, model: str) -> bool:
        """Return whether the model's answers begin inside thoughts, with no opening tag."""
        async with self._finding_out:
            if self._is_opened is None:
                thoughts = ThoughtFilter(is_opened=False)
                # If it cannot be asked now, the text is kept, and the next doubt asks again.
                with suppress(EngineError):
                    question = _chat(model, QUESTION, _QUESTION_TOKENS)
                    await self._send(question, thoughts, Text(_QUESTION_TOKENS).add)
                    self._is_opened = thoughts.has_closing_tag_in_text
        return bool(self._is_opened)
