"""Spells a line of a text layer as it is read, from its letters as they are drawn."""

import math
import re
import unicodedata
from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise
from typing import Any

from pagestream_page.decode.pdf import fonts, symbols
from pagestream_page.scripts import RAISED, is_unspaced, logical_order

# One of PyMuPDF's characters, with its span under "span".
Letter = dict[str, Any]

# A letter that is drawn again within this distance only looks bold.
_DOUBLE_EMS = 0.12
# A superscript or a subscript is smaller than its base, and off its baseline.
_SCRIPT_SIZE_RATIO = 0.9
_SUPERSCRIPT_EMS = 0.2
_SUBSCRIPT_EMS = 0.08
_SCRIPT_REACH_EMS = 0.7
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
_PRIMES = "'\u2032\u2033"
# TeX takes the marks of footnotes from a font for mathematics.
_NOTE_MARKS = "*\u2217\u2020\u2021\xa7\xb6,"
_ORDINAL = re.compile("st|nd|rd|th|[aeo]|er|re|\xe8?me", re.IGNORECASE)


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


def _is_apart(before: Letter, letter: Letter) -> bool:
    if before["c"] in symbols.BOXES or letter["c"] in symbols.BOXES:
        return True
    # It takes what comes after Arabic in Unicode for a script without spaces.
    is_sign = before["c"] > "\u2100" and not is_unspaced(before["c"], before["c"])
    return bool(
        is_sign and letter["bbox"][0] - before["bbox"][2] > _SPACE_EMS * letter["span"]["size"]
    )


def _shift(letter: Letter, base: Letter) -> int:
    """Return 1 for a superscript of `base`, -1 for a subscript, and otherwise 0."""
    size = base["span"]["size"]
    if letter["span"]["size"] >= _SCRIPT_SIZE_RATIO * size:
        return 0
    rise = (base["origin"][1] - letter["origin"][1]) / (size or 1)
    if rise > _SUPERSCRIPT_EMS:
        return 1
    return -1 if rise < -_SUBSCRIPT_EMS else 0


def _as_script(text: str, shift: int) -> str:
    """Return the exponent of a variable if `shift` is 1, and its index if that is -1."""
    if _NUMBER.fullmatch(text):
        return text.translate(RAISED if shift > 0 else _LOWERED)
    if not text.strip(_PRIMES):
        return text
    sign = "^" if shift > 0 else "_"
    is_whole = len(text) == 1 or re.fullmatch(r"\([^()]*\)", text)
    return sign + text if is_whole else f"{sign}({text})"


def is_second_script(line: list[Letter], letter: Letter) -> bool:
    """Return whether a letter is an index under a line's last exponent, or the reverse."""
    size = letter["span"]["size"]
    base = next((c for c in reversed(line) if size < _SCRIPT_SIZE_RATIO * c["span"]["size"]), None)
    if base is None or _shift(line[-1], base) * _shift(letter, base) >= 0:
        return False
    (x, y), em = letter["origin"], base["span"]["size"]
    # The parts of a small fraction stand further from what comes before them.
    is_close = -_SCRIPT_REACH_EMS * em < x - base["bbox"][2] < _SPACE_EMS * em / 2
    is_level = abs(y - base["origin"][1]) < _SCRIPT_REACH_EMS * em
    return bool(is_close and is_level and not base["c"].isspace())


def _is_variable(letters: Sequence[Letter]) -> bool:
    """Return whether a word is mathematics, by its font or by where it has italics."""
    if any(fonts.is_mathematical(c["span"]) and c["c"] not in _NOTE_MARKS for c in letters):
        return True
    shifts = [
        (_shift(c, letters[0]), fonts.is_italic(c["span"])) for c in letters if c["c"].isalpha()
    ]
    on_the_line = [is_italic for shift, is_italic in shifts if not shift]
    # A raised letter after a whole word is the mark of a note.
    return (-1, True) in shifts or on_the_line == [True]


def _shifted(text: str, shift: int, before: str, is_variable: bool) -> str:
    if shift and (is_variable or _NUMBER.fullmatch(text)):
        return _as_script(text, shift)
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
    word, is_variable = "", _is_variable(letters)
    for shift, run in groupby(zip(letters, texts, strict=True), lambda p: _shift(p[0], letters[0])):
        own, spelt = zip(*run, strict=True)
        # An exponent can have an index of its own.
        text = spell(own, is_level) if shift and is_variable else "".join(spelt)
        word += _shifted(text, shift, word, is_variable) if text else ""
    return word


def with_spaces(letters: list[Letter]) -> Iterator[Letter]:
    """Add the spaces around a check box, and those that MuPDF leaves out after a sign."""
    for before, letter in zip([None, *letters], letters, strict=False):
        if before and _is_apart(before, letter):
            yield letter | {"c": " "}
        yield letter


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
    order = logical_order("".join(glyph[0]["c"][0] for glyph in drawn))
    return [letter for index in order for letter in drawn[index]]


def as_typed(word: str) -> str:
    """Give a word of Hebrew or Arabic its plain letters, and brackets that face it.

    Some writers name a mirrored bracket by its shape, and others by its meaning.
    """
    word = re.sub(
        "[\ufb1d-\ufdff\ufe70-\ufefc]", lambda m: unicodedata.normalize("NFKC", m[0]), word
    )
    word = re.sub(r"^[)\]](?=\w)", lambda m: m[0].translate(_MIRRORED), word)
    return re.sub(r"(?<=\w)[(\[](?=\W*$)", lambda m: m[0].translate(_MIRRORED), word)
