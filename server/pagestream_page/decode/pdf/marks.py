"""Makes words of a page's check boxes and bullets, whether they are widgets, glyphs or paths."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from pagestream_page.decode.pdf import symbols
from pagestream_page.decode.pdf.shapes import Look, Shape, View
from pagestream_page.decode.pdf.text_runs import meeting
from pagestream_page.decode.pdf.widgets import Widget
from pagestream_page.geometry import Rect, Word
from pagestream_page.scripts import runs_backward

# A check box is larger than this beside its label's font, and a bullet is smaller.
_MIN_BOX_EMS = 0.55
_MIN_BULLET_EMS = 0.18
# A label is this near to its box, and a bullet nearer still to its text.
_LABEL_GAP_EMS = 3
_BULLET_GAP_EMS = 1.6
# Boxes with no label near are check boxes if so many stand in line, as in a table of answers.
_MIN_IN_LINE = 3
# Sizes and edges that differ by less than this are the same.
_SLACK_POINTS = 1.5
_SQUARES_OF_MATHEMATICS = "\N{WHITE SQUARE}", "\N{SQUARED TIMES}"
# Lines with no words of the text layer are numbered from here.
_FIRST_LINE = 1 << 20


class Mark(NamedTuple):
    """Holds the text for a check box or a bullet, and its place."""

    text: str
    box: Rect
    is_check_box: bool = False


def _check_box(is_ticked: bool, box: Rect) -> Mark:
    return Mark("[x]" if is_ticked else "[ ]", box, is_check_box=True)


def _holds(box: Rect, other: Rect) -> bool:
    x, y = other.centre
    return box.left <= x <= box.right and box.top <= y <= box.bottom


def _is_symbol(word: Word) -> bool:
    return word.text in symbols.BOXES_AND_BUTTONS or word.text in symbols.TICKS


def _is_unnamed(word: Word) -> bool:
    return word.text == "\ufffd" or (
        len(word.text) == 1 and unicodedata.category(word.text) == "Co"
    )


class _Neighbours:
    """Finds the words around a box."""

    def __init__(self, words: list[Word]) -> None:
        self._words, self._boxes = words, np.array([word.box for word in words]).reshape(-1, 4)

    def _meeting(self, box: Rect) -> list[Word]:
        return [self._words[index] for index in np.flatnonzero(meeting(self._boxes, box))]

    def inside(self, box: Rect) -> list[Word]:
        """Return the words that have their middle in the box, or its middle in them."""
        return [w for w in self._meeting(box) if _holds(box, w.box) or _holds(w.box, box)]

    def level_with(self, box: Rect) -> list[Word]:
        """Return the other words at the box's height, apart from symbols."""
        band = Rect(-np.inf, box.top + box.height / 4, np.inf, box.bottom - box.height / 4)
        return [w for w in self._meeting(band) if not (_is_symbol(w) or _holds(box, w.box))]

    def label(self, box: Rect, max_gap_ems: float = _LABEL_GAP_EMS) -> Word | None:
        """Return the nearest word beside the box, if it is near enough."""

        def gap(word: Word) -> float:
            return max(word.box.left - box.right, box.left - word.box.right)

        near = [word for word in self.level_with(box) if gap(word) < max_gap_ems * word.size]
        return min(near, key=lambda w: gap(w) + abs(w.box.centre[1] - box.centre[1]), default=None)

    def text_after(self, box: Rect) -> Word | None:
        """Return the word that a bullet in this box would mark, with which its line begins."""
        word = self.label(box, _BULLET_GAP_EMS)
        if word is None or word.box.left < box.right or not word.text[0].isprintable():
            return None
        reach = box._replace(left=box.left - _BULLET_GAP_EMS * word.size)
        is_midway = abs(word.box.centre[1] - box.centre[1]) < word.size / 4
        return (
            word
            if is_midway and not any(w.box.overlap(reach) for w in self.level_with(box))
            else None
        )


