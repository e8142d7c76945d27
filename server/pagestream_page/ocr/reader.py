"""Reads a page line by line. Every row of letters is tried, whether or not a detector saw it."""

import re
from collections.abc import Callable, Sequence

import cv2
import numpy as np
from msgspec.structs import replace

from pagestream_engine.protocol import Window
from pagestream_page.geometry import Recognition, Rect, Word
from pagestream_page.ocr import rows, tiles, typography
from pagestream_page.ocr.recognizer import Grey, Recognizer, confidence
from pagestream_page.ocr.rows import Row
from pagestream_page.ocr.sheet import Boxes, Sheet, around, crop_slices, kernel
from pagestream_page.scripts import RAISED

# Of a line's height: the paper that is put around it.
_MARGIN = 0.12
# A line that is less sure than this may be a part of a picture. A long one is surer of being print.
_SURE, _SURE_IF_SHORT = 0.5, 0.85
_SHORT = 4
_SURE_IF_TURNED = _SURE_IF_RAISED = 0.75
# A line is less than so many times as high as its tallest blot.
_STACKED = 2.1
# So many blots side by side are print, even if nothing can be made of them.
_SOME_LETTERS = 6
# The share of a page's height that a sample has: about five lines.
_SAMPLE = 0.1


def _characters(words: Sequence[Word]) -> int:
    return sum(letter.isalnum() for word in words for letter in word.text)


def _has_a_word(words: Sequence[Word]) -> bool:
    return any(len(set(word.text)) >= _SHORT for word in words)


def _fitted(words: list[Word], parts: Boxes) -> list[Word]:
    """Recognisers place words roughly, so each takes the box of the blots nearest to it."""
    middles = (parts[:, 0] + parts[:, 2])[:, None] / 2
    left, _, right, _ = np.array([word.box for word in words]).T
    nearest = np.maximum(left - middles, middles - right).argmin(axis=1)
    return [
        replace(word, box=around(own)) if len(own := parts[nearest == at]) else word
        for at, word in enumerate(words)
    ]


def _attach(words: list[Word], raised: Word) -> None:
    """It goes at the end of the word before it, or before the stops that follow it."""
    at = max((at for at, word in enumerate(words) if word.box.left < raised.box.left), default=0)
    word = words[at]
    end = len(re.sub(r"\W+$", "", word.text) if word.box.right > raised.box.right else word.text)
    text = word.text[:end] + raised.text.translate(RAISED) + word.text[end:]
    words[at] = replace(word, text=text, box=Rect.around([word.box, raised.box]))


