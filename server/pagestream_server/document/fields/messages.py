"""Converts what was found of a document to the protocol's messages."""

from collections.abc import Mapping
from datetime import date
from decimal import Decimal

import msgspec

from pagestream.v1 import fields_pb2 as pb
from pagestream.v1.document_pb2 import PAGE_STATUS_FAILED, Box, Document, Page
from pagestream_server.document.fields.values import Findings, Value

# These keep a document's message under the 4 MiB that gRPC clients accept.
_MOST_PARTS, _MOST_CHECKS, _MOST_RUNS, _LONGEST_TEXT = 8000, 50, 1000, 2000
_TYPES = {str: "text", date: "date", Decimal: "amount"}
_JSON = msgspec.json.Encoder(decimal_format="number")


def _field(name: str, kind: str, value: Value) -> pb.Field:
    if value.value is None:
        # A person may have said that the document has none.
        source = value.source if value.source == "correction" else ""
        return pb.Field(name=name, type=kind, source=source)
    # A model may give text where a date was asked for.
    kind = "json" if kind == "date" and not isinstance(value.value, date) else kind
    field = pb.Field(name=name, type=kind, json=_JSON.encode(value.value).decode())
    field.doubt, field.source = value.doubt, value.source
    if citation := value.citation:
        field.text, field.page = citation.text[:_LONGEST_TEXT], citation.page
        if citation.box:
            field.box.CopyFrom(Box(**citation.box._asdict()))
    for path, part in list(value.parts.items())[:_MOST_PARTS]:
        field.parts.append(_field(path, _TYPES.get(type(part.value), "json"), part))
    return field


def add_page(runs: list[pb.FilePages], page: Page) -> None:
    """Note where a document's next page came from."""
    error = page.detail if page.status == PAGE_STATUS_FAILED else ""
    last = runs[-1] if runs else None
    if last and (last.sequence, last.error) == (page.input.sequence, error):
        follows = last.first_number + last.count, last.first_index + last.count
        if follows == (page.number, page.input.index):
            last.count += 1
            return
    if len(runs) < _MOST_RUNS:
        run = pb.FilePages(sequence=page.input.sequence, name=page.input.name, error=error)
        run.first_number, run.first_index, run.count = page.number, page.input.index, 1
        runs.append(run)


def document_fields(
    document: Document, runs: list[pb.FilePages], found: Findings, types: Mapping[str, str]
) -> pb.DocumentFields:
    """Build a document's message. `types` has the type of each field."""
    return pb.DocumentFields(
        document=document,
        files=runs,
        kind=found.kind,
        fields=[_field(name, kind, found.fields[name]) for name, kind in types.items()],
        checks=[pb.Check(**check._asdict()) for check in found.checks[:_MOST_CHECKS]],
        notes=found.notes,
    )
