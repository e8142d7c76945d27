"""Decides whether a PDF page's text layer says what it shows. In doubt, the model reads it."""

import math
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from functools import cache
from statistics import correlation, pstdev
from typing import Any, cast

import pymupdf
from PIL import Image, ImageChops

from pagestream_page.decode.pdf import shapes, symbols
from pagestream_page.decode.pdf.fonts import is_for_large_signs
from pagestream_page.decode.pdf.survey import Survey
from pagestream_page.decode.pdf.widgets import shown_widgets
from pagestream_page.decode.source import Raster
from pagestream_page.geometry import Rect

# One of PyMuPDF's traced spans, whose "chars" are (code point, glyph, origin, box).
Span = dict[str, Any]

# Images on this much of a page may be a scan, with a stamp on it or with text behind it.
_MOSTLY_IMAGES_SHARE = 0.5
# So may smaller ones, if the text is no more than a caption.
_SOME_IMAGES_SHARE = 0.1
_CAPTION_CHARACTERS = 200
# A sound page may have a few characters that are unmapped, wrongly mapped, hidden or turned.
_MAX_UNMAPPED_SHARE = 0.01
_MAX_SCRAMBLED_SHARE = 0.05
_MAX_HIDDEN_SHARE = 0.1
_MIN_ALIGNED_SHARE = 0.6
# The widths of a proportional font's letters, given enough of them, resemble those of Times.
_MIN_DISTINCT_LETTERS = 16
_MONOSPACED_DEVIATION_EMS = 0.04
_MIN_WIDTH_CORRELATION = 0.5
# Given enough of them, few long words lack a vowel, and few letters have an accent.
_MIN_SAMPLE = 10
_MAX_VOWELLESS_SHARE = 0.2
# Ink differs from its background, and a corner from its neighbours, by so many levels of grey.
_INK_CONTRAST = 8
_CORNER_CONTRAST = 48
# Corners outside the text are writing if they are a few words' worth, and many beside the text's.
_MIN_WRITING_CORNERS = 300
_MIN_WRITING_RATIO = 0.5
# A smaller square has room for a tick, but not for a handwritten letter.
_MIN_CELL_POINTS = 12
_PREVIEW_PIXELS = 1000
# Antialiasing spreads ink beyond its box.
_BLEED_PIXELS = 2
# The text rendering mode that draws nothing.
_INVISIBLE = 3


def _text(span: Span) -> str:
    text = "".join(chr(c[0]) if 0 <= c[0] <= 0x10FFFF else "\ufffd" for c in span["chars"])
    return text.translate(symbols.table_of(span["font"]))


def _length(span: Span) -> int:
    return sum(character[0] != ord(" ") for character in span["chars"])


@cache
def _times_width(code: int) -> float:
    return float(pymupdf.get_text_length(chr(code), "Times-Roman", 1))


def _has_wrong_widths(spans: list[Span]) -> bool:
    """Return whether a font is wrongly mapped, as one with a wide "i" and a narrow "m" is."""
    widths = {}
    for span in spans:
        side = 0 if abs(span["dir"][0]) > 0.5 else 1
        for code, glyph, _, box in span["chars"]:
            # The later letters of a ligature have no glyph, and the first has the whole width.
            if ord("!") <= code <= ord("~") and glyph >= 0 and code != ord("f") and span["size"]:
                widths[code] = (box[side + 2] - box[side]) / span["size"]
    actual = list(widths.values())
    if len(actual) < _MIN_DISTINCT_LETTERS or pstdev(actual) < _MONOSPACED_DEVIATION_EMS:
        return False
    times = [_times_width(code) for code in widths]
    return len(set(times)) > 1 and correlation(times, actual) < _MIN_WIDTH_CORRELATION


def _is_not_language(text: str) -> bool:
    """Return whether a text is gibberish, as a wrong code page or character map makes it."""
    words = re.findall(r"[a-z]{5,}", text)
    vowelless = sum(set(word).isdisjoint("aeiouy") for word in words)
    if len(words) >= _MIN_SAMPLE and vowelless / len(words) > _MAX_VOWELLESS_SHARE:
        return True
    accented = len(re.findall(r"[\xc0-\xff]", text))
    return accented > max(_MIN_SAMPLE, len(re.findall(r"[A-Za-z]", text)))


def _is_garbled(spans: list[Span], total: int) -> bool:
    # TeX's large brackets have no names, and belong to formulas that are kept as pictures.
    text = " ".join(_text(span) for span in spans if not is_for_large_signs(span["font"]))
    unmapped = sum(
        count
        for character, count in Counter(text).items()
        if not character.isspace()
        and (character == "\ufffd" or unicodedata.category(character) in ("Cc", "Co", "Cn", "Cs"))
    )
    fonts = defaultdict(list)
    for span in spans:
        fonts[span["font"]].append(span)
    scrambled = sum(sum(map(_length, font)) for font in fonts.values() if _has_wrong_widths(font))
    return (
        unmapped > _MAX_UNMAPPED_SHARE * total
        or scrambled > _MAX_SCRAMBLED_SHARE * total
        or _is_not_language(text)
    )


