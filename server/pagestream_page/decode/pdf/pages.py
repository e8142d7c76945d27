"""Reads the pages of PDFs, through PyMuPDF."""

import os
import re
from collections.abc import Callable
from functools import cache, lru_cache, partial
from pathlib import Path

import cv2
import numpy as np
import pymupdf
from PIL import Image

from pagestream_page import hyphens
from pagestream_page.decode.pdf import born_digital
from pagestream_page.decode.pdf.sample import sample_pages
from pagestream_page.decode.pdf.survey import Survey
from pagestream_page.decode.pdf.text_layer import PdfText
from pagestream_page.decode.source import MAX_EDGE, Raster, check_size, fitting
from pagestream_page.geometry import Line
from pagestream_page.inputs import InputFile, Limits, UnreadableError

# What Baidu renders at.
DPI = 300
_TRAILER_BYTES = 1 << 16
# An image that covers this much of a page without text is the page's scan.
_SCAN_SHARE = 0.5
# So many pages on each side show how a page's broken words are spelt.
_NEARBY = 3

pymupdf.TOOLS.mupdf_display_errors(False)


def _is_cut_off(path: Path) -> bool:
    with path.open("rb") as file:
        file.seek(max(0, file.seek(0, os.SEEK_END) - _TRAILER_BYTES))
        return b"%%EOF" not in file.read()


def _image_of(pixmap: pymupdf.Pixmap) -> Image.Image:
    """A page with no colour is grey, which makes each later step a third of the work."""
    samples = np.frombuffer(pixmap.samples_mv, np.uint8).reshape(pixmap.height, pixmap.width, 3)
    red, *others = cv2.split(samples)
    is_grey = all(np.array_equal(red, band) for band in others)
    return Image.fromarray(red if is_grey else samples)


class PdfPage:
    """Implements `Page` for a page of a PDF."""

    def __init__(
        self,
        page: pymupdf.Page,
        limits: Limits,
        nearby: Callable[[], set[str]],
        sample: Callable[[], list[list[Line]]],
    ) -> None:
        self.page, self._nearby, self._sample = page, nearby, sample
        self._drawing = page.get_displaylist()
        self._survey = Survey(self._drawing)
        for image in self._survey.images:
            check_size("an image on the page", image.width, image.height, limits.page_pixels)

    def _dpi(self, max_edge: int) -> float:
        """A scan keeps its own pixels if they fit, so that only the model resamples it."""
        images, paper = self._survey.images, self.page.rect
        scan = max((image.dpi for image in images if image.share >= _SCAN_SHARE), default=0)
        if self._survey.has_text or not scan or self.page.first_annot:
            return DPI
        # A compressed scan may keep its text in small images that are finer than its background.
        dpi = max(scan, min(DPI, max(image.dpi for image in images)))
        return (
            dpi if dpi / 72 <= fitting(paper.width, paper.height, max(max_edge, MAX_EDGE)) else DPI
        )

    def _size(self, max_edge: int) -> tuple[int, int]:
        _, _, width, height = self.page.rect
        scale = min(self._dpi(max_edge) / 72, fitting(width, height, max_edge))
        return max(1, round(width * scale)), max(1, round(height * scale))

    def draw(self, max_edge: int) -> Raster:
        width, height = self._size(max_edge)
        paper = self.page.rect
        # MuPDF stretches a scan to the next whole pixel, however slightly it overhangs the page.
        across, down = (width - 0.2) / paper.width, (height - 0.2) / paper.height
        matrix = pymupdf.Matrix(across, 0, 0, down, 0.1, 0.1)
        pixmap = self._drawing.get_pixmap(matrix=matrix, alpha=False)
        return Raster(
            _image_of(pixmap),
            dpi=72 * max(width, height) / max(paper[2:]),
            clean=not self._survey.images,
            damaged=bool(pymupdf.TOOLS.mupdf_warnings(reset=False)),
        )

    def text_layer(self) -> PdfText | None:
        angle = born_digital.text_angle(self.page, self._survey, self.draw)
        if angle is None:
            return None
        return PdfText(self.page, angle, self._size(MAX_EDGE), self._nearby, self._sample)


