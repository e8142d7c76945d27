"""Writes a table with its merged cells, in a time that grows only with its size."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from docx.document import Document
from docx.oxml import OxmlElement
from docx.shared import Emu

from pagestream.v1.document_pb2 import Block, TableRow
from pagestream_server.document.export.xml_text import allowed
from pagestream_server.document.stitch import tables

# Word refuses a file that has a wider table.
MAX_COLUMNS = 63
# A column's share of the width follows its longest text, within these numbers of characters.
_NARROWEST, _WIDEST = 6, 40


class _Cell(NamedTuple):
    text: str = ""
    width: int = 1
    # "restart" at the top of a cell that spans rows, and "continue" below.
    merge: str | None = None


def _laid_out(rows: Sequence[TableRow]) -> list[dict[int, _Cell]]:
    """Return each row's cells by their column, with the lower parts of those from above."""
    lines: list[dict[int, _Cell]] = [{} for _ in rows]
    for row, column, cell, width in tables.placed(rows):
        below = lines[row + 1 : row + cell.row_span]
        lines[row][column] = _Cell(cell.text, width, "restart" if below else None)
        for line in below:
            line[column] = _Cell("", width, "continue")
    return lines


def _filled(line: dict[int, _Cell], columns: int) -> Iterator[tuple[int, _Cell]]:
    column = 0
    while column < columns:
        cell = line.get(column, _Cell())
        yield column, cell
        column += cell.width


def _add_cell(row: Any, cell: _Cell, width: int, is_header: bool) -> None:
    element = row.add_tc()
    element.width, element.grid_span, element.vMerge = Emu(width), cell.width, cell.merge
    if cell.text:
        run = element.p_lst[0].add_r()
        run.text = allowed(cell.text)
        if is_header:
            run.style = "Strong"


def add_table(document: Document, parts: Sequence[Block], text_width: int) -> bool:
    """Add the table that these parts make. Returns False, and adds nothing, if it is too wide."""
    summary = tables.Table.of(parts[0])
    if summary is None or summary.columns > MAX_COLUMNS:
        return False
    lines = [line for part in parts for line in _laid_out(part.rows)]
    needs = [_NARROWEST] * summary.columns
    for line in lines:
        for column, cell in line.items():
            if cell.width == 1:
                needs[column] = max(needs[column], min(len(cell.text), _WIDEST))
    widths = [text_width * need // sum(needs) for need in needs]
    table = document.add_table(0, summary.columns, "Table Grid")
    # `table.columns` would make a cycle of references, which keeps the whole document in memory.
    for grid_column, width in zip(table._tbl.tblGrid.gridCol_lst, widths, strict=True):
        grid_column.w = Emu(width)
    for index, line in enumerate(lines):
        row, is_header = table._tbl.add_tr(), summary.has_header and index < len(summary.header)
        if is_header:
            # The header is then repeated on each page.
            row.get_or_add_trPr().append(OxmlElement("w:tblHeader"))
        for column, cell in _filled(line, summary.columns):
            _add_cell(row, cell, sum(widths[column : column + cell.width]), is_header)
    return True
