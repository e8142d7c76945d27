"""Spells a line of a text layer as it is read, from its letters as they are drawn."""

import math
import re
import unicodedata
from collections.abc import Sequence
from itertools import groupby, pairwise
from typing import Any

from pagestream_page.scripts import BACKWARD, RAISED

# One of PyMuPDF's characters, with its span under "span".
Letter = dict[str, Any]

# A letter that is drawn again within this distance only looks bold.
_DOUBLE_EMS = 0.12
# A superscript or a subscript is smaller than its base, and off its baseline.
_SCRIPT_SIZE_RATIO = 0.9
_SUPERSCRIPT_EMS = 0.2
_SUBSCRIPT_EMS = 0.08
# A vowel mark, or the rest of a ligature, takes no room.
_NO_WIDTH_POINTS = 0.01
# A wider gap between two glyphs is a space.
_SPACE_EMS = 0.2
_ACCENTS = "`\xb4\u02c6\u02dc\xa8\u02c7\u02da"
_COMBINING = str.maketrans(_ACCENTS, "\u0300\u0301\u0302\u0303\u0308\u030c\u030a")
_NUMBER = re.compile(r"[-+\u2212(]?[0-9]+[-+\u2212)]?|[-+\u2212]")
_LOWERED = str.maketrans(
    "0123456789+\u2212-()", "".join(map(chr, range(0x2080, 0x208C))) + "\u208b\u208d\u208e"
)
_MIRRORED = str.maketrans("()[]", ")(][")
_ORDINAL = re.compile("st|nd|rd|th|[aeo]|er|re|\xe8?me", re.IGNORECASE)
# In a string of `_bidi_class`, Latin phrases and numbers run from the left.
_FORWARD = re.compile("L(?:[^R]*[LN])?|N(?:o?N)*%?|.")


def _is_double(before: Letter, letter: Letter) -> bool:
    left, _, right, _ = letter["bbox"]
    # The second letter of a ligature, as in "ff", has no width.
    if before["c"] != letter["c"] or right <= left:
        return False
    return bool(
        math.dist(before["origin"], letter["origin"]) <= _DOUBLE_EMS * letter["span"]["size"]
    )


def without_doubles(letters: list[Letter]) -> list[Letter]:
    """Leave out each letter that is drawn again, slightly moved, to make it look bold."""
    return letters[:1] + [b for a, b in pairwise(letters) if not _is_double(a, b)]


def _shift(letter: Letter, base: Letter) -> int:
    """Return 1 for a superscript of `base`, -1 for a subscript, and otherwise 0."""
    size = base["span"]["size"]
    if letter["span"]["size"] >= _SCRIPT_SIZE_RATIO * size:
        return 0
    rise = (base["origin"][1] - letter["origin"][1]) / (size or 1)
    if rise > _SUPERSCRIPT_EMS:
        return 1
    return -1 if rise < -_SUBSCRIPT_EMS else 0


def _shifted(text: str, shift: int, before: str) -> str:
    if shift and _NUMBER.fullmatch(text):
        return text.translate(RAISED if shift > 0 else _LOWERED)
    if shift > 0 and before[-1:].isdigit() and text[0].isalnum() and not _ORDINAL.fullmatch(text):
        return f"^{text}" if text.isalnum() else f"^({text})"
    if shift > 0 and re.fullmatch(r"[0-9]+(?:[-,\u2013][0-9]+)+", text):
        return text.translate(RAISED)
    return text


def spell(letters: Sequence[Letter], is_level: bool) -> str:
    """Return a word, with its accents on their letters, and its exponents and indexes as such."""
    texts = [letter["c"] for letter in letters]
    # TeX draws an accent first, and then its letter underneath.
    for index, (accent, letter) in enumerate(pairwise(letters)):
        left, _, right, _ = accent["bbox"]
        is_under = letter["bbox"][0] < (left + right) / 2
        if is_under and accent["c"] in _ACCENTS and letter["c"].isalpha():
            base = letter["c"].replace("\N{LATIN SMALL LETTER DOTLESS I}", "i")
            accented = unicodedata.normalize("NFC", base + accent["c"].translate(_COMBINING))
            texts[index : index + 2] = "", accented
    if not is_level or all(letter["span"] is letters[0]["span"] for letter in letters):
        return "".join(texts)
    word = ""
    for shift, run in groupby(zip(letters, texts, strict=True), lambda p: _shift(p[0], letters[0])):
        word += _shifted("".join(text for _, text in run) or " ", shift, word).strip()
    return word


def _bidi_class(letter: str) -> str:
    if BACKWARD.match(letter):
        return "R"
    if letter.isdigit():
        return "N"
    if letter.isalpha():
        return "L"
    return letter if letter in " %" else "o"


def from_the_right(letters: list[Letter]) -> list[Letter]:
    """Put a line of Hebrew or Arabic into the order in which it is read."""
    glyphs: list[list[Letter]] = []
    for letter in letters:
        left, _, right, _ = letter["bbox"]
        if glyphs and (right - left < _NO_WIDTH_POINTS or unicodedata.combining(letter["c"][0])):
            glyphs[-1].append(letter)
        else:
            glyphs.append([letter])
    drawn: list[list[Letter]] = []
    for glyph in sorted(glyphs, key=lambda glyph: glyph[0]["bbox"][0] + glyph[0]["bbox"][2]):
        first = glyph[0]
        gap = first["bbox"][0] - drawn[-1][0]["bbox"][2] if drawn else 0
        if gap > _SPACE_EMS * first["span"]["size"]:
            drawn.append([first | {"c": " "}])
        drawn.append(glyph)
    runs = _FORWARD.finditer("".join(_bidi_class(glyph[0]["c"][0]) for glyph in drawn))
    return [
        letter
        for run in reversed(list(runs))
        for glyph in drawn[run.start() : run.end()]
        for letter in glyph
    ]


def as_typed(word: str) -> str:
    """Give a word of Hebrew or Arabic its plain letters, and brackets that face it.

    Some writers name a mirrored bracket by its shape, and others by its meaning.
    """
    word = re.sub(
        "[\ufb1d-\ufdff\ufe70-\ufefc]", lambda m: unicodedata.normalize("NFKC", m[0]), word
    )
    word = re.sub(r"^[)\]](?=\w)", lambda m: m[0].translate(_MIRRORED), word)
    return re.sub(r"(?<=\w)[(\[](?=\W*$)", lambda m: m[0].translate(_MIRRORED), word)
