"""Blocks as Markdown in which a page's text stays text: no tag, link or `|` of its own works."""

import html
import re
from collections.abc import Iterable, Sequence

from pagestream.v1.document_pb2 import Block, TableCell, TableRow

# Running heads and page numbers stay in the blocks.
_LEFT_OUT = {"header", "footer", "page_number"}
_PREFIXES = {"checkbox_selected": "- [x] ", "checkbox_unselected": "- [ ] "}
_MATHS = re.compile(r"(\$\$[^$]{1,4000}\$\$|\$[^$\n]{1,1000}\$)")
_INLINE = re.compile(r"[\\`*_\[\]<|~]|&(?=#?\w{1,32};)")
_LINE_START = re.compile(r"^(?:[#>+=-]|\d{1,9}(?=[.)](?:\s|$)))")
_BULLET = re.compile(r"^[-*\u00b7\u2022\u25aa\u25e6]\s+")
_NUMBERED = re.compile(r"\d{1,9}[.)] ")


def _maths(text: str) -> str:
    """LaTeX ignores spaces, and a viewer without maths then finds no tag or link in it."""
    text = " ".join(text.split()).replace("`", "'")
    return re.sub(r"<(?=\S)|\](?=[(\[:])", r"\g<0> ", text)


def _inline(text: str) -> str:
    return "".join(
        _maths(piece) if index % 2 else _INLINE.sub(r"\\\g<0>", piece)
        for index, piece in enumerate(_MATHS.split(text))
    )


def _paragraph(text: str) -> str:
    lines = filter(None, (line.strip() for line in _inline(text).splitlines()))
    return "\n".join(
        _LINE_START.sub(lambda m: f"{m[0]}\\" if m[0].isdigit() else f"\\{m[0]}", line)
        for line in lines
    )


def _html_cell(cell: TableCell) -> str:
    spans = {"rowspan": cell.row_span, "colspan": cell.column_span}
    attributes = "".join(f' {name}="{span}"' for name, span in spans.items() if span > 1)
    return f"<td{attributes}>{html.escape(cell.text, quote=False)}</td>"


def _table(rows: Sequence[TableRow]) -> str:
    # Markdown's tables cannot merge cells.
    if any(cell.row_span > 1 or cell.column_span > 1 for row in rows for cell in row.cells):
        lines = (f"<tr>{''.join(map(_html_cell, row.cells))}</tr>" for row in rows)
        return "\n".join(["<table>", *lines, "</table>"])
    grid = [
        [re.sub(r"(?<!\\)\|", r"\\|", _inline(cell.text)) for cell in row.cells] for row in rows
    ]
    width = max(map(len, grid))
    grid.insert(1, ["---"] * width)
    return "\n".join(f"| {' | '.join(row + [''] * (width - len(row)))} |" for row in grid)


def _code(text: str) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}\n{text}\n{fence}"


def _list(text: str) -> str:
    items = []
    for line in filter(None, map(str.strip, text.splitlines())):
        number = _NUMBERED.match(line)
        body = line[number.end() :] if number else _BULLET.sub("", line)
        items.append((number[0] if number else "- ") + _paragraph(body))
    return "\n".join(items)


def _block(block: Block) -> str:
    if block.rows:
        return _table(block.rows)
    if block.label == "title":
        text = re.sub(" #(?=#*$)", r" \\#", " " + _inline(" ".join(block.text.split())))
        return "#" * min(block.level or 2, 6) + text
    if block.label == "code":
        return _code(block.text)
    if block.label == "list":
        return _list(block.text)
    return _PREFIXES.get(block.label, "") + _paragraph(block.text)


def render(blocks: Iterable[Block]) -> str:
    return "\n\n".join(_block(b) for b in blocks if b.text.strip() and b.label not in _LEFT_OUT)
