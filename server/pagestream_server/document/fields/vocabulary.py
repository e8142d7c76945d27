"""Finds the labels in a row. The words of each language are data, in `languages/`."""

import re
import tomllib
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum, auto
from functools import cache, lru_cache
from importlib import resources
from typing import NamedTuple

from rapidfuzz import process
from rapidfuzz.distance import Levenshtein

from pagestream_server.document.fields.rows import Row, Span, fold


class Role(StrEnum):
    """Says what a label stands for. One phrase may have several roles."""

    # What a document calls itself. A DOCUMENT is one only before a word for "number".
    INVOICE = auto()
    CREDIT_NOTE = auto()
    RECEIPT = auto()
    DOCUMENT = auto()
    NUMBER = auto()
    # A letter's own reference, and what has a number that is not the document's.
    REFERENCE = auto()
    FOREIGN = auto()

    ISSUED = auto()
    DATE = auto()
    DUE = auto()
    # A date after UNTIL is due if its sentence has a word for PAY.
    UNTIL = auto()
    PAY = auto()
    OTHER_DATE = auto()
    DAYS = auto()

    # Any sum, the sum of everything, and what is left to pay of that.
    TOTAL = auto()
    GRAND = auto()
    PAYABLE = auto()
    SUBTOTAL = auto()
    NET = auto()
    TAX = auto()
    INCLUDING = auto()
    EXCLUDING = auto()
    # What was handed over, and a payment that gets no change.
    CASH = auto()
    PAID = auto()
    CHANGE = auto()
    # What lies between a subtotal and the total.
    ROUNDING = auto()
    DISCOUNT = auto()
    CHARGE = auto()
    # What lies between the total and what is payable. Withheld tax may come before either.
    SETTLED = auto()
    WITHHELD = auto()
    COUNT = auto()
    # An amount that is no part of the bill.
    ASIDE = auto()

    # The columns of a table of items.
    DESCRIPTION = auto()
    QUANTITY = auto()
    PRICE = auto()
    AMOUNT = auto()

    SELLER = auto()
    BUYER = auto()
    # A company's legal form, and a word that the names of businesses have.
    LEGAL = auto()
    TRADE = auto()
    STREET = auto()
    CONTACT = auto()
    BANK = auto()
    # A word of a phrase that is no name.
    GREETING = auto()
    SALUTATION = auto()
    CLOSING = auto()


class Label(NamedTuple):
    """Holds a phrase of the vocabulary where it is printed."""

    span: Span
    roles: frozenset[Role]
    languages: frozenset[str]


# Recognisers confuse these, so they count as one letter. In a word of up to three letters, an i
# for an l more likely makes another word.
_LOOK_ALIKE, _SHORT_LOOK_ALIKE = str.maketrans("i1!0", "lllo"), str.maketrans("1!0", "llo")
_SHORT = 3
_WORD = re.compile(r"[^\W\d_]+(?:[01!]{1,2}[^\W\d_]+)*")
# What may stand between the words of one phrase.
_JOINT = re.compile(r"[ .'\u2019/-]{1,3}")
# The words of these roles are recognised with one wrong letter too, if they are so long.
_FORGIVING = {Role.TOTAL, Role.GRAND, Role.SUBTOTAL, Role.ROUNDING, Role.INCLUDING, Role.EXCLUDING}
_FORGIVING |= {Role.INVOICE, Role.ISSUED, Role.DESCRIPTION, Role.AMOUNT}
_SHORTEST_FORGIVEN = 5
# What comes before the known end of a compound has at least this many letters.
_SHORTEST_STEM = 3


@dataclass(frozen=True)
class _Vocabulary:
    """Holds each phrase under its letters alone, so that "sub-total" is "subtotal"."""

    roles: dict[str, frozenset[Role]]
    languages: dict[str, frozenset[str]]
    beginnings: frozenset[str]
    endings: dict[str, frozenset[Role]]
    words: frozenset[str]
    forgiven: list[str]


