"""Lays out what a line recogniser found on a scan."""

from PIL import Image

from pagestream.v1.document_pb2 import Page
from pagestream_page.geometry import Line, Recognition, Rect, Word
from pagestream_page.layout import blocks, markings, recognized
from pagestream_page.layout.arrange import arrange
from pagestream_page.layout.lines import bounds, flatten, group_lines
from pagestream_page.layout.regions import LABEL_CONFIDENCE, MAX_CAPTION_WORDS, is_label, lies_in

# The layout model knows letter pages, so a scan is scaled to one unless its text would be tiny.
_PAGE_POINTS = 792
_MIN_FONT_POINTS = 6.5
_MAX_WIDTH_POINTS = 2400
# A scanner's edge is a thin strip at the rim, a desk surrounds the page, and a tint is under text.
_RIM_POINTS = 3
_EDGE_SHARE = 0.1
_DESK_SHARE = 0.85
_TINT_TEXT_SHARE = 0.15
# Texture often passes for a few characters, and never for many.
_SHORT_LINE_CHARACTERS = 4
_SHORT_LINE_CONFIDENCE = 0.9
_LONG_LINE_CHARACTERS = 16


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


def _characters(line: Line) -> int:
    return sum(len(word.text) for word in line)


def _without_texture(words: list[Word], pictures: list[Rect]) -> list[Word]:
    """Leave out the lines that the recogniser made of the texture of pictures."""
    lines = group_lines(words)
    # A picture's box can take text in too, so long lines and those next to them stay.
    long_lines = [bounds(line) for line in lines if _characters(line) >= _LONG_LINE_CHARACTERS]

    def is_texture(line: Line) -> bool:
        box, size, length = bounds(line), line[0].size, _characters(line)
        surroundings = box._replace(top=box.top - size, bottom=box.bottom + size)
        needed = _SHORT_LINE_CONFIDENCE if length < _SHORT_LINE_CHARACTERS else LABEL_CONFIDENCE
        return (
            any(lies_in(box, picture) for picture in pictures)
            and (length == 1 or not is_label(line, needed))
            and not any(map(surroundings.overlap, long_lines))
        )

    return flatten(line for line in lines if not is_texture(line))


def lay_out(recognition: Recognition, image: Image.Image, confidence: bool) -> Page:
    """Build a page with only blocks and lines."""
    lines = [line for line in recognition.lines if any(word.text != "|" for word in line)]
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
    words, rules = markings.with_strokes(_without_texture(words, pictures), rules)
    words = markings.without_line_numbers(words)
    regions, direction = arrange(image, paper, words, rules, pictures)
    return blocks.write(regions, paper, direction, confidence=confidence)
