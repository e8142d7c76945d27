"""Cuts the image of a text line out of its page, as black on white."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from pagestream_page.geometry import Rect
from pagestream_page.image.ink import Grey, Ink, crop, kernel, resized
from pagestream_page.ocr.text_lines import TextLine

# As shares of the ink's height: the paper that is put above and below it, and at its ends.
_MARGIN = 0.21
_END_MARGIN = 0.04
# As a share of their height: the paper that is put between characters that are moved together.
_LETTER_GAP = 0.08
# All but this palest share of a line's ink is made black, which mends faded and broken letters.
_PALE_SHARE = 0.25
# PP-OCR reads the lines that were detected, and does better with their shades of grey.
_PALE_SHARE_IF_DETECTED = 0.8
# The kinds of ink in a line's box.
_OTHER, _OWN = 1, 2


@dataclass(frozen=True)
class LineImage:
    """Holds the pixels of a line with its margins, and where their corner lies on the page."""

    pixels: Grey
    left: float = 0
    top: float = 0

    @property
    def aspect(self) -> float:
        """The width over the height, which a recogniser's time goes with."""
        return int(self.pixels.shape[1]) / len(self.pixels)

    def widened(self, share: float) -> "LineImage":
        """Return the image with this share of its height more paper at each end."""
        more = round(share * len(self.pixels))
        pixels = cv2.copyMakeBorder(self.pixels, 0, 0, more, more, cv2.BORDER_CONSTANT, value=255)
        return LineImage(np.asarray(pixels), self.left - more, self.top)

    def heightened(self, share: float) -> "LineImage":
        """Return the image with this share of its height more paper above and below."""
        more = round(share * len(self.pixels))
        pixels = cv2.copyMakeBorder(self.pixels, more, more, 0, 0, cv2.BORDER_CONSTANT, value=255)
        return LineImage(np.asarray(pixels), self.left, self.top - more)

    def between(self, left: float, right: float) -> "LineImage":
        """Return the part of the line between two places on the page."""
        start = min(max(round(left - self.left), 0), self.pixels.shape[1] - 1)
        end = max(round(right - self.left), start + 1)
        return LineImage(self.pixels[:, start:end], self.left + start, self.top)


def _black_on_white(darkness: Any, own: Any, pale_share: float) -> Grey:
    """Stretch the distances from the paper, so that most of the pixels in `own` are black."""
    counts = cv2.calcHist([darkness], [0], own, [256], [0, 256]).cumsum()
    black = max(int(counts.searchsorted(pale_share * counts[-1])), 1)
    return np.asarray(cv2.addWeighted(darkness, -255 / black, darkness, 0, 255))


def _with_margins(pixels: Grey, left: float, top: float) -> LineImage:
    above, beside = (max(round(share * len(pixels)), 1) for share in (_MARGIN, _END_MARGIN))
    framed = cv2.copyMakeBorder(
        pixels, above, above, beside, beside, cv2.BORDER_CONSTANT, value=255
    )
    return LineImage(np.asarray(framed), left - beside, top - above)


def _as_capital(ink: Ink, initial: Rect, line: TextLine) -> Grey:
    """Return a drop capital as small as a line's own, in an image as high as the line's."""
    rows, _ = crop(line.box, 1)
    height = max(round(np.median(line.parts[:, 3])) - rows.start, 1)
    letter = _black_on_white(ink.contrast[crop(initial)], ink.mask[crop(initial)], _PALE_SHARE)
    letter = resized(letter, initial.width * height / initial.height, height)
    below = max(len(ink.grey[rows]) - height, 0)
    padded = np.pad(letter, ((0, below), (0, round(_LETTER_GAP * height))), constant_values=255)
    return padded[: len(ink.grey[rows])]


def from_components(
    ink: Ink, line: TextLine, is_text: NDArray[np.bool_], turns: int = 0
) -> LineImage:
    """Cut a line out without the tips of its neighbours, and turn it by quarters anticlockwise.

    `is_text` tells for each label of the page's components whether it is in some line.
    """
    place = rows, columns = crop(line.box, 1)
    grey, paper = ink.grey[place], ink.paper[place]
    kinds = is_text.astype(np.uint8)
    kinds[line.components + 1] = _OWN
    kind = kinds.take(ink.components.labels[place])
    own, other = (kind == _OWN).view(np.uint8), (kind == _OTHER).view(np.uint8)
    is_light = cv2.mean(grey, own)[0] > cv2.mean(paper, own)[0]
    darkness = cv2.subtract(grey, paper) if is_light else cv2.subtract(paper, grey)
    if other.any():
        darkness[cv2.dilate(other, kernel(3, 3)) > own] = 0
    pixels, left = np.rot90(_black_on_white(darkness, own, _PALE_SHARE), turns), columns.start
    if line.initial:
        initial = _as_capital(ink, line.initial, line)
        pixels, left = np.hstack([initial, pixels]), left - initial.shape[1]
    return _with_margins(pixels, left, rows.start)


def from_characters(ink: Ink, characters: Sequence[Rect]) -> LineImage:
    """Cut out characters that stand far apart, and set them side by side as a word."""
    whole = Rect.around(characters)
    gap = round(_LETTER_GAP * whole.height)

    def packed(image: Grey) -> Grey:
        places = (crop(box._replace(top=whole.top, bottom=whole.bottom), 1) for box in characters)
        return np.hstack([np.pad(image[place], ((0, 0), (0, gap))) for place in places])

    pixels = _black_on_white(packed(ink.contrast), packed(ink.mask), _PALE_SHARE)
    return _with_margins(pixels, whole.left, whole.top)


def from_outline(
    ink: Ink, outline: cv2.typing.RotatedRect, is_foreign: NDArray[np.bool_]
) -> LineImage:
    """Cut out and level what a detector has outlined, whether or not it passed for ink.

    `is_foreign` tells for each label of the page's components whether it is to be painted out.
    """
    (x, y), (width, height), angle = outline
    left, top, across, down = cv2.boundingRect(cv2.boxPoints(outline))
    place = rows, columns = crop(Rect(left, top, left + across, top + down), 2)
    foreign = cv2.dilate(is_foreign[ink.components.labels[place]].view(np.uint8), kernel(5, 5))
    around = np.where(foreign > 0, ink.paper[place], ink.grey[place])
    size, centre = (
        (max(round(width), 1), max(round(height), 1)),
        (x - columns.start, y - rows.start),
    )
    matrix = cv2.getRotationMatrix2D(centre, angle, 1)
    matrix[:, 2] += np.array(size) / 2 - centre
    grey = cv2.warpAffine(around, matrix, size, borderMode=cv2.BORDER_REPLICATE)
    _, light = cv2.threshold(grey, 0, 255, cv2.THRESH_OTSU)
    # The paper is what most of the rim is.
    if light[[0, -1]].mean() < 128:
        grey, light = cv2.bitwise_not(grey), cv2.bitwise_not(light)
    darkness = cv2.subtract(np.full_like(grey, cv2.mean(grey, light)[0]), grey)
    pixels = _black_on_white(darkness, cv2.bitwise_not(light), _PALE_SHARE_IF_DETECTED)
    return LineImage(pixels, x - size[0] / 2, y - size[1] / 2)
