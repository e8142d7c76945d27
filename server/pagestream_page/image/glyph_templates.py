"""Finds which way up a page is, by comparing its letters with those of the fonts in PyMuPDF.

It needs no sentences, so it turns a table of figures or a form in capitals too.
"""

from functools import cache
from typing import Any

import cv2
import numpy as np
import pymupdf
from numpy.typing import NDArray

from pagestream_page.image.ink import Components, Mask

_LATIN = "abcdefghijkmnprtuvwyABCDEFGJKLMPQRTUVWY2345679?&$"
_GREEK_AND_CYRILLIC = "αβγδεζηλμπρστφψωΓΔΛΠΣΩбвгдзийклмптцчшщъыьэюяБДЗЛЦЧЯ"
_SAMPLES = {
    **dict.fromkeys(("tiro", "helv", "tibo", "hebo"), _LATIN + _GREEK_AND_CYRILLIC),
    **dict.fromkeys(("cour", "tiit"), _LATIN),
    # PyMuPDF takes what a font lacks from its Noto fonts.
    "tibi": "אבגדהחטכךלמםנסעפףצץקרשתกขคงจชดตถทนบปผพฟมยรลวสหอาเไใ",
    "cjk": "的是不了在人有我他这个们来上大为和地到以说时要就出会可也你对生能而"
    "子那得于着下自之年过发后作里"
    "のにはをたがでてとしれさあるいうかなまもすこらんっくりだきスルトンクリアイラ",
}
# Each shape is stretched to a square with this side.
_SIDE = 14
_MOST_LETTERS = 250
# A shape votes if it is this like a glyph, and by so much more than in any other way up.
_LIKE, _MARGIN = 0.75, 0.06
# The way that wins has so many times the votes of the next, and a few more.
_CLEARLY, _FEW = 2.5, 3
# With less than these the script is another, whose letters can resemble ours when turned.
_SHARE, _LIKE_ON_AVERAGE = 0.18, 0.68


def _shapes(ink: Mask, boxes: NDArray[Any]) -> NDArray[np.float32]:
    squares = [
        cv2.resize(
            ink[top:bottom, left:right] / np.float32(255),
            (_SIDE, _SIDE),
            interpolation=cv2.INTER_AREA,
        )
        for left, top, right, bottom in boxes.astype(int)
    ]
    soft = np.array([cv2.GaussianBlur(square, (3, 3), 0) for square in squares], np.float32)
    soft -= soft.mean(axis=(1, 2), keepdims=True)
    shapes: NDArray[np.float32] = soft / (np.linalg.norm(soft, axis=(1, 2), keepdims=True) + 1e-3)
    return shapes


def _slimness(boxes: NDArray[Any]) -> Any:
    return np.log((boxes[:, 3] - boxes[:, 1]) / (boxes[:, 2] - boxes[:, 0]))


def _is_letter(boxes: NDArray[Any]) -> Any:
    """A bare stroke is the same either way up."""
    return ((boxes[:, 2:] - boxes[:, :2]).max(axis=1) >= 7) & (np.abs(_slimness(boxes)) < 1.1)


@cache
def _known() -> tuple[NDArray[np.float32], Any]:
    with pymupdf.open() as document:
        page = document.new_page(width=5000, height=50 * len(_SAMPLES))
        writer = pymupdf.TextWriter(page.rect)
        for row, (font, text) in enumerate(_SAMPLES.items()):
            writer.append((5, 50 * row + 38), " ".join(text), pymupdf.Font(font), 36)
        writer.write_text(page)
        drawn = page.get_pixmap(colorspace=pymupdf.csGRAY)
    ink = np.frombuffer(drawn.samples, np.uint8).reshape(drawn.height, -1)
    ink = (ink < 150) * np.uint8(255)
    boxes = Components.of(ink).boxes
    boxes = boxes[_is_letter(boxes) & ((boxes[:, 2:] - boxes[:, :2]).max(axis=1) >= 14)]
    return _shapes(ink, boxes).reshape(len(boxes), -1), _slimness(boxes)


def rotation(ink: Mask, letters: NDArray[Any]) -> int | None:
    """Return the degrees clockwise that bring these letters upright, or None in doubt."""
    letters = letters[_is_letter(letters)]
    if len(letters := letters[:: len(letters) // _MOST_LETTERS + 1]) < _FEW:
        return None
    (known, slimness), shapes = _known(), _shapes(ink, letters)
    likeness = np.empty((4, len(shapes)))
    for turns in range(4):
        turned = np.rot90(shapes, -turns, axes=(1, 2)).reshape(len(shapes), -1)
        stretch = np.abs((-1) ** turns * _slimness(letters)[:, None] - slimness)
        likeness[turns] = (turned @ known.T - 0.2 * stretch).max(axis=1)
    second, best = np.sort(likeness, axis=0)[-2:]
    votes = np.bincount(
        likeness.argmax(axis=0)[(best > _LIKE) & (best - second > _MARGIN)], minlength=4
    )
    (runner_up, most), way = np.sort(votes)[-2:], int(votes.argmax())
    is_known = most >= _SHARE * len(shapes) and likeness[way].mean() >= _LIKE_ON_AVERAGE
    return 90 * way if is_known and most >= _CLEARLY * runner_up + _FEW else None
