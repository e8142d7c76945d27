"""Brings a second reading into one form: words and areas in the pixels of the whole page."""

from collections.abc import Sequence

from msgspec.structs import replace

from pagestream.labels import FIGURES
from pagestream.v1.document_pb2 import Box, Page
from pagestream_page.geometry import Recognition, Rect, Word


def in_pixels(box: Box, width: int, height: int) -> Rect:
    """Scale a box to a page of this size."""
    return Rect(box.left * width, box.top * height, box.right * width, box.bottom * height)


def of_text_layer(layer: Page, width: int, height: int) -> Recognition:
    """Convert the blocks and lines of a text layer. Its words are certain."""
    lines = [
        [Word(word.text, in_pixels(word.box, width, height), 1) for word in line.words]
        for line in layer.lines
    ]
    pictures = [in_pixels(b.box, width, height) for b in layer.blocks if b.label in FIGURES]
    return Recognition(lines, pictures=pictures)


def joined(parts: Sequence[Recognition], tops: Sequence[float]) -> Recognition:
    """Join the readings of a strip's parts, which begin at these heights."""
    whole = Recognition([])
    for part, top in zip(parts, tops, strict=False):
        whole.lines.extend([replace(w, box=w.box.moved(0, top)) for w in ws] for ws in part.lines)
        for name in "pictures", "unread", "dismissed":
            getattr(whole, name).extend(box.moved(0, top) for box in getattr(part, name))
    return whole
