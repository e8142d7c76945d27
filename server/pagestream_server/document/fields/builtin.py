"""Finds the built-in fields of an invoice, a receipt or a letter."""

from collections.abc import Sequence
from datetime import date

from pagestream.v1 import document_pb2 as pb
from pagestream_server.document.fields import iban, taxes
from pagestream_server.document.fields.currency import currency_of
from pagestream_server.document.fields.dates import Dates, Order
from pagestream_server.document.fields.entries import Entries
from pagestream_server.document.fields.items import items_of
from pagestream_server.document.fields.number import number_of
from pagestream_server.document.fields.sheet import Sheet
from pagestream_server.document.fields.totals import Totals
from pagestream_server.document.fields.values import Check, Findings, Value
from pagestream_server.document.fields.vendor import vendor_of
from pagestream_server.document.fields.vocabulary import Role

# Each field, with the type of its value.
TYPES = {
    "vendor": "text",
    "date": "date",
    "number": "text",
    "total": "amount",
    "currency": "text",
    "tax": "amount",
    "due_date": "date",
    "items": "items",
}
# A title is among the first words of a cell, and a mention of an invoice in a sentence is not.
_MOST_WORDS_IN_A_TITLE = 7


def _kind(sheet: Sheet, totals: Totals, has_total: bool) -> str:
    titles: set[Role] = set()
    for label in sheet.with_role(Role.INVOICE, Role.CREDIT_NOTE, Role.RECEIPT):
        cell = next(cell for cell in label.span.row.cells if cell.overlaps(label.span))
        if len(cell.words) <= _MOST_WORDS_IN_A_TITLE and cell.row.page == sheet.rows[0].page:
            titles |= label.roles
    if not has_total:
        return "letter" if any(sheet.with_role(Role.SALUTATION, Role.CLOSING)) else ""
    if Role.CREDIT_NOTE in titles:
        return "credit_note"
    if totals.is_paid_at_a_till and not any(sheet.with_role(Role.ISSUED)):
        return "receipt"
    if Role.INVOICE in titles:
        return "invoice"
    is_letter = any(sheet.with_role(Role.SALUTATION)) and Role.RECEIPT not in titles
    return "letter" if is_letter else "receipt"


def _order_of_dates(issued: Value, due: Value) -> list[Check]:
    if not (isinstance(issued.value, date) and isinstance(due.value, date)):
        return []
    is_in_order = issued.value <= due.value
    detail = f"it is due on {due.value}, {'after' if is_in_order else 'before'} {issued.value}"
    return [Check("dates", is_in_order, detail, ("date", "due_date"))]


class Bill:
    """Reads a document's pages by the rules. `order` is for dates that could be two days."""

    def __init__(self, pages: Sequence[pb.Page], order: Order | None = None) -> None:
        self.sheet = Sheet(pages)
        self.dates = Dates(self.sheet, order)
        self.entries = Entries(self.sheet, self.dates)
        self.ibans = list(dict.fromkeys(iban.ibans_in(self.sheet.rows)))

    def findings(self) -> Findings:
        """Return the built-in fields, and their checks. A field that fails one is doubtful."""
        sheet, entries = self.sheet, self.entries
        items = items_of(sheet, entries)
        item_rows = items.rows if items.matches else set()
        totals = Totals(entries, taxes.candidates(entries, sheet.rows, item_rows), items)
        fields = {
            "vendor": vendor_of(sheet, entries),
            "date": self.dates.issued(),
            "number": number_of(sheet, self.dates),
            "total": totals.total(),
            "currency": currency_of(sheet.rows, totals.span),
            "tax": totals.tax(),
            "due_date": self.dates.due(),
            "items": items.value() if totals.span else Value(),
        }
        found = Findings(fields, kind=_kind(sheet, totals, has_total=totals.span is not None))
        found.add(*totals.checks())
        found.add(*_order_of_dates(fields["date"], fields["due_date"]))
        found.add(*map(iban.check, self.ibans))
        return found
