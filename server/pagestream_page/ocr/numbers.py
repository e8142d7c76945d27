"""Mends the sign and the decimal mark of a number, which are its smallest parts and matter most."""

import re
from collections import Counter
from collections.abc import Callable, Iterable
from functools import cached_property

import numpy as np
from msgspec.structs import replace

from pagestream_page.geometry import Line, Rect, Word
from pagestream_page.image.ink import Boxes, around, sizes

_AMOUNT = re.compile(r"(?<![\d.,])\d+([.,])\d\d(?![\d.,/:-])")
# What stands in a word of its own before the decimal mark, or before where it was lost.
_UNITS = re.compile(r"[^\w\s]*[A-Z]{0,3}-?\d[\d,.]*?([.,]?)")
_CENTS = re.compile(r"([.,]?)\d\d(?![\d.,/:])\S{0,3}")
_SIGNED = re.compile(r"[-~_='\"\u2013\u2014\u201c\u2018]{0,2}([$\xa3\u20ac]?\d[\d.,]*%?)")
_DIGITS = re.compile(r"(\D*)(\d{2,6})(\D*)")
# It may be the code of a country or of an area.
_DIGIT_GROUP = re.compile(r"[+(]{0,2}\d+[)/]?")
_MISREAD = re.compile(r"(\W*|[A-Z]{2,3}?)([\dOo]*[\dOolI][.,][\dOolI][\dOoC])(\W*)")
_LOOKALIKES = str.maketrans("OoClI", "00011")
# An amount ends its line, or is followed by others or by a tax code.
_AFTER_AMOUNT = re.compile(r"\S*\d\S*|[A-Z]{1,3}|[^&]")

# A page has amounts if it has this many, and a decimal mark of its own if this share have one.
_SOME_AMOUNTS = 2
_USUAL_SHARE = 0.75
# A mark that is read less surely than this gives way to the page's.
_SURE_MARK = 0.7

# These are shares of a digit's height.
_SHORTEST_DIGIT = 0.7
# No digit but a 1 is narrower.
_NARROW = 0.55
_SMALLEST_MARK, _LARGEST_MARK = 0.08, 0.45
# A comma hangs further than this below the baseline.
_TAIL = 0.11
# The widest gap that a lost mark leaves, and the widest that passes for a space beside one.
_MARK_GAP, _FALSE_SPACE = 0.85, 1.5
# The shortest minus, and how far from the middle of the digits it lies.
_SHORTEST_MINUS = 0.25
_OFF_MIDDLE = 0.22

# Digits are all of one width, so a step this many times the next has room for a mark.
_WIDE_STEP = 1.3
# A mark that left no ink is a guess, so its number is doubtful.
_GUESSED = 0.7


def _digits_and_marks(parts: Boxes) -> tuple[Boxes, Boxes]:
    """Divide a number's components into its digits, from the left, and the dots at their feet."""
    parts = parts[parts[:, 0].argsort()]
    # The pieces of a faded digit lie above each other.
    starts = np.flatnonzero(
        np.append(True, parts[1:, 0] + 1 >= np.maximum.accumulate(parts[:-1, 2]))
    )
    parts = np.hstack(
        [np.minimum.reduceat(parts[:, :2], starts), np.maximum.reduceat(parts[:, 2:], starts)]
    )
    width, height = sizes(parts)
    tall = parts[height > _SHORTEST_DIGIT * height.max()]
    shorter, longer = np.sort([width, height], axis=0) / height.max()
    baseline = np.median(tall[:, 3])
    is_low = (parts[:, 3] > baseline - _TAIL * height.max()) & (parts[:, 1] < baseline)
    return tall, parts[is_low & (shorter > _SMALLEST_MARK) & (longer <= _LARGEST_MARK)]


def _parts_of(word: Word, parts: Boxes) -> Boxes:
    return parts[(parts[:, 0] >= word.box.left) & (parts[:, 2] <= word.box.right)]


def _shape(mark: Boxes, digits: Boxes) -> str:
    """Return a comma for a mark that hangs below the digits, and otherwise a point."""
    _, top, _, bottom = np.median(digits, axis=0)
    return "," if mark[3] - bottom > _TAIL * (bottom - top) else "."


def _is_digit_group(word: Word, others: Line, reach: float) -> bool:
    """Return whether a word is a bare run of digits within `reach` of its neighbours."""
    box = Rect.around(other.box for other in others)
    gap = max(box.left - word.box.right, word.box.left - box.right)
    return gap < reach and bool(_DIGIT_GROUP.fullmatch(word.text))


def with_sign(text: str, parts: Boxes) -> str:
    """Give a number the minus that its ink has, which a recogniser drops or takes for a tilde."""
    match = _SIGNED.fullmatch(text)
    if not match or len(parts) < 2:
        return text
    (left, top, right, bottom), *_ = parts = parts[parts[:, 0].argsort()]
    digits = around(parts[1:])
    is_flat = right - left >= max(1.5 * (bottom - top), _SHORTEST_MINUS * digits.height)
    is_midway = abs((top + bottom) / 2 - digits.centre[1]) < _OFF_MIDDLE * digits.height
    is_before = right <= digits.left + 1 and digits.left - right < digits.height / 2
    is_minus = is_flat and is_midway and is_before and right - left < digits.height
    return f"-{match[1]}" if is_minus else text


