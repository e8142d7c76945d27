"""Reads the text inside the images of a page that was born digital, such as a pasted scan."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from PIL import Image

from pagestream.v1.document_pb2 import Line, Page
from pagestream_page.geometry import Recognition, Rect
from pagestream_page.image.glyph_statistics import count_letters
from pagestream_page.image.ink import Grey, Ink, crop
from pagestream_page.layout import scan
from pagestream_page.layout.regions import lies_in
from pagestream_page.ocr.page import recognize
from pagestream_page.options import ReadOptions
from pagestream_page.results import Rendered, rect_of

# An image has text if a word of this many characters is read this surely. Texture gives less.
_SOME_CHARACTERS = 4
_SURE = 0.8
# In its own heights. The labels of a chart are shorter than this.
_LONG_LINE = 8


def _in_pixels(box: Rect, grey: Grey) -> Rect:
    height, width = grey.shape
    return Rect(box.left * width, box.top * height, box.right * width, box.bottom * height)


def _has_text(recognition: Recognition) -> bool:
    sure = (word.text for line in recognition.lines for word in line if word.confidence >= _SURE)
    return any(sum(map(str.isalnum, text)) >= _SOME_CHARACTERS for text in sure)


def _cut_out(content: Page, grey: Grey, picture: Rect) -> Ink | None:
    """Return an image's ink without the text layer's words on it, or None if it has no letters."""
    pixels = _in_pixels(picture, grey)
    image = grey[crop(pixels)].copy()
    if not image.size:
        return None
    paper = np.median(image[::4, ::4])
    for word in (word for line in content.lines for word in line.words):
        image[crop(_in_pixels(rect_of(word.box), grey).moved(-pixels.left, -pixels.top), 1)] = paper
    ink = Ink.of(image)
    return ink if count_letters(ink) >= _SOME_CHARACTERS - 1 else None


def _insert(content: Page, inner: Page, picture: Rect) -> None:
    """Put an image's blocks after the block that holds the image, or else after those above it."""
    for box in (
        *(block.box for block in inner.blocks),
        *(word.box for block in inner.blocks for word in block.doubtful),
        *(word.box for line in inner.lines for word in line.words),
    ):
        box.left, box.right = (
            round(picture.left + x * picture.width, 4) for x in (box.left, box.right)
        )
        box.top, box.bottom = (
            round(picture.top + y * picture.height, 4) for y in (box.top, box.bottom)
        )
    boxes = list(enumerate(rect_of(block.box) for block in content.blocks))
    holders = [index for index, box in boxes if lies_in(picture, box) or lies_in(box, picture)]
    above = [index for index, box in boxes if box.top < picture.top]
    place = max(holders or above, default=-1) + 1
    # The image is a figure already, so the words on its own figures become plain blocks.
    kept = [index for index, block in enumerate(inner.blocks) if block.text]
    for line in content.lines:
        line.block += len(kept) if line.block >= place else 0
    for offset, index in enumerate(kept):
        content.blocks.insert(place + offset, inner.blocks[index])
        if content.blocks[place + offset].label not in ("table", "list", "code"):
            content.blocks[place + offset].label, content.blocks[place + offset].level = "text", 0
    content.lines.extend(
        Line(block=place + kept.index(line.block), words=line.words) for line in inner.lines
    )
    content.lines.sort(key=lambda line: line.block)


def _is_mostly_unread(recognition: Recognition) -> bool:
    """Return whether an image has several lines of print, of which little could be read."""
    lines = [box for box in recognition.unread if box.width > _LONG_LINE * box.height]
    sure = (word for line in recognition.lines for word in line if word.confidence >= _SURE)
    return len(lines) > 1 and sum(box.width for box in lines) > sum(w.box.width for w in sure)


def with_text(
    rendered: Rendered, grey: Grey, pictures: Sequence[Rect], options: ReadOptions
) -> Rendered:
    """Add the text of each picture to a page's blocks. Their boxes run from 0 to 1 in `grey`."""
    content = rendered.content
    assert content is not None
    for picture in pictures:
        ink = _cut_out(content, grey, picture)
        if ink is None:
            continue
        found = recognize(ink, replace(options, is_retry=False), len)
        if _is_mostly_unread(found):
            rendered = replace(rendered, unread=(*rendered.unread, picture))
        elif _has_text(found):
            inner = scan.lay_out(found, Image.fromarray(ink.grey), options.confidence)
            _insert(content, inner, picture)
            content.raw += found.text
            if found.missing_language:
                rendered = replace(rendered, missing_language=found.missing_language)
    return rendered
