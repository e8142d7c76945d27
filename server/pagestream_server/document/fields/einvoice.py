"""Reads an e-invoice's XML: that of ZUGFeRD 1 and 2 and Factur-X, which is CII, and UBL."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from typing import Any
from xml.etree.ElementTree import Element, ParseError

from defusedxml import DefusedXmlException, ElementTree

_CII = {
    "vendor": ".//SellerTradeParty/Name",
    "date": "*/IssueDateTime/DateTimeString",
    "number": "ExchangedDocument/ID HeaderExchangedDocument/ID",
    "total": ".//GrandTotalAmount",
    "currency": ".//InvoiceCurrencyCode",
    "tax": ".//TaxTotalAmount",
    "due_date": ".//DueDateDateTime/DateTimeString",
    "type": "ExchangedDocument/TypeCode HeaderExchangedDocument/TypeCode",
    "payable": ".//DuePayableAmount",
    "iban": ".//PayeePartyCreditorFinancialAccount/IBANID",
    "items": ".//IncludedSupplyChainTradeLineItem",
    "description": "SpecifiedTradeProduct/Name",
    "quantity": ".//BilledQuantity",
    "unit_price": ".//NetPriceProductTradePrice/ChargeAmount",
    "amount": ".//LineTotalAmount",
}
_UBL = {
    "vendor": "AccountingSupplierParty//RegistrationName AccountingSupplierParty//PartyName/Name",
    "date": "IssueDate",
    "number": "ID",
    "total": "LegalMonetaryTotal/TaxInclusiveAmount",
    "currency": "DocumentCurrencyCode",
    "tax": "TaxTotal/TaxAmount",
    "due_date": "DueDate PaymentMeans/PaymentDueDate",
    "type": "InvoiceTypeCode CreditNoteTypeCode",
    "payable": "LegalMonetaryTotal/PayableAmount",
    "iban": "PaymentMeans/PayeeFinancialAccount/ID",
    "items": "InvoiceLine CreditNoteLine",
    "description": "Item/Name",
    "quantity": "InvoicedQuantity CreditedQuantity",
    "unit_price": "Price/PriceAmount",
    "amount": "LineExtensionAmount",
}
# The paths of the values, by the name of the root. Of several, the first that is there counts.
_SYNTAXES = {
    "CrossIndustryInvoice": _CII,
    "CrossIndustryDocument": _CII,
    "Invoice": _UBL,
    "CreditNote": _UBL,
}
_LOOKS_LIKE_ONE = re.compile(
    rb"CrossIndustry(?:Invoice|Document)|urn:oasis:names:specification:ubl"
)
_DECIMAL = re.compile(r"[-+]?(?:\d{1,15}(?:\.\d{0,15})?|\.\d{1,15})")
# From the code list UNTDID 1001.
_CREDIT_NOTES = {"81", "83", "261", "262", "296", "308", "381", "396", "420", "458", "532"}
_LONGEST_TEXT, _MOST_ITEMS = 500, 2000


class EInvoiceError(Exception):
    """Says why an attachment that looks like an e-invoice cannot be used."""


@dataclass(frozen=True)
class EInvoice:
    """Holds the built-in fields that an e-invoice has, and what else is compared with its page."""

    values: dict[str, Any]
    payable: Decimal | None
    ibans: list[str]
    is_credit_note: bool


class _Reader:
    def __init__(self, paths: dict[str, str]) -> None:
        self._paths = paths

    def all(self, within: Element, name: str) -> list[Element]:
        return [found for path in self._paths[name].split() for found in within.findall(path)]

    def text(self, within: Element, name: str, currency: str | None = None) -> str | None:
        for found in self.all(within, name):
            # The tax may be given a second time, in the currency that it is declared in.
            if not currency or found.get("currencyID", currency) == currency:
                return " ".join((found.text or "").split())[:_LONGEST_TEXT] or None
        return None

    def decimal(self, within: Element, name: str, currency: str | None = None) -> Decimal | None:
        text = self.text(within, name, currency)
        if text and not _DECIMAL.fullmatch(text):
            raise EInvoiceError(f"its {name} is no number")
        return Decimal(text) if text else None

    def date(self, within: Element, name: str) -> date | None:
        text = self.text(within, name)
        try:
            return date.fromisoformat(text[:10]) if text else None
        except ValueError:
            raise EInvoiceError(f"its {name} is no day") from None


def _read(root: Element, reader: _Reader) -> EInvoice:
    currency, lines = reader.text(root, "currency"), reader.all(root, "items")
    if len(lines) > _MOST_ITEMS:
        raise EInvoiceError(f"it has more than {_MOST_ITEMS:,} items")
    numbers = "quantity", "unit_price", "amount"
    items = [
        {"description": reader.text(line, "description")}
        | {name: reader.decimal(line, name) for name in numbers}
        for line in lines
    ]
    values = {
        **{name: reader.text(root, name) for name in ("vendor", "number", "currency")},
        **{name: reader.date(root, name) for name in ("date", "due_date")},
        **{name: reader.decimal(root, name, currency) for name in ("total", "tax")},
        "items": [item for item in items if item["amount"] is not None] or None,
    }
    if values["total"] is None:
        raise EInvoiceError("it has no total")
    return EInvoice(
        {name: value for name, value in values.items() if value is not None},
        reader.decimal(root, "payable", currency),
        ["".join((found.text or "").split()).upper() for found in reader.all(root, "iban")],
        reader.text(root, "type") in _CREDIT_NOTES,
    )


def among(attachments: Sequence[bytes]) -> EInvoice | None:
    """Return the first attachment that is an e-invoice. Raises EInvoiceError if it is damaged."""
    for data in attachments:
        try:
            root = ElementTree.fromstring(data, forbid_dtd=True)
        except (ParseError, DefusedXmlException, LookupError, ValueError):
            if _LOOKS_LIKE_ONE.search(data):
                raise EInvoiceError("it is not well-formed XML, or has a DTD") from None
            continue
        # The versions differ in their namespaces, and hardly in their names.
        for element in root.iter():
            element.tag = element.tag.rpartition("}")[2]
        is_known = root.tag.startswith("CrossIndustry") or _LOOKS_LIKE_ONE.search(data)
        if root.tag in _SYNTAXES and is_known:
            return _read(root, _Reader(_SYNTAXES[root.tag]))
    return None
