"""Spells a line of a text layer as it is read, from its letters as they are drawn."""

import re
import unicodedata
from collections.abc import Sequence
from itertools import groupby, pairwise
from typing import Any

from pagestream_page.layout.direction import BACKWARD
from pagestream_page.scripts import RAISED

# One of PyMuPDF's characters, with its span under "span".
Letter = dict[str, Any]

_ACCENTS = dict(
    zip(
        "`\xb4\u02c6\u02dc\xa8\u02c7\u02da",
        "\u0300\u0301\u0302\u0303\u0308\u030c\u030a",
        strict=True,
    )
)
_FIGURES = re.compile(r"[-+\u2212(]?[0-9]+[-+\u2212)]?|[-+\u2212]")
_LOWERED = str.maketrans(
    "0123456789+\u2212-()", "".join(map(chr, range(0x2080, 0x208C))) + "\u208b\u208d\u208e"
)
_ORDINAL = re.compile("st|nd|rd|th|[aeo]|er|re|\xe8?me", re.IGNORECASE)
# By kinds of letter: Latin words with all between them, and numbers, run from the left.
_FORWARD = re.compile("L(?:[^R]*[LN])?|N(?:o?N)*%?|.")


def without_doubles(letters: list[Letter]) -> list[Letter]:
    """Leave out each letter that is drawn again, slightly moved, to make it look bold."""
    return letters[:1] + [
        b
        for a, b in pairwise(letters)
        if a["c"] != b["c"] or abs(complex(*a["origin"]) - complex(*b["origin"])) > _near(b)
    ]


def _near(letter: Letter) -> float:
    # The second letter of a ligature, as in "ff", has no width.
    return 0.12 * letter["span"]["size"] if letter["bbox"][2] > letter["bbox"][0] else -1


def _shift(letter: Letter, base: Letter) -> int:
    """1 for a superscript of `base`, and -1 for a subscript."""
    size = base["span"]["size"]
    rise = (base["origin"][1] - letter["origin"][1]) / (size or 1)
    return (rise > 0.2) - (rise < -0.08) if letter["span"]["size"] < 0.9 * size else 0


def _shifted(text: str, shift: int, before: str) -> str:
    if shift and _FIGURES.fullmatch(text):
        return text.translate(RAISED if shift > 0 else _LOWERED)
    if shift > 0 and before[-1:].isdigit() and text[0].isalnum() and not _ORDINAL.fullmatch(text):
        return f"^{text}" if text.isalnum() else f"^({text})"
    if shift > 0 and re.fullmatch(r"[0-9]+(?:[-,\u2013][0-9]+)+", text):
        return text.translate(RAISED)
    return text


def spelled(letters: Sequence[Letter], is_level: bool) -> str:
    """Return a word, with its accents on their letters, and its exponents and indexes as such."""
    texts = [letter["c"] for letter in letters]
    # TeX draws an accent first, and then its letter underneath.
    for at, (accent, letter) in enumerate(pairwise(letters)):
        left, _, right, _ = accent["bbox"]
        if (
            accent["c"] in _ACCENTS
            and letter["c"].isalpha()
            and letter["bbox"][0] < (left + right) / 2
        ):
            base = letter["c"].replace("\u0131", "i")
            texts[at : at + 2] = "", unicodedata.normalize("NFC", base + _ACCENTS[accent["c"]])
    if not is_level or all(letter["span"] is letters[0]["span"] for letter in letters):
        return "".join(texts)
    word = ""
    for shift, run in groupby(zip(letters, texts, strict=True), lambda p: _shift(p[0], letters[0])):
        word += _shifted("".join(text for _, text in run) or " ", shift, word).strip()
    return word


def _kind(letter: str) -> str:
    if BACKWARD.match(letter):
        return "R"
    return (
        "N" if letter.isdigit() else "L" if letter.isalpha() else letter if letter in " %" else "o"
    )


def from_the_right(letters: list[Letter]) -> list[Letter]:
    """Put a line of Hebrew or Arabic into the order in which it is read."""
    glyphs: list[list[Letter]] = []
    for letter in letters:
        left, _, right, _ = letter["bbox"]
        # A vowel mark, or the rest of a ligature.
        if glyphs and (right - left < 0.01 or unicodedata.combining(letter["c"][0])):
            glyphs[-1].append(letter)
        else:
            glyphs.append([letter])
    drawn: list[list[Letter]] = []
    for glyph in sorted(glyphs, key=lambda glyph: glyph[0]["bbox"][0] + glyph[0]["bbox"][2]):
        first = glyph[0]
        if drawn and first["bbox"][0] - drawn[-1][0]["bbox"][2] > 0.2 * first["span"]["size"]:
            drawn.append([first | {"c": " "}])
        drawn.append(glyph)
    runs = _FORWARD.finditer("".join(_kind(glyph[0]["c"][0]) for glyph in drawn))
    return [
        letter
        for run in reversed(list(runs))
        for glyph in drawn[run.start() : run.end()]
        for letter in glyph
    ]


def as_typed(word: str) -> str:
    """Give a word from such a line its plain letters, and brackets that face it.

    Some writers name a mirrored bracket by its shape, and others by its meaning.
    """
    word = re.sub(
        "[\ufb1d-\ufdff\ufe70-\ufefc]", lambda m: unicodedata.normalize("NFKC", m[0]), word
    )
    word = re.sub(r"^[)\]](?=\w)", lambda m: "(["[m[0] == "]"], word)
    return re.sub(r"(?<=\w)[(\[](?=\W*$)", lambda m: ")]"[m[0] == "["], word)