class PdfFile:
    """Reads a PDF as a `Source`. Raises UnreadableError if its password is missing or wrong."""

    def __init__(self, file: InputFile, limits: Limits) -> None:
        self._path, self._limits = file.path, limits
        self._document = pymupdf.open(file.path, filetype="pdf")
        # A password that is not needed is not tried: a wrong one would spoil the open file's key.
        if self._document.is_encrypted and not self._document.authenticate(file.password):
            self._document.close()
            cause = "the PDF's password is wrong" if file.password else "the PDF needs a password"
            raise UnreadableError("PASSWORD_REQUIRED", cause)
        self.page_count = int(self._document.page_count)
        self._words_of = lru_cache(4 * _NEARBY)(self._words)
        self._sample = cache(partial(sample_pages, self._document))

    def _words(self, index: int) -> set[str]:
        return hyphens.vocabulary(self._document[index].get_text())

    def _nearby(self, index: int) -> set[str]:
        indexes = range(max(index - _NEARBY, 0), min(index + _NEARBY + 1, self.page_count))
        return set().union(*map(self._words_of, indexes))

    def _has(self, key: str) -> bool:
        _, value = self._document.xref_get_key(self._document.pdf_catalog(), key)
        return value not in ("null", "false", "[]")

    def _is_dynamic_form(self) -> bool:
        if not self._has("AcroForm/XFA"):
            return False
        is_empty = self.page_count == 1 and not self._has("AcroForm/Fields")
        is_notice = is_empty and re.search("viewer|Adobe", self._document[0].get_text())
        return self._has("NeedsRendering") or bool(is_notice)

    def _count_embedded_files(self) -> int:
        # PyMuPDF's own count misses the files that hang under /Kids of the name tree.
        document = pymupdf.mupdf.pdf_specifics(self._document.this)
        files = pymupdf.mupdf.pdf_load_name_tree(
            document, pymupdf.mupdf.PDF_ENUM_NAME_EmbeddedFiles
        )
        return int(pymupdf.mupdf.pdf_dict_len(files))

    def check(self) -> None:
        """Raise UnreadableError if the PDF is cut off, or if its pages are not its content."""
        # MuPDF opens what is left of a cut-off file, with pages missing or empty.
        if self._document.is_repaired and _is_cut_off(self._path):
            raise UnreadableError("CORRUPT_INPUT", "the PDF is cut off")
        if not self.page_count:
            raise UnreadableError("CORRUPT_INPUT", "the PDF has no pages")
        if self._has("Collection") and (count := self._count_embedded_files()):
            raise UnreadableError(
                "UNSUPPORTED_FORMAT",
                f"it is a PDF portfolio, whose page is only a cover for {count} embedded "
                f"file{'s' * (count > 1)}, which `pdfdetach -saveall` extracts",
            )
        if self._is_dynamic_form():
            raise UnreadableError(
                "UNSUPPORTED_FORMAT",
                "it is a dynamic XFA form, whose content only Adobe Reader can draw and print",
            )

    def page(self, index: int) -> PdfPage:
        """Load the page at `index`, from 0. Raises UnreadableError if an image on it is too big."""
        # MuPDF would keep the decoded images of every page before.
        pymupdf.TOOLS.store_shrink(100)
        pymupdf.TOOLS.reset_mupdf_warnings()
        return PdfPage(
            self._document[index], self._limits, partial(self._nearby, index), self._sample
        )

    def close(self) -> None:
        """Close the file, and empty MuPDF's cache of decoded images."""
        self._words_of.cache_clear()
        self._sample.cache_clear()
        self._document.close()
        pymupdf.TOOLS.store_shrink(100)
