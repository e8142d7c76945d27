"""Lists the text that a PDF page draws, and picks out the runs that something may hide."""

import sys
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pymupdf
from numpy.typing import NDArray
from pymupdf import mupdf

from pagestream_page.decode.pdf.devices import TextDevice, glyphs, spans
from pagestream_page.geometry import Rect

# Red, green and blue, from 0 to 1.
Colour = tuple[float, ...]

# Text shows for certain on a flat colour that differs from its own by so much in some channel.
_CLEAR_CONTRAST = 0.25
# It stands for the colours of an image or a gradient, and contrasts with nothing.
_UNKNOWN = (float("nan"),) * 3
# These characters are typed to black text out, or to back a white digit, so they count as shapes.
_SOLID = frozenset(map(ord, "\u2588\u2589\u258a\u25a0\u25ae\u25cf\u25fc\u2b1b\u2b24"))
# MuPDF adds this much to each side of a text's bounds.
_PADDING_POINTS = 1
# No printer or eye resolves smaller type.
MIN_FONT_POINTS = 1
# A line no thicker than this hides no letter, unless it lies as close to two more as in hatching.
_RULE_POINTS = 1.2
_HATCHING_POINTS = 3
# A run with less ink than this, across or down, has only empty glyphs.
_NO_INK_POINTS = 0.01
_NOWHERE = Rect(0, 0, 0, 0)
_CALLS = (
    *("fill_path", "stroke_path", "fill_shade", "fill_image", "fill_image_mask"),
    *("clip_path", "clip_stroke_path", "clip_image_mask", "pop_clip"),
    *("begin_mask", "end_mask", "begin_group", "end_group", "begin_tile", "end_tile"),
    *("begin_metatext", "end_metatext"),
)


@dataclass
class Run:
    """Holds the letters that a page draws in one go, with how it draws them."""

    # MuPDF's `FzText`, and the `FzMatrix` that puts it on the page.
    text: Any
    matrix: Any
    box: Rect
    # The object number of its annotation, or 0 if it is in the page's own content.
    annotation: int
    # How many shapes and images are drawn before it.
    depth: int
    colour: Colour = _UNKNOWN
    is_painted: bool = False
    # Its outline has another colour than its inside, which may be that of the paper.
    is_outlined: bool = False
    # It is filled with an opaque colour, and nothing clips it.
    is_plain: bool = False
    # Some of its type is too small to see.
    is_tiny: bool = False
    # Its glyphs are solid shapes.
    is_solid: bool = False
    # It is part of a pattern or of a mask, and so may show elsewhere than in its box.
    is_pattern: bool = False

    def letters(self) -> str:
        """Return a character for each of its items. It is U+FFFD where the font names none."""
        codes = (item.ucs for _, item in glyphs(self.text))
        return "".join(chr(code) if 0 <= code <= sys.maxunicode else "\ufffd" for code in codes)


def _rect(rect: Any) -> Rect:
    return Rect(rect.x0, rect.y0, rect.x1, rect.y1)


def _common(one: Rect, other: Rect) -> Rect:
    return Rect(*map(max, one[:2], other[:2]), *map(min, one[2:], other[2:]))


def _is_solid(text: Any) -> bool:
    codes = (item.ucs for _, item in glyphs(text) if item.ucs != ord(" "))
    return next(codes, None) in _SOLID and _SOLID.issuperset(codes)


def _unit_square(matrix: Any) -> Rect:
    return _rect(mupdf.ll_fz_transform_rect(mupdf.fz_unit_rect, matrix))


def meeting(boxes: NDArray[np.float64], box: Rect) -> NDArray[np.bool_]:
    """Return which of these boxes, one to a row, overlap `box`."""
    left, top, right, bottom = boxes.T
    return np.asarray(
        (left < box.right) & (right > box.left) & (top < box.bottom) & (bottom > box.top)
    )


def _is_hatching(places: NDArray[np.float64]) -> bool:
    """Return whether three of the parallel lines at these places lie close together."""
    distinct = np.unique(places.round(1))
    return bool((distinct[2:] - distinct[:-2] < _HATCHING_POINTS).any())


