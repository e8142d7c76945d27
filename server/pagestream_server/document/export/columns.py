"""Decides, for each column of a table, whether it holds amounts or codes, and its decimal mark.

`1,234` is a thousand times more in some countries than in others, and `90210` may be a postcode.
No cell can tell, so a table is surveyed whole before any of it is written.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

from pagestream_server.document.export import cells
from pagestream_server.document.export.cells import DecimalMark, Number

# So many digits with nothing between them are an id, unless their column holds counts.
_ID_DIGITS = 10
# Amounts of money have so many decimals, whichever mark they were printed or misread with.
_CENTS = 2
_INTEGER = re.compile("[0-9]+")
_YEAR = re.compile(r"(?:19|20)\d\d")
_TELEPHONE = re.compile(r"\+[0-9]{7,}|\+[0-9]+(?: [0-9]+)+")
_IP_ADDRESS = re.compile(r"(?:(?:25[0-5]|2[0-4]\d|1?\d?\d)\.){3}(?:25[0-5]|2[0-4]\d|1?\d?\d)")
_CODE_HEADING = re.compile(
    r"(?:.* )?(?:id|code|zip|postcode|plz|(?:tele)?phone|tel|telefon|fax|iban|sku|isbn|ean"
    r"|(?:account|customer|invoice|order|part|phone|serial) (?:no|nr|number|#))\.?"
    r"|(?:clause|section|version)",
    re.IGNORECASE,
)
# Common words of the languages that use each mark. They count only where no figure tells.
_WORDS: dict[DecimalMark, frozenset[str]] = {
    ".": frozenset({"the", "and", "of", "for", "with", "by", "from", "amount"}),
    ",": frozenset(
        {"und", "der", "das", "f\xfcr", "von", "summe", "gesamt", "betrag", "anzahl"}
        | {"les", "des", "pour", "montant", "del", "los", "por", "importe", "della", "totale"}
        | {"het", "een", "voor", "totaal", "bedrag", "n\xe3o", "och", "summa", "og", "razem"}
    ),
}

Votes = Counter[DecimalMark]


def _winner(votes: Votes) -> DecimalMark | None:
    if votes["."] == votes[","]:
        return None
    return "." if votes["."] > votes[","] else ","


def mark_of_language(texts: Iterable[str]) -> DecimalMark | None:
    """Return the decimal mark that the language of these texts uses, or None if it is unclear."""
    words = [word for text in texts for word in text.casefold().split()]
    return _winner(Counter(mark for word in words for mark in _WORDS if word in _WORDS[mark]))


@dataclass
class _Evidence:
    """Counts what the cells of one column show."""

    heading: str = ""
    # Cells that can be read with only one decimal mark.
    votes: Votes = field(default_factory=Counter)
    # Cells such as 1,234, by the decimal mark under which they are whole numbers.
    ambiguous: Votes = field(default_factory=Counter)
    # Cells of digits alone, by their length, and the lengths of those with a zero in front.
    integers: Counter[int] = field(default_factory=Counter)
    padded_lengths: set[int] = field(default_factory=set)
    years: int = 0
    # Numbers with more than digits, and those of them with a currency or a minus.
    formatted: int = 0
    surely_amounts: int = 0
    others: int = 0
    currencies: set[str] = field(default_factory=set)

    def add(self, text: str) -> None:
        found = cells.readings(text)
        if _INTEGER.fullmatch(text):
            self.integers[len(text)] += 1
            self.years += bool(_YEAR.fullmatch(text))
            if text.startswith("0") and text != "0":
                self.padded_lengths.add(len(text))
        elif not found or _TELEPHONE.fullmatch(text) or _IP_ADDRESS.fullmatch(text):
            self.others += any(map(str.isalnum, text))
        else:
            number = next(iter(found.values()))
            self.formatted += 1
            self.surely_amounts += bool(number.currency) or number.amount < 0
            self.currencies |= {number.currency} - {""}
            if len(found) == 1:
                self.votes.update(found.keys())
            elif found["."].amount != found[","].amount:
                self.ambiguous["." if found["."].is_grouped else ","] += 1

    @property
    def holds_codes(self) -> bool:
        if _CODE_HEADING.fullmatch(self.heading) and not self.surely_amounts:
            return True
        is_all_padded = self.integers.keys() <= self.padded_lengths
        return bool(self.padded_lengths) and is_all_padded and not self.formatted

    @property
    def holds_counts(self) -> bool:
        """Whether it has only integers, of so many lengths that the long ones are no ids."""
        has_short = min(self.integers, default=_ID_DIGITS) < _ID_DIGITS
        return has_short and not (self.formatted or self.padded_lengths)

    @property
    def mark_of_whole_numbers(self) -> DecimalMark | None:
        """Beside 950, the mark in 1.234 groups thousands, since decimals are printed alike."""
        return _winner(self.ambiguous) if self.integers else None


@dataclass(frozen=True)
class Column:
    """Turns the cells of one column into numbers."""

    decimal_mark: DecimalMark
    # Nothing in the table told the mark, and some cell's value depends on it.
    is_guessed: bool
    holds_codes: bool
    holds_counts: bool
    # Most of its cells are numbers, so one that is not is missing from its sum.
    is_numeric: bool
    mixes_currencies: bool
    # Its first cell is a year that only heads it.
    is_headed_by_year: bool

    def number(self, text: str, row: int) -> Number | None:
        """Return the number in the cell of this row, from 0, or None if it is to stay text."""
        text = text.strip()
        is_id = len(text) >= _ID_DIGITS and _INTEGER.fullmatch(text) and not self.holds_counts
        is_code = _TELEPHONE.fullmatch(text) or _IP_ADDRESS.fullmatch(text)
        if self.holds_codes or is_id or is_code or (row == 0 and self.is_headed_by_year):
            return None
        found = cells.readings(text)
        if self.decimal_mark in found:
            return found[self.decimal_mark]
        # Among 12.50 and 7.25, the cell 3,10 is an amount, but 5,6 is more likely a list.
        return next((n for n in found.values() if n.decimals == _CENTS or n.is_grouped), None)


class Survey:
    """Takes the cells of one table, and then decides how each column is read."""

    def __init__(self, language_mark: DecimalMark | None) -> None:
        self._language_mark = language_mark
        self._columns: dict[int, _Evidence] = defaultdict(_Evidence)

    def add(self, row: int, column: int, text: str) -> None:
        """Take a cell. Rows and columns count from 0."""
        evidence, text = self._columns[column], text.strip()
        if row == 0:
            evidence.heading = " ".join(text.split())
        if row or cells.readings(text) or _INTEGER.fullmatch(text):
            evidence.add(text)

    def columns(self) -> dict[int, Column]:
        """Decide each column, by its own cells or else by the table's or the page's."""
        # One such number in the first row may be an amount in a table that has no heading.
        years = {e.heading for e in self._columns.values() if _YEAR.fullmatch(e.heading)}
        heading_years = years if len(years) > 1 else set()
        table_mark, is_shown = self._table_mark()
        decided = {}
        for at, evidence in self._columns.items():
            own_mark = _winner(evidence.votes)
            numbers = evidence.integers.total() + evidence.formatted
            depends_on_mark = bool(evidence.ambiguous) and not evidence.holds_codes
            is_of_years = 2 * evidence.years > numbers
            decided[at] = Column(
                decimal_mark=own_mark or table_mark,
                is_guessed=depends_on_mark and not (own_mark or is_shown),
                holds_codes=evidence.holds_codes,
                holds_counts=evidence.holds_counts,
                is_numeric=numbers > evidence.others and not evidence.holds_codes,
                mixes_currencies=len(evidence.currencies) > 1,
                is_headed_by_year=evidence.heading in heading_years and not is_of_years,
            )
        return decided

    def _table_mark(self) -> tuple[DecimalMark, bool]:
        """Return the table's decimal mark, and whether its cells show it."""
        amounts = [evidence for evidence in self._columns.values() if not evidence.holds_codes]
        votes: Votes = Counter()
        for evidence in amounts:
            votes += evidence.votes
        if mark := _winner(votes):
            return mark, True
        whole = (evidence.mark_of_whole_numbers for evidence in amounts)
        if mark := _winner(Counter(filter(None, whole))):
            return mark, self._language_mark in (mark, None)
        return self._language_mark or ".", False
