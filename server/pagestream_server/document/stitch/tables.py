"""Decides when a table is the rest of the one before, and which rows only repeat its header."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from difflib import SequenceMatcher

from pagestream.v1.document_pb2 import Block, TableCell, TableRow

# A wider table is damage. Laying out its spans could cost far more than its text did.
WIDEST = 256
_HEADER_ROWS = 5
_SAMPLE_ROWS = 12
_LONGEST_CELL = 200
# Without a mark, the first part must end this low and the second begin this high.
_FOOT, _TOP = 0.7, 0.3
_SAME_WIDTH = 0.1
_NOISE = re.compile(r"\s|(?<!\d)[.,:;'\u2019](?!\d)|(?<=[^\W\d])-(?=\s*[^\W\d])")
_LETTERS = re.compile(r"[^\W\d]")
# As against the digits of a name such as Q1.
_FIGURE = re.compile(r"(?<!\w)\d")
_YEAR = re.compile(r"(?:19|20)\d\d(?:[-/\u2013](?:19|20)?\d\d)?")

Grid = list[list[str]]


def has_spans(rows: Sequence[TableRow]) -> bool:
    """Return whether any cell spans more than one row or column."""
    return any(cell.row_span > 1 or cell.column_span > 1 for row in rows for cell in row.cells)


def placed(rows: Sequence[TableRow]) -> Iterator[tuple[int, int, TableCell, int]]:
    """Yield each cell with the row and the column of its top left corner, and its width.

    A cell ends where one from above is in its way, so that no two overlap.
    """
    # For each column, the first row that no cell from above covers.
    free: list[int] = []
    for index, row in enumerate(rows):
        column = 0
        for cell in row.cells:
            while column < len(free) and free[column] > index:
                column += 1
            span = min(max(cell.column_span, 1), WIDEST)
            in_reach = enumerate(free[column : column + span])
            width = next((offset for offset, below in in_reach if below > index), span)
            yield index, column, cell, width
            free[column : column + width] = [index + cell.row_span] * width
            column += width


def grid(rows: Sequence[TableRow]) -> Grid | None:
    """Lay rows out as a rectangle of texts, with a merged cell's at its top left.

    It returns None if the table is absurdly wide.
    """
    lines: Grid = [[] for _ in rows]
    for index, column, cell, span in placed(rows):
        if column + max(cell.column_span, 1) > WIDEST:
            return None
        lines[index] += [""] * (column - len(lines[index])) + [cell.text] + [""] * (span - 1)
    width = max(map(len, lines), default=0)
    return [line + [""] * (width - len(line)) for line in lines]


def _key(line: list[str]) -> list[str]:
    """Without what a reading of one and the same header may differ in: case, spaces and stops."""
    keys = (_NOISE.sub("", text).casefold() for text in line)
    return [key for key in keys if key]


def _same_cell(one: str, other: str) -> bool:
    """Allows for a misread letter, but not for another figure or sign."""
    return one == other or (
        _LETTERS.sub("", one) == _LETTERS.sub("", other)
        and SequenceMatcher(None, one[:_LONGEST_CELL], other[:_LONGEST_CELL]).ratio() >= 0.85
    )


def _misread(one: list[str], other: list[str]) -> bool:
    return len(one) == len(other) and all(map(_same_cell, one, other))


def _kind(text: str) -> str:
    """`date`, `number`, `words`, or nothing for a cell that is empty or a dash."""
    text = text[:_LONGEST_CELL]
    digits, letters = sum(map(str.isdigit, text)), sum(map(str.isalpha, text))
    if digits and digits >= letters:
        return "date" if re.search(r"\d[-/.]\d\d?[-/.]\d", text) else "number"
    return "words" if letters else ""


def _column_kinds(lines: Grid) -> list[str]:
    """For each column, the kind that nearly all its cells have, if there is one."""
    kinds = []
    for column in zip(*lines, strict=True):
        counts = Counter(filter(None, map(_kind, column)))
        kinds.append(next((k for k, n in counts.items() if n >= 0.8 * counts.total()), ""))
    return kinds


def _whole(rows: Sequence[TableRow], most: int) -> int:
    """How many of the first rows can be parted from the rest without cutting a merged cell."""
    whole = reach = 0
    for index, row in enumerate(rows[:most]):
        reach = max([reach, *(index + cell.row_span for cell in row.cells)])
        whole = index + 1 if reach <= index + 1 else whole
    return whole


def _has_data(line: list[str], below: Grid) -> bool:
    """Whether it has a figure, other than a year that heads a column of something else."""
    return any(
        _kind(text) in ("date", "number")
        and _FIGURE.search(text)
        and not (
            _YEAR.fullmatch(text)
            and not any(_YEAR.fullmatch(row[column]) for row in below[:_SAMPLE_ROWS])
        )
        for column, text in enumerate(line)
    )


def _heads(line: list[str], below: Grid) -> bool:
    """Whether it has words over a column of figures, as only a header does."""
    pairs = zip(map(_kind, line), _column_kinds(below[-_SAMPLE_ROWS:]), strict=False)
    return any(top == "words" and kind in ("date", "number") for top, kind in pairs)


def _header_depth(rows: Sequence[TableRow], lines: Grid) -> int:
    """How many rows could be a header. In doubt a row is data, which loses nothing."""
    keys = [_key(line) for line in lines]
    depth = 0
    # Unless cells are merged, the last row is data.
    most = min(_HEADER_ROWS, len(rows) if has_spans(rows) else max(len(rows) - 1, 1))
    # One that comes again in the same part is data.
    while depth < most and keys[depth] and keys[depth] not in keys[depth + 1 :]:
        line, below = lines[depth], lines[depth + 1 :]
        if not (depth and has_spans([rows[depth - 1]])) and (
            _has_data(line, below) or (depth and not _heads(line, below))
        ):
            break
        depth += 1
    return _whole(rows, depth)


@dataclass
class Table:
    """Remembers a table that may go on: its header, and its latest part's shape."""

    header: list[TableRow]
    header_keys: Grid
    columns: int
    kinds: list[str]
    # Whether its header is told from its data by more than standing first.
    has_header: bool
    marked: bool = False
    # What the latest page said of its going on.
    notices: set[str] = field(default_factory=set)
    # The latest part's width and lower edge, if it has a box.
    place: tuple[float, float] | None = None

    @classmethod
    def of(cls, block: Block) -> "Table | None":
        """Summarise a table's first part. None if it has no rows, or is absurdly wide."""
        if not (lines := grid(block.rows)):
            return None
        depth = _header_depth(block.rows, lines)
        # Copies, because a part of a message keeps the whole of it in memory.
        header = [TableRow(cells=row.cells) for row in block.rows[:depth]]
        table = cls(
            header,
            [_key(line) for line in lines[:depth]],
            len(lines[0]),
            [],
            _heads(lines[0], lines[1:]) or has_spans(header),
        )
        table._remember(block, lines[1:] if depth else lines)
        return table

    def _remember(self, block: Block, body: Grid) -> None:
        box = block.box
        self.kinds = _column_kinds(body[-_SAMPLE_ROWS:]) or self.kinds
        self.marked = block.continues
        self.place = (box.right - box.left, box.bottom) if block.HasField("box") else None

    def _repeated(self, rows: Sequence[TableRow], lines: Grid) -> int:
        count = 0
        for known, line in zip(self.header_keys, lines, strict=False):
            # Unless it must be a header, a row that is only much the same is another row of data.
            certain = has_spans(self.header[count - 1 : count]) if count else self.has_header
            if not (known == _key(line) or (certain and _misread(known, _key(line)))):
                break
            count += 1
        return _whole(rows, count)

    def _meets(self, block: Block, reach: float) -> bool:
        if self.place is None or not block.HasField("box"):
            return True
        (width, bottom), box = self.place, block.box
        same_width = abs(box.right - box.left - width) <= _SAME_WIDTH
        return max(bottom, reach) >= _FOOT and box.top <= _TOP and same_width

    def _is_alike(self, lines: Grid) -> bool:
        """For a part with no repeated header: whether it holds more of the same, from its top."""
        first = _key(lines[0])
        known = self.header_keys[0] if self.header_keys else []
        shared = [one for one, other in zip(first, known, strict=False) if one == other]
        if any(key.isalpha() for key in shared) and 2 * len(shared) >= len(first):
            return False
        tops, rests = _column_kinds(lines[:1]), _column_kinds(lines[1:] or lines)
        differ = [
            bool(kind) and (top not in ("", kind) or rest not in ("", kind))
            for kind, top, rest in zip(self.kinds, tops, rests, strict=False)
        ]
        # One column in a wide table may be odd.
        return sum(differ) <= self.columns // 6

    def take(self, block: Block, reach: float, said: bool | None) -> list[TableRow] | None:
        """Join a block to the table and return the rows that it adds. None if it is another table.

        `said` is whether the page calls it continued, or gives it a caption of its own, or neither.
        """
        lines = grid(block.rows)
        if not lines or len(lines[0]) > self.columns:
            return None
        repeated = self._repeated(block.rows, lines)
        if not block.continuation:
            if said is False or len(lines[0]) != self.columns:
                return None
            expected = said or self.marked or self._meets(block, reach)
            if not (expected and (repeated or said or self._is_alike(lines))):
                return None
        self._remember(block, lines[repeated:])
        return list(block.rows[repeated:])
