"""Converts the protocol's messages to the SDK's results."""

import json
from datetime import UTC, date
from decimal import Decimal
from typing import Any, TypeVar

from pagestream import ranges
from pagestream.entries import EntryHit, LibraryEntry, LibraryListing
from pagestream.fields import Check, DocumentFields, Field, FieldValue, FilePages, Value
from pagestream.results import (
    Block,
    Box,
    Cell,
    Delta,
    Document,
    EngineUsage,
    Hit,
    InputInfo,
    Line,
    Match,
    Page,
    PageImage,
    PageInput,
    Receipt,
    ServerInfo,
    SessionInfo,
    Word,
)
from pagestream.v1 import document_pb2, fields_pb2, library_pb2, service_pb2, session_pb2

T = TypeVar("T")


def _word(enum: Any, value: int) -> str:
    """PAGE_STATUS_OK is `ok`. A value from a newer server is `unknown`."""
    if value not in enum.values():
        return "unknown"
    return str(enum.Name(value)).split("_", 2)[2].lower()


def _build(kind: type[T], message: Any, **given: Any) -> T:
    """Fields that are not given come from the message's fields of the same names."""
    names = kind.__annotations__.keys() - given.keys()
    return kind(**{name: getattr(message, name) for name in names}, **given)


# A page can have thousands of boxes, cells and words, so these do without `_build`, which is slow.
def _box_of(part: document_pb2.Block | document_pb2.Word | fields_pb2.Field) -> Box | None:
    box = part.box
    return Box(box.left, box.top, box.right, box.bottom) if part.HasField("box") else None


def _cell(cell: document_pb2.TableCell) -> Cell:
    return Cell(text=cell.text, row_span=cell.row_span, column_span=cell.column_span)


def _word_of(word: document_pb2.Word) -> Word:
    return Word(
        text=word.text,
        offset=word.offset,
        confidence=word.confidence,
        box=_box_of(word),
        second_reading=word.second_reading,
    )


def _block(block: document_pb2.Block) -> Block:
    return _build(
        Block,
        block,
        box=_box_of(block),
        rows=[[_cell(cell) for cell in row.cells] for row in block.rows],
        confidence=block.confidence if block.HasField("confidence") else None,
        doubtful=list(map(_word_of, block.doubtful)),
    )


def _input(source: document_pb2.PageInput) -> PageInput:
    # A map has no order, and the same page must always give the same JSON.
    return _build(PageInput, source, labels=dict(sorted(source.labels.items())))


def to_document(document: document_pb2.Document) -> Document:
    """Convert the protocol's document."""
    pages = range(document.first_page, document.last_page + 1)
    written = date.fromisoformat(document.date) if document.date else None
    return _build(
        Document,
        document,
        pages=pages,
        date=written,
        input=_input(document.input),
        doubts=list(document.doubts),
        sources=list(document.sources),
    )


def _field_value(field: fields_pb2.Field) -> FieldValue:
    exact = Decimal if field.type in ("amount", "items") else None
    value: FieldValue = json.loads(field.json or "null", parse_float=exact, parse_int=exact)
    return date.fromisoformat(value) if field.type == "date" and isinstance(value, str) else value


def _value(field: fields_pb2.Field) -> Value:
    return Value(
        value=_field_value(field),
        text=field.text if field.page else None,
        page=field.page or None,
        box=_box_of(field),
        doubtful=bool(field.doubt),
        doubt=field.doubt,
        source=field.source or None,
        type=field.type,
    )


def _file_pages(run: fields_pb2.FilePages) -> FilePages:
    numbers = range(run.first_number, run.first_number + run.count)
    in_file = range(run.first_index + 1, run.first_index + 1 + run.count)
    return _build(FilePages, run, numbers=numbers, in_file=in_file)


def to_fields(found: fields_pb2.DocumentFields) -> DocumentFields:
    """Convert the protocol's fields of a document."""
    return DocumentFields(
        document=to_document(found.document),
        files=list(map(_file_pages, found.files)),
        kind=found.kind,
        fields={
            field.name: Field(**vars(_value(field)), parts={p.name: _value(p) for p in field.parts})
            for field in found.fields
        },
        checks=[_build(Check, check, fields=list(check.fields)) for check in found.checks],
        notes=list(found.notes),
    )


def to_hit(hit: service_pb2.Hit) -> Hit:
    """Convert the protocol's hit of a search."""
    return _build(Hit, hit, session=hit.session_id)


def to_match(match: service_pb2.Match) -> Match:
    """Convert the protocol's words that a query matches."""
    boxes = [Box(box.left, box.top, box.right, box.bottom) for box in match.boxes]
    return _build(Match, match, block=match.place.block, cell=match.place.cell, boxes=boxes)


