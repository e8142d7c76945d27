"""Draws a PDF page with only some of its text runs, and draws the ink of those runs alone."""

from collections.abc import Container, Iterable
from functools import partial
from typing import Any

import numpy as np
import pymupdf
from numpy.typing import NDArray
from pymupdf import _mupdf, mupdf

from pagestream_page.decode.pdf.devices import TextDevice, as_fz_matrix, draw_in_black
from pagestream_page.decode.pdf.text_runs import Run

Pixels = NDArray[np.uint8]

_PASSED_ON = (
    *("fill_path", "stroke_path", "fill_shade", "fill_image", "fill_image_mask"),
    *("clip_path", "clip_stroke_path", "clip_image_mask", "pop_clip"),
    *("begin_mask", "begin_group", "end_group", "end_tile", "set_default_colorspaces"),
)


def _pass_on(function: Any, target: Any, _context: Any, *arguments: Any) -> None:
    function(target, *arguments)


class _Relay(TextDevice):
    """Passes everything on to another device, except the text runs that are not chosen."""

    def __init__(self, target: Any, chosen: Container[int]) -> None:
        super().__init__(*_PASSED_ON, "begin_tile", "end_mask")
        self._target, self._chosen = target.m_internal, chosen
        self._no_text = mupdf.FzText()
        for call in _PASSED_ON:
            setattr(self, call, partial(_pass_on, getattr(mupdf, f"ll_fz_{call}"), self._target))

    def _if_chosen(self, text: Any) -> Any:
        self.begins_run(text)
        return text if self.number in self._chosen else self._no_text.m_internal

    def fill_text(self, _context: Any, text: Any, *rest: Any) -> None:
        # The wrapper in `mupdf` takes its colour as a list, and not as MuPDF gives it.
        _mupdf.ll_fz_fill_text(self._target, self._if_chosen(text), *rest)

    def stroke_text(self, _context: Any, text: Any, *rest: Any) -> None:
        mupdf.ll_fz_stroke_text(self._target, self._if_chosen(text), *rest)

    def clip_text(self, _context: Any, text: Any, *rest: Any) -> None:
        mupdf.ll_fz_clip_text(self._target, self._if_chosen(text), *rest)

    def clip_stroke_text(self, _context: Any, text: Any, *rest: Any) -> None:
        mupdf.ll_fz_clip_stroke_text(self._target, self._if_chosen(text), *rest)

    def ignore_text(self, _context: Any, text: Any, _matrix: Any) -> None:
        self.begins_run(text)

    def end_mask(self, _context: Any, transfer: Any) -> None:
        mupdf.ll_fz_end_mask_tr(self._target, transfer)

    def begin_tile(self, _context: Any, *arguments: Any) -> int:
        # Without its ids, MuPDF does not reuse a tile that was drawn with other runs.
        mupdf.ll_fz_begin_tile(self._target, *arguments[:5])
        return 0


def _pixels(pixmap: pymupdf.Pixmap) -> Pixels:
    samples = np.frombuffer(pixmap.samples, np.uint8)
    return samples.reshape(pixmap.height, pixmap.width, pixmap.n)


def draw_page(
    page: pymupdf.Page, chosen: Container[int], scale: float, area: pymupdf.IRect
) -> Pixels:
    """Draw an area of the scaled page in RGB, with its shapes, its images and the chosen runs."""
    pixmap = pymupdf.Pixmap(pymupdf.csRGB, area, False)
    pixmap.clear_with(255)
    device = mupdf.fz_new_draw_device(mupdf.FzMatrix(), pixmap.this)
    _Relay(device, chosen).run(page, pymupdf.Matrix(scale, scale))
    mupdf.fz_close_device(device)
    return _pixels(pixmap)


def draw_ink(runs: Iterable[Run], scale: float, area: pymupdf.IRect) -> Pixels:
    """Return how much of each pixel the runs would cover if nothing hid them, from 0 to 255."""
    pixmap = pymupdf.Pixmap(pymupdf.csGRAY, area, True)
    mupdf.fz_clear_pixmap(pixmap.this)
    device = mupdf.fz_new_draw_device(as_fz_matrix(pymupdf.Matrix(scale, scale)), pixmap.this)
    for run in runs:
        draw_in_black(device, run.text, run.matrix)
    mupdf.fz_close_device(device)
    return _pixels(pixmap)[..., 1]
