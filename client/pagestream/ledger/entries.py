"""Turns a document's fields into an entry of a ledger, which is plain JSON."""

from collections.abc import Mapping
from typing import Any, TypedDict

from pagestream.fields import DocumentFields
from pagestream.results_json import jsonable


class Entry(TypedDict):
    """Holds one document. Its `pages`, and those that its fields cite, count within its `file`.

    If it is made of several `files`, they count within the document.
    """

    file: str
    files: list[str]
    pages: list[int]
    kind: str
    # The SDK's `Field` and `Check`, as JSON.
    fields: dict[str, dict[str, Any]]
    checks: list[dict[str, Any]]
    notes: list[str]
    # Why none of it could be read.
    error: str | None
    # The same for the same pages of the same files.
    origin: str


def entry_of(found: DocumentFields, names: Mapping[int, str] | None = None) -> Entry:
    """Build a document's entry. `names` has other names for inputs, by their sequence numbers."""
    files = {run.sequence: (names or {}).get(run.sequence, run.name) for run in found.files}
    numbers = [number for run in found.files for number in run.numbers]
    pages = [page for run in found.files for page in run.in_file]
    if len(files) > 1:
        pages = list(range(1, len(numbers) + 1))
    page_of = dict(zip(numbers, pages, strict=True))
    fields = jsonable(found.fields)
    for field in fields.values():
        for value in field, *field["parts"].values():
            value["page"] = page_of.get(value["page"])
    unread = [run for run in found.files if run.error]
    is_unread = bool(unread) and unread == found.files
    notes = [f"{files[run.sequence]} is missing from it: {run.error}" for run in unread]
    return Entry(
        file=next(iter(files.values()), ""),
        files=list(files.values()),
        pages=pages,
        kind=found.kind,
        fields=fields,
        checks=[] if is_unread else jsonable(found.checks),
        notes=[*found.document.doubts, *found.notes, *([] if is_unread else notes)],
        error=unread[0].error if is_unread else None,
        origin=found.document.origin,
    )


def needs_a_look(entry: Entry) -> bool:
    """Return whether an entry has a doubtful value or a failed check."""
    has_failed = any(not check["passed"] for check in entry["checks"])
    return has_failed or any(field["doubtful"] for field in entry["fields"].values())


def remarks(entry: Entry) -> list[str]:
    """Return all that a person should know of an entry, as phrases."""
    failed = [check["detail"] for check in entry["checks"] if not check["passed"]]
    doubts = [
        f"{name}: {field['doubt']}"
        for name, field in entry["fields"].items()
        if field["doubtful"] and field["doubt"] not in failed
    ]
    error = [entry["error"]] if entry["error"] else []
    return [*error, *failed, *doubts, *entry["notes"]]
