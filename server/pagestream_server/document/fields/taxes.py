"""Finds what a document's tax may be: one printed amount, or the sum of those for each rate."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from itertools import permutations

from pagestream_server.document.fields.amounts import Number
from pagestream_server.document.fields.entries import SUMS, Entries, Entry, Kind
from pagestream_server.document.fields.rows import Row
from pagestream_server.document.fields.vocabulary import Role

# Tax that was rounded for each item may differ by this much from that of their sum.
CENTS = Decimal("0.02")
_HIGHEST_RATE = 28
# A row with more amounts than this is no line of a table of taxes.
_MOST_AMOUNTS = 5


@dataclass(frozen=True)
class TaxLine:
    """Holds the tax at one rate, with the amount that it is on if that is printed beside it."""

    tax: Number
    net: Decimal | None
    rate: Decimal | None
    says_total: bool


@dataclass(frozen=True)
class Tax:
    """Holds the lines whose sum may be the document's tax."""

    lines: tuple[TaxLine, ...]

    @property
    def value(self) -> Decimal:
        """Their sum."""
        return sum((line.tax.value for line in self.lines), Decimal(0))

    @property
    def net(self) -> Decimal | None:
        """The sum of the amounts that they are on, if each line has one."""
        nets = [line.net for line in self.lines if line.net is not None]
        return sum(nets, Decimal(0)) if len(nets) == len(self.lines) else None

    def is_included_in(self, total: Decimal) -> bool:
        """Return whether it is what its one rate makes of a total that includes it."""
        rate = self.lines[0].rate
        if len(self.lines) > 1 or not rate:
            return False
        return abs(total * rate / (100 + rate) - self.value) <= CENTS


def _by_arithmetic(entries: Sequence[Entry], rates: Sequence[Decimal]) -> TaxLine | None:
    """Find the tax among a row's amounts as the one that a rate makes of another."""
    says_total = Role.TOTAL in entries[0].roles
    for net, tax, gross in permutations((entry.number for entry in entries), 3):
        is_plausible = 0 < abs(tax.value) * 100 <= abs(net.value) * _HIGHEST_RATE
        if is_plausible and net.value + tax.value == gross.value:
            return TaxLine(tax, net.value, None, says_total)
    for net, tax in permutations((entry.number for entry in entries), 2):
        for rate in rates:
            if tax.value and abs(net.value * rate / 100 - tax.value) <= CENTS:
                return TaxLine(tax, net.value, rate, says_total)
    for gross, tax in permutations((entry.number for entry in entries), 2):
        for rate in rates:
            if tax.value and abs(gross.value * rate / (100 + rate) - tax.value) <= CENTS:
                return TaxLine(tax, gross.value - tax.value, rate, says_total)
    return None


def _line(all_entries: Entries, row: Row) -> TaxLine | None:
    entries, printed_rates = all_entries.by_row[row.index], all_entries.rates(row)
    taxes = [entry for entry in entries if entry.kind is Kind.TAX]
    in_table = any(entry.is_in_column for entry in entries)
    if not (taxes or in_table or printed_rates) or not 0 < len(entries) <= _MOST_AMOUNTS:
        return None
    if not (taxes or in_table) and any(entry.kind is not Kind.PLAIN for entry in entries):
        return None
    # In a column of rates, they have no percent sign.
    bare = [number.value for number in all_entries.numbers[row.index]]
    rates = [rate for rate in printed_rates or bare if 0 < rate <= _HIGHEST_RATE]
    if line := _by_arithmetic(entries, rates):
        return line
    if not taxes:
        return None
    rate = printed_rates[0] if printed_rates else None
    others = [entry for entry in entries if entry is not taxes[-1] and entry.value]
    is_exempt = not taxes[-1].value and bool(others)
    net = others[0].value if is_exempt else None
    return TaxLine(taxes[-1].number, net, rate, Role.TOTAL in taxes[-1].roles)


def _runs(lines: Sequence[TaxLine]) -> Iterator[list[TaxLine]]:
    """Yield the lines that stand together, without those that give their total."""
    run: list[TaxLine] = []
    for line in lines:
        # A row with the net amount may lie between those of two rates.
        is_apart = bool(run) and line.tax.span.row.index - run[-1].tax.span.row.index > 2
        is_their_sum = bool(run) and line.tax.value == Tax(tuple(run)).value
        has_other_rate = len(run) == 1 and run[0].rate and line.rate not in (None, run[0].rate)
        is_repeat = is_their_sum and not has_other_rate
        if is_apart or line.says_total or is_repeat:
            yield run
            run = []
        if not line.says_total:
            run.append(line)
    yield run


def candidates(entries: Entries, rows: Sequence[Row], item_rows: set[int]) -> list[Tax]:
    """Return what the tax may be, the likeliest first."""
    first_sum = min((e.row.index for e in entries.all if e.kind in SUMS), default=0)
    lines = []
    for row in rows:
        is_labelled = any(entry.kind is Kind.TAX for entry in entries.by_row[row.index])
        is_in_place = row.index not in item_rows and (is_labelled or row.index > first_sum)
        if is_in_place and (line := _line(entries, row)):
            lines.append(line)
    totals = [Tax((line,)) for line in lines if line.says_total]
    runs = [Tax(tuple(run)) for run in _runs(lines) if run]
    alone = [Tax((line,)) for line in lines]
    return list(dict.fromkeys([*totals, *runs, *alone]))
