"""Joins the characters that a form has one to a cell, as in an account number."""

from collections.abc import Callable, Iterator
from itertools import pairwise

from msgspec.structs import replace

from pagestream_page.geometry import Rect, Word

# The cells of a comb are narrower than a table's, and their walls end with their one row.
_MAX_CELL_EMS = 2.8
_MAX_WALL_EMS = 3.2
_MIN_CELLS = 3


def _runs(words: list[Word], continues: Callable[[Word, Word], bool]) -> Iterator[list[Word]]:
    starts = [index for index, pair in enumerate(pairwise(words), 1) if not continues(*pair)]
    for start, end in pairwise([0, *starts, len(words)] if words else []):
        yield words[start:end]


def _as_one(run: list[Word]) -> Word:
    text, box = "".join(word.text for word in run), Rect.around(word.box for word in run)
    return replace(run[0], text=text, box=box)


def joined_in_field(words: list[Word], cell_width: float) -> list[Word]:
    """Join the words of a field whose cells are so wide. An empty cell is a space."""
    runs = _runs(words, lambda before, word: word.box.left - before.box.right < cell_width)
    return list(map(_as_one, runs))


def joined_between_rules(words: list[Word], rules: list[Rect]) -> list[Word]:
    """Join the characters of each comb that is merely drawn, as in a form that was flattened."""
    walls = [rule for rule in rules if rule.height > rule.width]

    def is_in_next_cell(before: Word, word: Word) -> bool:
        if not len(before.text) == len(word.text) == 1:
            return False
        (start, baseline), (end, y) = before.box.centre, word.box.centre
        if abs(y - baseline) > word.size / 4 or not 0 < end - start < _MAX_CELL_EMS * word.size:
            return False
        beside = (w for w in walls if w.top < word.box.bottom and w.bottom > word.box.top)
        between = [wall for wall in beside if start < wall.centre[0] < end]
        # Two walls that lie far apart have an empty cell between them.
        is_one_wall = bool(between) and Rect.around(between).width < word.size * 3 / 4
        return is_one_wall and all(wall.height < _MAX_WALL_EMS * word.size for wall in between)

    runs = _runs(words, is_in_next_cell)
    return [word for run in runs for word in ([_as_one(run)] if len(run) >= _MIN_CELLS else run)]
