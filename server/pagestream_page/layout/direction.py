"""Turns a page whose lines run down or from the right, so that it is laid out like any other."""

from enum import Enum, auto

from PIL import Image

from pagestream_page.geometry import Rect, Word
from pagestream_page.scripts import is_unspaced, runs_backward

# Chinese and Japanese characters are square, so two or more in a column are taller than this.
_COLUMN_ASPECT = 1.5


def _runs_down(word: Word) -> bool:
    is_tall = len(word.text) > 1 and word.box.height > _COLUMN_ASPECT * word.box.width
    return is_tall and is_unspaced(word.text, word.text)


class Direction(Enum):
    """Names the direction in which a page's lines run."""

    RIGHTWARD = auto()
    LEFTWARD = auto()
    DOWN = auto()

    @classmethod
    def of(cls, words: list[Word]) -> "Direction":
        """Find the direction of most of the text."""
        text = "".join(word.text for word in words)
        if sum(len(word.text) for word in words if _runs_down(word)) > len(text) / 2:
            return cls.DOWN
        return cls.LEFTWARD if runs_backward(text) else cls.RIGHTWARD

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
        if self is Direction.DOWN:
            return image.transpose(Image.Transpose.ROTATE_90)
        if self is Direction.LEFTWARD:
            return image.transpose(Image.Transpose.FLIP_LEFT_RIGHT)
        return image
