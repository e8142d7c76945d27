"""Gives the fields of documents, corrects them, and makes ledgers of them."""

import asyncio
from typing import Annotated, Any, Self
from urllib.parse import unquote

from fastapi import APIRouter, File, Query, Request, Response, UploadFile
from pydantic import Field, model_validator

from pagestream import AsyncClient, AsyncSession, InputError
from pagestream.fields import DateOrder
from pagestream.formats import FORMATS
from pagestream.ledger import writers
from pagestream.ledger.entries import Entry, entry_of
from pagestream.ledger.writers import WRITERS, LedgerFormat
from pagestream.options import FieldOptions
from pagestream.support import schema_files
from pagestream.support.temporary import temporary_session
from pagestream.web import answers, transfers
from pagestream.web.forms import FormRoute
from pagestream.web.gateway import BRIEFLY, Client, Session, gateway_of, while_connected
from pagestream.web.routes.sessions import Password
from pagestream.web.schemas import DocumentName, Number, Reading, Strict

router = APIRouter(tags=["fields"], route_class=FormRoute)
_LEDGER = transfers.documented(*(FORMATS[format].media_type for format in WRITERS))
_MOST_SESSIONS = 10_000


class Extract(Reading):
    """Says how to read some files, and what to write of their fields."""

    format: LedgerFormat = "json"
    split: str = "file"
    date_order: DateOrder | None = None


class Wanted(Strict):
    """Says which fields to find. Without a schema, they are the built-in ones."""

    json_schema: dict[str, Any] | None = Field(None, alias="schema")
    instructions: str | None = None
    date_order: DateOrder | None = None
    partial: bool = False

    def options(self) -> FieldOptions:
        """Return it as the SDK takes it."""
        return FieldOptions(
            schema=self.json_schema,
            instructions=self.instructions,
            date_order=self.date_order,
            partial=self.partial,
        )


class Ledger(Wanted):
    """Names the whole sessions and the single documents that a ledger is to have."""

    sessions: Annotated[tuple[str, ...], Field(max_length=_MOST_SESSIONS)] = ()
    documents: Annotated[tuple[DocumentName, ...], Field(max_length=_MOST_SESSIONS)] = ()
    format: LedgerFormat = "xlsx"

    @model_validator(mode="after")
    def _names_some(self) -> Self:
        if not (self.sessions or self.documents):
            raise ValueError("a ledger needs some `sessions` or `documents`")
        return self


class FieldValue(Strict):
    """Holds a field's value as people write it. Empty says that the document has none."""

    value: str


async def _ledger(entries: list[Entry], format: LedgerFormat) -> Response:
    data = await asyncio.to_thread(writers.write, entries, format)
    response = Response(data, media_type=FORMATS[format].media_type)
    return transfers.named(response, f"ledger.{format}")


async def _found(session: AsyncSession, options: FieldOptions) -> answers.Fields:
    return answers.Fields(documents=[found async for found in session.fields(**options)])


@router.post("/extract", response_class=Response, responses=_LEDGER)
async def extract(
    request: Request,
    client: Client,
    file: list[UploadFile],
    how: Annotated[Extract, Query()],
    schema_file: Annotated[UploadFile | None, File(alias="schema")] = None,
    password: Password = "",
) -> Response:
    """Read some files, and answer with the ledger of their fields. Nothing is kept."""
    options = FieldOptions(date_order=how.date_order)
    if schema_file:
        data = await schema_file.read(schema_files.READ_AT_MOST)
        options["schema"] = schema_files.text_of(data)
    how.language = how.language or gateway_of(request).language
    reading = how.model_dump(exclude={"format", "split", "date_order"})

    async def answer() -> Response:
        async with temporary_session(client, "extract", ttl=BRIEFLY, **reading) as session:
            await session.split(how.split)
            await _found(session, options)
            for each in file:
                try:
                    parts, name = transfers.parts_of(each), each.filename or ""
                    await transfers.put(session, parts, name=name, password=unquote(password))
                except InputError as error:
                    following = (await session.status()).next_sequence
                    await session.skip(name[:256], error.cause, sequence=following)
                    await session.close()
            await session.finish()
            found = await _found(session, options | {"follow": True})
            return await _ledger(list(map(entry_of, found.documents)), how.format)

    return await while_connected(request, answer())


@router.get("/sessions/{id}/fields")
async def built_in_fields(
    request: Request, session: Session, date_order: DateOrder | None = None, partial: bool = False
) -> answers.Fields:
    """Give the built-in fields of each document, once it is read or with `partial` at once."""
    options = FieldOptions(date_order=date_order, partial=partial)
    return await while_connected(request, _found(session, options))


@router.post("/sessions/{id}/fields")
async def fields(request: Request, session: Session, wanted: Wanted) -> answers.Fields:
    """Give the fields of a JSON Schema for each document."""
    return await while_connected(request, _found(session, wanted.options()))


@router.put("/sessions/{id}/pages/{number}/fields/{name}", status_code=204)
async def correct_field(session: Session, number: Number, name: str, to: FieldValue) -> None:
    """Set a built-in field of the document that has this page. It survives a new reading."""
    await session.correct_field(number, name, to.value)


@router.delete("/sessions/{id}/pages/{number}/fields/{name}", status_code=204)
async def withdraw_field(session: Session, number: Number, name: str) -> None:
    """Withdraw the correction of a field that was made with this page."""
    await session.correct_field(number, name, None)


async def _entries(client: AsyncClient, asked: Ledger) -> list[Entry]:
    # The parts that are wanted of each session. A part of 0 stands for all of them.
    wanted = {session_id: [0] for session_id in asked.sessions}
    for document in asked.documents:
        wanted.setdefault(document.session, []).append(document.part)
    entries = []
    for session_id, parts in wanted.items():
        options = asked.options() | {"having": None if 0 in parts else parts}
        entries += [entry_of(found) async for found in client.session(session_id).fields(**options)]
    return entries


@router.post("/ledger", response_class=Response, responses=_LEDGER)
async def ledger(request: Request, client: Client, asked: Ledger) -> Response:
    """Answer with one ledger of some sessions' documents, or of single ones."""
    return await _ledger(await while_connected(request, _entries(client, asked)), asked.format)
