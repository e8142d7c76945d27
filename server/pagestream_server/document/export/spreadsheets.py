"""Writes a document's tables as a workbook or as CSV."""

import asyncio
import csv
import io
import tempfile
import weakref
from collections.abc import AsyncIterator, Iterator, Sequence
from datetime import datetime
from functools import cache
from pathlib import Path
from typing import Any

import xlsxwriter
from xlsxwriter.utility import xl_col_to_name, xl_rowcol_to_cell

from pagestream.inert import inert
from pagestream_server.document.export.source import Document, file_parts
from pagestream_server.document.export.whole_tables import Cell, FileWithoutTable, Table, Tables
from pagestream_server.document.stitch.tables import WIDEST
from pagestream_server.errors import InvalidRequestError

# The index's columns, with their widths in characters.
_INDEX = {
    "Sheet": 18,
    "File": 32,
    "Page": 6,
    "Position": 9,
    "Caption": 48,
    "Rows": 6,
    "Flagged pages": 14,
    "Notes": 80,
}
_NO_TABLE = "No table was found."
_NARROWEST_COLUMN, _WIDEST_COLUMN = 8, 60
# A note names no more cells than this. All of them are shaded.
_CELLS_IN_A_NOTE = 10
_SHADE = "#FFF2CC"


def _csv_field(table: Table, cell: Cell) -> str:
    number = table.number(cell)
    # Without their currencies, such amounts would look as if they could be added.
    if number is None or (number.currency and table.columns[cell.column].mixes_currencies):
        return inert(cell.text)
    return number.plain


def _csv_parts(table: Table) -> Iterator[bytes]:
    # A wider table is damage, and padding its rows could cost far more than its text did.
    width = table.column_count if table.column_count <= WIDEST else 0
    for rows, placed in table.parts():
        lines = {row: [""] * width for row in rows}
        for cell in placed:
            at = cell.column if width else len(lines[cell.row])
            lines[cell.row][at : at + 1] = [_csv_field(table, cell)]
        text = io.StringIO()
        csv.writer(text).writerows(lines.values())
        yield text.getvalue().encode()


async def write_csv(document: Document) -> AsyncIterator[bytes]:
    """Yield the tables one after another. Excel takes a file for UTF-8 only by its first mark."""
    yield "\ufeff".encode()
    gap = b""
    async for table in Tables(document):
        parts = _csv_parts(table)
        while (part := await asyncio.to_thread(next, parts, None)) is not None:
            yield gap + part
            gap = b""
        gap = b"\r\n"


def _notes(table: Table, uncounted: Sequence[str]) -> str:
    """Return sentences on whatever could make a sum over this table wrong."""
    notes = []
    if uncounted:
        more = " and more" if len(uncounted) > _CELLS_IN_A_NOTE else ""
        named = ", ".join(uncounted[:_CELLS_IN_A_NOTE])
        notes.append(f"A sum leaves out the shaded text among numbers: {named}{more}.")
    for at, column in sorted(table.columns.items()):
        name = xl_col_to_name(at)
        if column.is_guessed:
            mark = "a point" if column.decimal_mark == "." else "a comma"
            notes.append(f"Column {name} does not show its decimal mark, and was read with {mark}.")
        if column.mixes_currencies:
            notes.append(f"Column {name} has several currencies.")
    return " ".join(notes)


