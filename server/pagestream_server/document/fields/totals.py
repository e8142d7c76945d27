"""Chooses a document's total and tax, by their labels and by what adds up."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from decimal import Decimal
from itertools import product

from pagestream_server.document.fields.entries import LARGEST_TAX_SHARE, SUMS, Entries, Entry, Kind
from pagestream_server.document.fields.items import Items
from pagestream_server.document.fields.rows import Span
from pagestream_server.document.fields.taxes import CENTS, Tax
from pagestream_server.document.fields.values import SURE, UNSURE, VERY_SURE, Check, Citation, Value
from pagestream_server.document.fields.vocabulary import Role

# How much each label says that its amount is the total.
_WEIGHTS = {
    Kind.GRAND: 4.0,
    Kind.TOTAL: 3.0,
    Kind.PAYABLE: 3.0,
    Kind.PAID: 1.5,
    Kind.SUBTOTAL: 1.0,
    Kind.NET: 0.5,
    Kind.CASH: 0.5,
    Kind.PLAIN: 0.0,
}
# What a passed check adds, and each further label with the same amount, up to two.
_CONFIRMED, _REPEATED = 2.5, 0.75
# What an amount loses if the document goes on from it to another sum, or if its print is damaged.
_SUPERSEDED, _MENDED = 6.0, 2.0
# The total is doubtful if another amount scores within this of it.
_MARGIN = 1.5
# Cash is rounded to the smallest coin, with or without a line that says so.
_COIN = Decimal("0.05")
# These bound the search for a sum, on a statement with hundreds of them.
_MOST_STEPS, _MOST_TAXES, _MOST_SUMS = 4, 8, 24
_STEPS = {Kind.ROUNDING, Kind.DISCOUNT, Kind.CHARGE, Kind.WITHHELD}

NET_AND_TAX, CASH_AND_CHANGE, ITEMS = "net_and_tax", "cash_and_change", "items"


@dataclass
class _Candidate:
    """Holds an amount that may be the total, with all that speaks for it."""

    value: Decimal
    entries: list[Entry] = field(default_factory=list)
    # How it adds up, by the name of the check.
    proofs: dict[str, str] = field(default_factory=dict)
    tax: Tax | None = None
    is_superseded: bool = False

    def is_as_read(self, entry: Entry) -> bool:
        return not entry.number.is_mended and abs(entry.value) == abs(self.value)

    def weight(self, entry: Entry) -> float:
        weight = _WEIGHTS[entry.kind]
        if entry.kind is Kind.NET and Role.TOTAL in entry.roles and Role.TAX not in entry.roles:
            # "Net total" is before tax in some countries, and after rounding in others.
            weight = _WEIGHTS[Kind.PAID]
        return weight if self.is_as_read(entry) else weight - _MENDED

    @property
    def best(self) -> Entry:
        return max(self.entries, key=lambda e: (self.weight(e), e.number.span.confidence))

    @property
    def score(self) -> float:
        score = self.weight(self.best) + _REPEATED * min(len(self.entries) - 1, 2)
        return score + _CONFIRMED * len(self.proofs) - _SUPERSEDED * self.is_superseded


def _step_choices(entry: Entry) -> list[Decimal]:
    """Return what a line may add to a sum. Its sign may be missing, and it may be included."""
    size = abs(entry.value)
    if entry.kind is Kind.ROUNDING:
        return [Decimal(0), size, -size] if size < 1 else [Decimal(0)]
    return [Decimal(0), entry.value if entry.kind is Kind.CHARGE else -size]


def _written(start: Decimal, steps: Sequence[Decimal], end: Decimal) -> str:
    terms = "".join(f" {'-' if step < 0 else '+'} {abs(step)}" for step in steps if step)
    return f"{start}{terms} = {end}"


class Totals:
    """Weighs every labelled amount of a document as its total."""

    def __init__(self, entries: Entries, taxes: Sequence[Tax], items: Items) -> None:
        self._taxes, self._items = taxes[:_MOST_TAXES], items
        item_rows = items.rows if items.matches else set()
        outside = [entry for entry in entries.all if entry.row.index not in item_rows]
        self._latest = {kind: [e for e in outside if e.kind is kind][-_MOST_SUMS:] for kind in Kind}
        self._sums = self._of_kind(*SUMS)[-_MOST_SUMS:]
        self._adjustments = self._of_kind(*_STEPS)
        self._candidates = self._gather(
            [e for e in outside if e.kind in (Kind.PLAIN, Kind.TAX)][::-1]
        )
        for candidate in self._candidates.values():
            self._prove(candidate)
        self._discount_what_is_left_to_pay()
        ranked = sorted(self._candidates.values(), key=lambda c: (c.score, c.best.row.index))
        self._ranked = [candidate for candidate in reversed(ranked) if self._is_fit(candidate)]

    def _of_kind(self, *kinds: Kind) -> list[Entry]:
        entries = (entry for kind in kinds for entry in self._latest[kind])
        return sorted(entries, key=lambda entry: (entry.row.index, entry.number.span.start))

    def _gather(self, others: Sequence[Entry]) -> dict[Decimal, _Candidate]:
        found = defaultdict(list)
        for entry in [*self._sums, *self._of_kind(Kind.PAID, Kind.CASH)[-_MOST_SUMS:]]:
            for value in entry.number.readings:
                found[abs(value)].append(entry)
        # Its label may be misread or unknown, and a table of taxes shows it all the same.
        grosses = {tax.net + tax.value for tax in self._taxes if tax.net is not None}
        for entry in others:
            if entry.value in grosses and abs(entry.value) not in found:
                found[abs(entry.value)].append(replace(entry, kind=Kind.PLAIN))
        candidates = {size: _Candidate(size, entries) for size, entries in found.items()}
        for candidate in candidates.values():
            if candidate.best.kind in SUMS and candidate.best.value < 0:
                candidate.value = -candidate.value
        return candidates

    def _is_fit(self, candidate: _Candidate) -> bool:
        if not candidate.value:
            # A balance of nothing says that the bill is paid, and not that it was free.
            return len(self._candidates) == 1 and candidate.best.kind in (Kind.TOTAL, Kind.GRAND)
        return bool(candidate.proofs) or candidate.weight(candidate.best) > _WEIGHTS[Kind.NET]

    def _steps(self, after: int, before: int) -> Iterator[tuple[Decimal, ...]]:
        """Yield each way to take the discounts, charges and rounding between two rows."""
        between = [e for e in self._adjustments if after < e.row.index <= before and e.value]
        last_of_row = {entry.row.index: entry for entry in between}
        return product(*map(_step_choices, list(last_of_row.values())[-_MOST_STEPS:]))

    def _prove_by_sums(self, candidate: _Candidate) -> None:
        """Look for an earlier sum that the lines after it, with or without tax, turn into this."""
        total = candidate.value
        labelled = [entry for entry in candidate.entries if entry.kind in SUMS]
        last = max(entry.row.index for entry in labelled or candidate.entries)
        starts: list[tuple[Decimal, int, Entry | None]]
        starts = [(value, e.row.index, e) for e in self._sums for value in e.number.readings]
        if self._items.items and not self._items.matches:
            starts.append((self._items.sum, max(self._items.rows), None))
        for start, row, entry in starts:
            if start == total or not start:
                continue
            for steps in self._steps(row, last):
                rest = total - start - sum(steps)
                tax = next((tax for tax in self._taxes if tax.value and tax.value == rest), None)
                if tax or not rest:
                    name = NET_AND_TAX if tax else "adjustments"
                    candidate.proofs.setdefault(name, _written(start, [*steps, rest], total))
                    candidate.tax = candidate.tax or tax
                    if entry and not self._is_withheld(candidate, entry):
                        self._candidates[abs(start)].is_superseded = True
                    break

    def _prove_by_parts(self, candidate: _Candidate) -> None:
        """Look for two earlier sums, such as those at two rates of tax, that make up this one."""
        row, kinds = candidate.best.row.index, {Kind.TOTAL, Kind.GRAND, Kind.SUBTOTAL}
        parts = {e.value for e in self._sums if e.row.index < row and e.kind in kinds and e.value}
        for part in parts if candidate.best.kind in SUMS else ():
            if (other := candidate.value - part) in parts and other > part:
                candidate.proofs["subtotals"] = f"{part} + {other} = {candidate.value}"
                for each in part, other:
                    self._candidates[abs(each)].is_superseded = True

    def _is_withheld(self, later: _Candidate, earlier: Entry) -> bool:
        """Return whether what is payable is a grand total less the tax that the buyer keeps."""
        is_payable = all(e.kind is not Kind.GRAND for e in later.entries)
        is_total = earlier.kind in (Kind.GRAND, Kind.TOTAL)
        differences = {abs(entry.value) for entry in self._of_kind(Kind.WITHHELD)}
        return is_payable and is_total and earlier.value - later.value in differences

    def _prove(self, candidate: _Candidate) -> None:
        total = candidate.value
        self._prove_by_sums(candidate)
        self._prove_by_parts(candidate)
        rounding = max((abs(e.value) for e in self._of_kind(Kind.ROUNDING)), default=Decimal(0))
        for tax in self._taxes:
            slack = min(rounding, _COIN)
            if tax.net is not None and abs(tax.net + tax.value - total) <= slack:
                candidate.proofs.setdefault(NET_AND_TAX, f"{tax.net} + {tax.value} = {total}")
                candidate.tax = candidate.tax or tax
            elif tax.is_included_in(total) and not candidate.tax:
                rate = tax.lines[0].rate
                candidate.proofs[NET_AND_TAX] = f"{total} includes {tax.value} at {rate}%"
                candidate.tax = tax
        for cash, change in self._payments():
            if change and cash - change == abs(total):
                candidate.proofs[CASH_AND_CHANGE] = f"{cash} - {change} = {abs(total)}"
        later = (e for e in self._sums if e.row.index > candidate.best.row.index)
        is_on_the_way = candidate.best.kind in (Kind.SUBTOTAL, Kind.NET) and any(
            entry.kind in (Kind.TOTAL, Kind.GRAND) and not entry.is_in_column for entry in later
        )
        if self._items.items and self._items.sum == total and not is_on_the_way:
            candidate.proofs[ITEMS] = f"the items add up to {total}"
        is_paid = any(e.kind in (Kind.PAID, Kind.CASH) for e in candidate.entries)
        if is_paid and candidate.best.kind in SUMS and not any(c for _, c in self._payments()):
            candidate.proofs["payment"] = f"{abs(total)} was paid"

    def _payments(self) -> list[tuple[Decimal, Decimal]]:
        """Return each reading of what was handed over with each reading of the change."""
        given = self._of_kind(Kind.CASH, Kind.PAID)[-_MOST_STEPS:]
        changes = self._of_kind(Kind.CHANGE)[-_MOST_STEPS:]
        amounts = [abs(value) for entry in given for value in entry.number.readings]
        if len(given) > 1:
            amounts.append(sum((abs(entry.value) for entry in given), Decimal(0)))
        back = [abs(value) for entry in changes for value in entry.number.readings]
        return list(product(amounts, back))

    def _discount_what_is_left_to_pay(self) -> None:
        """After a deposit or an old debt, what is payable is not what the document is for."""
        others = self._of_kind(Kind.SETTLED, Kind.PAID, Kind.WITHHELD, Kind.PLAIN, Kind.CASH)
        settled = {abs(entry.value) for entry in others} - {Decimal(0)}
        totals = [c for c in self._candidates.values() if c.best.kind in (Kind.GRAND, Kind.TOTAL)]
        for rest, whole in product(self._candidates.values(), totals):
            is_later = max(e.row.index for e in rest.entries) > whole.best.row.index
            is_rest = rest.best.kind in (Kind.PAYABLE, Kind.GRAND) and is_later
            if is_rest and not whole.is_superseded and abs(whole.value - rest.value) in settled:
                rest.is_superseded |= NET_AND_TAX in whole.proofs or NET_AND_TAX not in rest.proofs

    @property
    def span(self) -> Span | None:
        """Where the total is printed."""
        return self._ranked[0].best.number.span if self._ranked else None

    @property
    def is_paid_at_a_till(self) -> bool:
        """Whether the document shows cash or change."""
        return bool(self._of_kind(Kind.CASH, Kind.CHANGE))

    def _failures(self, best: _Candidate) -> Iterator[Check]:
        total = best.value
        nets = [e for e in self._of_kind(Kind.NET, Kind.SUBTOTAL) if not e.number.is_mended]
        tax = self._taxes[0] if self._taxes else None
        if tax and NET_AND_TAX not in best.proofs:
            net = tax.net if tax.net is not None else nets[-1].value if nets else None
            # A subtotal may include the tax, and a sum may be rounded on its way to the total.
            is_explained = net is None or "adjustments" in best.proofs or abs(net - total) <= _COIN
            is_explained = is_explained or "subtotals" in best.proofs
            if net is not None and not is_explained and abs(net + tax.value - total) > CENTS:
                detail = f"{net} + {tax.value} is {net + tax.value}, and not {total}"
                yield Check(NET_AND_TAX, False, detail, ("total", "tax"))
        cash = [e for e in self._of_kind(Kind.CASH) if not e.number.is_mended]
        change = [e for e in self._of_kind(Kind.CHANGE) if not e.number.is_mended]
        if cash and change and CASH_AND_CHANGE not in best.proofs:
            given, back = abs(cash[-1].value), abs(change[-1].value)
            if all(abs(a - b - abs(total)) >= _COIN for a, b in self._payments()):
                detail = f"{given} - {back} is {given - back}, and not {total}"
                yield Check(CASH_AND_CHANGE, False, detail, ("total",))

    def _items_check(self, best: _Candidate) -> Iterator[Check]:
        items = self._items
        if not items.items:
            return
        starts_a_proof = any(proof.startswith(f"{items.sum} ") for proof in best.proofs.values())
        if items.matches or starts_a_proof or ITEMS in best.proofs:
            yield Check(ITEMS, True, f"the items add up to {items.sum}", ("items",))
            return
        after = (entry.value for entry in self._sums if entry.row.index > max(items.rows))
        detail = f"the items add up to {items.sum}, and not {next(after, best.value)}"
        # An item is more easily misread than a total that adds up in another way.
        yield Check(ITEMS, False, detail, ("items",) if best.proofs else ("items", "total"))

    def checks(self) -> list[Check]:
        """Return the checks that the document has the amounts for."""
        if not self._ranked:
            return []
        best = self._ranked[0]
        passed = [
            Check(name, True, proof, ("total", "tax") if name == NET_AND_TAX else ("total",))
            for name, proof in best.proofs.items()
            if name != ITEMS
        ]
        return [*self._items_check(best), *passed, *self._failures(best)]

    def total(self) -> Value:
        """Return what the document is for, with tax, and before any deposit is taken off."""
        if not self._ranked:
            return Value()
        best, *rivals = self._ranked
        entry = best.best
        value = Value(best.value, Citation.of(entry.number.span))
        if rivals and best.score - rivals[0].score < _MARGIN:
            return value.doubted(f"the total could also be {rivals[0].value}")
        if len(best.proofs) > (1 if entry.kind is Kind.PLAIN else 0):
            return value
        if best.weight(entry) < _WEIGHTS[Kind.TOTAL] and best.is_as_read(entry):
            return value.doubted("nothing calls it the total")
        is_clear = best.is_as_read(entry) and entry.number.span.confidence >= VERY_SURE
        return value if is_clear else value.doubted(UNSURE)

    def tax(self) -> Value:
        """Return the tax. If only that of each rate is printed, it is their sum."""
        if not self._ranked:
            return Value()
        best = self._ranked[0]
        limit = LARGEST_TAX_SHARE * abs(best.value)
        plausible = [tax for tax in self._taxes if abs(tax.value) <= limit]
        if not (tax := best.tax or next(iter(plausible), None)):
            return Value()
        printed = (other for other in self._taxes if len(other.lines) == 1)
        tax = next((other for other in printed if other.value == tax.value), tax)
        numbers = [line.tax for line in tax.lines if line.tax.value] or [tax.lines[0].tax]
        citation = Citation.of(*(number.span for number in numbers))
        value = Value(tax.value, citation, source="sum" if len(numbers) > 1 else "page")
        if best.tax:
            return value
        if any(number.is_mended or number.span.confidence < SURE for number in numbers):
            return value.doubted(UNSURE)
        is_alone = all(
            other.value == tax.value or set(other.lines) < set(tax.lines) for other in plausible
        )
        return value if is_alone else value.doubted("the document has other amounts of tax")
