"""Decides whether a PDF page's text layer says what it shows. In doubt, the model reads it."""

import math
import re
import statistics
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable
from functools import cache
from typing import Any, cast

import pymupdf
from PIL import Image, ImageChops

from pagestream_page.decode.pdf.survey import Survey
from pagestream_page.decode.source import Raster

# One of PyMuPDF's traced spans, whose "chars" are (code point, glyph, origin, box).
Span = dict[str, Any]

# Images on this much of a page may be a scan, with a stamp on it or with text behind it.
_MOSTLY_IMAGES = 0.5
# So may smaller ones, if the text is no more than a caption.
_SOME_IMAGES, _CAPTION_CHARACTERS = 0.1, 200
# Shares of a page's characters.
_MAX_UNMAPPED, _MAX_SCRAMBLED, _MAX_HIDDEN, _MIN_ONE_WAY = 0.01, 0.05, 0.1, 0.6
# Corners outside the text and the images: as a share of the text's, and a few words' worth.
_MAX_UNEXPLAINED, _FEW_CORNERS = 0.5, 300
_PREVIEW_EDGE = 1000
_INVISIBLE = 3
_TICKED_FIELDS = pymupdf.mupdf.PDF_WIDGET_TYPE_CHECKBOX, pymupdf.mupdf.PDF_WIDGET_TYPE_RADIOBUTTON


def _text(span: Span) -> str:
    return "".join(chr(c[0]) if 0 <= c[0] <= 0x10FFFF else "\ufffd" for c in span["chars"])


def _weight(span: Span) -> int:
    return sum(character[0] != 32 for character in span["chars"])


@cache
def _usual_width(code: int) -> float:
    return float(pymupdf.get_text_length(chr(code), "Times-Roman", 1))


def _has_wrong_widths(spans: list[Span]) -> bool:
    """In any language, a font whose "i" is wide and whose "m" is narrow is wrongly mapped."""
    widths = {}
    for span in spans:
        side = 0 if abs(span["dir"][0]) > 0.5 else 1
        for code, glyph, _, box in span["chars"]:
            # The later letters of a ligature have no glyph, and the first has the whole width.
            if 32 < code < 127 and glyph >= 0 and code != ord("f") and span["size"]:
                widths[code] = (box[side + 2] - box[side]) / span["size"]
    if len(widths) < 16 or statistics.pstdev(widths.values()) < 0.04:
        return False
    usual = [_usual_width(code) for code in widths]
    return len(set(usual)) > 1 and statistics.correlation(usual, list(widths.values())) < 0.5


def _is_not_language(text: str) -> bool:
    """For the fonts whose glyphs are all equally wide, and for text in a wrong code page."""
    words = re.findall(r"[a-z]{5,}", text)
    if len(words) >= 10 and sum(not set(word) & set("aeiouy") for word in words) > len(words) / 5:
        return True
    accented = len(re.findall(r"[\xc0-\xff]", text))
    return accented > max(10, len(re.findall(r"[A-Za-z]", text)))


def _is_garbled(spans: list[Span], total: int) -> bool:
    text = " ".join(map(_text, spans))
    unmapped = sum(
        count
        for character, count in Counter(text).items()
        if not character.isspace()
        and (character == "\ufffd" or unicodedata.category(character) in ("Cc", "Co", "Cn", "Cs"))
    )
    fonts = defaultdict(list)
    for span in spans:
        fonts[span["font"]].append(span)
    scrambled = sum(sum(map(_weight, font)) for font in fonts.values() if _has_wrong_widths(font))
    return (
        unmapped > _MAX_UNMAPPED * total
        or scrambled > _MAX_SCRAMBLED * total
        or _is_not_language(text)
    )


def shows_something(grey: Image.Image, box: pymupdf.Rect) -> bool:
    """Return whether a box, in pixels, holds more than one even shade of the image."""
    pixels = box.irect & (0, 0, *grey.size)
    if pixels.is_empty:
        return False
    low, high = cast(tuple[int, int], grey.crop(tuple(pixels)).getextrema())
    return high - low >= 8


def _hidden(preview: Image.Image, spans: list[Span], boxes: list[pymupdf.Rect]) -> int:
    """How many characters leave no trace: invisible, white on white, or under a box."""
    return sum(
        _weight(span)
        for span, box in zip(spans, boxes, strict=True)
        if span["type"] == _INVISIBLE or not span["opacity"] or not shows_something(preview, box)
    )


def _corners_without(corners: Image.Image, boxes: list[pymupdf.Rect]) -> int:
    for box in boxes:
        pixels = (box + (-2, -2, 2, 2)).irect & (0, 0, *corners.size)  # noqa: RUF005
        if not pixels.is_empty:
            corners.paste(0, tuple(pixels))
    return sum(corners.histogram()[48:])


def _has_drawn_writing(
    preview: Image.Image, text: list[pymupdf.Rect], images: list[pymupdf.Rect]
) -> bool:
    """Outlined letters and a pen's strokes are in no layer. Unlike rules, they keep turning."""
    across, down = (
        ImageChops.difference(preview, ImageChops.offset(preview, *step))
        for step in ((1, 0), (0, 1))
    )
    corners = ImageChops.darker(across, down)
    total = _corners_without(corners, images)
    unexplained = _corners_without(corners, text)
    return unexplained > max(_FEW_CORNERS, _MAX_UNEXPLAINED * (total - unexplained))


def _differs_from_its_look(
    page: pymupdf.Page, spans: list[Span], survey: Survey, drawn: Raster
) -> bool:
    preview = drawn.image.convert("L")
    scale = preview.width / page.rect.width
    to_pixels = page.rotation_matrix * scale
    boxes = [pymupdf.Rect(span["bbox"]) * to_pixels for span in spans]
    if _hidden(preview, spans, boxes) > _MAX_HIDDEN * sum(map(_weight, spans)):
        return True
    return _has_drawn_writing(preview, boxes, [image.box * scale for image in survey.images])


def text_angle(page: pymupdf.Page, survey: Survey, draw: Callable[[int], Raster]) -> int | None:
    """Return the degrees clockwise that bring the text upright, ignoring the page's /Rotate.

    It returns None if the text layer cannot be trusted.
    """
    covered = sum(image.share for image in survey.images)
    # A tick is not text.
    if not survey.has_text or covered >= _MOSTLY_IMAGES or any(page.widgets(_TICKED_FIELDS)):
        return None
    spans = page.get_texttrace()
    total = sum(map(_weight, spans))
    if not total or (covered >= _SOME_IMAGES and total < _CAPTION_CHARACTERS):
        return None
    angles: Counter[int] = Counter()
    for span in spans:
        across, down = span["dir"]
        angles[round(math.degrees(math.atan2(-down, across))) % 360] += _weight(span)
    angle, count = angles.most_common(1)[0]
    if angle % 90 or count < _MIN_ONE_WAY * total or _is_garbled(spans, total):
        return None
    return None if _differs_from_its_look(page, spans, survey, draw(_PREVIEW_EDGE)) else angle
