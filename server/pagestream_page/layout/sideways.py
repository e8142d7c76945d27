"""Finds blocks of lines that run up or down an upright page."""

from msgspec.structs import replace

from pagestream_page.geometry import Region, Word
from pagestream_page.layout.lines import group_runs
from pagestream_page.layout.regions import region_of

# A word of several letters that is much higher than wide runs up or down the page.
_MIN_LETTERS = 4
_MIN_ASPECT = 2
# The lines of one block are closer than this many times their own thickness.
_MAX_GAP_LINES = 1.5


def is_sideways(word: Word) -> bool:
    """Return whether a recognised word is a whole line that runs up or down the page."""
    is_tall = word.box.height > _MIN_ASPECT * word.box.width
    return is_tall and len(word.text) >= _MIN_LETTERS and not word.is_exact


def _is_next_line(lines: list[Word], word: Word) -> bool:
    last, box = lines[-1].box, word.box
    gap = max(box.left - last.right, last.left - box.right)
    return (
        gap < _MAX_GAP_LINES * max(box.width, last.width)
        and last.top < box.bottom
        and box.top < last.bottom
    )


def blocks(words: list[Word]) -> list[Region]:
    """Return a region for each run of such lines side by side. They come in reading order."""
    runs = group_runs(filter(is_sideways, words), _is_next_line)
    return [region_of("text", run) for run in runs if len(run) > 1]


def as_one_line(block: Region) -> Region:
    """Make the lines of such a block one line, so that nothing sorts them by their places."""
    return region_of("text", [replace(word, line=block.words[0].line) for word in block.words])
