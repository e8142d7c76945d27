"""Gives the words, rules and pictures of a PDF page that was born digital."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

import pymupdf

from pagestream_page.decode.pdf import drawings
from pagestream_page.decode.pdf.words import visible_words
from pagestream_page.decode.source import TextContent


@dataclass(frozen=True)
class PdfText:
    """Implements `TextLayer` for a PDF page whose text can be trusted."""

    page: pymupdf.Page
    # The degrees clockwise that bring the text upright, if the page's /Rotate is ignored.
    angle: int
    size: tuple[int, int]
    nearby_words: Callable[[], set[str]]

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
            words, preview = visible_words(page)
            yield TextContent(page, preview, words, drawings.rules(page), drawings.pictures(page))