def _is_sign(word: Word, around: _Neighbours) -> bool:
    """Return whether a square is an operator, or the end of a proof, and no check box."""
    if word.text not in _SQUARES_OF_MATHEMATICS:
        return False
    label = around.label(word.box)
    if label is None or label.box.left < word.box.left:
        return label is None or word.mathematical or label.text.endswith(".")
    return word.mathematical and around.text_after(word.box) is None


def _of_unnamed_glyph(word: Word, around: _Neighbours, view: View) -> Mark | None:
    shape = view.shape_of_glyph(word.box)
    if shape is None or word.mathematical:
        return None
    if shape.box.width < _MIN_BOX_EMS * word.size:
        return Mark("\N{BULLET}", word.box) if around.label(word.box) else None
    look = view.look(shape)
    is_check_box = look in (Look.EMPTY, Look.MARKED) and not shape.is_round
    return _check_box(look is Look.MARKED, word.box) if is_check_box else None


def _of_glyph(word: Word, around: _Neighbours, view: View, has_buttons: bool) -> Mark | None:
    if _is_unnamed(word):
        return _of_unnamed_glyph(word, around, view)
    known = symbols.BOXES_AND_BUTTONS if has_buttons else symbols.BOXES
    if word.text not in known or _is_sign(word, around):
        return None
    if word.text in symbols.TICKED_BOXES | symbols.CHOSEN_BUTTONS:
        return _check_box(True, word.box)
    # An empty box may have a tick typed or drawn over it.
    shape = view.shape_of_glyph(word.box)
    is_typed_over = any(other.text in symbols.TICKS for other in around.inside(word.box))
    # A font that is not embedded may be drawn as a mere letter.
    is_drawn_over = shape is not None and not shape.is_round and view.look(shape) is Look.MARKED
    return _check_box(is_typed_over or is_drawn_over, word.box)


def _bullet(shape: Shape, around: _Neighbours) -> Mark | None:
    word = around.text_after(shape.box)
    # A chart's legend has small marks too, but in colours.
    if word is None or shape.is_coloured:
        return None
    if not _MIN_BULLET_EMS * word.size <= shape.box.width < _MIN_BOX_EMS * word.size:
        return None
    if not shape.is_round:
        return Mark("\N{BLACK SMALL SQUARE}", shape.box)
    return Mark("\N{WHITE BULLET}" if shape.is_hollow else "\N{BULLET}", shape.box)


def _is_cell(box: Rect, others: list[Rect], rules: list[Rect]) -> bool:
    """Return whether a square is one of a comb's, or lies between the rules of a table."""
    beside = box._replace(left=box.left - box.width / 2, right=box.right + box.width / 2)
    if any(o != box and abs(o.top - box.top) < _SLACK_POINTS and o.overlap(beside) for o in others):
        return True
    longer = [r for r in rules if r.left < box.centre[0] < r.right and r.width > 1.5 * box.width]
    edges = box.top, box.bottom
    return all(any(abs(rule.centre[1] - y) < _SLACK_POINTS for rule in longer) for y in edges)


def _has_a_label(shape: Shape, others: list[Rect], around: _Neighbours) -> bool:
    box = shape.box
    if label := around.label(box):
        return box.width >= _MIN_BOX_EMS * label.size
    offsets = ((abs(other.left - box.left), abs(other.top - box.top)) for other in others)
    is_in_line = sum(min(offset) < _SLACK_POINTS / 3 for offset in offsets) >= _MIN_IN_LINE
    row = around.level_with(box)
    is_alone = len(others) < _MIN_IN_LINE and not shape.is_round
    return bool(row) and (is_in_line or is_alone) and box.width >= row[0].size * 3 / 4


def _of_alike(
    shapes: list[Shape], rules: list[Rect], around: _Neighbours, view: View
) -> Iterator[Mark]:
    """Yield the check boxes among shapes of one kind and size."""
    boxes = [shape.box for shape in shapes]
    looks = {
        shape: view.look(shape)
        for shape in shapes
        if _has_a_label(shape, boxes, around)
        and all(map(_is_symbol, around.inside(shape.box)))
        and not _is_cell(shape.box, boxes, rules)
    }
    has_empty = Look.EMPTY in looks.values()
    # Those are the keys of a chart's legend, and icons.
    if Look.SWATCH in looks.values() or (shapes[0].is_round and not (has_empty and len(looks) > 1)):
        return
    for shape, look in looks.items():
        if look in (Look.EMPTY, Look.MARKED) or (look is Look.BLACK and has_empty):
            yield _check_box(look is not Look.EMPTY, shape.box)


