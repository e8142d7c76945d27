"""Turns a page whose lines run down or from the right, so that it is laid out like any other."""

import re
from collections.abc import Iterable
from enum import Enum, auto

from PIL import Image

from pagestream_page.geometry import Rect, Word
from pagestream_page.layout.words import is_unspaced

# Hebrew, Arabic and their neighbours, without the Arabic digits, which run from the left.
BACKWARD = re.compile("[\u0590-\u065f\u066d-\u06ef\u06fa-\u08ff\ufb1d-\ufdff\ufe70-\ufefc]")


def runs_backward(text: str) -> bool:
    """Return whether most of a text's letters are of a script that is written from the right."""
    return 2 * len(BACKWARD.findall(text)) > sum(map(str.isalpha, text))


def runs_down(word: Word) -> bool:
    """Return whether a word is a column of Chinese or Japanese."""
    is_tall = len(word.text) > 1 and word.box.height > 1.5 * word.box.width
    return is_tall and is_unspaced(word.text, word.text)


class Direction(Enum):
    """Says which way a page's lines run."""

    RIGHTWARD = auto()
    LEFTWARD = auto()
    DOWN = auto()

    @classmethod
    def of(cls, shown: Iterable[Word]) -> "Direction":
        """Find the way that most of the text runs."""
        texts = [(word.text, runs_down(word)) for word in shown]
        if sum(len(text) * (1 if is_down else -1) for text, is_down in texts) > 0:
            return cls.DOWN
        return cls.LEFTWARD if runs_backward("".join(t for t, _ in texts)) else cls.RIGHTWARD

    def level(self, box: Rect, paper: Rect) -> Rect:
        """Move a box of this paper to where it would be if the lines ran rightward."""
        left, top, right, bottom = box
        if self is Direction.DOWN:
            return Rect(top, paper.right - right, bottom, paper.right - left)
        if self is Direction.LEFTWARD:
            return Rect(paper.right - right, top, paper.right - left, bottom)
        return box

    def as_printed(self, box: Rect, paper: Rect) -> Rect:
        """Undo `level`, for the same paper."""
        if self is Direction.DOWN:
            return Rect(paper.right - box.bottom, box.left, paper.right - box.top, box.right)
        return self.level(box, paper)

    def level_image(self, image: Image.Image) -> Image.Image:
        """Do as `level` does, to the image of the page."""
        if self is Direction.RIGHTWARD:
            return image
        is_down = self is Direction.DOWN
        return image.transpose(
            Image.Transpose.ROTATE_90 if is_down else Image.Transpose.FLIP_LEFT_RIGHT
        )
