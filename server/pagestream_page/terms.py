"""Turns text into search terms, so that SQLite and PostgreSQL find just the same pages."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from functools import cache

from pagestream.v1.document_pb2 import Page
from pagestream_page.scripts import UNSPACED

# Korean has spaces, but its particles are joined to their words.
_ALONE = f"{UNSPACED}\uac00-\ud7af"
_TERM = re.compile(rf"(?=\w)[{_ALONE}]|[^\W_{_ALONE}]{{1,64}}")
# Unicode does not take these for a letter with an accent.
_PLAIN = str.maketrans(
    {"\xf8": "o", "\u0142": "l", "\u0111": "d", "\u0131": "i", "\xe6": "ae", "\u0153": "oe"}
)
# In characters, on each side of a match.
_AROUND = 60


@cache
def _folded(character: str) -> str:
    apart = unicodedata.normalize("NFKD", character).casefold().translate(_PLAIN)
    kept = (c for c in apart if not unicodedata.combining(c) and unicodedata.category(c) != "Cf")
    return unicodedata.normalize("NFC", "".join(kept))


def _terms(text: str) -> Iterator[re.Match[str]]:
    return _TERM.finditer("".join(map(_folded, text)))


def terms(text: str) -> str:
    """Return a text's words without case or accents, with a space between each two.

    In a script with no spaces each letter is a term, and a word is found as a phrase.
    """
    return " ".join(term[0] for term in _terms(unicodedata.normalize("NFC", text)))


def text_of(page: Page) -> str:
    """Return all of a page's text, on one line."""
    return " ".join(word for block in page.blocks for word in block.text.split())


def phrases(query: str) -> list[str]:
    """Return the terms of each word that was typed. A page must have them all."""
    return list(dict.fromkeys(filter(None, map(terms, query.split()))))


def snippet(page: Page, wanted: Sequence[str]) -> str:
    """Return the text around the first of these phrases."""
    text = unicodedata.normalize("NFC", text_of(page))
    found, origins = list(_terms(text)), [at for at, c in enumerate(text) for _ in _folded(c)]
    line = f" {' '.join(term[0] for term in found)} "
    first = line.count(" ", 0, max(line.find(f" {wanted[0]} "), 0))
    at = origins[found[first].start()] if found else 0
    start, end = max(at - _AROUND, 0), at + len(wanted[0]) + _AROUND
    # From the edge of a word, if one is near.
    start += text.find(" ", start, at) + 1 - start if start and " " in text[start:at] else 0
    end = max(text.rfind(" ", 0, end + 1), end - 20) if end < len(text) else end
    return "\u2026" * (start > 0) + text[start:end] + "\u2026" * (end < len(text))
