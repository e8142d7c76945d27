"""Lists the form fields that a PDF page shows."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import pymupdf
from pymupdf import mupdf

from pagestream_page.decode.pdf.devices import annotations
from pagestream_page.geometry import Rect

_BUTTONS = mupdf.PDF_WIDGET_TYPE_CHECKBOX, mupdf.PDF_WIDGET_TYPE_RADIOBUTTON
_TEXTS = mupdf.PDF_WIDGET_TYPE_TEXT, mupdf.PDF_WIDGET_TYPE_COMBOBOX
_UNSEEN = mupdf.PDF_ANNOT_IS_INVISIBLE | mupdf.PDF_ANNOT_IS_HIDDEN | mupdf.PDF_ANNOT_IS_NO_VIEW


@dataclass(frozen=True)
class Widget:
    """Describes a check box, a radio button or a field for text."""

    # Its object's number, by which its text runs know it.
    number: int
    box: Rect
    # It is None for a field for text.
    is_ticked: bool | None = None
    # How many cells it has, if it takes one character in each.
    cells: int = 0
    has_line_breaks: bool = False


def _is_ticked(field: Any, kind: int) -> bool:
    state = mupdf.pdf_to_name(mupdf.pdf_dict_gets(field, "AS"))
    if state:
        return bool(state != "Off")
    # The buttons of a group share one value, which names the look of the one that is chosen.
    value = mupdf.pdf_field_value(field)
    has_look = bool(
        value and mupdf.pdf_dict_gets(mupdf.pdf_dict_getp(field, "AP/N"), value).m_internal
    )
    return value not in ("", "Off") and (has_look or kind == mupdf.PDF_WIDGET_TYPE_CHECKBOX)


def _is_seen(annotation: Any, field: Any) -> bool:
    layer = mupdf.pdf_dict_gets(field, "OC")
    document = mupdf.pdf_get_bound_document(field)
    is_off = layer.m_internal and mupdf.pdf_is_ocg_hidden(document, None, "View", layer)
    return not (is_off or mupdf.pdf_annot_flags(annotation) & _UNSEEN)


def shown_widgets(page: pymupdf.Page, matrix: pymupdf.Matrix) -> Iterator[Widget]:
    """Yield a page's widgets. `matrix` is applied to their boxes on the page as it is shown."""
    for annotation in annotations(page):
        if mupdf.pdf_annot_type(annotation) != mupdf.PDF_ANNOT_WIDGET:
            continue
        field, kind = mupdf.pdf_annot_obj(annotation), mupdf.pdf_widget_type(annotation)
        shown = pymupdf.Rect(mupdf.pdf_bound_widget(annotation)) & page.rect
        if shown.is_empty or not _is_seen(annotation, field):
            continue
        number, box = mupdf.pdf_to_num(field), Rect(*shown * matrix)
        if kind in _BUTTONS:
            yield Widget(number, box, _is_ticked(field, kind))
        elif kind in _TEXTS:
            is_comb = mupdf.pdf_field_flags(field) & mupdf.PDF_TX_FIELD_IS_COMB
            cells = mupdf.pdf_text_widget_max_len(annotation) if is_comb else 0
            has_line_breaks = len(mupdf.pdf_field_value(field).strip().splitlines()) > 1
            yield Widget(number, box, cells=cells, has_line_breaks=has_line_breaks)