def _outermost(shapes: list[Shape], taken: list[Rect]) -> list[Shape]:
    """Leave out the shapes that meet one of these boxes, or that lie in a shape before them."""
    boxes = np.array([*taken, *(shape.box for shape in shapes)])

    def is_free(index: int, box: Rect) -> bool:
        met = np.flatnonzero(meeting(boxes[:index], box))
        return not any(other < len(taken) or _holds(Rect(*boxes[other]), box) for other in met)

    return [shape for index, shape in enumerate(shapes, len(taken)) if is_free(index, shape.box)]


def find(
    words: list[Word], widgets: list[Widget], shapes: list[Shape], rules: list[Rect], view: View
) -> list[Mark]:
    """Return a page's check boxes and radio buttons, and the bullets that are not plain text."""
    around = _Neighbours(words)
    marks = [_check_box(w.is_ticked, w.box) for w in widgets if w.is_ticked is not None]
    # An empty circle is a bullet, unless another one is chosen.
    has_buttons = any(word.text in symbols.CHOSEN_BUTTONS for word in words)
    for word in words:
        mark = _of_glyph(word, around, view, has_buttons) if len(word.text) == 1 else None
        if mark and not any(_holds(m.box, mark.box) or _holds(mark.box, m.box) for m in marks):
            marks.append(mark)
    shown = [s for s in shapes if around.level_with(s.box) and view.look(s) is not Look.NOTHING]
    taken = [*(widget.box for widget in widgets), *(mark.box for mark in marks)]
    alike = defaultdict(list)
    for shape in _outermost(shown, taken):
        if bullet := _bullet(shape, around):
            marks.append(bullet)
        else:
            alike[shape.is_round, round(shape.box.width / _SLACK_POINTS)].append(shape)
    return marks + [
        mark for group in alike.values() for mark in _of_alike(group, rules, around, view)
    ]


def among_words(marks: list[Mark], words: list[Word]) -> list[Word]:
    """Put each mark into the line of its label, in place of the glyphs that it is drawn with."""
    around = _Neighbours(words)
    glyphs = {
        w for mark in marks for w in around.inside(mark.box) if _is_symbol(w) or _is_unnamed(w)
    }
    around = _Neighbours([word for word in words if word not in glyphs])
    before: dict[Word, list[Word]] = defaultdict(list)
    after: dict[Word, list[Word]] = defaultdict(list)
    alone = []
    for number, (text, box, _) in enumerate(sorted(marks, key=lambda m: m.box.left), _FIRST_LINE):
        label = around.label(box)
        if label is None:
            size = min((word.size for word in around.level_with(box)), default=box.height)
            top = box.centre[1] - size / 2
            box = box._replace(top=top, bottom=top + size)
            alone.append(Word(text, box, is_exact=True, size=size, line=(number, 0)))
            continue
        box = box._replace(top=label.box.top, bottom=label.box.bottom)
        word = replace(label, text=text, box=box, monospaced=False, mathematical=False)
        is_first = (box.left < label.box.left) != runs_backward(label.text)
        (before if is_first else after)[label].append(word)
    kept = (word for word in words if word not in glyphs)
    return [one for word in kept for one in (*before[word], word, *after[word])] + alone


def without_frames(marks: list[Mark], rules: list[Rect]) -> list[Rect]:
    """Leave out the rules that the marks are drawn with, which would pass for a table's."""
    slack = _SLACK_POINTS
    frames = [
        Rect(b.left - slack, b.top - slack, b.right + slack, b.bottom + slack) for _, b, _ in marks
    ]
    return [r for r in rules if not any(Rect.around([r, frame]) == frame for frame in frames)]
