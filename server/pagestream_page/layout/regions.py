"""Holds the rules that apply to a page's regions however they were found."""

import re
from statistics import fmean

from pagestream_page.geometry import Line, Rect, Region, Word
from pagestream_page.layout.lines import bounds, font_size

HEADER_AND_FOOTER = "page-header", "page-footer"
# A paragraph has more words than a caption.
MAX_CAPTION_WORDS = 25
# A recogniser also finds words in a picture's texture, but with less confidence.
LABEL_CONFIDENCE = 0.65
# What is this much larger than the text is a headline, and no running head or label.
_TITLE_SIZE_RATIO = 1.5
_MIN_HEADLINE_LETTERS = 4
# Footnotes are set at least a point smaller than the body.
_FOOTNOTE_SIZE_RATIO = 0.92
_FOOTNOTE_MARK = re.compile(r"\d{1,3}(?![\d.,)/-])|[*\u2020\u2021]")


def region_of(kind: str, words: list[Word]) -> Region:
    """Return a region that just holds these words."""
    return Region(bounds(words), kind, words)


def words_outside(regions: list[Region], words: list[Word]) -> list[Word]:
    """Return the words that are in none of the regions."""
    taken = {word for region in regions for word in region.words}
    return [word for word in words if word not in taken] if taken else list(words)


def lies_in(box: Rect, other: Rect) -> bool:
    """Return whether most of a box is inside the other."""
    return box.overlap(other) > box.area / 2


def centred_in(box: Rect, other: Rect) -> bool:
    """Return whether the centre of a box is inside the other."""
    x, y = box.centre
    return other.left < x < other.right and other.top < y < other.bottom


def words_in(box: Rect, words: list[Word]) -> list[Word]:
    """Return the words whose centres are inside a box."""
    return [word for word in words if centred_in(word.box, box)]


def share_a_column(box: Rect, other: Rect) -> bool:
    """Return whether two boxes overlap from left to right, at whatever heights they are."""
    return box.left < other.right and other.left < box.right


def is_label(line: Line, min_confidence: float = LABEL_CONFIDENCE) -> bool:
    """Return whether a line in a picture is text, and not the picture's texture."""
    has_letters = any(letter.isalnum() for word in line for letter in word.text)
    return has_letters and fmean(word.confidence for word in line) >= min_confidence


def is_headline(words: list[Word], body_size: float) -> bool:
    """Return whether some words are large, and were read surely enough to be text."""
    letters = sum(letter.isalpha() for word in words for letter in word.text)
    is_large = font_size(words) > _TITLE_SIZE_RATIO * body_size
    return is_large and letters >= _MIN_HEADLINE_LETTERS and is_label(words)


def mark_footnotes(regions: list[Region], page_height: float) -> None:
    """Relabel the small text at the foot of a column as footnotes, if any has a footnote's mark."""
    sizes = sorted(word.size for region in regions for word in region.words)
    body = [region for region in regions if region.words and region.kind not in HEADER_AND_FOOTER]

    def is_small_text(region: Region) -> bool:
        # The upper quartile is the body's size even on a page that is half footnotes.
        limit = _FOOTNOTE_SIZE_RATIO * sizes[len(sizes) * 3 // 4]
        return region.kind in ("text", "footnote") and font_size(region.words) < limit

    for region in body:
        box = region.box
        foot = [r for r in body if r.box.top >= box.top and share_a_column(r.box, box)]
        has_mark = any(_FOOTNOTE_MARK.match(r.words[0].text) for r in foot)
        if box.top > page_height / 2 and has_mark and all(map(is_small_text, foot)):
            region.kind = "footnote"
