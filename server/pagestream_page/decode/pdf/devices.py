"""Provides what the MuPDF devices that follow a page's text have in common."""

from collections.abc import Container, Iterator
from typing import Any

import pymupdf
from pymupdf import mupdf

# A viewer shows these as an icon that stands in for a window. It is no part of the print.
_ICONS = mupdf.PDF_ANNOT_TEXT, mupdf.PDF_ANNOT_FILE_ATTACHMENT, mupdf.PDF_ANNOT_SOUND
_TEXT_CALLS = "fill_text", "stroke_text", "clip_text", "clip_stroke_text", "ignore_text"


def pdf_page(page: pymupdf.Page) -> Any:
    """Return MuPDF's `PdfPage` for one of PyMuPDF's pages."""
    return mupdf.pdf_page_from_fz_page(page.this)


def annotations(page: pymupdf.Page) -> Iterator[Any]:
    """Yield MuPDF's objects for a page's annotations and form fields, in the order of drawing."""
    own = pdf_page(page)
    annotation = mupdf.pdf_first_annot(own)
    while annotation.m_internal:
        if mupdf.pdf_annot_type(annotation) not in _ICONS:
            yield annotation
        annotation = mupdf.pdf_next_annot(annotation)
    widget = mupdf.pdf_first_widget(own)
    while widget.m_internal:
        yield widget
        widget = mupdf.pdf_next_widget(widget)


def as_fz_matrix(matrix: pymupdf.Matrix) -> Any:
    """Convert one of PyMuPDF's matrices to one of MuPDF's."""
    return mupdf.FzMatrix(matrix.a, matrix.b, matrix.c, matrix.d, matrix.e, matrix.f)


def spans(text: Any) -> Iterator[Any]:
    """Yield the `fz_text_span`s of an `FzText`, each of which has one font and size."""
    span = text.m_internal.head
    while span:
        yield span
        span = span.next


def glyphs(text: Any) -> Iterator[tuple[Any, Any]]:
    """Yield each item of an `FzText` with its span. An item is a glyph, or a ligature's rest."""
    for span in spans(text):
        wrapped = mupdf.FzTextSpan(span)
        for index in range(span.len):
            yield span, wrapped.items(index)


def glyph_matrix(span: Any, item: Any) -> Any:
    """Return the `fz_matrix` that gives a glyph its size and its place in its text."""
    font = span.trm
    return mupdf.ll_fz_make_matrix(font.a, font.b, font.c, font.d, item.x, item.y)


def show_glyph(text: Any, span: Any, item: Any, matrix: Any, code: int) -> None:
    """Add an item of a span to another `FzText`, at this `fz_matrix` and with this code point."""
    mupdf.ll_fz_show_glyph_aux(
        text.m_internal,
        span.font,
        matrix,
        item.adv,
        item.gid,
        code,
        item.cid,
        span.wmode,
        span.bidi_level,
        span.markup_dir,
        span.language,
    )


def without(text: Any, indexes: Container[int]) -> Any:
    """Return a copy of an `FzText` that lacks the items at these indexes."""
    copy = mupdf.FzText()
    for index, (span, item) in enumerate(glyphs(text)):
        if index not in indexes:
            show_glyph(copy, span, item, glyph_matrix(span, item), item.ucs)
    return copy


def draw_in_black(device: Any, text: Any, matrix: Any) -> None:
    """Fill an `FzText` on a device, whatever its own colour and rendering mode are."""
    grey = mupdf.FzColorspace(mupdf.FzColorspace.Fixed_GRAY)
    mupdf.fz_fill_text(device, text, matrix, grey, (0,), 1, mupdf.FzColorParams())


class TextDevice(mupdf.FzDevice2):  # type: ignore[misc]
    """Numbers a page's text runs, so that every pass over the page knows a run by one number.

    A run is what MuPDF draws in one call, so its letters share their colour and their clipping.
    """

    def __init__(self, *other_calls: str) -> None:
        super().__init__()
        self.number = -1
        self.text = mupdf.FzText()
        # The object number of the annotation that is being drawn, or 0 for the page's content.
        self.annotation = 0
        for call in (*_TEXT_CALLS, *other_calls):
            getattr(self, f"use_virtual_{call}")()

    def begins_run(self, text: Any) -> bool:
        """Take note of a call's text. One that is filled and then stroked is one run."""
        if int(text.this) == int(self.text.m_internal.this):
            return False
        # While it is kept, no other text can have its address.
        self.text = mupdf.FzText(mupdf.ll_fz_keep_text(text))
        self.number += 1
        return True

    def run(self, page: pymupdf.Page, matrix: pymupdf.Matrix) -> None:
        """Draw a page on this device. A display list would leave out the text that is clipped."""
        place, cookie = as_fz_matrix(matrix), mupdf.FzCookie()
        mupdf.fz_run_page_contents(page.this, self, place, cookie)
        for annotation in annotations(page):
            self.annotation = mupdf.pdf_to_num(mupdf.pdf_annot_obj(annotation))
            mupdf.pdf_run_annot(annotation, self, place, cookie)
        mupdf.fz_close_device(self)
