"""Gathers a document's tables, each whole however many pages it is on, and with its numbers."""

import asyncio
import pickle
import re
import tempfile
from collections.abc import AsyncIterator, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from pagestream.v1 import document_pb2 as pb
from pagestream_server.document.export import columns
from pagestream_server.document.export.cells import DecimalMark, Number
from pagestream_server.document.export.source import Document
from pagestream_server.document.status import is_flagged
from pagestream_server.document.stitch import tables
from pagestream_server.document.stitch.flow import is_caption
from pagestream_server.document.stitch.stitcher import More, Piece, Start, Stitcher

# A longer table waits on disk until its end.
_BYTES_IN_MEMORY = 1 << 20
_COLUMN_NUMBER = re.compile(r"\((\d\d?)\)")


class Origin(NamedTuple):
    """Says where a table begins."""

    file: str = ""
    # In that file, and in the document.
    page: int = 0
    position: int = 0
    caption: str = ""
    # The decimal mark of the language on that page.
    language_mark: DecimalMark | None = None


class Cell(NamedTuple):
    """Holds a cell in its place in the whole table, from 0. No two cells overlap."""

    row: int
    column: int
    height: int
    width: int
    text: str
    # It belongs to a row such as (1) (2) (3), which numbers the columns.
    is_label: bool


@dataclass
class FileWithoutTable:
    """Describes a file in which no table was found."""

    name: str
    position: int
    flagged_pages: int = 0
    # Why the first of those is flagged.
    detail: str = ""


def _numbers_columns(row: pb.TableRow) -> bool:
    found = [_COLUMN_NUMBER.fullmatch(cell.text) for cell in row.cells if cell.text]
    numbers = [int(each[1]) for each in found if each]
    return len(found) > 1 and numbers == list(range(1, len(found) + 1))


def _placed(rows: Sequence[pb.TableRow], first_row: int) -> Iterator[Cell]:
    is_label = [_numbers_columns(row) for row in rows]
    for row, column, cell, width in tables.placed(rows):
        height = min(max(cell.row_span, 1), len(rows) - row)
        yield Cell(first_row + row, column, height, width, cell.text, is_label[row])


class Table:
    """Holds one table until all its rows have come, since they decide how each is read."""

    def __init__(self, origin: Origin, scratch: Path) -> None:
        self.origin = origin
        self.row_count = self.column_count = self.flagged_pages = 0
        self.columns: dict[int, columns.Column] = {}
        self._survey = columns.Survey(origin.language_mark)
        self._file = tempfile.SpooledTemporaryFile(_BYTES_IN_MEMORY, dir=str(scratch))  # noqa: SIM115
        self._part_count = 0

    def add(self, rows: Sequence[pb.TableRow], is_page_flagged: bool) -> None:
        """Add the rows that one page has."""
        placed = list(_placed(rows, self.row_count))
        for cell in placed:
            self.column_count = max(self.column_count, cell.column + cell.width)
            self._survey.add(cell.row, cell.column, "" if cell.is_label else cell.text)
        pickle.dump((range(self.row_count, self.row_count + len(rows)), placed), self._file)
        self._part_count += 1
        self.row_count += len(rows)
        self.flagged_pages += is_page_flagged

    def end(self) -> None:
        """Decide the columns, now that no more rows will come."""
        self.columns = self._survey.columns()

    def number(self, cell: Cell) -> Number | None:
        """Return the number in a cell of the ended table, or None if it is text."""
        return None if cell.is_label else self.columns[cell.column].number(cell.text, cell.row)

    def parts(self) -> Iterator[tuple[range, list[Cell]]]:
        """Yield the rows of each page with their cells, once."""
        with self._file:
            self._file.seek(0)
            for _ in range(self._part_count):
                yield pickle.load(self._file)

    def close(self) -> None:
        """Drop the rows."""
        self._file.close()


def _caption(blocks: Sequence[pb.Block], at: int) -> str:
    before, after = blocks[max(at - 1, 0) : at], blocks[at + 1 : at + 2]
    captions = [block for block in [*before, *after] if is_caption(block)]
    headings = [block for block in reversed(blocks[:at]) if block.label == "title"]
    return " ".join(next((block.text for block in captions + headings), "").split())


class Tables:
    """Picks the tables out of a document, and notes the files that have none."""

    def __init__(self, document: Document) -> None:
        self._document = document
        self._stitcher = Stitcher(starts=document.starts)
        # Of the tables that the stitcher may still be holding, by their page and their text's hash.
        self._origins: dict[tuple[int, int], Origin] = {}
        self._flagged_pages: set[int] = set()
        self._open: Table | None = None
        # By the input's sequence number. It is None once a table has been found there.
        self._files: dict[int, FileWithoutTable | None] = {}

    @property
    def files_without_table(self) -> list[FileWithoutTable]:
        """The files so far in which no table was found."""
        return [file for file in self._files.values() if file]

    def _note_file(self, page: pb.Page) -> None:
        new = FileWithoutTable(page.input.name, page.position)
        file = self._files.setdefault(page.input.sequence, new)
        if any(block.rows for block in page.blocks):
            self._files[page.input.sequence] = None
        elif file and is_flagged(page):
            file.flagged_pages += 1
            file.detail = file.detail or page.detail

    def _add(self, page: pb.Page) -> list[Table]:
        self._note_file(page)
        if is_flagged(page):
            self._flagged_pages.add(page.number)
        language_mark = columns.mark_of_language(block.text for block in page.blocks)
        place = page.input.name, page.input.index + 1, page.position
        for at, block in enumerate(page.blocks):
            if block.rows:
                origin = Origin(*place, _caption(page.blocks, at), language_mark)
                self._origins[page.number, hash(block.text)] = origin
        return list(self._take(self._stitcher.add(page)))

    def _end(self) -> Iterator[Table]:
        if self._open:
            self._open.end()
            yield self._open
            self._open = None

    def _take(self, pieces: Iterable[Piece]) -> Iterator[Table]:
        for piece in pieces:
            if not (isinstance(piece, Start | More) and piece.block.rows):
                continue
            block = piece.block
            repeated = piece.repeated if isinstance(piece, Start) else 0
            if isinstance(piece, Start) and not repeated:
                yield from self._end()
            if self._open is None:
                origin = self._origins.get((block.page, hash(block.text)), Origin())
                self._open = Table(origin, self._document.scratch())
            self._open.add(block.rows[repeated:], block.page in self._flagged_pages)

    def _close(self) -> list[Table]:
        return [*self._take(self._stitcher.close()), *self._end()]

    async def __aiter__(self) -> AsyncIterator[Table]:
        """Yield each table once the next has begun, or the document has ended."""
        try:
            async for page in self._document.pages():
                for table in await asyncio.to_thread(self._add, page):
                    yield table
            for table in await asyncio.to_thread(self._close):
                yield table
        finally:
            if self._open:
                self._open.close()
