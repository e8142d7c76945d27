"""Converts a page that was born digital to blocks, without the OCR model."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import pymupdf
from msgspec.structs import replace
from PIL import Image

from pagestream.v1.document_pb2 import Page
from pagestream_page.decode.pdf import drawings
from pagestream_page.decode.pdf.words import visible_words
from pagestream_page.geometry import Recognition, Rect, Region, Word
from pagestream_page.layout import blocks, grid, markings, model, words
from pagestream_page.layout.arrange import arrange
from pagestream_page.layout.direction import Direction

_BROKEN = re.compile(r"[^\W\d]-$")


def _has_long_table(shown: list[Word], rules: list[Rect]) -> bool:
    if len(shown) < grid.LONG_TABLE:
        return False
    ruled = sum(map(grid.filled_cells, grid.ruled_tables(shown, rules, [])))
    return ruled >= grid.LONG_TABLE or any(grid.long_tables(shown))


def _regions(
    page: pymupdf.Page, found: list[Word], preview: Image.Image
) -> tuple[list[Region], Direction]:
    """The layout model sees the page itself, unless that would mislead it or take it too long."""
    paper, marks = Rect(*page.rect), markings.watermarks(found)
    lines = {mark[0].line for mark in marks}
    shown, rules = markings.with_strokes(
        [word for word in found if word.line not in lines], drawings.rules(page)
    )
    shown = markings.without_line_numbers(shown)
    way = Direction.of(shown)
    if (
        len(shown) == len(found)
        and way is Direction.RIGHTWARD
        and not _has_long_table(shown, rules)
    ):
        return model.in_order(page, model.regions(page, shown), with_images=True), way
    regions, way = arrange(preview, paper, shown, Recognition([], rules, drawings.pictures(page)))
    for mark in marks:
        # As a footer it comes between no two halves of a paragraph, and is written only once.
        box = way.level(words.around(mark), paper)
        regions.append(Region(box, "page-footer", [replace(word, box=box) for word in mark]))
    return regions, way


@dataclass(frozen=True)
class PdfText:
    """Implements `TextLayer` for a PDF page whose text can be trusted."""

    page: pymupdf.Page
    # The degrees clockwise that bring the text upright, if the page's /Rotate is ignored.
    angle: int
    size: tuple[int, int]
    # Gives the words of the pages around it.
    nearby: Callable[[], set[str]]

    @property
    def rotation(self) -> int:
        """The degrees clockwise that bring the text upright, after the page's own /Rotate."""
        return int(self.angle - self.page.rotation) % 360

    @contextmanager
    def _upright(self) -> Iterator[pymupdf.Page]:
        if not self.angle and not self.page.rotation:
            yield self.page
            return
        # On a copy, because the file stays open for other pages and pictures.
        with pymupdf.open() as copy:
            number = self.page.number
            copy.insert_pdf(self.page.parent, from_page=number, to_page=number, links=False)
            copy.bake()
            copy[0].set_rotation(self.angle)
            copy[0].remove_rotation()
            yield copy[0]

    def laid_out(self, rotation: int) -> Page | None:
        """Return the blocks and lines, on the page turned by `rotation`. None if no word shows."""
        with self._upright() as page:
            shown, preview = visible_words(page)
            if not shown:
                return None
            regions, way = _regions(page, shown, preview)
            nearby = self.nearby() if any(_BROKEN.search(word.text) for word in shown) else ()
            turn = (rotation - self.rotation) % 360
            return blocks.write(regions, Rect(*page.rect), way, turn, nearby=nearby)
