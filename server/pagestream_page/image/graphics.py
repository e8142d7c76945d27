"""Finds the ink that is not text: ruling lines and pictures."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import cv2
import numpy as np

from pagestream_page.geometry import Rect
from pagestream_page.image.ink import PLAIN_CONTRAST, Ink, crop, kernel, outlines, sizes

# All these are in letter heights.
# No letter or dash is this long, so such a component may hold ruling lines.
_LONG_COMPONENT = 8
# In such a component, a straight run that is longer than a dash, or than a bracket, is a line.
_SHORTEST_ACROSS = 5
_SHORTEST_DOWN = 2.8
# A thicker run is a bar, which may have light text on it.
_THICKEST_LINE = 0.6
# A shorter word that is struck out looks like letters with crossbars.
_SHORTEST_STRIKE = 2.5
# A line through a word is no thicker than the strokes of its letters.
_THICKEST_STRIKE = 0.25
# A piece of a line has this size, and lies within this of the rest.
_THICKEST_PIECE, _SHORTEST_PIECE = 0.3, 0.8
_ON_LINE = 0.15
_LONGEST_DASH = 2.6
# Anything smaller is an ornament or a large letter.
_SMALLEST_PICTURE = 4
# Marks that are closer than this belong to one picture.
_PICTURE_GAP = 1.6

# A large letter inks more than this share of its box, and the lines of a table less.
_SPARSEST_HEADLINE = 0.25
# Pictures are found on a grid with this many cells to a letter's height.
_CELLS = 8


def _transposed(box: Rect) -> Rect:
    return Rect(box.top, box.left, box.bottom, box.right)


def _thin_runs(mask: Any, length: float, thickness: float, down: bool) -> Any:
    """Return the straight runs of a mask that are at least so long, and at most so thick."""

    def opened(image: Any, along: float, across: float, more: int = 0) -> Any:
        # Box filters, unlike an erosion, cost the same at any length.
        size = np.array(kernel(along, across).shape[:: 1 if down else -1])
        cores = cv2.compare(cv2.blur(image, size.tolist()), np.array(254.0), cv2.CMP_GE)
        return cv2.boxFilter(cores, -1, (size + more).tolist(), normalize=False)

    runs = opened(mask, length, 0)
    return cv2.subtract(runs, opened(runs, 0, thickness, more=2))


def _is_struck(component: Any) -> bool:
    """Return whether a thin line runs through all of a component, with letters above and below."""
    ink = np.count_nonzero(component, axis=1)
    line = np.flatnonzero(ink >= 0.97 * (component.shape[1] - 2))
    if not 0 < len(line) < len(ink) / 4 or np.ptp(line) >= len(line):
        return False
    above, below = ink[: line[0]].sum(), ink[line[-1] + 1 :].sum()
    return bool(0 < max(above, below) < 3 * min(above, below))


def without_ruling_lines(ink: Ink) -> tuple[Ink, list[Rect]]:
    """Paint out the ruling lines, which a recogniser would take for letters, and return them."""
    size, components = ink.letter_height, ink.components
    grey, mask, lines = ink.grey, ink.mask, list[Rect]()
    width, height = sizes(components.boxes)
    is_long = np.maximum(width, height) >= _LONG_COMPONENT * size
    is_long |= (width >= _SHORTEST_ACROSS * size) & (height < _THICKEST_LINE * size)
    is_heavy = components.areas > _SPARSEST_HEADLINE * width * height
    is_headline = is_heavy & (np.minimum(width, height) > _SMALLEST_PICTURE * size)
    for index in np.flatnonzero((is_long | (width >= _SHORTEST_STRIKE * size)) & ~is_headline):
        place = crop(Rect(*components.boxes[index].tolist()), 1)
        component = cv2.compare(components.labels[place], np.array(index + 1.0), cv2.CMP_EQ)
        if not (is_long[index] or _is_struck(component)):
            continue
        # With a rim, so that the edge of the crop does not pass for more ink.
        component = np.pad(component, 2)
        across = _SHORTEST_ACROSS * size if is_long[index] else 0.9 * width[index]
        for length, down in (across, False), (_SHORTEST_DOWN * size, True):
            runs = _thin_runs(component, length, max(_THICKEST_LINE * size, 4), down)
            boxes = [box for box in outlines(runs) if max(box.width, box.height) >= length]
            if not boxes:
                continue
            if not lines:
                grey, mask = grey.copy(), mask.copy()
            lines += [box.moved(place[1].start - 2, place[0].start - 2) for box in boxes]
            erased = cv2.dilate(runs, kernel(3, 3))
            if not down:
                # A stroke that goes on above and below a line keeps its pixels.
                rest = cv2.subtract(component, erased)
                crossing = cv2.morphologyEx(
                    rest, cv2.MORPH_CLOSE, kernel(0, _THICKEST_STRIKE * size + 2)
                )
                erased = cv2.subtract(erased, crossing)
            is_erased = erased[2:-2, 2:-2] > 0
            np.copyto(grey[place], ink.paper[place], where=is_erased)
            np.copyto(mask[place], 0, where=is_erased)
    return (replace(ink, grey=grey, mask=mask) if lines else ink), lines


def _continues(piece: Rect, rules: Any, size: float) -> bool:
    """Return whether a flat piece lies on the line of one of the flat `rules`, and near its end."""
    left, top, right, bottom = rules.T
    is_level = (top - _ON_LINE * size < piece.centre[1]) & (
        piece.centre[1] < bottom + _ON_LINE * size
    )
    gap = np.maximum(left - piece.right, piece.left - right)
    return bool((is_level & (gap < _LONG_COMPONENT * size)).any())


def _is_between(piece: Rect, rules: Any, size: float) -> bool:
    """Return whether an upright piece reaches from one of the flat `rules` to another."""
    left, top, right, bottom = rules.T
    is_over = (left - size < piece.left) & (piece.right < right + size)
    middles = (top + bottom)[is_over] / 2
    return all((np.abs(middles - y) < 2 * _ON_LINE * size).any() for y in (piece.top, piece.bottom))


def short_lines(ink: Ink, rules: Sequence[Rect]) -> list[Rect]:
    """Return the ruling lines that are as short as a dash or a bar, but are placed as neither is.

    They are the pieces of a faint line, the walls of a low cell, and the lines over a total.
    """
    size, boxes = ink.letter_height, ink.components.boxes
    thickness, length = np.sort(sizes(boxes), axis=0) / size
    across = np.array([rule for rule in rules if rule.width > rule.height]).reshape(-1, 4)
    down = np.array([_transposed(r) for r in rules if r.width <= r.height]).reshape(-1, 4)
    pieces = []
    for edges in boxes[(thickness <= _THICKEST_PIECE) & (length >= _SHORTEST_PIECE)].tolist():
        piece = Rect(*edges)
        if piece.width > piece.height:
            above = piece._replace(top=piece.top - size, bottom=piece.top - 1)
            is_underline = piece.width > _LONGEST_DASH * size and ink.mask[crop(above)].any()
            is_line = is_underline or _continues(piece, across, size)
        else:
            is_line = _is_between(piece, across, size) or _continues(_transposed(piece), down, size)
            # An I or an l may happen to stand in line with a rule, but has its word beside it.
            word = piece._replace(left=piece.left - size / 3, right=piece.right + size / 3)
            is_line = is_line and np.count_nonzero(ink.mask[crop(word)]) <= piece.area
        if is_line:
            pieces.append(piece)
    return pieces


def pictures(ink: Ink, words: Iterable[Rect]) -> list[Rect]:
    """Return the boxes of the large areas of ink or tone that are left without the `words`."""
    step = max(round(ink.letter_height / _CELLS), 1)
    paper = np.ascontiguousarray(ink.paper[::step, ::step])
    usual = np.full_like(paper, np.median(paper[::8, ::8]))
    rest = (ink.mask[::step, ::step] > 0) | (cv2.absdiff(paper, usual) > PLAIN_CONTRAST)
    for word in words:
        rest[crop(word.scaled(1 / step), 3)] = False
    gap = _PICTURE_GAP * _CELLS
    mask = cv2.morphologyEx(rest.view(np.uint8), cv2.MORPH_CLOSE, kernel(gap, gap))
    boxes = (box.scaled(step) for box in outlines(mask))
    least = _SMALLEST_PICTURE * ink.letter_height
    return [box for box in boxes if min(box.width, box.height) >= least]
