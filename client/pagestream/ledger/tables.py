"""Lays a ledger out as tables: one of its documents, one for each list, and one of citations."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from typing import Any, NamedTuple

from pagestream import ranges
from pagestream.fields import BUILT_IN
from pagestream.ledger.entries import Entry, remarks


class Cell(NamedTuple):
    """Holds a value for a table, with why it is doubtful if it is."""

    value: str | date | float | bool | None
    is_amount: bool = False
    doubt: str = ""


@dataclass(frozen=True)
class Table:
    """Holds a sheet's name, headings and rows."""

    name: str
    headings: list[str]
    rows: list[list[Cell]]


def _is_records(value: object) -> bool:
    return isinstance(value, list) and any(isinstance(item, dict) for item in value)


def _cell(value: Any, found: Mapping[str, Any]) -> Cell:
    """`found` is the field, or the part of one, that has this value."""
    if isinstance(value, list) and not any(isinstance(item, list | dict) for item in value):
        value = "; ".join(map(str, value))
    elif isinstance(value, list | dict):
        value = json.dumps(value, ensure_ascii=False)
    elif value and found.get("type") == "date":
        value = date.fromisoformat(value)
    return Cell(value, found.get("type") == "amount", found.get("doubt", ""))


def _flat(value: Any, field: Mapping[str, Any], path: str = "") -> Iterator[tuple[str, Cell]]:
    """Yield a cell for each value in an object, with its path."""
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from _flat(inner, field, f"{path}/{key}" if path else key)
    else:
        yield path, _cell(value, field["parts"].get(path, {}) if path else field)


def _pages(entry: Entry) -> Cell:
    runs = ranges.from_numbers(entry["pages"])
    return Cell(", ".join(f"{r[0]}-{r[-1]}" if len(r) > 1 else str(r[0]) for r in runs))


def _table(name: str, before: list[str], rows: list[tuple[list[Cell], dict[str, Cell]]]) -> Table:
    """Make a table whose rows all have the columns `before`, and may differ in the others."""
    columns = list(dict.fromkeys(column for _, cells in rows for column in cells))
    # An object that one document lacks has its columns from another.
    columns = [c for c in columns if not any(other.startswith(f"{c}/") for other in columns)]
    filled = [[*first, *(cells.get(c, Cell(None)) for c in columns)] for first, cells in rows]
    return Table(name, [*before, *columns], filled)


def list_names(entries: Sequence[Entry]) -> list[str]:
    """Return the fields that are lists of objects."""
    fields = (pair for entry in entries for pair in entry["fields"].items())
    lists = (name for name, f in fields if f["type"] == "items" or _is_records(f["value"]))
    return list(dict.fromkeys(lists))


def documents(entries: Sequence[Entry], without: Sequence[str] = ()) -> Table:
    """Return a row for each document, `without` some fields."""
    rows = []
    for entry in entries:
        cells = {
            f"{name}/{path}" if path else name: cell
            for name, field in entry["fields"].items()
            if name not in without
            for path, cell in _flat(field["value"], field)
        }
        rows.append(([Cell(entry["file"]), _pages(entry)], cells))
    table = _table("Documents", ["file", "pages"], rows)
    if not entries:
        table.headings.extend(name for name in BUILT_IN if name != "items")
    has_kinds = any(entry["kind"] for entry in entries)
    table.headings.extend(["kind", "doubtful", "notes"] if has_kinds else ["doubtful", "notes"])
    for row, entry in zip(table.rows, entries, strict=True):
        doubtful = ", ".join(name for name, field in entry["fields"].items() if field["doubtful"])
        said = Cell("; ".join(remarks(entry)))
        row += [Cell(entry["kind"]), Cell(doubtful), said] if has_kinds else [Cell(doubtful), said]
    return table


def _row_number(index: int) -> Cell:
    """Return where a document is in the first sheet, which has a row of headings."""
    return Cell(index + 2)


def records(entries: Sequence[Entry], name: str) -> Table:
    """Return a row for each object in one field of the documents, such as each item."""
    rows = []
    for index, entry in enumerate(entries):
        field = entry["fields"].get(name, {"value": None})
        for at, item in enumerate(field["value"] if _is_records(field["value"]) else []):
            cells = {path.partition("/")[2]: cell for path, cell in _flat(item, field, str(at))}
            # A sum that fails does not show which of its items is wrong.
            if field["type"] == "items" and not cells["amount"].doubt:
                cells["amount"] = cells["amount"]._replace(doubt=field["doubt"])
            cells |= {"quantity": Cell(item["quantity"])} if field["type"] == "items" else {}
            rows.append(([_row_number(index), Cell(entry["file"])], cells))
    return _table(name.capitalize(), ["row", "file"], rows)


def citations(entries: Sequence[Entry], without: Sequence[str]) -> Table:
    """Return a row for each value that was found, with its print."""
    rows = []
    for index, entry in enumerate(entries):
        for name, field in entry["fields"].items():
            if field["value"] is not None and name not in without:
                cited = name, field["text"], field["page"], *(field["box"] or [None] * 4)
                place = [_row_number(index), Cell(entry["file"])]
                rows.append([*place, *map(Cell, cited), Cell(field["source"])])
    headings = ["row", "file", "field", "text", "page", "left", "top", "right", "bottom", "source"]
    return Table("Citations", headings, rows)
