"""Has a text model find the fields of a user's schema, a part of a document at a time."""

import asyncio
from collections.abc import AsyncIterator, Sequence

from pagestream.v1.document_pb2 import Page
from pagestream_engine.chat.errors import TooLongError
from pagestream_server.document.fields.answers import Answers
from pagestream_server.document.fields.dates import Order
from pagestream_server.document.fields.document import page_checks
from pagestream_server.document.fields.prompts import Part, Prompts
from pagestream_server.document.fields.schema import Shape
from pagestream_server.document.fields.values import Check, Findings
from pagestream_server.streams.text_model import TextModel

# A part is halved so often at most, since a model that loops fills any context.
_MOST_HALVINGS = 3


class SchemaFields:
    """Asks for one schema. Raises InvalidRequestError if it does not fit the model's context."""

    def __init__(
        self, model: TextModel, shape: Shape, instructions: str, order: Order | None
    ) -> None:
        self._model, self._shape, self._order = model, shape, order
        self._prompts, self._schema = Prompts(shape, instructions, model.context), shape.for_model()
        self.types = {
            name: "date" if inner.is_date else "json" for name, inner in shape.properties.items()
        }

    async def _ask(self, part: Part, pages: Sequence[Page], into: Answers, halved: int = 0) -> str:
        """Add the answer for a part. Returns why there is none, or "" if there is."""
        try:
            messages = self._prompts.messages(part)
            answer = await self._model.answer(messages, self._schema, self._prompts.answer_tokens)
        except TooLongError as error:
            halves = part.halves() if halved < _MOST_HALVINGS else []
            faults = [await self._ask(half, pages, into, halved + 1) for half in halves]
            return max(faults, default=str(error))
        if answer is None:
            return "the model did not answer with a JSON object"
        numbers = part.pages
        await asyncio.to_thread(into.add, answer, [p for p in pages if p.number in numbers])
        return ""

    async def find(self, batches: AsyncIterator[Sequence[Page]]) -> Findings:
        """Return the fields of the document that has these pages."""
        answers, checks = Answers(self._shape, self._order), list[Check]()
        async for pages in batches:
            for part in await asyncio.to_thread(list, self._prompts.parts(pages)):
                if fault := await self._ask(part, pages, answers):
                    detail = f"some of the text was not searched: {fault}"
                    checks.append(Check("model", False, detail, tuple(self.types)))
            checks += page_checks(pages, Findings(answers.fields()))
        found = Findings(answers.fields())
        found.add(*dict.fromkeys(checks))
        return found