class _Reader:
    def __init__(self, sheet: Sheet, recognizer: Recognizer, language: str) -> None:
        self._sheet, self._recognizer, self._language = sheet, recognizer, language
        # By label, so the first is the paper.
        self._is_in_a_row = np.zeros(len(sheet.blots) + 1, bool)
        self._turned: dict[Row, list[Word]] = {}

    def _take(self, row: Row) -> Row:
        self._is_in_a_row[row.blots + 1] = True
        return row

    def find(self, letter_height: float | None) -> list[Row]:
        sheet, found = self._sheet, []
        if letter_height:
            for box in tiles.find_lines(sheet, self._recognizer, self._language, letter_height):
                inside = sheet.inside(box)
                if len(own := inside[~self._is_in_a_row[inside + 1]]):
                    parts = sheet.blots[own]
                    parts[:, 1::2] = parts[:, 1::2].clip(round(box.top), round(box.bottom))
                    # A detector can take a column of digits for one line that runs down.
                    if (row := Row(own, parts)).box.height < _STACKED * (
                        parts[:, 3] - parts[:, 1]
                    ).max():
                        found.append(self._take(row))
        rest = [self._take(row) for row in rows.find(sheet, ~self._is_in_a_row[1:])]
        for stack in rows.stacks(rest, sheet.size):
            # Or it is a column of a table.
            if confidence(words := self._down(line := rows.joined(stack))) >= _SURE_IF_TURNED:
                self._turned[line] = words
                rest = [*(row for row in rest if row not in stack), line]
        return rows.in_order(found + rest)

    def _is_on_clean_paper(self, row: Row) -> bool:
        near = self._sheet.labels[crop_slices(row.box, self._sheet.size)]
        clutter = np.count_nonzero(~self._is_in_a_row[near[near > 0]])
        return bool(clutter < 0.1 * self._sheet.areas[row.blots].sum())

    def is_unread_print(self, row: Row, words: list[Word]) -> bool:
        """Of a script that it does not know, a recogniser is unsure, or reads only the stops."""
        width, height = (row.parts[:, 2:] - row.parts[:, :2]).T
        letters, box = width[height > 0.35 * row.box.height], row.box
        # Of a single rare word it is often unsure, and right.
        is_sure = confidence(words) >= _SURE or len(letters) < 2 * _SOME_LETTERS
        if is_sure and _characters(words) >= 0.5 * letters.sum() / box.height:
            return False
        is_a_line = len(letters) >= _SOME_LETTERS and letters.sum() > 4 * box.height
        is_lost = not words and 0.9 < box.height / self._sheet.size < 2
        return bool((is_a_line or is_lost) and self._is_on_clean_paper(row))

    def _is_dirt(self, row: Row, words: list[Word]) -> bool:
        """An unsure reading stands only if it is of print, or of a letter's size on clean paper."""
        sheet, box = self._sheet, row.box
        is_short = _characters(words) < _SHORT
        height, width = sheet.grey.shape
        at_edge = min(box.left, box.top, width - box.right, height - box.bottom) < sheet.size
        if is_short and at_edge and min(height, width) > 20 * sheet.size:
            return True
        if confidence(words) >= (_SURE_IF_SHORT if is_short else _SURE):
            return False
        is_print = 0.7 < box.height / sheet.size < 2.5 or self.is_unread_print(row, words)
        return not (_characters(words) and is_print and self._is_on_clean_paper(row))

    def _cut_out(self, row: Row, margin: int) -> Grey:
        """Dark on light, whichever way it is printed, and without the tips of other lines."""
        place = crop_slices(row.box, 1)
        line, labels = self._sheet.grey[place].copy(), self._sheet.labels[place]
        is_own = np.zeros_like(self._is_in_a_row)
        is_own[row.blots + 1] = True
        own, other = is_own[labels], (self._is_in_a_row & ~is_own)[labels]
        paper = np.median(self._sheet.paper[place][::4, ::4]).astype(np.uint8)
        line[cv2.dilate(other.view(np.uint8), kernel(3, 3)) > own] = paper
        padded = np.pad(line, margin - 1, constant_values=paper)
        return ~padded if own.any() and line[own].mean() > paper else padded

    def _across(self, row: Row) -> list[Word]:
        box = row.box
        margin = max(round(_MARGIN * box.height), 2)
        words = [
            replace(word, box=word.box.moved(box.left - margin, box.top - margin))
            for word in self._recognizer.read_line(self._cut_out(row, margin), self._language)
        ]
        return _fitted(words, row.parts) if words else []

    def _with_superscripts(self, row: Row) -> list[Word]:
        """Read with their line, raised figures come out as degree signs, quotes or plain digits."""
        raised, rest = [], np.ones(len(row.blots), bool)
        for run in typography.superscripts(row):
            words = self._across(run)
            text = "".join(word.text for word in words)
            is_number = re.fullmatch("-?[0-9]+", text) and len(text) == len(run.blots)
            if is_number and confidence(words) >= _SURE_IF_RAISED:
                raised.append(Word(text, run.box, confidence(words)))
                rest &= ~np.isin(row.blots, run.blots)
        words = self._across(Row(row.blots[rest], row.parts[rest]))
        for number in raised if words else ():
            _attach(words, number)
        return words

    def _down(self, row: Row) -> list[Word]:
        """As on the axis of a chart, or the spine of a preprint. The line is one word."""
        image = self._cut_out(row, max(round(_MARGIN * row.box.width), 2))
        ways = (self._recognizer.read_line(np.rot90(image, n), self._language) for n in (1, 3))
        # Rotated digits and bars make sure readings too.
        words = max((way for way in ways if _has_a_word(way)), key=confidence, default=[])
        return [Word(" ".join(w.text for w in words), row.box, confidence(words))] if words else []

    def read(self, row: Row) -> list[Word]:
        if row in self._turned:
            return self._turned[row]
        words = self._with_superscripts(row)
        if self._is_dirt(row, words):
            return []
        monospaced = typography.is_monospaced(row)
        return [replace(word, monospaced=True) for word in words] if monospaced else words


def _busiest_band(grey: Grey) -> Grey:
    """The band across the page that has the most edges, which is where its print is."""
    busy = np.abs(np.diff(grey[:, ::2].astype(np.int16))).sum(axis=1)
    height = max(round(_SAMPLE * len(grey)), 1)
    top = int(np.convolve(busy, np.ones(height, np.int64), "valid").argmax())
    return grey[top : top + height]


def read_page(
    path: str, recognizer: Recognizer, window: Window, on_line: Callable[[list[Word]], None]
) -> Recognition:
    """Recognise the words, rules and pictures of the page image at `path`, or of a sample of it.

    `on_line` gets each line as it is read, and an empty one for each that came to nothing.
    """
    grey = np.asarray(cv2.imread(path, cv2.IMREAD_GRAYSCALE), np.uint8)
    sheet = Sheet.of(_busiest_band(grey) if window.sample else grey)
    reader, heights = _Reader(sheet, recognizer, window.language), recognizer.letter_heights
    lines, unread, dismissed = [], [], []
    for row in reader.find(heights[window.retry % len(heights)]):
        if window.sample and (row.box.top < 2 or row.box.bottom > len(sheet.grey) - 2):
            continue
        on_line(words := reader.read(row))
        if words:
            lines.append(words)
        if reader.is_unread_print(row, words):
            unread.append(row.box)
        elif not words:
            dismissed.append(row.box)
    sure = (word.box for line in lines if confidence(line) >= _SURE for word in line)
    return Recognition(lines, sheet.rules, sheet.pictures([*sure, *unread]), unread, dismissed)
