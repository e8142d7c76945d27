"""Judges a model's reading by its alignment with the second. Only sure print counts against it."""

import re
import statistics
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import groupby

from msgspec.structs import replace

from pagestream import reasons
from pagestream.labels import FIGURES
from pagestream.v1 import document_pb2 as pb
from pagestream_page.geometry import Recognition, Rect
from pagestream_server.document.plausibility import Doubt
from pagestream_server.document.status import leave_unchecked
from pagestream_server.document.verify import differences, disputes, marks
from pagestream_server.document.verify.align import Alignment, Printed, Token, Written
from pagestream_server.document.verify.readings import in_pixels
from pagestream_server.document.verify.rows import rows_of, without_furniture

# The confidence of a word, and of its line, from which its print is sure.
_SURE_WORD = 0.8
_SURE_LINE = 0.7
# A recogniser is fairly sure of the letters of its own script that another script's look like.
_SURE_IF_FOREIGN = 0.92
# In letters: what it takes to tell one page from another, whatever else is on them.
_ENOUGH = 30
# In letters: what it takes to count as a line that is missing, and as one that is invented.
_MISSING = 10
_INVENTED = 15
# Of the sure letters: another page has fewer by chance, and a sample of the right one has more.
_BY_CHANCE = 0.4
_CONFIRMED = 0.85
# A page counts as checked if the second reader has this share of the model's letters.
_VOUCHED_FOR = 0.5
# A text with under this share of the letters that the print has room for is not the page's.
_FAR_TOO_SHORT = 0.2
# A picture that covers this share of the page is the tint or the desk behind its text.
_BACKGROUND = 0.8
# A refusal of a page whose print cannot be read, such as handwriting, shows only by its words.
_REFUSAL = re.compile(
    r"\bI(?: can ?not| can.t| won.t|(?: am|.m) (?:not able|unable) to) (?:\w+ )?"
    r"(?:assist|comply|extract|fulfill?|help|process|provide|read|transcribe)\b"
)
_LONGEST_REFUSAL = 500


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


def _missing(page: pb.Page, sure: list[Printed]) -> int:
    """How many printed rows the model lacks. A table's row is many lines, side by side."""

    def lost(row: list[Printed]) -> int:
        return _letters(word for word in row if 2 * word.placed < len(word.letters))

    return sum(lost(row) >= _MISSING for row in without_furniture(rows_of(sure), page.height))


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


def _likeness(words: Sequence[Token]) -> float:
    """Return the share of the words' letters that the other reading has in their place."""
    return sum(word.same for word in words) / max(_letters(words), 1)


def _is_another_text(
    page: pb.Page, both: Alignment, found: Recognition, sure: list[Printed]
) -> bool:
    """Return whether the model's text has nothing to do with the page's print."""
    prose = [word for word in both.written if not word.is_maths]
    if max(_agreement(sure), _agreement(prose)) >= _BY_CHANCE:
        return False
    if _letters(sure) >= _ENOUGH:
        return True
    # With little sure print, the text must be at odds with all the ink that there is.
    if any(block.label in FIGURES for block in page.blocks) or _likeness(prose) >= _VOUCHED_FOR:
        return False
    unread = _room(Rect(0, 0, page.width, page.height), both, replace(found, pictures=[]))
    is_all_read = not found.pictures and _letters(sure) > unread
    is_unlike = is_all_read and _likeness(sure) < _VOUCHED_FOR and len(prose) == len(both.written)
    return is_unlike or _letters(both.written) < _FAR_TOO_SHORT * unread


def _is_refusal(page: pb.Page, both: Alignment) -> bool:
    text = " ".join(block.text for block in page.blocks)
    is_printed = _likeness(both.written) >= _VOUCHED_FOR
    return len(text) <= _LONGEST_REFUSAL and not is_printed and bool(_REFUSAL.search(text))


def _doubt(page: pb.Page, both: Alignment, found: Recognition, sure: list[Printed]) -> Doubt | None:
    if _is_refusal(page, both):
        return Doubt(reasons.MISMATCH, "the model refused to read it")
    if _is_another_text(page, both, found, sure):
        return Doubt(
            reasons.MISMATCH, "the text is not what the page says, and may be another page's"
        )
    if count := _missing(page, sure):
        return Doubt("missing", f"the text lacks {count} of the lines that the second reader found")
    if sure and (count := _invented(page, both, found)):
        return Doubt("invented", f"the second reader finds no print for {count} of its passages")
    return None


def _vouches_for(page: pb.Page, both: Alignment, found: Recognition) -> bool:
    """Return whether the second reader made out enough for its silence to count as a check."""
    words = (word for word in both.written if page.blocks[word.block].label not in FIGURES)
    if prose := [word for word in words if word.letters and not word.is_maths]:
        return _likeness(prose) >= _VOUCHED_FOR
    # A picture in which neither reader finds any text.
    return not (_letters(both.written) or found.lines or found.unread)


def verify(page: pb.Page, found: Recognition) -> None:
    """Flag a page whose text the second reading contradicts, mark its doubts, and box its words.

    A page that is flagged already keeps its status and its reason.
    """
    both = Alignment(page.blocks, found.lines)
    # What the model keeps as a picture, or writes as LaTeX, need not match the print.
    apart = (b.box for b in page.blocks if b.label in FIGURES or b.label == "equation")
    pictures = (p for p in found.pictures if p.area < _BACKGROUND * page.width * page.height)
    sure = _sure(both, [*pictures, *(in_pixels(b, page.width, page.height) for b in apart)])
    doubt = _doubt(page, both, found, sure)
    if not (doubt and doubt.reason == reasons.MISMATCH):
        marks.mark(page, both.written, differences.find(page, both, sure))
    if not doubt and (detail := disputes.describe(page)):
        doubt = Doubt(reasons.DISPUTED, detail)
    if doubt or _vouches_for(page, both, found):
        page.check = pb.PAGE_CHECK_FULL
    else:
        cause = "the second reader can make out too little of its print"
        leave_unchecked(page, reasons.ILLEGIBLE, cause)
    if doubt and page.status == pb.PAGE_STATUS_OK:
        page.status, (page.reason, page.detail) = pb.PAGE_STATUS_SUSPECT, doubt