def _entry(entry: library_pb2.LibraryEntry) -> LibraryEntry:
    pages = ranges.span(entry.first_page, entry.last_page)
    return _build(
        LibraryEntry,
        entry,
        session=entry.session_id,
        pages=pages,
        page_count=len(pages),
        state=_word(library_pb2.EntryState, entry.state),
        created=entry.create_time.ToDatetime(UTC),
        labels=dict(entry.labels),
        hit=_build(EntryHit, entry.hit) if entry.HasField("hit") else None,
    )


def to_listing(listed: library_pb2.ListLibraryResponse) -> LibraryListing:
    """Convert the reply of ListLibrary."""
    entries = list(map(_entry, listed.entries))
    return _build(LibraryListing, listed, entries=entries, next=listed.next_page_token)


def to_image(image: service_pb2.GetPageImageResponse) -> PageImage:
    """Convert the reply of GetPageImage."""
    return _build(PageImage, image)


def to_page(page: document_pb2.Page, event_id: int = 0) -> Page:
    """Convert the protocol's page. `event_id` is that of the event that carried it, if any."""
    return _build(
        Page,
        page,
        status=_word(document_pb2.PageStatus, page.status),
        context=_word(document_pb2.PageContext, page.context),
        source=_word(document_pb2.PageSource, page.source),
        check=_word(document_pb2.PageCheck, page.check) if page.check else "none",
        barcodes=list(page.barcodes),
        corrected=bool(page.corrections),
        blocks=[_block(block) for block in page.blocks],
        input=_input(page.input),
        event_id=event_id,
        to_original=tuple(page.to_original),
        mesh=[list(zip(row.x, row.y, strict=True)) for row in page.mesh],
        lines=[
            Line(block=line.block, words=list(map(_word_of, line.words))) for line in page.lines
        ],
    )


def to_delta(delta: session_pb2.Delta) -> Delta:
    """Convert the protocol's provisional text to a `Delta`."""
    return _build(Delta, delta)


def to_receipt(ack: service_pb2.Ack) -> Receipt:
    """Convert the protocol's acknowledgement to a `Receipt`."""
    return _build(Receipt, ack, pages=range(ack.first_page, ack.first_page + ack.page_count))


def to_session(session: session_pb2.Session) -> SessionInfo:
    """Convert the protocol's session to a `SessionInfo`, with its times in UTC."""
    as_they_came = [range(1, session.page_count + 1)] if session.page_count else []
    is_rearranged = session.HasField("order")
    return _build(
        SessionInfo,
        session,
        state=_word(session_pb2.SessionState, session.state),
        window=session.options.window or None,
        mode=session.options.mode,
        labels=dict(session.labels),
        created=session.create_time.ToDatetime(UTC),
        updated=session.update_time.ToDatetime(UTC),
        expires=session.expire_time.ToDatetime(UTC) if session.HasField("expire_time") else None,
        order=ranges.from_messages(session.order.pages) if is_rearranged else as_they_came,
        places=ranges.from_messages(session.order.places) if is_rearranged else as_they_came,
        deleted=ranges.from_messages(session.order.deleted),
        excluded=ranges.from_messages(session.order.excluded),
        drop_inputs=session.options.drop_inputs,
        text_layer="auto" if session.options.text_layer else "off",
        language=session.options.language,
        engine=session.options.engine,
        split=session.split.rule,
        is_split=bool(session.split.rule or session.split.before),
        split_before=list(session.split.before),
        split_joined=list(session.split.joined),
        inputs=[InputInfo(name=i.name, sha256=i.sha256.hex()) for i in session.details.inputs],
        flagged=ranges.from_messages(session.details.flagged),
        blank=ranges.from_messages(session.details.blank),
        pages_blank=session.details.pages_blank,
        idle=session.details.idle,
    )


def to_server(info: service_pb2.GetServerInfoResponse) -> ServerInfo:
    """Convert the reply of GetServerInfo to a `ServerInfo`, with the limits as plain fields."""
    limits = ("max_window", "max_page_tokens", "max_input_bytes", "max_page_pixels", "max_pages")
    return _build(
        ServerInfo,
        info,
        modes=list(info.modes),
        languages=list(info.languages),
        engines=list(info.engines),
        max_render_seconds=info.limits.max_render_time.ToMilliseconds() / 1000,
        usage=_build(EngineUsage, info.usage) if info.HasField("usage") else None,
        **{name: getattr(info.limits, name) for name in limits},
    )