def with_both_ones(text: str, parts: Boxes) -> str:
    """Read two narrow digits as 11, which a recogniser runs together when they stand alone."""
    if text != "1" or len(parts) != 2:
        return text
    width, height = sizes(parts)
    are_alike = np.ptp(height) <= 1 + _TAIL * height.max() and np.ptp(width) <= 2
    return "11" if are_alike and _NARROW * height.min() > width.max() else text


class Amounts:
    """Mends the numbers of one page. `lines` gives its first readings, and is seldom called."""

    def __init__(self, lines: Callable[[], Iterable[Line]]) -> None:
        self._lines = lines

    @cached_property
    def _mark(self) -> str:
        """The decimal mark of nearly all the page's amounts, or "" if it has few or both kinds."""
        text = "\n".join(" ".join(word.text for word in line) for line in self._lines())
        marks = Counter(_AMOUNT.findall(re.sub(r"(?<=\d)(?: \.|\. )(?=\d\d\b)", ".", text)))
        for mark, count in marks.most_common(1):
            if count >= max(_SOME_AMOUNTS, _USUAL_SHARE * marks.total()):
                return str(mark)
        return ""

    def _joined(self, first: Word, second: Word, beside: Line) -> Word | None:
        """Return the amount that two words are the halves of, given the words `beside` them."""
        units, cents = _UNITS.fullmatch(first.text), _CENTS.fullmatch(second.text)
        if not (units and cents) or (units[1] and cents[1]) or _AMOUNT.search(first.text):
            return None
        mark, height = units[1] or cents[1], max(first.box.height, second.box.height)
        gap = second.box.left - first.box.right
        # Groups of digits are a telephone number or a date, and a comma may part a list.
        is_group = any(_is_digit_group(other, [first, second], height) for other in beside)
        is_room = mark or (gap < _MARK_GAP * height and not is_group and "." not in first.text)
        if not (
            is_room and gap < _FALSE_SPACE * height and self._mark and mark in ("", ".", self._mark)
        ):
            return None
        text = first.text.rstrip(".,") + self._mark + second.text.lstrip(".,")
        confidence = min(first.confidence, second.confidence, 1 if mark else _GUESSED)
        return replace(
            first, text=text, box=Rect.around([first.box, second.box]), confidence=confidence
        )

    def _with_lost_mark(self, word: Word, parts: Boxes) -> Word:
        """Put a mark into a run of digits where the ink has one, or has just the room for one."""
        match = _DIGITS.fullmatch(word.text)
        own = _parts_of(word, parts)
        if not (match and len(own)):
            return word
        (before, digits, after), (tall, marks) = match.groups(), _digits_and_marks(own)
        if len(tall) != sum(map(str.isalnum, word.text)) or any(map(str.isalpha, before + after)):
            return word
        steps = np.diff(tall[:, 0] + tall[:, 2])
        inner = [mark for mark in marks if tall[0, 2] <= mark[0] + 1 and mark[2] - 1 <= tall[-1, 0]]
        at = int(steps.argmax()) + 1
        is_wide = len(steps) == 1 or steps.max() >= _WIDE_STEP * np.delete(steps, at - 1).max()
        is_cents = len(digits) - at == 2
        if (
            len(inner) == 1
            and tall[at - 1, 2] - 1 <= inner[0][0]
            and inner[0][2] <= tall[at, 0] + 1
        ):
            mark = _shape(inner[0], tall) if is_wide else ""
        else:
            mark = self._mark if is_wide and is_cents else ""
        if not mark:
            return word
        text = before + digits[:at] + mark + digits[at:] + after
        return replace(word, text=text, confidence=min(word.confidence, _GUESSED))

    def _with_digits(self, word: Word) -> Word:
        """Replace the one letter in an amount by the digit that it looks like."""
        match = _MISREAD.fullmatch(word.text)
        if not match or sum(map(str.isalpha, match[2])) != 1 or not self._mark:
            return word
        text = match[1] + match[2].translate(_LOOKALIKES) + match[3]
        return replace(word, text=text, confidence=min(word.confidence, _GUESSED))

    def _with_true_mark(self, word: Word, parts: Boxes) -> Word:
        """Tell an amount's comma from a point by its tail, or if unsure by the page's others."""
        match = _AMOUNT.search(word.text)
        if not (match and self._mark) or match[1] == self._mark:
            return word
        own = _parts_of(word, parts)
        tall, marks = _digits_and_marks(own) if len(own) else (own, own)
        is_plain = len(marks) > 0 and word.confidence >= _SURE_MARK
        if is_plain and _shape(marks[-1], tall) != self._mark:
            return word
        start, end = match.span(1)
        return replace(word, text=word.text[:start] + self._mark + word.text[end:])

    def mended(self, words: Line, parts: Boxes) -> Line:
        """Return a line's words with their amounts whole. `parts` are the line's components."""
        result: Line = []
        for index, word in enumerate(words):
            if not any(map(str.isdecimal, word.text)):
                result.append(word)
                continue
            is_last = all(_AFTER_AMOUNT.fullmatch(other.text) for other in words[index + 1 :])
            beside = [*result[-2:-1], *words[index + 1 : index + 2]]
            if is_last and result and (whole := self._joined(result[-1], word, beside)):
                result[-1] = whole
            elif is_last:
                result.append(
                    self._with_true_mark(
                        self._with_digits(self._with_lost_mark(word, parts)), parts
                    )
                )
            else:
                result.append(self._with_lost_mark(word, parts))
        return result
