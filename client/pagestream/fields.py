"""Defines the fields that are found in a document. `proto/pagestream/v1/fields.proto` has more."""

from dataclasses import dataclass, field
from datetime import date
from decimal import Decimal
from typing import Any, Literal

from pagestream.results import Box, Document

# A built-in field is text, a day, an exact amount or a list of items. A schema's is JSON or a day.
FieldValue = str | date | Decimal | int | float | bool | list[Any] | dict[str, Any] | None
DateOrder = Literal["dmy", "mdy"]

BUILT_IN = "vendor", "date", "number", "total", "currency", "tax", "due_date", "items"


@dataclass(frozen=True, kw_only=True)
class Value:
    """Holds a value with its print. One that was not found is None. Its texts are untrusted."""

    value: FieldValue
    # What is printed, on the page with this number. They are None if no print was found.
    text: str | None
    page: int | None
    box: Box | None
    doubtful: bool
    # Why it is doubtful, for people.
    doubt: str
    # "page", "sum", "e-invoice", "model" or "correction". None if nothing was found.
    source: str | None
    # "text", "date", "amount", "items" or "json".
    type: str


@dataclass(frozen=True, kw_only=True)
class Field(Value):
    """Holds a field. A list or an object has its values as `parts`, by paths such as "0/amount"."""

    parts: dict[str, Value] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class Check:
    """Holds the outcome of comparing values that must agree, and names the fields concerned."""

    name: str
    passed: bool
    detail: str
    fields: list[str]


@dataclass(frozen=True, kw_only=True)
class FilePages:
    """Names pages that follow each other both in a document and in the file that they came from."""

    sequence: int
    name: str
    # Their numbers in the session, and in the file from 1.
    numbers: range
    in_file: range
    # Why they could not be read. Empty if they were.
    error: str


@dataclass(frozen=True, kw_only=True)
class DocumentFields:
    """Holds what was found in one document."""

    document: Document
    files: list[FilePages] = field(default_factory=list)
    # "invoice", "credit_note", "receipt" or "letter". Empty for anything else, and with a schema.
    kind: str = ""
    fields: dict[str, Field] = field(default_factory=dict)
    checks: list[Check] = field(default_factory=list)
    # What was not looked at, for people.
    notes: list[str] = field(default_factory=list)

    def values(self) -> dict[str, FieldValue]:
        """Return each field's value alone, whether it is doubtful or not."""
        return {name: found.value for name, found in self.fields.items()}
