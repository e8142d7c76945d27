"""Finds the letters that a PDF page has but does not show.

A letter shows if enough of its ink changes the picture of the page. So one test finds those that
are covered, clipped, transparent or of their background's colour. Letters that overlap are drawn
in separate passes, so that one which shows cannot vouch for one beneath it.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
import pymupdf
from pymupdf import mupdf

from pagestream_page.decode.pdf.devices import glyph_matrix, glyphs
from pagestream_page.decode.pdf.selective_drawing import Pixels, draw_ink, draw_page
from pagestream_page.decode.pdf.text_runs import MIN_FONT_POINTS, Run, TextRuns, meeting
from pagestream_page.decode.pdf.widgets import shown_widgets
from pagestream_page.geometry import Rect

# Ink differs from its background by so many of 255 levels, in some channel. Rounding in a blend
# leaves up to 8, and the palest watermarks have 13.
_INK_CONTRAST = 11
# A line through a letter hides less than half of it, and a box leaves at most its tail.
_MIN_SHOWN_SHARE = 0.4
# An outline lies on the very edge of its letter's ink.
_MIN_SHOWN_SHARE_IF_OUTLINED = 0.02
# Pixels that a letter covers by less than a quarter are too faint to judge by.
_MIN_COVERAGE = 64
# At 144 dpi the stem of a 6 pt letter fills half a pixel. A poster must not fill the memory.
_SCALE = 2
_MAX_SIDE_PIXELS = 4000
# MuPDF gives a glyph without ink a box of about this size.
_NO_INK_EMS = 0.001
# A stroke no thicker than this, such as a hyphen, can coincide with a ruling line.
_STROKE_EMS = 0.2
_CAPITAL_EMS = 0.7
# A ruling line has the text's colour to so many levels, and leaves most of a letter's place free.
_SAME_COLOUR = 96
_MAX_RULED_SHARE = 0.5
# A form field clips its text inside its border.
_FIELD_INSET_POINTS = 3


@dataclass(frozen=True)
class PageText:
    """Holds a page's text runs, and which of their letters it does not show."""

    runs: list[Run]
    # By the number of a run, the indexes of its hidden items. A run that has none is absent.
    hidden: dict[int, set[int]]
    # The numbers of runs whose text the PDF spells out, with that text. Inner ones come first.
    spellings: list[tuple[range, str]]


