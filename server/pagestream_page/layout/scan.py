"""Lays out what a line recogniser found on a scan."""

from PIL import Image

from pagestream.v1.document_pb2 import Page
from pagestream_page.geometry import Recognition, Rect, Word
from pagestream_page.layout import blocks, markings, recognized, words
from pagestream_page.layout.arrange import LABEL, PARAGRAPH, arrange, is_label, lies_in

# In points. A scan is scaled so that its long side is a page's, and its print of a usual size.
_PAGE, _LARGEST_PAGE, _SMALLEST_PRINT = 792, 2400, 6.5
# In a picture, a short line must be surer than others, and one of many characters need not be sure.
_SHORT_LABEL, _LONG = 0.9, 16


def _is_picture(box: Rect, paper: Rect, shown: list[Word]) -> bool:
    """Or it is the scanner's edge, the desk around a sheet, or the tint behind some text."""
    rim = min(box.left, box.top, paper.right - box.right, paper.bottom - box.bottom)
    if rim < 3 and min(box.width / paper.width, box.height / paper.height) < 0.1:
        return False
    covered = [share for word in shown if is_label([word]) and (share := word.box.overlap(box))]
    is_surround = box.area > 0.85 * paper.area and len(covered) > PARAGRAPH
    return not is_surround and sum(covered) < 0.15 * box.area


def _without_texture(shown: list[Word], pictures: list[Rect]) -> list[Word]:
    """A picture's box can take print in too, so long lines and those next to them stay."""
    pieces = [(piece, sum(len(word.text) for word in piece)) for piece in words.pieces(shown)]
    long = [words.around(piece) for piece, length in pieces if length >= _LONG]

    def is_texture(piece: list[Word], length: int) -> bool:
        box, size = words.around(piece), piece[0].size
        near = box._replace(top=box.top - size, bottom=box.bottom + size)
        return (
            any(lies_in(box, picture) for picture in pictures)
            and (length == 1 or not is_label(piece, _SHORT_LABEL if length < 4 else LABEL))
            and not any(near.overlap(line) for line in long)
        )

    return [word for piece, length in pieces if not is_texture(piece, length) for word in piece]


def lay_out(found: Recognition, scan: Image.Image, confidence: bool) -> Page:
    """Build a page with only blocks and lines."""
    size = scan.size
    lines = [line for line in found.lines if any(word.text != "|" for word in line)]
    usual = recognized.usual_size(lines) if lines else max(size)
    scale = min(max(_PAGE / max(size), _SMALLEST_PRINT / usual), _LARGEST_PAGE / min(size))
    paper = Rect(0, 0, *size).scaled(scale)
    shown = [w for at, line in enumerate(lines) for w in recognized.placed(line, at, usual, scale)]
    rules, marks = ([box.scaled(scale) for box in some] for some in (found.rules, found.pictures))
    pictures = [box for box in marks if _is_picture(box, paper, shown)]
    shown, rules = markings.with_strokes(_without_texture(shown, pictures), rules)
    shown = markings.without_line_numbers(shown)
    regions, way = arrange(scan, paper, shown, Recognition([], rules, pictures))
    return blocks.write(regions, paper, way, confidence=confidence)
