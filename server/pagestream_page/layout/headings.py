"""Gives headings their levels."""

import re
from collections.abc import Callable, Sequence

from pagestream.v1.document_pb2 import Block
from pagestream_page.geometry import Line, Rect, Region
from pagestream_page.layout.lines import flatten, font_size

# Gives lines from all over a page's document, which are the same for each of its pages.
Sample = Callable[[], Sequence[Line]]

_SECTION_NUMBER = re.compile(r"(\d{1,3}|[A-Z](?=\.\d))((?:\.\d{1,3})*)\.? ")
# A chapter's heading is much larger than the text, and a section's a little.
_CHAPTER_SIZE_RATIO = 1.7
_SECTION_SIZE_RATIO = 1.15
_DEEPEST_LEVEL = 6


def _level(region: Region, text: str, body_size: float) -> int:
    if number := _SECTION_NUMBER.match(text):
        return min(2 + number[2].count("."), _DEEPEST_LEVEL)
    size = max(word.size for word in region.words)
    if region.kind == "title" or size >= _CHAPTER_SIZE_RATIO * body_size:
        return 1
    return 2 if size > _SECTION_SIZE_RATIO * body_size else 3


def set_levels(blocks: list[tuple[Block, Region]], paper: Rect, sample: Sample | None) -> None:
    """Give each heading among a page's blocks its level."""
    words = flatten(sample() if sample else (region.words for _, region in blocks))
    for block, region in blocks:
        if block.label == "title":
            block.level = _level(region, block.text, font_size(words))