def _evened(word: str) -> str:
    return word.translate(_LOOK_ALIKE if len(word) > _SHORT else _SHORT_LOOK_ALIKE)


def _words(phrase: str) -> list[str]:
    return [_evened(word) for word in _WORD.findall(fold(phrase))]


def _entries() -> Iterator[tuple[str, Role, str]]:
    for file in (resources.files(__package__) / "languages").iterdir():
        for role, phrases in tomllib.loads(file.read_text("utf-8")).items():
            for phrase in phrases.split(","):
                yield file.name.removesuffix(".toml"), Role(role), phrase.strip()


@cache
def _vocabulary() -> _Vocabulary:
    roles, languages, endings = defaultdict(set), defaultdict(set), defaultdict(set)
    known, forgiven = set(), set()
    for language, role, phrase in _entries():
        words = _words(phrase)
        key = "".join(words)
        known.update(words)
        languages[key].add(language)
        if phrase.startswith("*"):
            endings[key].add(role)
        else:
            roles[key].add(role)
        if role in _FORGIVING and len(words) == 1 and len(key) >= _SHORTEST_FORGIVEN:
            forgiven.add(key)
    # "Nummer" alone is any number, and only its compounds are those of other things.
    roles |= {key: found for key, found in endings.items() if key not in roles}
    return _Vocabulary(
        {key: frozenset(found) for key, found in roles.items()},
        {key: frozenset(found) for key, found in languages.items()},
        frozenset(key[:end] for key in roles for end in range(1, len(key) + 1)),
        {key: frozenset(endings[key]) for key in sorted(endings, key=len, reverse=True)},
        frozenset(known),
        sorted(forgiven),
    )


@lru_cache(maxsize=20_000)
def _spelt(word: str) -> tuple[str, ...]:
    """Return the words of the vocabulary that a printed word is, or else that word itself."""
    vocabulary, word = _vocabulary(), _evened(word)
    if word in vocabulary.words or word in vocabulary.roles or len(word) < _SHORTEST_FORGIVEN - 1:
        return (word,)
    for cut in range(_SHORTEST_STEM, len(word) - 1):
        # As in "Rechnungsnummer" and "BonNr".
        stem, rest = word[:cut], word[cut:]
        if stem in vocabulary.roles and Role.NUMBER in vocabulary.roles.get(rest, ()):
            return stem, rest
    near = process.extractOne(
        word, vocabulary.forgiven, scorer=Levenshtein.distance, score_cutoff=1
    )
    return (near[0] if near else word,)


@lru_cache(maxsize=20_000)
def _ending(word: str) -> str | None:
    endings = _vocabulary().endings
    return next((end for end in endings if word[_SHORTEST_STEM:].endswith(end)), None)


def _tokens(row: Row) -> list[tuple[str, int, int]]:
    tokens = []
    for found in _WORD.finditer(row.folded):
        *stems, last = _spelt(found[0])
        start = found.start()
        for stem in stems:
            tokens.append((stem, start, start + len(stem)))
            start += len(stem)
        tokens.append((last, start, found.end()))
    return tokens


def labels_in(row: Row) -> list[Label]:
    """Return a row's labels from left to right. The longest phrase at each word is taken."""
    vocabulary, tokens = _vocabulary(), _tokens(row)
    labels, at = [], 0
    while at < len(tokens):
        word, start, end = tokens[at]
        key, phrase, last = "", None, at
        for index in range(at, len(tokens)):
            gap = row.folded[tokens[index - 1][2] : tokens[index][1]] if index > at else ""
            key += tokens[index][0]
            if key not in vocabulary.beginnings or (gap and not _JOINT.fullmatch(gap)):
                break
            if key in vocabulary.roles:
                phrase, last = key, index
        if phrase:
            span = Span(row, start, tokens[last][2])
            labels.append(Label(span, vocabulary.roles[phrase], vocabulary.languages[phrase]))
        elif ending := _ending(word):
            span = Span(row, start, end)
            labels.append(Label(span, vocabulary.endings[ending], vocabulary.languages[ending]))
        at = last + 1
    return labels
