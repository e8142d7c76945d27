"""Takes text out of a PDF's pages without changing how they look, and checks that it has."""

from collections.abc import Container
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import pikepdf
import pymupdf
from numpy.typing import NDArray
from pymupdf import mupdf

from pagestream_page.decode.pdf import visibility
from pagestream_page.decode.pdf.devices import annotations, pdf_page
from pagestream_page.decode.pdf.visibility import PageText
from pagestream_page.inputs import InputFile
from pagestream_page.pdf import filters
from pagestream_page.pdf.disk import system_error

# Two pictures of a page are compared at this size, and blurred by a few pixels. Then a missing word
# changes a spot by over so many levels, and the finer edges of an outline do not.
_COMPARED_PIXELS = 1600
_BLUR_PIXELS = 9
_MAX_CHANGE = 40


def hides_letters(text: PageText) -> bool:
    """Return whether a page has letters that it does not show, and that a reader would extract."""
    return any(not text.runs[number].is_pattern for number in text.hidden)


def _look(page: pymupdf.Page, text: PageText) -> NDArray[Any]:
    """Draw a page for comparing. A hidden letter may leave traces, so its run is blanked out."""
    scale = _COMPARED_PIXELS / max(page.rect.width, page.rect.height)
    pixmap = page.get_pixmap(matrix=pymupdf.Matrix(scale, scale), colorspace=pymupdf.csGRAY)
    samples = np.frombuffer(pixmap.samples_mv, np.uint8)
    pixels = samples.reshape(pixmap.height, pixmap.width).copy()
    for run in (text.runs[number] for number in text.hidden):
        if run.is_painted:
            left, top, right, bottom = (max(round(edge), 0) for edge in run.box.scaled(scale))
            pixels[top:bottom, left:right] = 0
    return cv2.blur(pixels, (_BLUR_PIXELS, _BLUR_PIXELS))


def _flatten(page: pymupdf.Page, numbers: Container[int]) -> None:
    """Make the annotations with these object numbers a part of the page's own content."""
    own = pdf_page(page)
    document = own.doc()
    # The resources are copied, since other pages may share them.
    resources = mupdf.pdf_copy_dict(mupdf.pdf_page_resources(own))
    shared = mupdf.pdf_dict_gets(resources, "XObject")
    forms = mupdf.pdf_copy_dict(shared) if shared.pdf_is_dict() else mupdf.pdf_new_dict(document, 1)
    mupdf.pdf_dict_puts(resources, "XObject", forms)
    mupdf.pdf_dict_puts(own.obj(), "Resources", resources)
    page.wrap_contents()
    content = page.read_contents()
    for annotation in list(annotations(page)):
        number = mupdf.pdf_to_num(mupdf.pdf_annot_obj(annotation))
        if number in numbers:
            look, place = mupdf.pdf_annot_ap(annotation), mupdf.pdf_annot_transform(annotation)
            mupdf.pdf_dict_puts(look, "Subtype", mupdf.pdf_new_name("Form"))
            mupdf.pdf_dict_puts(forms, f"Annotation{number}", look)
            matrix = " ".join(f"{getattr(place, name):f}" for name in "abcdef")
            content += f"\nq {matrix} cm /Annotation{number} Do Q".encode()
            mupdf.pdf_delete_annot(own, annotation)
    filters.set_content(page, content)


class Rewriter:
    """Changes pages in a PDF of its own, which `save` writes out."""

    def __init__(self, file: InputFile) -> None:
        self._document = pymupdf.open(file.path, filetype="pdf")
        if self._document.is_encrypted:
            self._document.authenticate(file.password)
        self.is_changed = self.has_flattened = False

    def rewrite(
        self, index: int, text: PageText, as_outlines: bool, has_layers: bool
    ) -> pymupdf.Page | None:
        """Erase the hidden letters of a page, whose `text` is given. Returns the page, or None.

        None says that some letters are left, or that the page no longer looks the same.
        With `as_outlines`, the rest become shapes, so that no reader finds any text.
        With `has_layers`, the letters in a layer that is switched off go too.
        """
        try:
            return self._rewrite(self._document[index], text, as_outlines, has_layers)
        except (mupdf.FzErrorBase, pikepdf.PdfError):
            return None

    def _rewrite(
        self, page: pymupdf.Page, text: PageText, as_outlines: bool, has_layers: bool
    ) -> pymupdf.Page | None:
        if not (as_outlines or hides_letters(text) or filters.has_undrawn_glyphs(page, text)):
            return page
        self.is_changed, before = True, _look(page, text)
        # A form field or a typed comment keeps its text in its value too, so it cannot stay one.
        numbers = range(len(text.runs)) if as_outlines else text.hidden
        in_content = text
        if flattened := {text.runs[number].annotation for number in numbers} - {0}:
            self.has_flattened = True
            _flatten(page, flattened)
            in_content = visibility.examine(page)
        filters.erase_hidden(page, in_content, drops_undrawn=has_layers)
        if not filters.has_just_what_showed(page, in_content):
            return None
        if as_outlines and not filters.draw_as_outlines(page):
            return None
        return page if cv2.absdiff(before, _look(page, text)).max() <= _MAX_CHANGE else None

    def save(self, path: Path) -> None:
        """Write the whole file, locked as it was. The same changes give the same bytes."""
        try:
            self._document.save(path, encryption=mupdf.PDF_ENCRYPT_KEEP, no_new_id=True)
        except mupdf.FzErrorSystem as error:
            raise system_error(error) from error

    def close(self) -> None:
        """Close the file."""
        self._document.close()