def _shows_something(grey: Image.Image, box: pymupdf.Rect) -> bool:
    """Return whether a box, in pixels, holds more than one even shade of the image."""
    pixels = box.irect & (0, 0, *grey.size)
    if pixels.is_empty:
        return False
    low, high = cast(tuple[int, int], grey.crop(tuple(pixels)).getextrema())
    return high - low >= _INK_CONTRAST


def _count_hidden(preview: Image.Image, spans: list[Span], boxes: list[pymupdf.Rect]) -> int:
    """Count the characters that leave no trace: invisible, white on white, or under a box."""
    return sum(
        _length(span)
        for span, box in zip(spans, boxes, strict=True)
        if span["type"] == _INVISIBLE or not span["opacity"] or not _shows_something(preview, box)
    )


def _erase_and_count(corners: Image.Image, boxes: list[pymupdf.Rect]) -> int:
    """Erase the boxes from an image of corners, and count the corners that are left."""
    bleed = pymupdf.Rect(-1, -1, 1, 1) * _BLEED_PIXELS
    for box in boxes:
        pixels = (box + bleed).irect & (0, 0, *corners.size)
        if not pixels.is_empty:
            corners.paste(0, tuple(pixels))
    return sum(corners.histogram()[_CORNER_CONTRAST:])


def _has_drawn_writing(
    preview: Image.Image, text: list[pymupdf.Rect], images: list[pymupdf.Rect]
) -> bool:
    """Return whether a page has outlined letters or handwriting, which have many corners."""
    across = ImageChops.difference(preview, ImageChops.offset(preview, 1, 0))
    down = ImageChops.difference(preview, ImageChops.offset(preview, 0, 1))
    corners = ImageChops.darker(across, down)
    total = _erase_and_count(corners, images)
    unexplained = _erase_and_count(corners, text)
    return unexplained > max(_MIN_WRITING_CORNERS, _MIN_WRITING_RATIO * (total - unexplained))


def _boxes_of_form(page: pymupdf.Page) -> Iterator[Rect]:
    """Yield the check boxes, and the sides of the cells, whose many corners are no writing."""
    for widget in shown_widgets(page, page.derotation_matrix):
        if widget.is_ticked is not None:
            yield widget.box
    for shape in shapes.find(page.get_cdrawings(), []):
        box = shape.box
        if shape.is_round or box.width < _MIN_CELL_POINTS:
            yield box
        else:
            yield from (box._replace(top=y, bottom=y) for y in (box.top, box.bottom))
            yield from (box._replace(left=x, right=x) for x in (box.left, box.right))


def _differs_from_its_look(
    page: pymupdf.Page, spans: list[Span], survey: Survey, drawn: Raster
) -> bool:
    preview = drawn.image.convert("L")
    scale = preview.width / page.rect.width
    to_pixels = page.rotation_matrix * scale
    boxes = [pymupdf.Rect(span["bbox"]) * to_pixels for span in spans]
    if _count_hidden(preview, spans, boxes) > _MAX_HIDDEN_SHARE * sum(map(_length, spans)):
        return True
    images = [image.box * scale for image in survey.images]
    if not _has_drawn_writing(preview, boxes, images):
        return False
    # Few pages come this far, and only those pay for a look at their paths.
    form = [pymupdf.Rect(box) * to_pixels for box in _boxes_of_form(page)]
    return not form or _has_drawn_writing(preview, boxes, images + form)


def text_angle(page: pymupdf.Page, survey: Survey, draw: Callable[[int], Raster]) -> int | None:
    """Return the degrees clockwise that bring the text upright, ignoring the page's /Rotate.

    It returns None if the text layer cannot be trusted.
    """
    covered = sum(image.share for image in survey.images)
    if not survey.has_text or covered >= _MOSTLY_IMAGES_SHARE:
        return None
    spans = page.get_texttrace()
    total = sum(map(_length, spans))
    if not total or (covered >= _SOME_IMAGES_SHARE and total < _CAPTION_CHARACTERS):
        return None
    angles: Counter[int] = Counter()
    for span in spans:
        across, down = span["dir"]
        angles[round(math.degrees(math.atan2(-down, across))) % 360] += _length(span)
    angle, count = angles.most_common(1)[0]
    if angle % 90 or count < _MIN_ALIGNED_SHARE * total or _is_garbled(spans, total):
        return None
    return None if _differs_from_its_look(page, spans, survey, draw(_PREVIEW_PIXELS)) else angle
