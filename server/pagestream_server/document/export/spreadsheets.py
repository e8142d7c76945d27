"""Writes a document's tables as a workbook or as CSV, each whole however many pages it is on."""

import asyncio
import csv
import io
import tempfile
from collections.abc import AsyncIterator, Iterable, Iterator, Sequence
from datetime import datetime
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import xlsxwriter

from pagestream.v1 import document_pb2 as pb
from pagestream_server.document.export import cells
from pagestream_server.document.export.source import Document, file_parts
from pagestream_server.document.status import is_flagged
from pagestream_server.document.stitch import tables
from pagestream_server.document.stitch.flow import is_caption
from pagestream_server.document.stitch.stitcher import More, Piece, Start, Stitcher
from pagestream_server.errors import InvalidRequestError

_INDEX = "Sheet", "File", "Page", "Position", "Caption", "Rows", "Flagged pages"
_WIDEST_COLUMN = 60


class _Origin(NamedTuple):
    file: str
    # In that file, and in the document.
    page: int
    position: int
    caption: str


class _Part(NamedTuple):
    """Some rows of a table. Its first part has its origin."""

    rows: Sequence[pb.TableRow]
    origin: _Origin | None
    is_flagged: bool


def _caption(blocks: Sequence[pb.Block], at: int) -> str:
    before, after = blocks[max(at - 1, 0) : at], blocks[at + 1 : at + 2]
    captions = [block for block in [*before, *after] if is_caption(block)]
    headings = [block for block in reversed(blocks[:at]) if block.label == "title"]
    return " ".join(next((block.text for block in captions + headings), "").split())


class _Tables:
    """Picks the tables out of what the stitcher gives."""

    def __init__(self, document: Document) -> None:
        self._stitcher = Stitcher(starts=document.starts)
        # Of the tables that the stitcher may still be holding, by their page and their text's hash.
        self._origins: dict[tuple[int, int], _Origin] = {}
        self._is_flagged = False

    def add(self, page: pb.Page) -> list[_Part]:
        self._is_flagged = is_flagged(page)
        for at, block in enumerate(page.blocks):
            if block.rows:
                place = page.input.name, page.input.index + 1, page.position
                self._origins[page.number, hash(block.text)] = _Origin(
                    *place, _caption(page.blocks, at)
                )
        return list(self._parts(self._stitcher.add(page)))

    def close(self) -> list[_Part]:
        return list(self._parts(self._stitcher.close()))

    def _parts(self, pieces: Iterable[Piece]) -> Iterator[_Part]:
        for piece in pieces:
            if isinstance(piece, Start | More) and (block := piece.block).rows:
                origin = self._origins.get((block.page, hash(block.text)))
                if isinstance(piece, Start) and not piece.repeated:
                    yield _Part(block.rows, origin or _Origin("", 0, 0, ""), self._is_flagged)
                else:
                    repeated = piece.repeated if isinstance(piece, Start) else 0
                    yield _Part(block.rows[repeated:], None, self._is_flagged)


async def _parts(document: Document) -> AsyncIterator[list[_Part]]:
    found = _Tables(document)
    async for page in document.pages():
        yield await asyncio.to_thread(found.add, page)
    yield found.close()


async def write_csv(document: Document) -> AsyncIterator[bytes]:
    """Yield the tables one after another. Excel takes a file for UTF-8 only by its first mark."""
    yield "\ufeff".encode()
    is_first = True
    async for parts in _parts(document):
        writer = csv.writer(text := io.StringIO())
        for part in parts:
            writer.writerows([[]] * bool(part.origin and not is_first))
            lines = tables.grid(part.rows) or [[c.text for c in row.cells] for row in part.rows]
            writer.writerows(map(cells.inert, line) for line in lines)
            is_first = False
        if text.tell():
            yield text.getvalue().encode()


class _Workbook:
    """Keeps no row in memory: each sheet goes to a file in `folder`."""

    def __init__(self, folder: Path) -> None:
        self.path = folder / "tables.xlsx"
        options = {"constant_memory": True, "tmpdir": folder, "use_zip64": True}
        self._book = xlsxwriter.Workbook(self.path, options)
        # The same pages give the same bytes, so that an export can be resumed.
        self._book.set_properties({"created": datetime(1980, 1, 1)})
        self._format = cache(lambda shown: self._book.add_format({"num_format": shown}))
        self._index = self._book.add_worksheet("Index")
        self._index.write_row(0, 0, _INDEX, self._book.add_format({"bold": True}))
        self._index.freeze_panes(1, 0)
        for column, width in enumerate((10, 32, 6, 9, 48, 6, 14)):
            self._index.set_column(column, column, width)
        self._sheet: Any = None
        self._count = self._rows = self._flagged = 0
        self._widths: dict[int, int] = {}

    def _end_sheet(self) -> None:
        if self._sheet is not None:
            self._index.write_row(self._count, 5, (self._rows, self._flagged))
            for column, width in self._widths.items():
                self._sheet.set_column(column, column, min(width + 2, _WIDEST_COLUMN))
            # Or each sheet would hold a file open to the end.
            self._sheet._opt_close()

    def _begin_sheet(self, origin: _Origin) -> None:
        self._end_sheet()
        self._count += 1
        self._sheet = self._book.add_worksheet(name := f"Table {self._count}")
        self._rows, self._flagged, self._widths = 0, 0, {}
        self._index.write_url(self._count, 0, f"internal:'{name}'!A1", string=name)
        self._index.write_string(self._count, 1, origin.file, self._format("@"))
        self._index.write_row(self._count, 2, (origin.page, origin.position))
        self._index.write_string(self._count, 4, origin.caption, self._format("@"))

    def _cell(self, row: int, column: int, text: str) -> None:
        if found := cells.number(text):
            failed = self._sheet.write_number(row, column, found.value, self._format(found.format))
        else:
            failed = text and self._sheet.write_string(row, column, text, self._format("@"))
        if failed:
            raise InvalidRequestError(
                f"table {self._count} has more rows, columns or text than a sheet holds; use csv"
            )

    def add(self, parts: Iterable[_Part]) -> None:
        for part in parts:
            if part.origin:
                self._begin_sheet(part.origin)
            for row, column, cell in tables.placed(part.rows):
                self._cell(top := self._rows + row, column, cell.text)
                height, width = (
                    min(max(cell.row_span, 1), len(part.rows) - row),
                    max(cell.column_span, 1),
                )
                if height > 1 or width > 1:
                    # `merge_range` writes to the rows below, which would end this one.
                    self._sheet.merge.append([top, column, top + height - 1, column + width - 1])
                if width == 1:
                    self._widths[column] = max(self._widths.get(column, 6), len(cell.text))
            self._rows += len(part.rows)
            self._flagged += part.is_flagged

    def close(self) -> None:
        self._end_sheet()
        if not self._count:
            self._index.write_string(1, 0, "No table was found.")
        self._book.close()


async def write_xlsx(document: Document) -> AsyncIterator[bytes]:
    """Yield a workbook with an index, and then a sheet for each table."""
    with tempfile.TemporaryDirectory(dir=document.scratch()) as folder:
        book = _Workbook(Path(folder))
        async for parts in _parts(document):
            await asyncio.to_thread(book.add, parts)
        await asyncio.to_thread(book.close)
        async for data in file_parts(book.path):
            yield data
