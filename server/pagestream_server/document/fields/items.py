"""Finds a document's line items."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from functools import cached_property
from itertools import islice, permutations
from operator import itemgetter

from pagestream_server.document.fields.amounts import Number
from pagestream_server.document.fields.currency import without_signs
from pagestream_server.document.fields.entries import SUMS, Entries, Entry, Kind
from pagestream_server.document.fields.rows import Row, Span
from pagestream_server.document.fields.sheet import Sheet, roles_of, share_a_column
from pagestream_server.document.fields.values import SURE, UNSURE, Citation, Value
from pagestream_server.document.fields.vocabulary import Role

_WORD = re.compile(r"[^\W\d_]{3,}")
# As in "2 x 0,99" and "3 @ 1.50".
_TIMES = re.compile(r"\d\s*(?:[^\W\d]{1,4}\s+)?[x\xd7*@]\s*\D{0,3}\d|\d\s*[x\xd7]$", re.IGNORECASE)
_HALF_A_CENT = Decimal("0.0051")
# A description goes on for at most so many further rows.
_MOST_CONTINUATIONS = 2
# Only the last few numbers of a row can be its quantity and price.
_MOST_FACTORS = 6
_LONGEST_UNIT = 4
_PAYMENTS = {Kind.CASH, Kind.CHANGE, Kind.PAID, Kind.ROUNDING, Kind.SETTLED}


@dataclass
class Item:
    """Holds one line of a bill."""

    amount: Number
    value: Decimal
    description: list[Span] = field(default_factory=list)
    quantity: tuple[Span, Decimal] | None = None
    price: tuple[Span, Decimal] | None = None


@dataclass(frozen=True)
class Items:
    """Holds the items, and the sum on the document that they add up to, if there is one."""

    items: list[Item]
    matches: Entry | None = None

    @cached_property
    def sum(self) -> Decimal:
        """What they add up to."""
        return sum((item.value for item in self.items), Decimal(0))

    @cached_property
    def rows(self) -> set[int]:
        """The indexes of the rows that hold their amounts."""
        return {item.amount.span.row.index for item in self.items}

    def value(self) -> Value:
        """Return them as a field, with a part for each of their values."""
        if not self.items:
            return Value()
        rows, parts = [], dict[str, Value]()
        for index, item in enumerate(self.items):
            is_sure = self.matches or item.amount.span.confidence >= SURE
            described = Citation.of(*item.description) if item.description else None
            found = {
                "description": Value(described.text, described) if described else Value(),
                "quantity": _cited(item.quantity),
                "unit_price": _cited(item.price),
                "amount": Value(
                    item.value, Citation.of(item.amount.span), "" if is_sure else UNSURE
                ),
            }
            rows.append({name: part.value for name, part in found.items()})
            parts |= {f"{index}/{name}": part for name, part in found.items() if part.citation}
        spans = [span for item in self.items for span in [*item.description, item.amount.span]]
        doubt = next((part.doubt for part in parts.values() if part.doubt), "")
        return Value(rows, Citation.of(*spans), doubt, parts=parts)


def _cited(found: tuple[Span, Decimal] | None) -> Value:
    return Value(found[1], Citation.of(found[0])) if found else Value()


def _has_words(text: str) -> bool:
    return bool(_WORD.search(without_signs(text)))


def _letters(span: Span) -> int:
    return sum(map(str.isalpha, span.text))


class _Finder:
    def __init__(self, sheet: Sheet, entries: Entries) -> None:
        self._sheet, self._entries = sheet, entries
        first_sum = next((e.row for e in entries.all if e.kind in SUMS - {Kind.PAYABLE}), None)
        headings = [row for row in sheet.rows if entries.is_item_heading(row)]
        # An invoice may give its total at the top, but a heading after that needs one after it.
        last_sum = max((e.row.index for e in entries.all if e.kind in SUMS), default=0)
        self._heading = next((row for row in headings if row.index < last_sum), None)
        if self._heading and first_sum and first_sum.index < self._heading.index:
            has_items = any(
                e.kind is Kind.PLAIN for e in entries.all if e.row.index < first_sum.index
            )
            self._heading = None if has_items else self._heading
        self._start = self._heading.index + 1 if self._heading else 0

    def _column(self, *roles: Role) -> Span | None:
        labels = self._sheet.labels(self._heading) if self._heading else []
        return next((label.span for label in labels if not label.roles.isdisjoint(roles)), None)

    def _amount(self, row: Row, from_right: int) -> Number | None:
        numbers = self._entries.numbers[row.index]
        amounts = [number for number in numbers if number.is_money]
        if amounts and amounts[-1].is_mended:
            # Outside a table, what ends a row is more often a code or a telephone number.
            in_table = self._heading and len(row.cells) > 1
            if amounts[-1].span.text.isdecimal() or not in_table:
                amounts.pop()
        return amounts[-min(from_right, len(amounts))] if amounts else None

    def _is_item(self, row: Row, amount: Number, earlier: Sequence[Item]) -> bool:
        after = row.text[amount.span.end :]
        if "/" in after[:6] or len(_WORD.findall(without_signs(after))) > 1:
            return False
        cell = next(cell for cell in row.cells if cell.overlaps(amount.span))
        is_prose = len(row.cells) == 1 and len(cell.words) > 8
        if self._heading and len(self._heading.cells) > 2:
            # The amounts of a table are in its right half.
            cells = self._heading.cells
            middle = (cells[0].place.left + cells[-1].place.right) / 2
            place = amount.span.place
            is_in_column = (
                not earlier or place.right + 2 * place.height > earlier[-1].amount.span.place.left
            )
            return not is_prose and place.right > middle and is_in_column
        is_alone = len([n for n in self._entries.numbers[row.index] if n.is_money]) == 1
        is_factors = is_alone and _TIMES.search(row.text[: amount.span.end])
        # A row with only a quantity and a price belongs to the item beside it.
        words = _WORD.findall(without_signs(row.text))
        is_bare = len("".join(words)) <= _LONGEST_UNIT
        return not (is_prose or (is_factors and is_bare))

    def _only_counts(self, row: Row) -> bool:
        """Return whether a row begins as "Qty 8" or "3 items" does, or is nothing but an amount."""
        labels = self._sheet.labels(row)
        if labels and Role.COUNT in labels[0].roles:
            return not _has_words(row.text[: labels[0].span.start])
        return len(row.words) == 1

    def _walk(self, from_right: int) -> Items:
        """Take rows as items up to the last sum that they add up to, or else up to the first."""
        items: list[Item] = []
        running = section = Decimal(0)
        matched, unmatched = None, None
        sums = {abs(entry.value): entry for entry in self._entries.all if entry.kind in SUMS}
        for row in self._sheet.rows[self._start :]:
            entries, amount = self._entries.by_row[row.index], self._amount(row, from_right)
            kinds = {entry.kind for entry in entries}
            is_bare_sum = amount and amount.value == running and self._only_counts(row)
            if items and (kinds & SUMS or is_bare_sum or (kinds and entries[0].is_in_column)):
                readings = [(e, abs(v)) for e in entries for v in e.number.readings]
                own = next((entry for entry, value in readings if value == abs(running)), None)
                if own or (not matched and abs(running) in sums):
                    if not matched or len(items) > len(matched.items):
                        matched = Items(items.copy(), own or sums[abs(running)])
                    section = Decimal(0)
                    continue
                unmatched = unmatched or Items(items.copy())
                if any(value == abs(section) for _, value in readings):
                    section = Decimal(0)
                    continue
            if not amount or (matched and kinds - {Kind.PLAIN}):
                continue
            is_aside = Kind.ASIDE in kinds and amount.value >= 0
            is_a_payment = is_aside or (kinds & _PAYMENTS and len(row.words) <= 4)
            is_early_sum = not items and kinds & SUMS and not self._heading
            if is_a_payment or is_early_sum or not self._is_item(row, amount, items):
                continue
            is_reduction = kinds == {Kind.DISCOUNT} and len(entries) == 1
            value = -abs(amount.value) if is_reduction else amount.value
            items.append(Item(amount, value))
            running, section = running + value, section + value
        return matched or unmatched or Items([])

    def _factors(self, item: Item, rows: Sequence[Row]) -> None:
        """Find the two numbers whose product is the amount, less a discount that is beside them."""
        quantities = self._column(Role.QUANTITY)
        for row in rows:
            numbers = self._entries.numbers[row.index]
            factors = [n for n in numbers if n is not item.amount and not n.is_percentage]
            shares = [Decimal(1), *(1 - rate / 100 for rate in self._entries.rates(row))]
            found = [
                (_as_quantity(count.span, times, price.span, quantities), count, times, price, each)
                for count, price in permutations(factors[-_MOST_FACTORS:], 2)
                for times in count.readings
                for each in price.readings
                if any(abs(abs(times * each * s) - abs(item.value)) <= _HALF_A_CENT for s in shares)
            ]
            if found and item.value:
                _, count, times, price, each = max(found, key=itemgetter(0))
                item.quantity, item.price = (count.span, times), (price.span, each)
                return
        for number in self._entries.numbers[rows[0].index]:
            if quantities and number is not item.amount and share_a_column(number.span, quantities):
                item.quantity = number.span, min(number.readings)

    def _words(self, row: Row, item: Item) -> Span | None:
        """Return the longest stretch of a row that has words, and none of the item's numbers."""
        taken = [item.amount.span, *(found[0] for found in (item.quantity, item.price) if found)]
        stretches = []
        for cell in row.cells:
            start = cell.start
            for span in sorted(filter(cell.overlaps, taken), key=lambda span: span.start):
                stretches.append((start, span.start))
                start = span.end
            stretches.append((start, cell.end))
        spans = [_trimmed(row, start, end) for start, end in stretches]
        if row is item.amount.span.row:
            spans = [span for span in spans if span.start < item.amount.span.start]
        worded = [span for span in spans if _has_words(span.text)]
        return max(worded, key=_letters, default=None)

    def _spare_rows(self, row: Row, step: int, taken: set[int]) -> Iterator[Row]:
        """Yield the rows beside an item's, up to the next that is an item, a sum or a heading."""
        index = row.index + step
        while self._start <= index < len(self._sheet.rows) and index not in taken:
            other = self._sheet.rows[index]
            is_labelled = any(e.kind is not Kind.PLAIN for e in self._entries.by_row[index])
            is_count = step > 0 and len(other.words) > 1 and self._only_counts(other)
            is_heading = self._entries.is_item_heading(other)
            if other.page != row.page or is_labelled or is_count or is_heading:
                return
            yield other
            index += step

    def _continuations(self, first: Span, rows: Sequence[Row]) -> Iterator[Span]:
        above = first
        for row in rows[:_MOST_CONTINUATIONS]:
            cell = self._sheet.below(above)
            is_aligned = cell and abs(cell.place.left - first.place.left) < first.height
            is_close = cell and cell.place.top - above.place.bottom < first.height
            if not (cell and cell.row is row and is_aligned and is_close and len(row.cells) == 1):
                return
            if roles_of(self._sheet.labels(row)) & {Role.TOTAL, Role.SUBTOTAL, Role.GRAND}:
                return
            yield cell
            above = cell

    def _has_descriptions_above(self, found: Items) -> bool:
        """Return whether a till prints its descriptions above their amounts, and not below."""
        first, last = (found.items[at].amount.span.row for at in (0, -1))
        above = next(self._spare_rows(first, -1, found.rows), None)
        below = next(self._spare_rows(last, 1, found.rows), None)
        if not (below and _has_words(below.text)):
            return True
        is_head = above and roles_of(self._sheet.labels(above)) & {Role.CONTACT, Role.STREET}
        return bool(above and _has_words(above.text) and not is_head)

    def _describe(self, found: Items) -> None:
        taken = found.rows
        is_above = self._has_descriptions_above(found)
        for item in found.items:
            row = item.amount.span.row
            above, below = ([*islice(self._spare_rows(row, step, taken), 2)] for step in (-1, 1))
            beside = [other for other in [*above[:1], *below[:1]] if _TIMES.search(other.text)]
            self._factors(item, [row, *beside])
            own = self._words(row, item)
            near = above if is_above else below
            spans = [span for other in near if (span := self._words(other, item))]
            # Beside its quantity and price, an item may have only its unit.
            is_short = own and _letters(own) <= _LONGEST_UNIT
            is_a_unit = own and is_short and spans and (item.price or not own.text.isalpha())
            if own and not is_a_unit:
                more = self._continuations(own, below) if self._heading else ()
                item.description = [own, *more]
            elif spans:
                item.description = [max(spans, key=_letters)]

    def find(self) -> Items:
        # The last column may be the tax or the price with it, and then the sum is of another.
        tries = (self._walk(from_right) for from_right in (2, 3))
        found = self._walk(1)
        if not found.matches and self._heading:
            found = next((other for other in tries if other.matches), found)
        if found.items:
            self._describe(found)
        return found


def _as_quantity(count: Span, times: Decimal, price: Span, column: Span | None) -> tuple[bool, ...]:
    """Rank a pair of factors by how much the first looks like the quantity."""
    is_in_column = bool(column and share_a_column(count, column))
    has_cents = price.text[-3:-2] in (".", ",")
    is_whole = times == int(times)
    return is_in_column, count.text.isdecimal(), is_whole, has_cents, count.start < price.start


def _trimmed(row: Row, start: int, end: int) -> Span:
    text = row.text[start:end]
    words = text.split()
    while words and (not any(map(str.isalnum, without_signs(words[-1]))) or words[-1] in "xX"):
        words.pop()
    while words and (not any(map(str.isalnum, words[0])) or words[0] in "xX"):
        words.pop(0)
    kept = " ".join(words)
    start += text.find(kept)
    return Span(row, start, start + len(kept))


def items_of(sheet: Sheet, entries: Entries) -> Items:
    """Return the rows between the heading of the table, or the top, and the sum."""
    return _Finder(sheet, entries).find()
