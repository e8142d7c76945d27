"""Finds the fields of each of a session's documents, as they are read."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator, Sequence
from contextlib import aclosing, closing
from functools import cached_property, partial
from typing import TYPE_CHECKING, cast, get_args

from pagestream import ranges
from pagestream.file_types import sniff
from pagestream.v1 import fields_pb2 as pb
from pagestream.v1.document_pb2 import Document, Page, Split
from pagestream_page.inputs import UnreadableError
from pagestream_server.document.fields import messages
from pagestream_server.document.fields.builtin import TYPES
from pagestream_server.document.fields.dates import Order
from pagestream_server.document.fields.document import built_in_fields
from pagestream_server.document.fields.values import Findings
from pagestream_server.errors import InvalidRequestError, TextModelError
from pagestream_server.fair_queue import Requester
from pagestream_server.sessions.handle import Handle
from pagestream_server.sessions.order import PageOrder
from pagestream_server.settings import Settings
from pagestream_server.store.queries import Transaction
from pagestream_server.store.records import SessionRecord
from pagestream_server.streams.readers import Readers
from pagestream_server.streams.view import View

if TYPE_CHECKING:
    from pagestream_server.streams.schema_fields import SchemaFields
    from pagestream_server.streams.text_model import TextModel

# The rules look at so many pages from a long document's start, and from its end.
_FIRST_PAGES, _LAST_PAGES = 40, 10
_BATCH = 50
_LONGEST_INSTRUCTIONS = 4000


class _Pages:
    """Loads one document's pages, and notes where they came from."""

    def __init__(self, readers: Readers, handle: Handle, document: Document) -> None:
        self._database, self._handle, self._document = readers.database, handle, document
        self.runs: list[pb.FilePages] = []
        self._corrections: list[tuple[int, str, str]] = []

    @property
    def corrections(self) -> dict[str, str]:
        """The latest value that a person has given each field, with any of those pages."""
        return {name: value for _, name, value in sorted(self._corrections)}

    def _load(self, after: int, words: bool, tx: Transaction) -> list[Page]:
        session = self._handle.load(tx)
        through = self._document.last_page
        pages = View.of(session).next_pages(tx, after, through, _BATCH, words)
        for page in pages:
            messages.add_page(self.runs, page)
            for name, held in session.fields.get(str(page.number), {}).items():
                self._corrections.append((held["after_event"], name, held["value"]))
        return pages

    async def batches(self, all_words: bool = True) -> AsyncIterator[Sequence[Page]]:
        """Yield its pages. Without `all_words`, only those near its two ends have their lines."""
        start = after = self._document.first_page - 1
        while after < self._document.last_page:
            is_near_end = after + _BATCH + _LAST_PAGES > self._document.last_page
            words = all_words or after < start + _FIRST_PAGES or is_near_end
            pages = await self._database.read(partial(self._load, after, words))
            if not pages:
                return
            after = pages[-1].position
            yield pages


class Extractor:
    """Serves ExtractFields."""

    def __init__(self, readers: Readers, settings: Settings) -> None:
        self._readers, self._settings = readers, settings

    @cached_property
    def _model(self) -> "TextModel":
        # Only a schema needs these libraries, which are slow to import.
        from pagestream_server.streams.text_model import TextModel

        return TextModel(self._settings)

    async def _attachments(self, session: SessionRecord, first: Page) -> list[bytes]:
        """Return the XML of the PDF that a document begins with. Raises UnreadableError."""
        key, sequence = session.key, first.input.sequence
        source = await self._readers.database.read(lambda tx: tx.input(key, sequence))
        if first.input.index or source is None or source.skip_detail is not None:
            return []
        with closing(self._readers.new_files()) as files:
            await files.fetch(source)
            try:
                file = files.open(source)
            except UnreadableError:
                if not (first.born_digital or source.name.lower().endswith(".pdf")):
                    return []
                raise UnreadableError("MISSING", "its file is no longer kept") from None
            with file.path.open("rb") as opened:
                if sniff(opened.read(1024)) != "PDF":
                    return []
            return await self._readers.jobs.xml_attachments(Requester(session.tenant), file)

    async def _by_rules(self, session: SessionRecord, of: _Pages, order: Order | None) -> Findings:
        pages: list[Page] = []
        notes, count = [], 0
        async for batch in of.batches(all_words=False):
            count += len(batch)
            pages += batch
            del pages[_FIRST_PAGES:-_LAST_PAGES]
        if count > len(pages):
            notes.append(
                f"only its first {_FIRST_PAGES} and last {_LAST_PAGES} pages were searched"
            )
        attachments = []
        try:
            attachments = await self._attachments(session, pages[0]) if pages else []
        except UnreadableError as error:
            notes.append(f"any e-invoice that is attached was not read, since {error.cause}")
        found = await asyncio.to_thread(built_in_fields, pages, order, attachments, of.corrections)
        found.notes += notes
        return found

    async def built_in(self, session: SessionRecord, document: Document) -> pb.DocumentFields:
        """Find the built-in fields of one of a session's documents."""
        pages = _Pages(self._readers, Handle(session.key, session.id or ""), document)
        found = await self._by_rules(session, pages, None)
        return messages.document_fields(document, pages.runs, found, TYPES)

    async def _plan(
        self, asked: pb.ExtractFieldsRequest, order: Order | None
    ) -> tuple["SchemaFields | None", dict[str, str]]:
        """Return the model's part in a request, if it has one, and the types of the fields."""
        if not asked.schema:
            return None, TYPES
        from pagestream_server.document.fields import schema
        from pagestream_server.streams.schema_fields import SchemaFields

        shape = await asyncio.to_thread(schema.parse, asked.schema)
        if self._settings.text_model_url:
            by_model = SchemaFields(self._model, shape, asked.instructions, order)
            await self._model.check()
            return by_model, by_model.types
        if shape.properties.keys() <= TYPES.keys():
            return None, {name: TYPES[name] for name in shape.properties}
        raise TextModelError(
            "a schema with other than the built-in fields needs a text model, and the server has "
            "none; set its PAGESTREAM_TEXT_MODEL_URL and PAGESTREAM_TEXT_MODEL"
        )

    async def documents(
        self, session: SessionRecord, split: Split, asked: pb.ExtractFieldsRequest
    ) -> AsyncGenerator[pb.DocumentFields, None]:
        """Yield each document's fields. A request that is wrong fails even if there is none."""
        if asked.date_order not in ("", *get_args(Order)):
            raise InvalidRequestError("that is no order of day and month; give dmy or mdy")
        if len(asked.instructions) > _LONGEST_INSTRUCTIONS:
            raise InvalidRequestError(
                f"the instructions are too long; use up to {_LONGEST_INSTRUCTIONS:,} characters"
            )
        order = cast(Order | None, asked.date_order or None)
        by_model, types = await self._plan(asked, order)
        handle = Handle(session.key, asked.session_id)
        named = ranges.merged(ranges.from_numbers(asked.pages))
        positions = ranges.positions(PageOrder.of(session).pages, named)
        async with aclosing(self._readers.documents(session, split, asked.follow)) as documents:
            async for document in documents:
                own = ranges.span(document.first_page, document.last_page)
                if document.number <= asked.after or (
                    named and not ranges.common([own], positions)
                ):
                    yield pb.DocumentFields(document=document)
                    continue
                pages = _Pages(self._readers, handle, document)
                if by_model:
                    found = await by_model.find(pages.batches())
                else:
                    found = await self._by_rules(session, pages, order)
                yield messages.document_fields(document, pages.runs, found, types)