class _Workbook:
    """Keeps no row in memory: each sheet goes to a file in `folder`."""

    def __init__(self, folder: Path) -> None:
        self.path = folder / "tables.xlsx"
        options = {"constant_memory": True, "tmpdir": folder, "use_zip64": True}
        self._book = book = xlsxwriter.Workbook(self.path, options)
        # A workbook and its sheets refer to each other, and the server seldom collects cycles.
        weakref.finalize(self, vars(book).clear)
        # The same pages give the same bytes, so that an export can be resumed.
        self._book.set_properties({"created": datetime(1980, 1, 1)})
        # With `self` in it, this would be a cycle too.
        self._format = cache(lambda shown: book.add_format({"num_format": shown}))
        self._shaded = self._book.add_format({"num_format": "@", "bg_color": _SHADE})
        self._index = self._book.add_worksheet("Index")
        self._index.write_row(0, 0, list(_INDEX), self._book.add_format({"bold": True}))
        self._index.freeze_panes(1, 0)
        for column, width in enumerate(_INDEX.values()):
            self._index.set_column(column, column, width)
        self._index_row = 0

    def _add_to_index(self, *values: str | int | None) -> None:
        self._index_row += 1
        for column, value in enumerate(values):
            if isinstance(value, int):
                self._index.write_number(self._index_row, column, value)
            elif value:
                self._index.write_string(self._index_row, column, value, self._format("@"))

    def _write_cell(self, sheet: Any, table: Table, cell: Cell) -> bool:
        """Write a cell, and return whether it has figures that a sum of its column leaves out."""
        place, is_uncounted = (cell.row, cell.column), False
        if number := table.number(cell):
            failed = sheet.write_number(*place, number.value, self._format(number.format))
        else:
            is_data = cell.row > 0 and cell.width == 1 and not cell.is_label
            has_figures = any(map(str.isdigit, cell.text))
            is_uncounted = is_data and has_figures and table.columns[cell.column].is_numeric
            style = self._shaded if is_uncounted else self._format("@")
            failed = cell.text and sheet.write_string(*place, cell.text, style)
        if failed:
            raise InvalidRequestError(
                f"{sheet.name.lower()} has more rows, columns or text than a sheet holds; use csv"
            )
        if cell.height > 1 or cell.width > 1:
            # `merge_range` writes to the rows below, which would end this one.
            sheet.merge.append([*place, cell.row + cell.height - 1, cell.column + cell.width - 1])
        return is_uncounted

    def add(self, table: Table) -> None:
        """Write a table's sheet, and its row of the index."""
        sheet = self._book.add_worksheet(f"Table {self._index_row + 1}")
        widths: dict[int, int] = {}
        uncounted: list[str] = []
        for _, placed in table.parts():
            for cell in placed:
                if self._write_cell(sheet, table, cell) and len(uncounted) <= _CELLS_IN_A_NOTE:
                    uncounted.append(xl_rowcol_to_cell(cell.row, cell.column))
                if cell.width == 1:
                    widths[cell.column] = max(widths.get(cell.column, 0), len(cell.text) + 2)
        for column, width in widths.items():
            sheet.set_column(column, column, min(max(width, _NARROWEST_COLUMN), _WIDEST_COLUMN))
        # Or each sheet would hold a file open to the end.
        sheet._opt_close()
        origin = table.origin
        place = origin.file, origin.page, origin.position, origin.caption
        counts = table.row_count, table.flagged_pages
        self._add_to_index(None, *place, *counts, _notes(table, uncounted))
        self._index.write_url(self._index_row, 0, f"internal:'{sheet.name}'!A1", string=sheet.name)

    def close(self, files_without_table: Sequence[FileWithoutTable]) -> None:
        """List the files that have no table, and write the workbook."""
        for file in files_without_table:
            place = file.name, None, file.position, None
            self._add_to_index(_NO_TABLE, *place, 0, file.flagged_pages, file.detail)
        if not self._index_row:
            self._add_to_index(_NO_TABLE)
        self._book.close()


async def write_xlsx(document: Document) -> AsyncIterator[bytes]:
    """Yield a workbook with an index, and then a sheet for each table."""
    with tempfile.TemporaryDirectory(dir=document.scratch()) as folder:
        book, tables = _Workbook(Path(folder)), Tables(document)
        async for table in tables:
            await asyncio.to_thread(book.add, table)
        await asyncio.to_thread(book.close, tables.files_without_table)
        async for data in file_parts(book.path):
            yield data
