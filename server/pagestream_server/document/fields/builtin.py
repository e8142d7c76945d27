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
# Its back may be scanned too.
_MOST_PAGES_OF_A_RECEIPT = 2


def _titles(sheet: Sheet) -> set[Role]:
    """Return the roles of what the first page calls itself."""
    titles: set[Role] = set()
    for label in sheet.with_role(Role.INVOICE, Role.CREDIT_NOTE, Role.RECEIPT):
        cell = next(cell for cell in label.span.row.cells if cell.overlaps(label.span))
        if len(cell.words) <= _MOST_WORDS_IN_A_TITLE and cell.row.page == sheet.rows[0].page:
            titles |= label.roles
    return titles


def _kind(sheet: Sheet, totals: Totals, found: Findings) -> str:
    is_letter = any(sheet.with_role(Role.SALUTATION, Role.CLOSING))
    if totals.span is None:
        return "letter" if is_letter else ""
    titles = _titles(sheet)
    if Role.CREDIT_NOTE in titles:
        return "credit_note"
    is_from_a_till = totals.is_paid_at_a_till and len(sheet.pages) <= _MOST_PAGES_OF_A_RECEIPT
    if Role.INVOICE in titles and (any(sheet.with_role(Role.ISSUED)) or not is_from_a_till):
        return "invoice"
    if is_letter and Role.RECEIPT not in titles:
        return "letter"
    # The tables of a report have totals too.
    adds_up = any(check.passed for check in found.checks if check.name != "subtotals")
    has_currency = found.fields["currency"].value is not None
    is_dated = found.fields["date"].value is not None
    signs = sum([is_from_a_till, Role.RECEIPT in titles, adds_up, has_currency and is_dated])
    is_short = len(sheet.pages) <= _MOST_PAGES_OF_A_RECEIPT
    return "receipt" if signs >= (1 if is_short else 3) else ""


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
        found = Findings(fields)
        found.add(*totals.checks())
        found.add(*_order_of_dates(fields["date"], fields["due_date"]))
        found.add(*map(iban.check, self.ibans))
        found.kind = _kind(sheet, totals, found)
        if not found.kind and len(sheet.pages) > _MOST_PAGES_OF_A_RECEIPT:
            for name, value in fields.items():
                if value.value is not None and name != "date":
                    fields[name] = value.doubted("the document is no invoice, receipt or letter")
        return found