def _may_be_hidden_by(shapes: NDArray[np.float64], run: Run) -> bool:
    """Return whether a shape may cover a run, or be a background of its colour."""
    indexes = np.flatnonzero(meeting(shapes[:, :4], run.box))
    if not indexes.size:
        return False
    left, top, right, bottom = shapes[indexes, :4].T
    contrast = np.abs(shapes[indexes, 4:] - run.colour).max(axis=1)
    is_background = (indexes < run.depth) & (contrast >= _CLEAR_CONTRAST)
    is_across = (bottom - top <= _RULE_POINTS) & (contrast < _CLEAR_CONTRAST)
    is_down = (right - left <= _RULE_POINTS) & (contrast < _CLEAR_CONTRAST)
    if not (is_background | is_across | is_down).all():
        return True
    return _is_hatching(top[is_across]) or _is_hatching(left[is_down])


def _has_tiny_type(text: Any, matrix: Any) -> bool:
    scale = mupdf.ll_fz_matrix_expansion(matrix)
    sizes = (scale * mupdf.ll_fz_matrix_expansion(span.trm) for span in spans(text))
    return any(size < MIN_FONT_POINTS for size in sizes)


class TextRuns(TextDevice):
    """Lists a page's text runs, in the points of the page as it is shown. It draws nothing."""

    def __init__(self, page: pymupdf.Page) -> None:
        super().__init__(*_CALLS)
        self.runs: list[Run] = []
        # The numbers of runs whose text the PDF spells out as /ActualText, with that text.
        self.spellings: list[tuple[range, str]] = []
        self._open_marks: list[tuple[int, int, str]] = []
        # The box and the colour of each shape and image.
        self._shapes: list[tuple[float, ...]] = []
        # Inside the last of these, text is drawn just as it is.
        self._clear_areas = [Rect(*page.rect)]
        self._patterns = 0
        self._rgb = mupdf.FzColorspace(mupdf.FzColorspace.Fixed_RGB)
        self.run(page, pymupdf.Identity)

    def suspects(self) -> Iterator[int]:
        """Yield the numbers of the painted runs that only a drawing can show to be visible."""
        shapes = np.array(self._shapes).reshape(-1, 7)
        for number, run in enumerate(self.runs):
            if run.is_painted and not run.is_solid:
                is_pale = min(run.colour) > 1 - _CLEAR_CONTRAST
                if is_pale or not run.is_plain or _may_be_hidden_by(shapes, run):
                    yield number

    def _colour(self, space: Any, components: Any, alpha: float, parameters: Any) -> Colour:
        if not space or alpha < 1 or self._clear_areas[-1] is _NOWHERE:
            return _UNKNOWN
        rgb = mupdf.ll_fz_convert_color(space, components, self._rgb.m_internal, None, parameters)
        return tuple(rgb[:3])

    def _run_of(self, text: Any, matrix: Any) -> Run:
        if self.begins_run(text):
            left, top, right, bottom = _rect(mupdf.ll_fz_bound_text(text, None, matrix))
            pad = _PADDING_POINTS
            box = Rect(left + pad, top + pad, right - pad, bottom - pad)
            place = mupdf.FzMatrix(matrix.a, matrix.b, matrix.c, matrix.d, matrix.e, matrix.f)
            run = Run(self.text, place, box, self.annotation, len(self._shapes))
            run.is_pattern = self._patterns > 0
            self.runs.append(run)
        return self.runs[-1]

    # MuPDF calls the rest, as it draws.

    def fill_text(self, _context: Any, text: Any, matrix: Any, *paint: Any) -> None:
        run = self._run_of(text, matrix)
        run.is_painted, run.colour = True, self._colour(*paint)
        is_unclipped = _common(run.box, self._clear_areas[-1]) == run.box
        has_ink = min(run.box.width, run.box.height) > _NO_INK_POINTS
        run.is_tiny = _has_tiny_type(run.text, matrix)
        run.is_plain = is_unclipped and has_ink and not run.is_tiny and run.colour is not _UNKNOWN
        run.is_solid = _is_solid(run.text)
        if run.is_solid:
            self._shapes.append((*run.box, *run.colour))

    def stroke_text(self, _context: Any, text: Any, _pen: Any, matrix: Any, *paint: Any) -> None:
        run = self._run_of(text, matrix)
        run.is_outlined = not run.is_painted or self._colour(*paint) != run.colour
        run.is_painted = True

    def clip_text(self, _context: Any, text: Any, matrix: Any, _scissor: Any) -> None:
        # This is also how text is filled with a gradient or a pattern.
        self._run_of(text, matrix).is_painted = True
        self._clear_areas.append(_NOWHERE)

    def clip_stroke_text(self, context: Any, text: Any, _pen: Any, *place: Any) -> None:
        self.clip_text(context, text, *place)
        self.runs[-1].is_outlined = True

    def ignore_text(self, _context: Any, text: Any, matrix: Any) -> None:
        self._run_of(text, matrix)

    def _add_shape(self, box: Rect, colour: Colour = _UNKNOWN) -> None:
        self._shapes.append((*box, *colour))

    def fill_path(self, _context: Any, path: Any, _rule: int, matrix: Any, *paint: Any) -> None:
        self._add_shape(_rect(mupdf.ll_fz_bound_path(path, None, matrix)), self._colour(*paint))

    def stroke_path(self, _context: Any, path: Any, pen: Any, matrix: Any, *paint: Any) -> None:
        # MuPDF's bounds for a stroke allow for the longest mitre, and would reach into every cell.
        left, top, right, bottom = _rect(mupdf.ll_fz_bound_path(path, None, matrix))
        reach = pen.linewidth * mupdf.ll_fz_matrix_max_expansion(matrix) / 2
        box = Rect(left - reach, top - reach, right + reach, bottom + reach)
        self._add_shape(box, self._colour(*paint))

    def fill_shade(self, _context: Any, shade: Any, matrix: Any, *_: Any) -> None:
        self._add_shape(_rect(mupdf.ll_fz_bound_shade(shade, matrix)))

    def fill_image(self, _context: Any, _image: Any, matrix: Any, *_: Any) -> None:
        self._add_shape(_unit_square(matrix))

    fill_image_mask = fill_image

    def clip_path(self, _context: Any, path: Any, _rule: int, matrix: Any, _scissor: Any) -> None:
        area = self._clear_areas[-1]
        if area is not _NOWHERE and mupdf.ll_fz_path_is_rect(path, matrix):
            area = _common(area, _rect(mupdf.ll_fz_bound_path(path, None, matrix)))
        else:
            area = _NOWHERE
        self._clear_areas.append(area)

    def clip_stroke_path(self, *_: Any) -> None:
        self._clear_areas.append(_NOWHERE)

    clip_image_mask = clip_stroke_path

    def pop_clip(self, _context: Any) -> None:
        if len(self._clear_areas) > 1:
            self._clear_areas.pop()

    end_group = pop_clip

    def begin_group(self, _context: Any, _area: Any, _space: Any, *style: Any) -> None:
        _isolated, is_knockout, blend_mode, alpha = style
        is_normal = alpha == 1 and blend_mode == mupdf.FZ_BLEND_NORMAL and not is_knockout
        self._clear_areas.append(self._clear_areas[-1] if is_normal else _NOWHERE)

    def begin_mask(self, *_: Any) -> None:
        self._clear_areas.append(_NOWHERE)
        self._patterns += 1

    def end_mask(self, *_: Any) -> None:
        # The mask now clips what follows, until `pop_clip`.
        self._patterns -= 1

    def begin_tile(self, _context: Any, area: Any, _view: Any, *steps: Any) -> int:
        _across, _down, matrix, *_ = steps
        self._add_shape(_rect(mupdf.ll_fz_transform_rect(area, matrix)))
        self.begin_mask()
        return 0

    def end_tile(self, context: Any) -> None:
        self.end_mask()
        self.pop_clip(context)

    def begin_metatext(self, _context: Any, kind: int, text: str | None) -> None:
        self._open_marks.append((len(self.runs), kind, text or ""))

    def end_metatext(self, _context: Any) -> None:
        if self._open_marks:
            start, kind, text = self._open_marks.pop()
            if kind == mupdf.FZ_METATEXT_ACTUALTEXT:
                self.spellings.append((range(start, len(self.runs)), text))
