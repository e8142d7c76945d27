"""Parses what an item of a list begins with: a bullet, a number, a letter or a check box."""

import re
from dataclasses import dataclass
from functools import lru_cache

CHECK_BOXES = "[x]", "[ ]"
# Unlike a bullet, these can also begin a line of prose.
DASHES = frozenset("-*\u2013\u00b7")
BULLETS = frozenset(
    "\u2022\u2023\u2043\u2219\u25a0\u25aa\u25ab\u25b8\u25ba\u25c6\u25cb\u25cf\u25e6\u2756\u27a2\u27a4"
)
# The groups are what comes before the count, the count, and what comes after it.
_ENUMERATOR = re.compile(r"(\(?)(\d{1,3}|[a-zA-Z]|[ivx]{2,6}|[IVX]{2,6})([.)])")
_CLAUSE_NUMBER = re.compile(r"((?:[1-9]\d?\.){1,4})([1-9]\d?)(\.?)")
_ROMAN_UNITS = "", "i", "ii", "iii", "iv", "v", "vi", "vii", "viii", "ix"
_ROMAN = {"x" * (value // 10) + _ROMAN_UNITS[value % 10]: value for value in range(1, 40)}


def _values(count: str) -> dict[str, int]:
    """Return what a count stands for in each system that has it, by that system's first count."""
    if count.isdecimal():
        return {"1": int(count)}
    letter, numeral = "AI" if count.isupper() else "ai"
    values = {letter: ord(count) - ord(letter) + 1} if len(count) == 1 else {}
    if count.lower() in _ROMAN:
        values[numeral] = _ROMAN[count.lower()]
    return values


@dataclass(frozen=True)
class Marker:
    """Holds the mark that begins an item."""

    text: str
    # Its place in each sequence that it may belong to, where a sequence is named by its first
    # marker. So "i)" is the ninth of "a)" and the first of "i)". A bullet has none.
    places: frozenset[tuple[str, int]] = frozenset()

    @property
    def may_be_first(self) -> bool:
        """Whether a list can begin with it."""
        return not self.places or any(place == 1 for _, place in self.places)

    def follows(self, other: "Marker") -> bool:
        """Return whether it can mark the item after `other` in one list."""
        if self.places:
            return any((sequence, place - 1) in other.places for sequence, place in self.places)
        return self.text == other.text or {self.text, other.text} == set(CHECK_BOXES)


@lru_cache(1024)
def parse(word: str) -> Marker | None:
    """Return the marker that a word is, or None."""
    if word in BULLETS or word in DASHES or word in CHECK_BOXES:
        return Marker(word)
    if match := _ENUMERATOR.fullmatch(word) or _CLAUSE_NUMBER.fullmatch(word):
        before, count, after = match.groups()
        places = {(before + first + after, value) for first, value in _values(count).items()}
        return Marker(word, frozenset(places)) if places else None
    return None


def leading(text: str) -> Marker | None:
    """Return the marker that a block's text begins with, or None."""
    return parse(text[:3] if text.startswith(CHECK_BOXES) else text.partition(" ")[0])
