"""Turns text into search terms, so that SQLite and PostgreSQL find just the same pages."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from functools import cache

from pagestream.v1.document_pb2 import Page
from pagestream_page.scripts import UNSPACED

# Korean has spaces, but its particles are joined to their words.
_ALONE = f"{UNSPACED}\uac00-\ud7af"
# Folded text has only letters, digits, spaces and marks.
_LETTER, _MARK = rf"[^\W{_ALONE}]", r"[^\w ]"
_TERM = re.compile(rf"(?=\w)[{_ALONE}]{_MARK}{{0,8}}|{_LETTER}(?:{_LETTER}|{_MARK}){{0,63}}")
# The marks that people leave out when they type. Any other spells the word, as the vowels of
# Hindi, the tones of Thai and the voicing of Japanese kana do.
_OPTIONAL_MARK = re.compile(
    "["
    "\u0300-\u036f\u0483-\u0489\u1ab0-\u1aff\u1dc0-\u1dff\u20d0-\u20ff\ufe20-\ufe2f"  # Accents.
    "\u0591-\u05c7\u0610-\u06ed\u0711-\u074a\u0898-\u08ff\ufb1e"  # Semitic vowel points.
    "\u180b-\u180f\ufe00-\ufe0f\U000e0100-\U000e01ef"  # Variation selectors.
    "]"
)
# Unicode does not take these for a letter with an accent.
_PLAIN = str.maketrans(
    {"\xf8": "o", "\u0142": "l", "\u0111": "d", "\u0131": "i", "\xe6": "ae", "\u0153": "oe"}
)
# In characters, on each side of a match.
_AROUND = 60


def _kept(character: str) -> str:
    """Return a letter, digit or mark that counts as it is, and a space for what parts words."""
    category = unicodedata.category(character)
    if category.startswith("M"):
        return "" if _OPTIONAL_MARK.match(character) else character
    if category == "Cf":
        return ""
    return character if character.isalnum() else " "


@cache
def _folded(character: str) -> str:
    apart = unicodedata.normalize("NFKD", character).casefold().translate(_PLAIN)
    return unicodedata.normalize("NFC", "".join(map(_kept, apart)))


def _terms(text: str) -> list[re.Match[str]]:
    return list(_TERM.finditer("".join(map(_folded, text))))


def _joined(found: Iterable[re.Match[str]]) -> str:
    # Half-width kana have their voicing as a character of its own, which is joined only here.
    return unicodedata.normalize("NFC", " ".join(term[0] for term in found))


def terms(text: str) -> str:
    """Return a text's words without case or accents, with a space between each two.

    In a script with no spaces each letter is a term, with its marks, and a word is found as a
    phrase.
    """
    return _joined(_terms(unicodedata.normalize("NFC", text)))


def text_of(page: Page) -> str:
    """Return all of a page's text, on one line."""
    return " ".join(word for block in page.blocks for word in block.text.split())


def phrases(query: str) -> list[str]:
    """Return the terms of each word that was typed. A page must have them all."""
    return list(dict.fromkeys(filter(None, map(terms, query.split()))))


def spans(text: str, wanted: Sequence[str], whole: bool = False) -> list[tuple[int, int]]:
    """Return the start and end of each run of words that begins with one of these phrases.

    With `whole`, the run must be the phrase and no more.
    """
    found = _terms(text)
    origins = [at for at, character in enumerate(text) for _ in _folded(character)]
    words = _joined(found).split()
    runs = set()
    for phrase in wanted:
        length = phrase.count(" ") + 1
        for first in range(len(words) - length + 1):
            run = " ".join(words[first : first + length])
            if run == phrase if whole else run.startswith(phrase):
                last = found[first + length - 1]
                runs.add((origins[found[first].start()], origins[last.end() - 1] + 1))
    return sorted(runs)


def snippet(page: Page, wanted: Sequence[str], whole: bool = True) -> str:
    """Return the text around the first of these phrases. `whole` is as in `spans`."""
    text = unicodedata.normalize("NFC", text_of(page))
    at = next((start for start, _ in spans(text, wanted[:1], whole)), 0)
    start, end = max(at - _AROUND, 0), at + len(wanted[0]) + _AROUND
    # From the edge of a word, if one is near.
    start += text.find(" ", start, at) + 1 - start if start and " " in text[start:at] else 0
    end = max(text.rfind(" ", 0, end + 1), end - 20) if end < len(text) else end
    return "\u2026" * (start > 0) + text[start:end] + "\u2026" * (end < len(text))
