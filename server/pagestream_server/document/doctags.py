"""granite-docling's grammar: `<text><loc_x1><loc_y1><loc_x2><loc_y2>content</text>`.

Tables are OTSL. Tags may be left open, and one that is not DocTags is text from the page.
"""

import re
from dataclasses import dataclass, field

from pagestream.v1.document_pb2 import Block, TableCell, TableRow
from pagestream_server.document.blocks import box, clean, set_rows

_SCALE = 500
_TAG = re.compile(r"(</?[\w+#-]{1,40}>)", re.ASCII)
_LOCATION = re.compile(r"loc_(\d{1,4})")
_HEADING = re.compile(r"section_header_level_(\d)")
_LABELS = {
    **dict.fromkeys(("text", "paragraph", "handwritten_text", "smiles"), "text"),
    **dict.fromkeys(("otsl", "document_index"), "table"),
    "title": "title",
    "page_header": "header",
    "page_footer": "footer",
    "footnote": "page_footnote",
    **dict.fromkeys(("reference", "references"), "ref_text"),
    "caption": "image_caption",
    "picture": "image",
    "chart": "chart",
    "formula": "equation",
    "code": "code",
    "list_item": "list",
    "checkbox_selected": "checkbox_selected",
    "checkbox_unselected": "checkbox_unselected",
}
_GROUPS = {"doctag", "ordered_list", "unordered_list", "inline", "form", "key_value_region"}
_GROUPS |= {"page_break", "group"}
_CELLS = {"fcel", "ecel", "ched", "rhed", "srow"}
# Covered by the cell to the left, by the one above, and by both.
_COVERED = {"lcel", "ucel", "xcel"}


@dataclass
class _Element:
    tag: str
    locations: list[int] = field(default_factory=list)
    text: list[str] = field(default_factory=list)
    # Rows of (OTSL tag, pieces of text).
    grid: list[list[tuple[str, list[str]]]] = field(default_factory=lambda: [[]])

    def add(self, text: str) -> None:
        row = self.grid[-1]
        (row[-1][1] if row and row[-1][0] in _CELLS else self.text).append(text)


def _rows(element: _Element) -> list[TableRow]:
    rows: list[TableRow] = []
    above: dict[int, TableCell] = {}
    for cells in filter(None, element.grid):
        rows.append(row := TableRow())
        for column, (tag, text) in enumerate(cells):
            if tag == "lcel" and row.cells:
                row.cells[-1].column_span += 1
            elif tag == "ucel" and column in above:
                above[column].row_span += 1
            elif tag != "xcel":
                above[column] = row.cells.add(text="".join(text), row_span=1, column_span=1)
    return rows


def _blocks(element: _Element) -> list[Block]:
    heading = _HEADING.fullmatch(element.tag)
    block = Block(
        label="title" if heading else _LABELS[element.tag],
        # The document's title is level 1, so its sections start at 2.
        level=int(heading[1]) + 1 if heading else int(element.tag == "title"),
        box=box(element.locations, _SCALE),
    )
    text = clean("".join(element.text))
    if rows := _rows(element):
        set_rows(block, rows)
        return [block, Block(label="text", text=text)] if text else [block]
    block.text = f"$$ {text} $$" if text and block.label == "equation" else text
    return [block] if text or block.label in ("image", "chart") else []


def _is_class(name: str, element: _Element) -> bool:
    """A picture's kind, or the language of a listing."""
    if element.tag == "code":
        return not element.text and name.startswith("_") and name.endswith("_")
    return element.tag in ("picture", "chart")


def parse(raw: str) -> list[Block]:
    elements: list[_Element] = []
    current: _Element | None = None
    for index, piece in enumerate(_TAG.split(raw)):
        name = piece.strip("</>") if index % 2 else ""
        closing = piece.startswith("</")
        if name in _LABELS or _HEADING.fullmatch(name):
            current = None if closing else _Element(name)
            elements += [current] if current else []
        elif name in _GROUPS:
            current = None
        elif location := _LOCATION.fullmatch(name):
            if current:
                current.locations.append(int(location[1]))
        elif current and (name in _CELLS or name in _COVERED):
            current.grid[-1].append((name, []))
        elif current and name == "nl":
            current.grid.append([])
        elif piece and not (name and current and _is_class(name, current)):
            if current is None:
                elements.append(current := _Element("text"))
            current.add(piece)
    return [block for element in elements for block in _blocks(element)]
