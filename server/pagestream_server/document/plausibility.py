"""Checks whether a reading that came to its end can be what the page says, for any engine."""

import re
import statistics
import zlib
from collections.abc import Container, Iterable, Sequence
from math import log
from typing import NamedTuple

from pagestream.labels import FIGURES
from pagestream.v1.document_pb2 import Block, Page
from pagestream_page.geometry import Recognition, Rect
from pagestream_page.models import package_of
from pagestream_page.results import GlyphStatistics
from pagestream_page.scripts import UNSPACED

# A figure with this many letters in it holds text, and a reading with under this share missed it.
_SOME_PRINT, _READ_SHARE = 40, 0.2
# Text of this many bytes or more deflates to over a third, and a dense table to over a fifth.
_ENOUGH_BYTES, _TEXT_DEFLATED, _TABLE_DEFLATED = 200, 0.25, 0.1
# The mean probability of a reading's tokens. Poor faxes give over 0.85.
_SURE = 0.7
# The share of a page's words that the recogniser expects to be wrong. On real receipts, all that
# have under 80% of their words right are above this, and none with over 90% is.
_WRONG_SHARE = 0.14
# One or two doubtful words do not make a short page bad.
_FEW_WRONG = 2
# Unread ink is a line of print if it is this many times as long as it is thick.
_LINE_ASPECT = 4
# A sideways line is longer than this share of the page, unlike the strokes of a scanner's edge.
_SIDEWAYS_SHARE = 0.06
_LATIN = re.compile(r"[A-Za-z\u00c0-\u024f]")
_UNSPACED = re.compile(f"[{UNSPACED}\uac00-\ud7af]")


class Doubt(NamedTuple):
    """Says why a page is suspect, with a stable `reason` and a `detail` for people."""

    reason: str
    detail: str


_ORIENTATION = Doubt(
    "orientation", "its print is sideways or upside down; turn it, or scan it again"
)
_MIRRORED = Doubt("mirrored", "its print is mirrored, as on the back of a thin sheet")
_PICTURE = Doubt("picture", "the model took its print for a picture, and read little or none of it")
_REPETITIVE = Doubt("repetitive", "it was read again, but the new text mostly repeats itself")
_UNSURE = Doubt("unsure", "it was read again, but the model was guessing")
_POOR_PRINT = Doubt(
    "unsure", "its print is poor, and many of its words may be wrong; check the doubtful ones"
)
_SCRIPT = Doubt(
    "script",
    "the recogniser cannot read most of its print, which may be in another script, turned or "
    "handwritten; check the language and the rotation",
)


def of_language(missing: str) -> Doubt:
    """Return the doubt about a page whose language is not installed."""
    return Doubt(
        "language",
        f"it seems to be in the language {missing}, whose letters the server cannot all read; "
        f"install {package_of(missing)} there, restart the server, and read it again",
    )


def _is_unsure(page: Page) -> bool:
    """Return whether the recogniser's confidence suggests that many words of a page are wrong."""
    lines = (line for line in page.lines if page.blocks[line.block].label not in FIGURES)
    words = [word for line in lines for word in line.words if any(map(str.isalnum, word.text))]
    wrong = sum(1 - word.confidence for word in words)
    return wrong > max(_WRONG_SHARE * len(words), _FEW_WRONG)


def unread_print(page: Page, found: Recognition) -> list[Rect]:
    """Return the lines and the table cells that the recogniser left unread, from 0 to 1.

    A figure shows its own small print, and outside a table a lone mark is likely to be dirt, so
    neither counts.
    """

    def is_in(line: Rect, labels: Container[str]) -> bool:
        x, y = line.centre[0] / page.width, line.centre[1] / page.height
        boxes = (block.box for block in page.blocks if block.label in labels)
        return any(box.left < x < box.right and box.top < y < box.bottom for box in boxes)

    def is_a_line(line: Rect) -> bool:
        is_sideways = line.height > max(_LINE_ASPECT * line.width, _SIDEWAYS_SHARE * page.height)
        return is_sideways or line.width > _LINE_ASPECT * line.height

    return [
        Rect(*(edge / side for edge, side in zip(line, (page.width, page.height) * 2, strict=True)))
        for line in found.unread
        if is_in(line, ["table"]) or (is_a_line(line) and not is_in(line, FIGURES))
    ]


def of_unread(count: int) -> Doubt:
    """Return the doubt about a page with so many places whose print was not read."""
    places = "one place" if count == 1 else f"{count} places"
    return Doubt("unread", f"the recogniser made little or nothing of its print in {places}")


def against_recognition(page: Page, found: Recognition, unread: Sequence[Rect]) -> Doubt | None:
    """Return a doubt if the recogniser left print `unread` or guessed much, or else None."""
    if found.missing_language:
        return of_language(found.missing_language)
    if not unread:
        return _POOR_PRINT if _is_unsure(page) else None
    read = sum(word.box.width for line in found.lines for word in line) / page.width
    return _SCRIPT if 2 * sum(line.width for line in unread) > read else of_unread(len(unread))


def against_print(blocks: Sequence[Block], glyphs: GlyphStatistics) -> Doubt | None:
    """Return a doubt if the shapes of the page's print contradict its reading, or else None."""
    text = "".join(block.text for block in blocks)
    letters = sum(map(str.isalpha, text))
    # Other scripts may run down the page, or hang, when they are upright.
    is_upside_down = glyphs.hangs and 2 * len(_LATIN.findall(text)) >= letters
    is_sideways = glyphs.sideways and 2 * len(_UNSPACED.findall(text)) <= letters
    if glyphs.mirrored:
        return _MIRRORED
    is_picture = any(block.label in FIGURES for block in blocks) and glyphs.letters >= _SOME_PRINT
    if (
        is_picture
        and not glyphs.rotation
        and sum(map(str.isalnum, text)) < _READ_SHARE * glyphs.letters
    ):
        return _PICTURE
    return _ORIENTATION if glyphs.rotation or is_upside_down or is_sideways else None


def _repeats(blocks: Iterable[Block], least: float) -> bool:
    # Leaders and rules do repeat.
    data = re.sub(r"[\W_]+", " ", " ".join(block.text for block in blocks)).encode()
    return len(data) >= _ENOUGH_BYTES and len(zlib.compress(data)) < least * len(data)


def against_retry(blocks: Sequence[Block], logprobs: Sequence[tuple[int, float]]) -> Doubt | None:
    """Return a doubt if a retry's text is repetitive or the model was unsure, or else None.

    A retry's settings forbid a loop, so a model that cannot read the page only disguises one.
    """
    prose = [block for block in blocks if not block.rows]
    if _repeats(prose, _TEXT_DEFLATED) or any(
        _repeats([block], _TABLE_DEFLATED if block.rows else _TEXT_DEFLATED) for block in blocks
    ):
        return _REPETITIVE
    if logprobs and statistics.fmean(logprob for _, logprob in logprobs) < log(_SURE):
        return _UNSURE
    return None
