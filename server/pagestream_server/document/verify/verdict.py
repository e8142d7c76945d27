"""Judges a model's reading by its alignment with the second. Only sure print counts against it."""

import statistics
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import groupby

from pagestream.labels import FIGURES
from pagestream.v1 import document_pb2 as pb
from pagestream_page.geometry import Recognition, Rect
from pagestream_server.document.plausibility import Doubt
from pagestream_server.document.verify import marks
from pagestream_server.document.verify.align import Alignment, Printed, Token, Written
from pagestream_server.document.verify.readings import in_pixels

MISMATCH = "mismatch"
# The confidence of a word and of its line. A recogniser is fairly sure of another script's twins.
_SURE_WORD, _SURE_LINE, _SURE_IF_FOREIGN = 0.8, 0.7, 0.92
# In letters: what it takes to tell one page from another, and to count as a line.
_ENOUGH, _MISSING, _INVENTED = 30, 10, 15
# Of the sure letters: another page has fewer by chance, and a sample of the right one has more.
_BY_CHANCE, _CONFIRMED = 0.4, 0.85
# Models may leave out running heads and page numbers, which lie this near the top or the bottom.
_MARGIN = 0.15


def _letters(tokens: Iterable[Token]) -> int:
    return sum(len(token.letters) for token in tokens)


def _scripts(tokens: Iterable[Token]) -> Counter[str]:
    letters = Counter(c for token in tokens for c in token.letters if c.isalpha())
    scripts: Counter[str] = Counter()
    for letter, count in letters.items():
        scripts[unicodedata.name(letter, "").partition(" ")[0]] += count
    return scripts


def _holds(box: Rect, word: Printed) -> bool:
    x, y = word.word.box.centre
    return box.left <= x <= box.right and box.top <= y <= box.bottom


def _sure(both: Alignment, pictures: Sequence[Rect]) -> list[Printed]:
    printed = _scripts(word for line in both.lines for word in line)
    written = _scripts(word for word in both.written if not word.is_maths)
    is_foreign = any(count >= _MISSING and not printed[name] for name, count in written.items())
    sure = []
    for line in filter(_letters, both.lines):
        mean = statistics.fmean([w.word.confidence for w in line], [len(w.letters) for w in line])
        if mean >= (_SURE_IF_FOREIGN if is_foreign else _SURE_LINE):
            sure += [word for word in line if word.word.confidence >= _SURE_WORD and word.letters]
    return [word for word in sure if not any(_holds(box, word) for box in pictures)]


def _agreement(words: Sequence[Token]) -> float:
    return _letters(w for w in words if w.same == len(w.letters)) / max(_letters(words), 1)


def confirms(page: pb.Page, sample: Recognition) -> bool:
    """Return whether a few lines of a page, if they can be read at all, are in the model's text."""
    sure = _sure(Alignment(page.blocks, sample.lines), sample.pictures)
    return _letters(sure) < _ENOUGH or _agreement(sure) >= _CONFIRMED


def _missing(page: pb.Page, both: Alignment, sure: list[Printed]) -> int:
    """How many printed rows the model lacks. A table's row is many lines, side by side."""
    rows: list[list[Printed]] = []
    for word in sorted(sure, key=lambda word: word.word.box.centre[1]):
        if rows and word.word.box.centre[1] < rows[-1][0].word.box.bottom:
            rows[-1].append(word)
        else:
            rows.append([word])

    def is_furniture(at: int) -> bool:
        box = Rect.around(word.word.box for word in rows[at])
        others = [row[0].word.box for row in rows if row is not rows[at]]
        gap = min((max(b.top - box.bottom, box.top - b.bottom) for b in others), default=0)
        is_outer = at in (0, len(rows) - 1)
        return (
            is_outer
            and gap > 0.8 * box.height
            and not (_MARGIN < box.centre[1] / page.height < 1 - _MARGIN)
        )

    def lost(row: list[Printed]) -> int:
        return _letters(word for word in row if 2 * word.placed < len(word.letters))

    return sum(lost(row) >= _MISSING and not is_furniture(at) for at, row in enumerate(rows))


def _room(zone: Rect, both: Alignment, found: Recognition) -> float:
    """How many letters could stand in the ink there that the second reading leaves unread."""
    if any(zone.overlap(box) > 0.1 * min(zone.area, box.area) for box in found.pictures):
        return float("inf")
    words = (word for line in both.lines for word in line if word.letters)
    left_over = (word for word in words if not word.same and _holds(zone, word))
    rows = [*found.unread, *(row for row in found.dismissed if row.width > 2 * row.height)]
    rows = [row for row in rows if zone.overlap(row)]
    rows += [word.word.box for word in left_over if word.word.confidence < _SURE_WORD]
    return sum(2.5 * row.width / max(row.height, 1) for row in rows)


def _invented(page: pb.Page, both: Alignment, found: Recognition) -> int:
    """How many runs of the model's words are not on the page."""

    def is_alone(word: Written) -> tuple[int, bool]:
        return word.block, not word.is_maths and 2 * word.same < len(word.letters)

    count = 0
    for (index, alone), run in groupby((w for w in both.written if w.letters), is_alone):
        block, length = page.blocks[index], _letters(run)
        if alone and length >= _INVENTED and block.label not in FIGURES:
            box = block.box if block.HasField("box") else pb.Box(right=1, bottom=1)
            count += length > 2 * _room(in_pixels(box, page.width, page.height), both, found)
    return count


def _doubt(page: pb.Page, both: Alignment, found: Recognition, sure: list[Printed]) -> Doubt | None:
    prose = [word for word in both.written if not word.is_maths]
    if _letters(sure) >= _ENOUGH and max(_agreement(sure), _agreement(prose)) < _BY_CHANCE:
        return Doubt(MISMATCH, "the text is not what the page says, and may be another page's")
    if count := _missing(page, both, sure):
        return Doubt("missing", f"the text lacks {count} of the lines that the second reader found")
    if _letters(sure) >= _ENOUGH and (count := _invented(page, both, found)):
        return Doubt("invented", f"the second reader finds no print for {count} of its passages")
    return None


def verify(page: pb.Page, found: Recognition) -> None:
    """Flag a page whose text the second reading contradicts, mark its doubts, and box its words."""
    both = Alignment(page.blocks, found.lines)
    # What the model keeps as a picture, or writes as LaTeX, need not match the print.
    apart = (b.box for b in page.blocks if b.label in FIGURES or b.label == "equation")
    sure = _sure(both, [*found.pictures, *(in_pixels(b, page.width, page.height) for b in apart)])
    if sure:
        page.check = pb.PAGE_CHECK_FULL
    if doubt := _doubt(page, both, found, sure):
        page.status, (page.reason, page.detail) = pb.PAGE_STATUS_SUSPECT, doubt
    if page.reason != MISMATCH:
        marks.mark(page, both.written)
