"""Compares two words as numbers, so that the way in which a number is written makes no dispute."""

import re
import unicodedata

_NUMBER = re.compile(r"\d+(?:[.,]\d+)*")
_THOUSANDS = re.compile(r"[.,](?=\d{3}(?!\d))")
# A raised figure is the mark of a footnote, or an exponent, and a model may write either in LaTeX.
_RAISED = re.compile("[\u00b9\u00b2\u00b3\u2070-\u2079]")


def digits(text: str) -> str:
    """Return the digits of a text in ASCII, with those that are raised."""
    plain = unicodedata.normalize("NFKC", text)
    return "".join(str(int(letter)) for letter in plain if letter.isdecimal())


def values(word: str) -> list[str]:
    """Return a word's numbers with no separators of thousands, and a point for any other."""
    found = _NUMBER.findall(_RAISED.sub(" ", word))
    parts = (re.split("[.,]", _THOUSANDS.sub("", number)) for number in found)
    return [".".join(map(digits, number)) for number in parts]


def _letters(word: str) -> str:
    return "".join(filter(str.isalpha, word.casefold()))


def differ(written: str, printed: str) -> bool:
    """Return whether two words have other numbers, and are alike in their letters.

    So an O for a 0 is no other number.
    """
    own, other = values(written), values(printed)
    if not (own and other) or own == other or _letters(written) != _letters(printed):
        return False
    if digits(written) != digits(printed):
        return digits("".join(own)) != digits("".join(other))
    # A recogniser often loses a decimal point, but it does not make one up.
    pairs = zip(own, other, strict=False)
    return len(own) == len(other) and any("." in b and a != b for a, b in pairs)