class _Picture:
    """Holds where the ink of some runs lies in an area of a page, and where it fails to show."""

    def __init__(
        self, ink: Pixels, drawn: Pixels, backdrop: Pixels, scale: float, area: pymupdf.IRect
    ) -> None:
        self._backdrop, self._scale, self._area = backdrop, scale, area
        red, green, blue = cv2.split(cv2.absdiff(drawn, backdrop))
        change = np.maximum(np.maximum(red, green), blue)
        self._ink = ink * (ink >= _MIN_COVERAGE)
        self._lost = self._ink * (change < ink // (255 // _INK_CONTRAST))

    def _window(self, box: Rect) -> tuple[slice, slice]:
        left, top, right, bottom = box.scaled(self._scale).moved(-self._area.x0, -self._area.y0)
        rows = slice(max(math.floor(top), 0), max(math.ceil(bottom), 0))
        return rows, slice(max(math.floor(left), 0), max(math.ceil(right), 0))

    def shown_share(self, box: Rect) -> float:
        """Return the share of the ink in a box that shows. It is 1 if there is none to judge by."""
        window = self._window(box)
        lost = int(self._lost[window].sum())
        return 1 - lost / int(self._ink[window].sum()) if lost else 1

    def share_in_colour(self, box: Rect, run: Run) -> float:
        """Return the share of a box that has a run's colour even without the run."""
        pixels = self._backdrop[self._window(box)]
        distances = np.abs(pixels - 255 * np.array(run.colour)).max(axis=2)
        return float((distances < _SAME_COLOUR).mean()) if pixels.size else 0


@dataclass(frozen=True)
class _Letter:
    """Holds a glyph's ink box and its font size, in points."""

    box: Rect
    size: float
    # Its place in the line, from the baseline to the height of a capital.
    cell: Rect

    @classmethod
    def of(cls, run: Run, span: Any, item: Any) -> "_Letter":
        place = mupdf.ll_fz_concat(glyph_matrix(span, item), run.matrix.internal())
        box = mupdf.ll_fz_bound_glyph(span.font, item.gid, place)
        cell = mupdf.ll_fz_transform_rect(
            mupdf.ll_fz_make_rect(0, 0, item.adv, _CAPITAL_EMS), place
        )
        # A Type 3 font may have any unit, so its glyph's own size counts too.
        size = max(mupdf.ll_fz_matrix_expansion(place), box.y1 - box.y0, box.x1 - box.x0)
        return cls(
            Rect(box.x0, box.y0, box.x1, box.y1), size, Rect(cell.x0, cell.y0, cell.x1, cell.y1)
        )

    @property
    def has_ink(self) -> bool:
        return min(self.box.width, self.box.height) > _NO_INK_EMS * self.size


def _lies_on_a_rule(letter: _Letter, run: Run, picture: _Picture) -> bool:
    """Return whether a thin glyph merges with a line of its colour, as a struck hyphen does."""
    if min(letter.box.width, letter.box.height) > _STROKE_EMS * letter.size:
        return False
    on_the_glyph = picture.share_in_colour(letter.box, run)
    around_it = picture.share_in_colour(letter.cell, run)
    return around_it < min(on_the_glyph, _MAX_RULED_SHARE)


def _shows(letter: _Letter, run: Run, picture: _Picture, paper: Rect) -> bool:
    if letter.size < MIN_FONT_POINTS:
        return False
    on_the_paper = letter.box.overlap(paper) / letter.box.area
    needed = _MIN_SHOWN_SHARE_IF_OUTLINED if run.is_outlined else _MIN_SHOWN_SHARE
    if on_the_paper * picture.shown_share(letter.box) >= needed:
        return True
    return on_the_paper >= needed and _lies_on_a_rule(letter, run, picture)


def _all_items(run: Run) -> set[int]:
    """Return the indexes of all of a run's items, or none if it has only spaces."""
    letters = run.letters()
    return set(range(len(letters))) if letters.strip() else set()


def _has_ink(run: Run) -> bool:
    drawn = ((span, item) for span, item in glyphs(run.text) if item.gid >= 0)
    return any(_Letter.of(run, span, item).has_ink for span, item in drawn)


def _hidden_items(run: Run, picture: _Picture, paper: Rect) -> set[int]:
    is_on_the_paper = Rect.around([run.box, paper]) == paper
    if is_on_the_paper and not run.is_tiny and picture.shown_share(run.box) == 1:
        return set()
    hidden, is_hidden = set(), False
    for index, (span, item) in enumerate(glyphs(run.text)):
        # The rest of a ligature has no glyph, and goes with the letter before.
        if item.gid >= 0:
            letter = _Letter.of(run, span, item)
            is_hidden = letter.has_ink and not _shows(letter, run, picture, paper)
        if is_hidden:
            hidden.add(index)
    return hidden


def _passes(runs: list[Run], numbers: list[int]) -> list[list[int]]:
    """Share runs out among as few passes as it takes for no two in a pass to overlap."""
    boxes = np.array([runs[number].box for number in numbers])
    pass_of = np.full(len(numbers), -1)
    passes: list[list[int]] = []
    for at, number in enumerate(numbers):
        taken = set(pass_of[meeting(boxes, runs[number].box)].tolist())
        free = pass_of[at] = next(n for n in range(len(passes) + 1) if n not in taken)
        if free == len(passes):
            passes.append([])
        passes[free].append(number)
    return passes


def _judge(
    page: pymupdf.Page, runs: list[Run], numbers: list[int]
) -> Iterator[tuple[int, set[int]]]:
    """Draw the page with and without these runs, and yield the hidden items of each."""
    paper = Rect(*page.rect)
    scale = min(_SCALE, _MAX_SIDE_PIXELS / max(paper.width, paper.height))

    def area_of(some: list[int]) -> pymupdf.IRect:
        box = pymupdf.Rect(Rect.around(runs[number].box for number in some))
        # A pixel more on each side keeps the area from being empty.
        return pymupdf.IRect(((box & page.rect) * scale).irect + pymupdf.IRect(-1, -1, 1, 1))

    solid = {number for number, run in enumerate(runs) if run.is_solid}
    whole = area_of(numbers)
    backdrop = draw_page(page, solid, scale, whole)
    for chosen in _passes(runs, numbers):
        area = area_of(chosen)
        left, top, right, bottom = area - (whole.x0, whole.y0, whole.x0, whole.y0)
        ink = draw_ink((runs[number] for number in chosen), scale, area)
        drawn = draw_page(page, solid.union(chosen), scale, area)
        picture = _Picture(ink, drawn, backdrop[top:bottom, left:right], scale, area)
        for number in chosen:
            yield number, _hidden_items(runs[number], picture, paper)


def _show_scrolled_text(page: pymupdf.Page, runs: list[Run], hidden: dict[int, set[int]]) -> None:
    """Take a field's text to show if only its box cuts it off, since a viewer scrolls it."""
    cut = {runs[number].annotation for number, items in hidden.items() if items} - {0}
    for widget in shown_widgets(page, pymupdf.Identity) if cut else ():
        if widget.number not in cut or widget.is_ticked is not None:
            continue
        numbers = [n for n, run in enumerate(runs) if run.annotation == widget.number]
        left, top, right, bottom = widget.box
        inner = Rect(left + _FIELD_INSET_POINTS, top, right - _FIELD_INSET_POINTS, bottom)
        is_shown = [
            index not in hidden.get(number, ())
            for number in numbers
            for index, (span, item) in enumerate(glyphs(runs[number].text))
            if item.gid >= 0 and _lies_within(_Letter.of(runs[number], span, item), inner)
        ]
        if is_shown and all(is_shown):
            hidden.update({number: set() for number in numbers if runs[number].is_painted})


def _lies_within(letter: _Letter, box: Rect) -> bool:
    return letter.has_ink and Rect.around([letter.box, letter.cell, box]) == box


def examine(page: pymupdf.Page) -> PageText:
    """Find a page's text runs and their hidden letters. It draws the page only if it has to."""
    listed, paper = TextRuns(page), Rect(*page.rect)
    runs = listed.runs
    hidden = {number: _all_items(run) for number, run in enumerate(runs) if not run.is_painted}
    to_draw = []
    for number in listed.suspects():
        run = runs[number]
        if not _has_ink(run):
            # Some OCR programs hide their text in a font of empty glyphs.
            hidden[number] = _all_items(run) if any(map(str.isalnum, run.letters())) else set()
        elif run.box.overlap(paper):
            to_draw.append(number)
        else:
            hidden[number] = _all_items(run)
    if to_draw:
        hidden.update(_judge(page, runs, to_draw))
        _show_scrolled_text(page, runs, hidden)
    return PageText(
        runs, {number: items for number, items in hidden.items() if items}, listed.spellings
    )
