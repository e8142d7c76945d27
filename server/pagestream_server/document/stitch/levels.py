"""Makes the levels of headings and of list items agree across pages that were read apart."""

from collections import defaultdict
from collections.abc import Container
from functools import partial
from itertools import takewhile
from typing import NamedTuple

from pagestream.labels import FIGURES, MARGINS
from pagestream.v1.document_pb2 import Block, Page
from pagestream_page.layout import markers
from pagestream_page.layout.headings import MEASURED_TOLERANCE, Outline, Style

_ASIDES = MARGINS | FIGURES | {"page_footnote", "image_caption"}
# An item is indented if it begins further to the right than this share of the page's width.
_INDENT_SHARE = 0.012


class _Item(NamedTuple):
    level: int
    marker: markers.Marker | None
    left: float

    @classmethod
    def of(cls, block: Block) -> "_Item":
        return cls(block.level, markers.leading(block.text), block.box.left)


def _is_item(block: Block) -> bool:
    return block.label == "list" and block.level > 0


def _level_after(item: _Item, branch: list[_Item]) -> int:
    """Return the level of a page's first item, given the items that the page before left open."""
    marker = item.marker
    if marker is None:
        return item.level
    # The margins of two pages may differ, so a place only chooses between equal bullets.
    siblings = [other for other in branch if other.marker and marker.follows(other.marker)]
    is_indented = item.left - branch[-1].left > _INDENT_SHARE
    if siblings and not (is_indented and marker.may_be_first):
        return min(siblings, key=lambda other: abs(other.left - item.left)).level
    return branch[-1].level + 1 if is_indented and marker.may_be_first else item.level


def _opening_items(body: list[Block]) -> list[Block]:
    """Return the items that a page begins with, after the rest of an item that it cut in two."""
    is_rest = bool(body) and body[0].text[:1].islower() and not markers.leading(body[0].text)
    return list(takewhile(_is_item, body[1:] if is_rest else body))


class Levels:
    """Corrects the levels on a document's pages, given in order, by those on the pages before."""

    def __init__(self, starts: Container[int] = ()) -> None:
        """Nothing is carried over to the pages at the positions in `starts`."""
        self._starts, self._position = starts, 0
        # Sizes compare only on paper of one shape, so each shape has an outline of its own.
        self._outlines: dict[float, Outline] = defaultdict(partial(Outline, MEASURED_TOLERANCE))
        # The last item so far, after those that hold it.
        self._branch: list[_Item] = []

    def settle(self, page: Page) -> bool:
        """Change the next page's blocks in place, and return whether any has changed."""
        if page.position in self._starts:
            self._outlines.clear()
        if page.position in self._starts or page.position != self._position + 1:
            self._branch = []
        self._position = page.position
        before = [block.level for block in page.blocks]
        self._settle_headings(page)
        self._settle_items([block for block in page.blocks if block.label not in _ASIDES])
        return before != [block.level for block in page.blocks]

    def _settle_headings(self, page: Page) -> None:
        shorter, longer = sorted((page.width, page.height))
        outline = self._outlines[round(longer / max(shorter, 1), 1)]
        measured = [block for block in page.blocks if block.label == "title" and block.heading_size]
        for block in sorted(measured, key=lambda block: -block.heading_size):
            block.level = outline.level(Style(block.heading_size), block.text, block.level)

    def _settle_items(self, body: list[Block]) -> None:
        opening = _opening_items(body)
        if opening and self._branch:
            # The page has placed its items among themselves, so the outermost one places them all.
            outermost = min(opening, key=lambda block: block.level)
            shift = _level_after(_Item.of(outermost), self._branch) - outermost.level
            for block in opening:
                block.level += shift
        for block in body:
            if _is_item(block):
                ancestors = [item for item in self._branch if item.level < block.level]
                self._branch = [*ancestors, _Item.of(block)]
            elif not (opening and block is body[0]):
                self._branch = []
