"""Puts Hebrew and Arabic into logical order, since a recogniser reads them from the left."""

from itertools import groupby

from msgspec.structs import replace

from pagestream_page.geometry import Line
from pagestream_page.scripts import BACKWARD, logical_order


def in_reading_order(words: Line) -> Line:
    """Reorder the words of a line, and their letters, which are given from left to right."""
    if not any(BACKWARD.search(word.text) for word in words):
        return words
    text = " ".join(word.text for word in words)
    owners = [index for index, word in enumerate(words) for _ in f"{word.text} "]
    result = []
    for is_space, run in groupby(logical_order(text), lambda at: text[at] == " "):
        if not is_space:
            places = list(run)
            result.append(
                replace(words[owners[places[0]]], text="".join(text[at] for at in places))
            )
    return result
