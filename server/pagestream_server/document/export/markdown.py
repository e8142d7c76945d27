"""Writes the stitcher's pieces as Markdown."""

import html
import re
from collections.abc import Iterable, Iterator, Sequence

import nh3

from pagestream.v1.document_pb2 import Block, Page, TableCell, TableRow
from pagestream_page.layout.markers import BULLETS, DASHES
from pagestream_server.document.export import escape
from pagestream_server.document.stitch import tables
from pagestream_server.document.stitch.stitcher import End, Missing, More, Piece, Start, Stitcher

_PREFIXES = {"checkbox_selected": "- [x] ", "checkbox_unselected": "- [ ] "}
_BULLET = re.compile(rf"^[{re.escape(''.join(sorted(BULLETS | DASHES)))}]\s+")
# The Unlimited-OCR models write an item of a list as text. Before a figure, the dash is a minus.
_ITEM = re.compile(r"[-\u2022] (?=[^\W\d_])")
_NUMBERED = re.compile(r"[0-9]{1,9}[.)] ")
# Short rows are padded only to look tidy, which must not make the output quadratic.
_PADDED_COLUMNS = 32
_ALLOWED = nh3.Cleaner(
    tags={"table", "tr", "td"}, attributes={"*": set(), "td": {"rowspan", "colspan"}}
)


def _html_cell(cell: TableCell) -> str:
    spans = {"rowspan": cell.row_span, "colspan": cell.column_span}
    attributes = "".join(f' {name}="{span}"' for name, span in spans.items() if span > 1)
    # An empty line would end the HTML, and what came after it would be read as Markdown.
    return f"<td{attributes}>{html.escape(' '.join(cell.text.split()), quote=False)}</td>"


def _html_rows(rows: Sequence[TableRow]) -> str:
    lines = "".join(f"<tr>{''.join(map(_html_cell, row.cells))}</tr>\n" for row in rows)
    return _ALLOWED.clean(f"<table>{lines}</table>")[len("<table>") : -len("</table>")]


def pipe_rows(lines: tables.Grid, width: int) -> str:
    """Return rows of a Markdown table, padded to `width` cells."""
    return "".join(
        f"| {' | '.join([*map(escape.cell, line), *[''] * (width - len(line))])} |\n"
        for line in lines
    )


def pipe_header(header: list[str], width: int) -> str:
    """Return the first row of a Markdown table, and the line below it."""
    return pipe_rows([header], width) + f"|{' --- |' * width}\n"


def _code(text: str) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}\n{text}\n{fence}"


def _items(text: str) -> Iterator[tuple[str, str]]:
    """Yield the marker and the text of each line. Markdown counts only in figures."""
    for line in filter(None, map(str.strip, text.splitlines())):
        number = _NUMBERED.match(line)
        body = line[number.end() :] if number else _BULLET.sub("", line)
        yield number[0] if number else "- ", escape.paragraph(body)


def _with_breaks(paragraph: str) -> str:
    """Two spaces end a line in Markdown, which would otherwise run the lines together."""
    return paragraph.replace("\n", "  \n")


def _skips(before: str, marker: str) -> bool:
    """Return whether two markers are numbers of one kind, and the second is not the next."""
    is_alike = before[-2:] == marker[-2:] != "- "
    return is_alike and int(marker[:-2]) != int(before[:-2]) + 1


class _Lists:
    """Indents each item to where the text of the one that holds it begins, as CommonMark asks."""

    def __init__(self) -> None:
        # The level and the marker of the last item, after those of the items that hold it.
        self._branch: list[tuple[int, str]] = []

    def end(self) -> None:
        self._branch = []

    def write(self, text: str, level: int) -> str:
        """Return each line of a text as an item. A model's list has the level 0."""
        lines = []
        for marker, body in _items(text):
            ancestors = [item for item in self._branch if item[0] < max(level, 1)]
            indent = " " * sum(len(its_marker) for _, its_marker in ancestors)
            # Markdown would count on from the item before, whatever number this one has.
            if level and _skips(dict(self._branch).get(level, ""), marker):
                lines.append(f"{indent}<!-- the numbers do not run on -->\n")
            self._branch = [*ancestors, (max(level, 1), marker)]
            lines.append(indent + marker + body)
        return "\n".join(lines)


def _text(block: Block) -> str:
    if not block.text.strip():
        return _PREFIXES.get(block.label, "").rstrip()
    if block.label == "title":
        return f"{'#' * min(block.level or 2, 6)} {escape.heading(block.text)}"
    if block.label == "code":
        return _code(block.text)
    if block.label == "text" and _ITEM.match(block.text):
        return "- " + escape.paragraph(block.text[2:])
    if block.label in ("text", "formula"):
        return _with_breaks(escape.paragraph(block.text))
    return _PREFIXES.get(block.label, "") + escape.paragraph(block.text)


class Writer:
    """Converts pieces to Markdown. What it has returned stands: a later piece only adds to it."""

    def __init__(self) -> None:
        self._gap = ""
        # What ends the block that is being written.
        self._closing = ""
        # Of the table that is being written, if it is one of Markdown's.
        self._columns = 0
        self._lists = _Lists()

    def write(self, pieces: Iterable[Piece]) -> str:
        """Return the Markdown that these pieces add to the document."""
        return "".join(map(self._piece, pieces))

    def _piece(self, piece: Piece) -> str:
        match piece:
            case Start(block, link):
                figure = self._apart(f"![]({link})\n") if link else ""
                if block.label == "formula" and not block.text:
                    figure += self._apart("<!-- a formula, which is not transcribed -->\n")
                return figure + self._apart(self._start(block))
            case More(block, joint) if block.text:
                self._closing = "\n"
                return joint + self._rest(block)
            case More(block) if self._columns:
                # The rows above are written, so a merged cell can only be laid out flat.
                return pipe_rows(tables.grid(block.rows) or [], self._columns)
            case More(block):
                return _html_rows(block.rows)
            case End(hyphen):
                closing, self._closing = self._closing, ""
                return hyphen + closing
        assert isinstance(piece, Missing)
        self._lists.end()
        return self._apart(f"<!-- {escape.comment(piece.notice)} -->\n")

    def _apart(self, text: str) -> str:
        if text:
            text, self._gap = self._gap + text, "\n"
        return text

    def _rest(self, block: Block) -> str:
        if block.label != "list":
            return _with_breaks(escape.rest(block.text))
        first, _, others = block.text.partition("\n")
        return "\n".join(filter(None, [escape.rest(first), self._lists.write(others, 0)]))

    def _start(self, block: Block) -> str:
        self._columns = 0
        is_item = block.label == "list" and not block.rows
        if not is_item:
            self._lists.end()
        if not any(row.cells for row in block.rows):
            text = self._lists.write(block.text, block.level) if is_item else _text(block)
            self._closing = "\n" if text else ""
            return text
        # Markdown's tables cannot merge cells.
        if tables.has_spans(block.rows):
            self._closing = "</table>\n"
            return "<table>\n" + _html_rows(block.rows)
        header, *body = ([cell.text for cell in row.cells] for row in block.rows)
        self._columns = max(map(len, [header, *body]))
        padded = min(self._columns, _PADDED_COLUMNS)
        return pipe_header(header, self._columns) + pipe_rows(body, padded)


def render(blocks: Iterable[Block]) -> str:
    """Return the Markdown of one page's blocks, without regard to any other page."""
    stitcher = Stitcher()
    return Writer().write(stitcher.add(Page(blocks=blocks)) + stitcher.close()).removesuffix("\n")
