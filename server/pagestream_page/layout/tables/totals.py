"""Checks the recognised figures of a table's columns against the totals that are printed there."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal

from msgspec.structs import replace

from pagestream_page.geometry import Cell, Region
from pagestream_page.layout.lines import bounds, text_of
from pagestream_page.layout.regions import share_a_column
from pagestream_page.layout.tables.phrases import is_year

_TOTAL = re.compile(
    r"\b(?:(?:sub-?)?totals?|totale|totaal|sum|(?:zwischen|gesamt)?summe|gesamt\w*|somme|suma)\b",
    re.IGNORECASE,
)
# The groups are a sign, and the digits with whatever parts them.
_AMOUNT = re.compile(
    r"(?:[A-Z]{3} )?([-(\u2013\u2014\u2212]?) ?[$\u00a3\u00a5\u20ac]? ?(\d(?:[\d.,' ]{0,20}\d)?)"
    r"(-?)\)? ?(?:[%$\u00a3\u20ac]|[A-Z]{3})?"
)
# Three digits after a mark are thousands, unless the number is under one.
_DECIMALS = re.compile(r"(?:(?<=[.,])\d{1,2}|(?<=^0[.,])\d+)$")
# The digits that a recogniser takes each digit for.
_LOOKALIKES = {
    "0": "689",
    "1": "47",
    "2": "37",
    "3": "2589",
    "4": "19",
    "5": "368",
    "6": "058",
    "7": "12",
    "8": "03569",
    "9": "0348",
}
# A figure that is read less surely than this may be misread.
_UNSURE = 0.9
# A figure that a total bears out is this sure, and one that it speaks against at most this.
_BORNE_OUT = 0.99
_IN_DOUBT = 0.5
# Fewer digits than this can add up by chance.
_MIN_DIGITS = 3
# A column that is off by less than this share is misread. One that is further off is not a sum.
_NEARLY = Decimal("0.1")
# Figures that were each rounded miss their total by no more than this in its last place.
_MAX_ROUNDING_UNITS = Decimal(2)

# The cells of a column, each with whether its row is named as a total.
_Column = list[tuple[Cell, bool]]


def names_a_total(text: str) -> bool:
    """Return whether a cell says that its row holds totals."""
    return bool(_TOTAL.search(text))


@dataclass(eq=False)
class _Figure:
    cell: Cell
    sign: int
    # As it was read, and where that is in the cell's text.
    digits: str
    start: int

    @classmethod
    def of(cls, cell: Cell) -> "_Figure | None":
        if not (match := _AMOUNT.fullmatch(text_of(cell.words))):
            return None
        return cls(cell, -1 if match[1] or match[3] else 1, match[2], match.start(2))

    @property
    def value(self) -> Decimal:
        return self.sign * _value(self.digits)

    @property
    def confidence(self) -> float:
        return min(word.confidence for word in self.cell.words)

    def set_confidence(self, low: float, high: float) -> None:
        self.cell.words = [
            replace(word, confidence=min(max(word.confidence, low), high))
            for word in self.cell.words
        ]

    def correct(self, digits: str) -> None:
        words, text = self.cell.words, text_of(self.cell.words)
        texts = (text[: self.start] + digits + text[self.start + len(self.digits) :]).split()
        if len(texts) != len(words):
            texts, words = [" ".join(texts)], [replace(words[0], box=bounds(words))]
        self.cell.words = [replace(w, text=t) for w, t in zip(words, texts, strict=True)]


def _places(digits: str) -> int:
    decimals = _DECIMALS.search(digits)
    return len(decimals[0]) if decimals else 0


def _value(digits: str) -> Decimal:
    return Decimal(re.sub(r"\D", "", digits)).scaleb(-_places(digits))


@dataclass(frozen=True)
class _Correction:
    figure: _Figure
    digits: str
    # The figure lacks the decimal mark that the rest of its column has, and so is plainly wrong.
    is_lost_mark: bool = False


class _Sum:
    """Holds some figures, and the one that is printed as their total."""

    def __init__(self, terms: list[_Figure], total: _Figure) -> None:
        self.terms, self.total, self.figures = terms, total, [*terms, total]
        self.excess = sum(term.value for term in terms) - total.value
        self._usual = max((figure.digits for figure in self.figures), key=_places)
        self._places = _places(self._usual)

    def _misreadings(self, figure: _Figure) -> Iterator[_Correction]:
        digits, places = figure.digits, self._places
        if places and not _places(digits) and digits[-places:].isdecimal() and digits[:-places]:
            marked = digits[:-places].rstrip() + self._usual[-places - 1] + digits[-places:]
            yield _Correction(figure, marked, is_lost_mark=True)
        for index, digit in enumerate(digits):
            for other in _LOOKALIKES.get(digit, ""):
                if index or other != "0" or not digits[1:2].isdecimal():
                    yield _Correction(figure, digits[:index] + other + digits[index + 1 :])

    def corrections(self) -> list[_Correction]:
        """Return each single misreading that would explain the whole difference."""
        return [
            correction
            for figure in self.figures
            for correction in self._misreadings(figure)
            if figure.value - figure.sign * _value(correction.digits)
            == (-self.excess if figure is self.total else self.excess)
        ]

    def without_marks(self) -> list[_Figure]:
        """Return the few figures that lack the decimals of the others."""
        bare = [figure for figure in self.figures if self._places and not _places(figure.digits)]
        return [f for f in bare if f.value] if 2 * len(bare) < len(self.figures) else []

    @property
    def may_be_rounding(self) -> bool:
        """Whether figures that were each rounded could be this far from their total."""
        units = min(Decimal(len(self.figures)) / 2, _MAX_ROUNDING_UNITS)
        return abs(self.excess).scaleb(self._places) <= units

    @property
    def is_near(self) -> bool:
        """Whether the total is plainly meant to be the sum."""
        return abs(self.excess) <= _NEARLY * abs(self.total.value)


def _confirm(addition: _Sum) -> None:
    if sum(map(str.isdecimal, "".join(term.digits for term in addition.terms))) >= _MIN_DIGITS:
        for figure in addition.figures:
            figure.set_confidence(_BORNE_OUT, 1)


def _settle(addition: _Sum) -> bool:
    """Correct or doubt the figures that keep a sum from its total. Return whether it is a sum."""
    if addition.may_be_rounding:
        return True
    corrections = addition.corrections()
    if len(marks := [one for one in corrections if one.is_lost_mark]) == 1:
        marks[0].figure.correct(marks[0].digits)
        _confirm(addition)
        return True
    # Some digit of most figures would fit the difference, so only a lone unsure one is changed.
    unsure = [figure for figure in addition.figures if figure.confidence < _UNSURE]
    fitting = [one for one in corrections if one.figure in unsure]
    if len(unsure) == len(fitting) == 1 and len(addition.terms) > 1:
        fitting[0].figure.correct(fitting[0].digits)
    suspects = addition.without_marks() + (unsure if fitting or addition.is_near else [])
    if not suspects and addition.is_near:
        least_sure = min(addition.terms, key=lambda figure: figure.confidence)
        suspects = [one.figure for one in corrections] or [least_sure, addition.total]
    for figure in suspects:
        figure.set_confidence(0, _IN_DOUBT)
    return bool(suspects)


def _columns(table: Region) -> Iterator[_Column]:
    """Yield each column that a cell begins in."""
    columns: dict[int, _Column] = {}
    free_from: dict[int, int] = {}
    for number, row in enumerate(table.rows):
        column, is_total = 0, False
        for cell in row:
            while free_from.get(column, 0) > number:
                column += 1
            columns.setdefault(column, []).append((cell, is_total))
            is_total |= names_a_total(text_of(cell.words))
            for _ in range(cell.column_span):
                free_from[column] = number + cell.row_span
                column += 1
    yield from columns.values()


def _check_total(sums: list[_Sum]) -> None:
    for addition in sums:
        if not addition.excess:
            _confirm(addition)
            return
    for addition in sorted(sums, key=lambda addition: abs(addition.excess)):
        if _settle(addition):
            return


def _check_column(cells: _Column) -> None:
    # The figures since the last total, and the totals so far.
    terms: list[_Figure] = []
    subtotals: list[_Figure] = []
    for index, (cell, is_total) in enumerate(cells):
        figure = _Figure.of(cell)
        if not figure or (index == 0 and is_year(figure.digits)):
            continue
        if not is_total:
            terms.append(figure)
            continue
        # A total is that of its own group, or goes on from the last, or gathers all of them.
        choices = terms, subtotals[-1:] + terms, subtotals + terms
        _check_total([_Sum(choice, figure) for choice in choices if choice])
        terms, subtotals = [], [*subtotals, _Figure.of(cell) or figure]


def _with_cells_under(column: _Column, table: Region) -> _Column:
    """Add to a column those cells of a table of totals whose figures stand under it."""
    figures = [cell.words for cell, _ in column if _Figure.of(cell)]
    for other in _columns(table) if figures else ():
        first, is_total = other[0]
        if is_total and first.words and share_a_column(bounds(first.words), bounds(figures[-1])):
            return column + other
    return column


def check(regions: list[Region]) -> None:
    """Confirm, correct or doubt the figures of a page's tables. Exact text is left alone."""
    for table, following in zip(regions, [*regions[1:], None], strict=False):
        if not table.rows or any(word.is_exact for word in table.words):
            continue
        for column in _columns(table):
            # An invoice's totals can be a table of their own.
            if following and not any(is_total for _, is_total in column):
                _check_column(_with_cells_under(column, following))
            else:
                _check_column(column)
