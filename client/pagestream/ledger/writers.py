"""Writes a ledger as a file. Text that was read from a page stays text."""

import csv
import io
import json
import re
from collections.abc import Callable, Sequence
from datetime import date, datetime
from functools import cache
from typing import Any, Literal

from pagestream.inert import inert
from pagestream.ledger import tables
from pagestream.ledger.duplicates import with_duplicates
from pagestream.ledger.entries import Entry
from pagestream.ledger.tables import Cell, Table

LedgerFormat = Literal["xlsx", "csv", "json"]

_SHADE = "#FFF2CC"
_NARROWEST_COLUMN, _WIDEST_COLUMN = 11, 60
# What a workbook can hold.
_LONGEST_TEXT, _LONGEST_SHEET_NAME, _FIRST_YEAR = 32_767, 28, 1900


def _json(entries: Sequence[Entry]) -> bytes:
    return json.dumps({"documents": entries}).encode() + b"\n"


def _csv_field(cell: Cell) -> str:
    if isinstance(cell.value, str):
        return inert(cell.value)
    if cell.is_amount and isinstance(cell.value, float) and round(cell.value, 2) == cell.value:
        return f"{cell.value:.2f}"
    return "" if cell.value is None else str(cell.value)


def _csv(entries: Sequence[Entry]) -> bytes:
    # The built-in items are for a second sheet. A schema's lists were asked for, and stay as JSON.
    items = [name for e in entries[:1] for name, f in e["fields"].items() if f["type"] == "items"]
    table, text = tables.documents(entries, without=items), io.StringIO()
    csv.writer(text).writerows(
        [map(inert, table.headings), *(map(_csv_field, row) for row in table.rows)]
    )
    # Excel takes a file for UTF-8 only by its first mark.
    return text.getvalue().encode("utf-8-sig", errors="replace")


class _Workbook:
    def __init__(self, file: io.BytesIO) -> None:
        # It is slow to import, and most commands write no workbook.
        import xlsxwriter

        self.book = xlsxwriter.Workbook(file, {"in_memory": True})
        # The same ledger gives the same bytes.
        self.book.set_properties({"created": datetime(1980, 1, 1)})
        self._bold = self.book.add_format({"bold": True})
        self._style = cache(self._new_style)

    def _new_style(self, shown: str, is_shaded: bool) -> Any:
        shade = {"bg_color": _SHADE} if is_shaded else {}
        return self.book.add_format({"num_format": shown, **shade})

    def _write(self, sheet: Any, row: int, column: int, cell: Cell) -> None:
        value, is_shaded = cell.value, bool(cell.doubt)
        if isinstance(value, bool):
            sheet.write_boolean(row, column, value, self._style("General", is_shaded))
        elif isinstance(value, int | float):
            shown = "#,##0.00##" if cell.is_amount else "General"
            sheet.write_number(row, column, value, self._style(shown, is_shaded))
        elif isinstance(value, date) and value.year >= _FIRST_YEAR:
            sheet.write_datetime(row, column, value, self._style("yyyy-mm-dd", is_shaded))
        elif value:
            text = str(value).encode(errors="replace").decode()[:_LONGEST_TEXT]
            sheet.write_string(row, column, text, self._style("@", is_shaded))
        if is_shaded:
            sheet.write_comment(row, column, f"Doubtful: {cell.doubt}")

    def add(self, table: Table) -> None:
        name = re.sub(r"[^\w -]", " ", table.name)[:_LONGEST_SHEET_NAME].strip() or "List"
        taken = [sheet.name.lower() for sheet in self.book.worksheets()]
        sheet = self.book.add_worksheet(f"{name} {len(taken)}" if name.lower() in taken else name)
        for column, heading in enumerate(table.headings):
            sheet.write_string(0, column, heading, self._bold)
            widest = (
                max(len(str(row[column].value or "")) for row in table.rows) if table.rows else 0
            )
            width = min(max(widest, len(heading), _NARROWEST_COLUMN), _WIDEST_COLUMN)
            sheet.set_column(column, column, width + 2)
        for number, row in enumerate(table.rows, 1):
            for column, cell in enumerate(row):
                self._write(sheet, number, column, cell)
        sheet.freeze_panes(1, 0)
        sheet.autofilter(0, 0, len(table.rows), len(table.headings) - 1)


def _xlsx(entries: Sequence[Entry]) -> bytes:
    workbook, lists = _Workbook(file := io.BytesIO()), tables.list_names(entries)
    workbook.add(tables.documents(entries, without=lists))
    for name in lists:
        workbook.add(tables.records(entries, name))
    workbook.add(tables.citations(entries, without=lists))
    workbook.book.close()
    return file.getvalue()


WRITERS: dict[LedgerFormat, Callable[[Sequence[Entry]], bytes]] = {
    "xlsx": _xlsx,
    "csv": _csv,
    "json": _json,
}


def write(entries: Sequence[Entry], format: LedgerFormat) -> bytes:
    """Return a ledger as a file, with its duplicates pointed out."""
    return WRITERS[format](with_duplicates(entries))
