"""Puts an e-invoice's exact values in place of the page's, and says where the two disagree."""

from collections.abc import Iterator
from decimal import Decimal
from typing import Any

from pagestream_server.document.fields.builtin import Bill
from pagestream_server.document.fields.currency import signs_of
from pagestream_server.document.fields.einvoice import EInvoice
from pagestream_server.document.fields.locating import Locator
from pagestream_server.document.fields.rows import fold
from pagestream_server.document.fields.values import Check, Citation, Findings, Value
from pagestream_server.document.fields.vendor import are_alike

CHECK = "e_invoice"
# Every invoice prints these, so one that is nowhere on the page is a disagreement too.
_ALWAYS_PRINTED = {"number", "date", "total"}


def _letters(value: object) -> str:
    return "".join(filter(str.isalnum, fold(str(value))))


def _is_same(name: str, exact: Any, printed: Any) -> bool:
    if name == "vendor":
        return are_alike(_letters(exact), _letters(printed))
    if isinstance(exact, Decimal):
        # A credit note's XML has no minus.
        return bool(abs(exact) == abs(printed))
    return _letters(exact) == _letters(printed)


def _print_of(name: str, exact: Any, locator: Locator) -> Citation | None:
    spellings = signs_of(exact) if name == "currency" else [exact]
    found = next(filter(None, (locator.value(each, name) for each in spellings)), None)
    return found[0] if found else None


def _items(exact: list[dict[str, Any]], printed: Value, locator: Locator) -> Value:
    parts = {}
    for index, item in enumerate(exact):
        for name, value in item.items():
            path = f"{index}/{name}"
            own = printed.parts.get(path)
            if own and own.value == value:
                parts[path] = Value(value, own.citation, source="e-invoice")
            elif value is not None:
                found = locator.value(value, item["description"] or "")
                parts[path] = Value(value, found[0] if found else None, source="e-invoice")
    amounts = [part for path, part in parts.items() if path.endswith("/amount")]
    citation = printed.citation if all(part.citation for part in amounts) else None
    return Value(exact, citation, source="e-invoice", parts=parts)


def _other_accounts(bill: Bill, invoice: EInvoice) -> Iterator[Check]:
    printed = [iban.code for iban in bill.ibans if iban.is_valid]
    if printed and invoice.ibans and not set(printed) & set(invoice.ibans):
        detail = f"the e-invoice has the IBAN {invoice.ibans[0][:40]}, and the page {printed[0]}"
        yield Check(CHECK, False, detail)


def reconcile(found: Findings, bill: Bill, invoice: EInvoice, locator: Locator) -> None:
    """Change what was found on the page by what its e-invoice says."""
    disagreements = list(_other_accounts(bill, invoice))
    for name, exact in invoice.values.items():
        printed = found.fields[name]
        if name == "items":
            found.fields[name] = _items(exact, printed, locator)
            continue
        is_same = printed.value is not None and _is_same(name, exact, printed.value)
        citation = printed.citation if is_same else _print_of(name, exact, locator)
        found.fields[name] = Value(exact, citation, source="e-invoice")
        # The rules may have taken the wrong print, which is no fault of the page.
        is_other_print = name == "vendor" or (name == "total" and printed.value == invoice.payable)
        is_contradicted = not citation or not (printed.doubt or is_other_print)
        if not is_same and printed.value is not None and is_contradicted:
            if name in _ALWAYS_PRINTED or not printed.doubt:
                detail = f"the e-invoice has {exact} as its {name}, and the page {printed.value}"
                disagreements.append(Check(CHECK, False, detail, (name,)))
        elif not citation and name in _ALWAYS_PRINTED:
            detail = f"the e-invoice has {exact} as its {name}, which is not on the page"
            disagreements.append(Check(CHECK, False, detail, (name,)))
    if "items" in invoice.values:
        found.checks = [c for c in found.checks if c.passed or "items" not in c.fields]
    found.kind = "credit_note" if invoice.is_credit_note else "invoice"
    found.add(*disagreements or [Check(CHECK, True, "the page agrees with its e-invoice")])
