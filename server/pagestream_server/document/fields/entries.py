"""Gives each amount of a document its meaning, by the label before it or the heading above it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from enum import Enum, auto

from pagestream_server.document.fields.amounts import Number, numbers_in
from pagestream_server.document.fields.currency import without_signs
from pagestream_server.document.fields.dates import Dates
from pagestream_server.document.fields.rows import Row, Span
from pagestream_server.document.fields.sheet import Sheet, roles_of, share_a_column
from pagestream_server.document.fields.vocabulary import Label, Role


class Kind(Enum):
    """Says what an amount is. The roles of the same names describe most of these."""

    TOTAL = auto()
    GRAND = auto()
    PAYABLE = auto()
    SUBTOTAL = auto()
    NET = auto()
    TAX = auto()
    CASH = auto()
    PAID = auto()
    CHANGE = auto()
    ROUNDING = auto()
    DISCOUNT = auto()
    CHARGE = auto()
    SETTLED = auto()
    WITHHELD = auto()
    ASIDE = auto()
    # It has no label that is known, as an item's has not.
    PLAIN = auto()


SUMS = frozenset({Kind.TOTAL, Kind.GRAND, Kind.PAYABLE, Kind.SUBTOTAL, Kind.NET})

# These decide whatever else the label says, as in "total discount". The first is the strongest.
_DECISIVE = {
    Role.ASIDE: Kind.ASIDE,
    Role.CHANGE: Kind.CHANGE,
    Role.WITHHELD: Kind.WITHHELD,
    Role.SETTLED: Kind.SETTLED,
    Role.DISCOUNT: Kind.DISCOUNT,
}
_SIMPLE = {
    Role.SUBTOTAL: Kind.SUBTOTAL,
    Role.CHARGE: Kind.CHARGE,
    Role.GRAND: Kind.GRAND,
    Role.PAYABLE: Kind.PAYABLE,
    Role.CASH: Kind.CASH,
    Role.PAID: Kind.PAID,
    Role.TOTAL: Kind.TOTAL,
}
_SUM_ROLES = {Role.TOTAL, Role.GRAND, Role.PAYABLE, Role.SUBTOTAL}
_ITEM_COLUMNS = {Role.DESCRIPTION, Role.QUANTITY, Role.PRICE}
# No country's tax is more than this share of a price that includes it.
LARGEST_TAX_SHARE = Decimal("0.25")
# A table of sums has a row for each rate of tax, and one for their total.
_MOST_SUMMARY_ROWS = 6


@dataclass(frozen=True)
class Entry:
    """Holds an amount with its meaning."""

    number: Number
    kind: Kind
    # The roles of its label's words.
    roles: frozenset[Role] = frozenset()
    # Its label is the heading of its column.
    is_in_column: bool = False

    @property
    def value(self) -> Decimal:
        """Its likeliest reading."""
        return self.number.value

    @property
    def row(self) -> Row:
        """The row that it is printed in."""
        return self.number.span.row


def kind_of(labels: Sequence[Label]) -> Kind:
    """Return what an amount with these words in its label is."""
    roles = roles_of(labels)
    is_sum = not roles.isdisjoint(_SUM_ROLES)
    qualifier = next((at for at, label in enumerate(labels) if Role.INCLUDING in label.roles), 0)
    if qualifier and roles_of(labels[:qualifier]) & _SUM_ROLES and Role.EXCLUDING not in roles:
        # As in "total including tax and shipping".
        return Kind.SUBTOTAL if Role.SUBTOTAL in roles else Kind.GRAND
    if decisive := next((kind for role, kind in _DECISIVE.items() if role in roles), None):
        return decisive
    if Role.ROUNDING in roles:
        return Kind.GRAND if is_sum else Kind.ROUNDING
    if Role.EXCLUDING in roles and (is_sum or Role.TAX in roles):
        return Kind.NET
    first = next(
        (label.roles for label in labels if label.roles & {Role.NET, Role.TAX}), set[Role]()
    )
    if Role.NET in first and Role.CHARGE not in roles:
        return Kind.NET
    if Role.TAX in first:
        if Role.INCLUDING in roles and labels[0].roles & {Role.PAID, Role.AMOUNT}:
            return Kind.GRAND
        is_included = Role.INCLUDING in roles and bool(labels[0].roles & _SUM_ROLES)
        return Kind.GRAND if is_included else Kind.TAX
    if Role.TOTAL in roles and Role.COUNT in labels[-1].roles:
        return Kind.SUBTOTAL
    return next((kind for role, kind in _SIMPLE.items() if role in roles), Kind.PLAIN)


class Entries:
    """Holds a document's numbers by row, and its amounts with their meanings."""

    def __init__(self, sheet: Sheet, dates: Dates) -> None:
        self._sheet = sheet
        self.numbers = [
            [number for number in numbers_in(row) if not dates.covers(number.span)]
            for row in sheet.rows
        ]
        self.by_row = [list(self._labelled(row)) for row in sheet.rows]
        for row in sheet.rows:
            if self._is_summary_heading(row):
                self._tell_parts(list(self._label_columns(row)))
        self._tell_included_tax()
        self.all = [entry for entries in self.by_row for entry in entries]

    def rates(self, row: Row) -> list[Decimal]:
        """Return the percentages in a row."""
        return [number.value for number in self.numbers[row.index] if number.is_percentage]

    def is_item_heading(self, row: Row) -> bool:
        """Return whether a row holds the headings of a table of items."""
        labels = self._sheet.labels(row)
        columns = [label for label in labels if label.roles & {*_ITEM_COLUMNS, Role.AMOUNT}]
        has_total = any(label.roles & {Role.TOTAL, Role.GRAND, Role.NET} for label in labels)
        is_wordy = len(row.words) > 3 * len(labels) + 2
        has_digits = any(not number.is_percentage for number in self.numbers[row.index])
        if is_wordy or has_digits or not roles_of(columns) & _ITEM_COLUMNS:
            return False
        # "Rate" and "net price" also head the columns of a table of taxes.
        if roles_of(columns) & _ITEM_COLUMNS == {Role.PRICE} and Role.TAX in roles_of(labels):
            return False
        return len(columns) + has_total >= 2

    def _labelled(self, row: Row) -> Iterator[Entry]:
        """Yield a row's amounts. One with no words before it shares the label of the one before."""
        start, labels = 0, list[Label]()
        for number in self.numbers[row.index]:
            if not number.is_money:
                continue
            lead = Span(row, start, number.span.start)
            own = self._own_labels(lead)
            if kind_of(own) is not Kind.PLAIN or not labels:
                labels = own
            kind = kind_of(labels)
            if len(labels) == 1 and labels[0].roles == {Role.AMOUNT}:
                # As on the slip of a card.
                kind = Kind.PAID
            is_a_code = kind is Kind.PLAIN or roles_of(labels) & {Role.NUMBER, Role.CONTACT}
            if not (number.is_mended and is_a_code):
                yield Entry(number, kind, frozenset(roles_of(labels)))
            start = number.span.end

    def _own_labels(self, lead: Span) -> list[Label]:
        """Return the labels of the last cell that has any, since another column may lie before."""
        labels = self._sheet.labels_within(lead)
        for cell in reversed(lead.row.cells):
            own = [label for label in labels if label.span.start >= cell.start]
            if kind_of(own) in SUMS:
                return own
        return labels

    def _is_summary_heading(self, row: Row) -> bool:
        if self.by_row[row.index] or self.is_item_heading(row):
            return False
        return any(kind_of(self._sheet.labels_within(c)) is not Kind.PLAIN for c in row.cells)

    def _heading_of(self, entry: Entry, heading: Row) -> list[Label]:
        span = entry.number.span
        cell = next(cell for cell in span.row.cells if cell.overlaps(span))
        for reach in span, cell:
            over = [each for each in heading.cells if share_a_column(each, reach)]
            if over:
                return self._sheet.labels_within(over[-1])
        # A heading may be set to the left of its column, and the amounts to the right.
        left = [each for each in heading.cells if each.place.right <= span.place.left]
        taken = any(share_a_column(left[-1], other) for other in span.row.cells) if left else True
        return [] if taken else self._sheet.labels_within(left[-1])

    def _label_columns(self, heading: Row) -> Iterator[list[Entry]]:
        """Give the amounts below a heading its labels, and yield each row of them."""
        rows = self._sheet.rows[heading.index + 1 : heading.index + 1 + _MOST_SUMMARY_ROWS]
        for row in rows:
            entries = self.by_row[row.index]
            if not entries or row.page != heading.page:
                return
            # A lone amount keeps its own label, and one after a description is an item's.
            lead = self._sheet.lead(entries[0].number.span)
            is_bare = not any(map(str.isalpha, without_signs(lead.text)))
            is_table = len(entries) > 1 and len(heading.cells) > 1
            if not (is_table or (is_bare and row is rows[0] and entries[0].kind is Kind.PLAIN)):
                return
            row_label = entries[0].roles
            for at, entry in enumerate(entries):
                has_own_label = entry.roles != row_label
                labels = self._heading_of(entry, heading)
                if not has_own_label and (kind_of(labels) is not Kind.PLAIN or is_table):
                    roles = entry.roles & {Role.TOTAL} | roles_of(labels)
                    entries[at] = Entry(entry.number, kind_of(labels), frozenset(roles), True)
            if Role.TOTAL not in row_label:
                yield entries

    def _tell_parts(self, table: Sequence[list[Entry]]) -> None:
        """Take a column with a gross amount for each rate of tax for parts of the total."""
        totals = {Kind.GRAND, Kind.TOTAL}
        places = [(row, at) for row in table for at, e in enumerate(row) if e.kind in totals]
        if len({id(row) for row, _ in places}) > 1:
            for row, at in places:
                row[at] = replace(row[at], kind=Kind.SUBTOTAL)

    def _tell_included_tax(self) -> None:
        """Tell "the total includes tax of" from "the total including tax", by their sizes."""
        sums = [abs(e.value) for row in self.by_row for e in row if e.kind in SUMS]
        largest_tax = LARGEST_TAX_SHARE * max(sums, default=Decimal(0))
        for entries in self.by_row:
            for at, entry in enumerate(entries):
                is_small = abs(entry.value) <= largest_tax
                if entry.kind is Kind.GRAND and Role.TAX in entry.roles and is_small:
                    entries[at] = replace(entry, kind=Kind.TAX)
