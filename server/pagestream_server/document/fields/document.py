"""Puts together a document's built-in fields from its pages, its e-invoice and its corrections."""

from collections.abc import Iterator, Mapping, Sequence

from pagestream.v1 import document_pb2 as pb
from pagestream_server.document.fields import corrections, einvoice, reconcile
from pagestream_server.document.fields.builtin import Bill
from pagestream_server.document.fields.dates import Order
from pagestream_server.document.fields.locating import Locator
from pagestream_server.document.fields.values import Check, Findings

_INCOMPLETE = {pb.PAGE_STATUS_FAILED, pb.PAGE_STATUS_TRUNCATED, pb.PAGE_STATUS_LOOPED}
# A suspect page's words cannot be trusted for these reasons, however sure their reader was.
_UNTRUE = {"orientation", "mirrored", "mismatch", "invented", "repetitive"}


def page_checks(pages: Sequence[pb.Page], found: Findings) -> Iterator[Check]:
    """Yield a failed check for each page whose text is incomplete or untrue."""
    for page in pages:
        cited = (
            name
            for name, value in found.fields.items()
            if value.citation and value.citation.page == page.number
        )
        if page.status in _INCOMPLETE:
            yield Check(
                "reading", False, f"a page is incomplete: {page.detail}", ("total", "items")
            )
        elif page.status == pb.PAGE_STATUS_SUSPECT and page.reason in _UNTRUE:
            yield Check("reading", False, f"a page is suspect: {page.detail}", tuple(cited))


def built_in_fields(
    pages: Sequence[pb.Page],
    order: Order | None = None,
    attachments: Sequence[bytes] = (),
    corrected: Mapping[str, str] | None = None,
) -> Findings:
    """Return a document's fields. A correction comes before an e-invoice, and that before print."""
    bill = Bill(pages, order)
    found, locator = bill.findings(), Locator(bill.sheet, bill.dates)
    found.add(*page_checks(pages, found))
    try:
        if invoice := einvoice.among(attachments):
            reconcile.reconcile(found, bill, invoice, locator)
    except einvoice.EInvoiceError as error:
        found.add(Check(reconcile.CHECK, False, f"the attached e-invoice is not used: {error}"))
    corrections.apply(found, corrected or {}, locator)
    return found
