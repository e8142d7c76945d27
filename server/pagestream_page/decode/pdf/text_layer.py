"""Gives the words, rules and pictures of a PDF page that was born digital."""

import statistics
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

import pymupdf
from PIL import Image

from pagestream_page.decode.pdf import combs, drawings, marks, shapes
from pagestream_page.decode.pdf.shown_text import turn_matrix
from pagestream_page.decode.pdf.widgets import shown_widgets
from pagestream_page.decode.pdf.words import visible_words
from pagestream_page.decode.source import TextContent
from pagestream_page.geometry import Line, Rect, Word

# The preview must show small text, but a poster must not fill the memory.
_MIN_PREVIEW_PIXELS = 1400
_MAX_PREVIEW_PIXELS = 5000
_MIN_FONT_PIXELS = 10


def _preview(page: pymupdf.Page, words: list[Word]) -> Image.Image:
    font_size = statistics.median([word.size for word in words] or [0])
    side = max(page.rect.width, page.rect.height)
    scale = max(_MIN_PREVIEW_PIXELS / side, _MIN_FONT_PIXELS / font_size if font_size else 1)
    scale = min(scale, _MAX_PREVIEW_PIXELS / side)
    pixmap = page.get_pixmap(matrix=pymupdf.Matrix(scale, scale), colorspace=pymupdf.csGRAY)
    return Image.frombytes("L", (pixmap.width, pixmap.height), pixmap.samples_mv)


def _content(original: pymupdf.Page, matrix: pymupdf.Matrix, upright: pymupdf.Page) -> TextContent:
    widgets = list(shown_widgets(original, matrix))
    words, fields = visible_words(original, widgets, matrix)
    preview, paths = _preview(upright, words), upright.get_cdrawings()
    rules, view = drawings.rules(paths), shapes.View(preview, Rect(*upright.rect))
    words = combs.joined_between_rules(words, rules)
    found = marks.find(words, widgets, shapes.find(paths, rules), rules, view)
    return TextContent(
        upright,
        preview,
        words=marks.among_words(found, words) + [w for field in fields for w in field.words],
        rules=marks.without_frames(found, rules),
        pictures=drawings.pictures(upright),
        fields=fields,
        check_boxes=sum(mark.is_check_box for mark in found),
    )


@dataclass(frozen=True)
class PdfText:
    """Implements `TextLayer` for a PDF page whose text can be trusted."""

    page: pymupdf.Page
    # The degrees clockwise that bring the text upright, if the page's /Rotate is ignored.
    angle: int
    size: tuple[int, int]
    nearby_words: Callable[[], set[str]]
    sample: Callable[[], list[list[Line]]]

    @property
    def rotation(self) -> int:
        """The degrees clockwise that bring the text upright, after the page's own /Rotate."""
        return int(self.angle - self.page.rotation) % 360

    @contextmanager
    def upright(self) -> Iterator[TextContent]:
        with ExitStack() as stack:
            page = self.page
            if self.angle or page.rotation:
                # A copy is turned, because the file stays open for other pages and pictures.
                copy = stack.enter_context(pymupdf.open())
                copy.insert_pdf(
                    page.parent, from_page=page.number, to_page=page.number, links=False
                )
                copy.bake()
                copy[0].set_rotation(self.angle)
                copy[0].remove_rotation()
                page = copy[0]
            # The words are the original's, since a copy shows the layers that are switched off.
            yield _content(self.page, turn_matrix(self.page, self.rotation), page)
