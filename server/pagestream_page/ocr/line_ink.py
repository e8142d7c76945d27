"""Describes a line by its ink and its place alone, whatever a recogniser makes of it."""

import numpy as np

from pagestream_page.image.ink import crop, sizes
from pagestream_page.ocr.page_lines import PageLines
from pagestream_page.ocr.text_lines import TextLine

# These are in letter heights.
# The shadow of a sheet's edge breaks into strokes within the first, and nothing else lies within
# the second.
_NEAR_EDGE, _ON_EDGE = 1, 0.2
# From a row of small letters to a heading with ascenders and descenders.
_LOWEST_LINE, _HIGHEST_LINE = 0.7, 2.5
# A smaller image is a cutting, whose text may reach its edge.
_SMALLEST_SHEET = 20

# On clean paper, the stray ink around a line is less than this share of its own.
_CLUTTER = 0.1
# As a share of the contrast of the print. Anything paler is a smudge.
_PALE = 0.45
# One component that inks this share of its line is no word.
_SOLID = 0.45
# A barcode has this many bars in all, and so many to each of its heights.
_FEWEST_BARS, _BARS_PER_HEIGHT = 15, 1.5
# A bar is this many times as high as wide, and has this share of its line's height.
_BAR_ASPECT, _BAR_HEIGHT = 8, 0.6


class LineInk:
    """Answers questions about the ink of one line of a page."""

    def __init__(self, line: TextLine, lines: PageLines) -> None:
        self._line, self._box, self._ink, self._is_text = line, line.box, lines.ink, lines.is_text
        self._size = lines.ink.letter_height

    def _is_within(self, letter_heights: float) -> bool:
        (height, width), box = self._ink.grey.shape, self._box
        margin = min(box.left, box.top, width - box.right, height - box.bottom)
        is_sheet = min(height, width) > _SMALLEST_SHEET * self._size
        return is_sheet and margin < letter_heights * self._size

    @property
    def is_near_the_edge(self) -> bool:
        """Whether it lies where the shadow of the sheet's edge does."""
        return self._is_within(_NEAR_EDGE)

    @property
    def is_on_the_edge(self) -> bool:
        """Whether it lies further out than any print."""
        return self._is_within(_ON_EDGE)

    @property
    def has_size(self) -> bool:
        """Whether it is about as high as the page's text."""
        return _LOWEST_LINE < self._box.height / self._size < _HIGHEST_LINE

    @property
    def is_a_sliver(self) -> bool:
        """Whether it is too low for print and on the edge, as a till's tear is."""
        return self._box.height < _LOWEST_LINE * self._size / 2 and self.is_on_the_edge

    @property
    def is_on_clean_paper(self) -> bool:
        """Whether nearly all the ink around it is in some line."""
        components = self._ink.components
        near = components.labels[crop(self._box, self._size)]
        clutter = np.count_nonzero(~self._is_text[near[near > 0]])
        return bool(clutter < _CLUTTER * components.areas[self._line.components].sum())

    @property
    def is_pale(self) -> bool:
        """Whether it is far paler than the page's print."""
        return bool(self._ink.contrast[crop(self._box)].max(initial=0) < _PALE * self._ink.peak)

    @property
    def is_solid(self) -> bool:
        """Whether it is one blot, as a torn corner or a redaction is."""
        areas = self._ink.components.areas[self._line.components]
        return bool(areas.max(initial=0) > _SOLID * self._box.area)

    @property
    def is_a_barcode(self) -> bool:
        """Whether it is a row of close, thin bars."""
        (width, height), box = sizes(self._line.parts), self._box
        is_bar = (height > _BAR_ASPECT * width) & (height > _BAR_HEIGHT * box.height)
        return bool(is_bar.sum() >= max(_FEWEST_BARS, _BARS_PER_HEIGHT * box.width / box.height))
