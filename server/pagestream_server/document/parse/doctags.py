"""Parses granite-docling's grammar: `<text><loc_x1><loc_y1><loc_x2><loc_y2>content</text>`.

Tables are OTSL. Tags may be left open, and one that is not DocTags is text from the page.
"""

import re
from dataclasses import dataclass, field

from pagestream.v1.document_pb2 import Block
from pagestream_server.document.blocks import Cell, Parsed, Parser, box, with_rows, with_text
from pagestream_server.document.traced import Traced

_SCALE = 500
_LOCATION = re.compile(r"loc_(-?[0-9]{1,9})")
_HEADING = re.compile(r"section_header_level_([0-9])")
# A cell of a form, and its pointer to another.
_FIELD, _LINK = re.compile(r"(?:key|value)_[0-9]{1,9}"), re.compile(r"link_[0-9]{1,9}")
_NUMBERED = re.compile(r"[0-9]{1,9}[.)] ")
# What stands around each element inside a line.
_IN_A_LINE = {"text": ("", " "), "code": ("", " "), "formula": ("$", "$ ")}
_LABELS = {
    **dict.fromkeys(("text", "paragraph", "handwritten_text", "smiles", "form"), "text"),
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
_GROUPS = {"doctag", "ordered_list", "unordered_list", "inline", "key_value_region"}
_GROUPS |= {"page_break", "group", "end_of_utterance", "|end_of_text|"}
_CELLS = {"fcel", "ecel", "ched", "rhed", "srow"}
# Covered by the cell to the left, by the one above, and by both.
_COVERED = {"lcel", "ucel", "xcel"}
_OTSL = re.compile(rf"<({'|'.join(sorted(_CELLS | _COVERED))}|nl)>|</?otsl>")
_NAMES = {
    *_LABELS,
    *_GROUPS,
    *_CELLS,
    *_COVERED,
    "nl",
    "loc_",
    "key_",
    "value_",
    "link_",
    "section_header_level_",
}


@dataclass
class _Element:
    tag: str
    locations: list[int] = field(default_factory=list)
    text: list[Traced] = field(default_factory=list)
    # Rows of (OTSL tag, pieces of text).
    grid: list[list[tuple[str, list[Traced]]]] = field(default_factory=lambda: [[]])
    # The elements' names that the page itself has printed in this one, as in a listing of HTML.
    printed: set[str] = field(default_factory=set)
    # If it is an item of an ordered list.
    number: int = 0

    def add(self, text: Traced) -> None:
        row = self.grid[-1]
        (row[-1][1] if row and row[-1][0] in _CELLS else self.text).append(text)

    def is_class(self, name: str) -> bool:
        """A picture's kind, the language of a listing, or a form's link."""
        if self.tag in ("code", "inline"):
            return (self.tag == "inline" or not self.text) and name[0] == name[-1] == "_"
        if _FIELD.fullmatch(self.tag):
            return bool(_LINK.fullmatch(name))
        return self.tag in ("picture", "chart") and not self.text


def _rows(element: _Element) -> list[list[Cell]]:
    """A cell that is covered by nothing is an empty one, so that the columns stay in line."""
    rows: list[list[Cell]] = []
    above: list[Cell] = []
    for tags in filter(None, element.grid):
        row: list[Cell] = []
        rows.append(row)
        here: list[Cell] = []
        for column, (tag, text) in enumerate(tags):
            left = here[-1] if here else None
            up = above[column] if column < len(above) else None
            if up and up is left and tag in _COVERED:
                cell = up
            elif tag == "lcel" and row and left is row[-1]:
                cell = row[-1]
                cell.column_span += 1
            elif tag == "ucel" and up and (column == 0 or above[column - 1] is not up):
                cell = up
                cell.row_span += 1
            else:
                row.append(cell := Cell(text))
            here.append(cell)
        above = here
    return rows


def _blocks(element: _Element) -> list[Parsed]:
    heading = _HEADING.fullmatch(element.tag)
    block = Block(
        label="title" if heading else _LABELS.get(element.tag, "text"),
        # The document's title is level 1, so its sections start at 2.
        level=int(heading[1]) + 1 if heading else int(element.tag == "title"),
        box=box(element.locations, _SCALE),
    )
    text = Traced.join(element.text).clean(keep_indent=block.label == "code")
    if element.tag == "inline":
        text = text.one_line()
    if text.text and element.number and not _NUMBERED.match(text.text):
        text = Traced.join([Traced.added(f"{element.number}."), text], " ")
    if rows := _rows(element):
        if block.label != "chart":
            block.label, block.level = "table", 0
        return with_rows(block, rows) + with_text(Block(label="text"), text)
    if text.text and block.label == "equation":
        text = Traced.join([Traced.added("$$"), text, Traced.added("$$")], " ")
    return with_text(block, text)


def table(block: Block, otsl: Traced) -> list[Parsed]:
    """Fill a block with a table that is written in OTSL."""
    element, done = _Element("otsl"), 0
    for tag in _OTSL.finditer(otsl.text):
        element.add(otsl[done : tag.start()])
        done = tag.end()
        if tag[1] == "nl":
            element.grid.append([])
        elif tag[1]:
            element.grid[-1].append((tag[1], []))
    element.add(otsl[done:])
    rest = Traced.join(element.text)
    return with_rows(block, _rows(element)) + with_text(Block(label="text"), rest)


class DocTagsParser(Parser):
    """Parses a page of DocTags, as granite-docling writes them, into blocks."""

    tags = re.compile(r"</?[\w+#|-]{1,40}>", re.ASCII)

    def __init__(self) -> None:
        super().__init__()
        self._element: _Element | None = None
        # A tag in the midst of text, which opens an element only if a location follows it.
        self._doubted: Traced | None = None
        # For each open list, how many items it has had, or None if it has no numbers.
        self._lists: list[int | None] = []

    def _open(self, name: str) -> _Element:
        if self._element is None:
            self._element = _Element(name)
            if name == "list_item" and self._lists and (count := self._lists[-1]) is not None:
                self._element.number = self._lists[-1] = count + 1
        return self._element

    def _group_tag(self, name: str, closing: bool) -> None:
        self._finish()
        if name.endswith("_list"):
            self._lists[-1:] = (
                [] if closing else [*self._lists[-1:], 0 if name == "ordered_list" else None]
            )
        elif name == "inline" and not closing:
            self._open(name)

    def _finish(self) -> None:
        self._ended += _blocks(self._element) if self._element else []
        self._element = None

    def _settle(self, located: bool) -> None:
        if (tag := self._doubted) is None:
            return
        self._doubted = None
        if located:
            self._finish()
            self._open(tag.text[1:-1])
        else:
            self._open("text").printed.add(tag.text[1:-1])
            self._text(tag)

    def _text(self, text: Traced) -> None:
        self._settle(located=False)
        self._open("text").add(text)

    def _tag(self, tag: Traced) -> None:
        name, closing = tag.text.strip("</>"), tag.text.startswith("</")
        location = _LOCATION.fullmatch(name)
        self._settle(located=bool(location))
        element = self._element
        if location:
            self._open("text").locations.append(int(location[1]))
        elif element and element.tag == "inline" and name in _IN_A_LINE:
            element.add(Traced.added(_IN_A_LINE[name][closing]))
        elif name in _LABELS or _HEADING.fullmatch(name) or _FIELD.fullmatch(name):
            self._element_tag(tag, name, closing)
        elif name in _GROUPS:
            self._group_tag(name, closing)
        elif name in _CELLS or name in _COVERED:
            self._open("otsl").grid[-1].append((name, []))
        elif name == "nl" and element and (element.grid[0] or element.tag == "otsl"):
            element.grid += [[]] if element.grid[-1] else []
        elif not (element and element.is_class(name)):
            self._text(tag)

    def _element_tag(self, tag: Traced, name: str, closing: bool) -> None:
        element = self._element
        if closing and element and name in element.printed:
            element.printed.remove(name)
            self._text(tag)
        elif not closing and element and element.locations and self._holds_text(element):
            self._doubted = tag
        else:
            self._finish()
            if not closing:
                self._open(name)

    @staticmethod
    def _holds_text(element: _Element) -> bool:
        return element.tag not in ("picture", "chart", "otsl") and not element.grid[0]

    def _end(self) -> None:
        self._settle(located=True)
        self._finish()

    def _begins_tag(self, text: str) -> bool:
        start = re.sub(r"(?<=_)[0-9]++\Z", "", text.lstrip("</"))
        return any(name.startswith(start) for name in _NAMES)
