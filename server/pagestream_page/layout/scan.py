"""Lays out what a line recogniser found on a scan."""

from PIL import Image

from pagestream.v1.document_pb2 import Page
from pagestream_page.geometry import Recognition, Rect, Word
from pagestream_page.layout import blocks, markings, recognized
from pagestream_page.layout.arrange import arrange
from pagestream_page.layout.lines import flatten
from pagestream_page.layout.regions import MAX_CAPTION_WORDS, is_label

# The layout model knows letter pages, so a scan is scaled to one unless its text would be tiny.
_PAGE_POINTS = 792
_MIN_FONT_POINTS = 6.5
_MAX_WIDTH_POINTS = 2400
# A scanner's edge is a thin strip at the rim, a desk surrounds the page, and a tint is under text.
_RIM_POINTS = 3
_EDGE_SHARE = 0.1
_DESK_SHARE = 0.85
_TINT_TEXT_SHARE = 0.15


def _is_picture(box: Rect, paper: Rect, words: list[Word]) -> bool:
    """Return whether the box is a picture, and not the scanner's edge, a desk or a tint."""
    margin = min(box.left, box.top, paper.right - box.right, paper.bottom - box.bottom)
    is_thin = min(box.width / paper.width, box.height / paper.height) < _EDGE_SHARE
    if is_thin and margin < _RIM_POINTS:
        return False
    covered = [
        word.box.overlap(box) for word in words if word.box.overlap(box) and is_label([word])
    ]
    is_desk = box.area > _DESK_SHARE * paper.area and len(covered) > MAX_CAPTION_WORDS
    return not is_desk and sum(covered) < _TINT_TEXT_SHARE * box.area


def lay_out(recognition: Recognition, image: Image.Image, confidence: bool) -> Page:
    """Build a page with only blocks and lines."""
    lines = [line for line in recognition.lines if line]
    body_size = recognized.body_size(lines) if lines else max(image.size)
    scale = max(_PAGE_POINTS / max(image.size), _MIN_FONT_POINTS / body_size)
    scale = min(scale, _MAX_WIDTH_POINTS / min(image.size))
    paper = Rect(0, 0, *image.size).scaled(scale)
    words = flatten(
        recognized.to_points(line, number, body_size, scale) for number, line in enumerate(lines)
    )
    rules = [rule.scaled(scale) for rule in recognition.rules]
    pictures = [box.scaled(scale) for box in recognition.pictures]
    pictures = [box for box in pictures if _is_picture(box, paper, words)]
    words, rules = markings.with_strokes(words, rules)
    regions, direction = arrange(image, paper, words, rules, pictures)
    return blocks.write(regions, paper, direction, confidence=confidence)
