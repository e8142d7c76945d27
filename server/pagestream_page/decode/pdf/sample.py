"""Takes lines from all over a PDF, which show the styles that it is set in."""

from collections.abc import Iterator
from contextlib import suppress

import pymupdf

from pagestream_page.decode.pdf import fonts
from pagestream_page.geometry import Line, Rect, Word

# So many pages have nearly every style of a long manual, and take less time than one page's layout.
_PAGES = 16


def _lines(page: pymupdf.Page) -> Iterator[Line]:
    for block in page.get_text("dict", flags=pymupdf.TEXT_MEDIABOX_CLIP)["blocks"]:
        for line in block["lines"]:
            # What is turned is a stamp or a label, and what is transparent was left by OCR.
            spans = [span for span in line["spans"] if span["alpha"] and span["size"]]
            words = [
                Word(text, Rect(*span["bbox"]), is_exact=True, size=span["size"], bold=bold)
                for span, bold in zip(spans, map(fonts.is_bold, spans), strict=True)
                for text in span["text"].split()
            ]
            if words and line["dir"] == (1, 0):
                yield words


def sample_pages(document: pymupdf.Document) -> list[list[Line]]:
    """Return the lines of some evenly spread pages. A word has the box of its whole span."""
    count = min(document.page_count, _PAGES)
    pages = []
    for step in range(count):
        # A damaged page fails when it is read itself, and must not take the others with it.
        with suppress(pymupdf.mupdf.FzErrorBase, RuntimeError):
            pages.append(list(_lines(document[step * document.page_count // count])))
    return pages
