"""Reads the value that a person has typed for a field, and puts it in place of what was found."""

import re
from collections.abc import Mapping
from datetime import date
from decimal import Decimal

from pagestream_server.document.fields import amounts, currency, dates
from pagestream_server.document.fields.builtin import TYPES
from pagestream_server.document.fields.locating import Locator
from pagestream_server.document.fields.values import Findings, Value
from pagestream_server.errors import InvalidRequestError

_CORRECTABLE = [name for name, kind in TYPES.items() if kind != "items"]
_AMOUNT = re.compile(r"(?P<minus>[-\u2212]?) ?(?P<digits>\d(?:[\d.,'\u2019 ]*\d)?)")
_LONGEST = 256


def _amount(typed: str) -> str:
    found = _AMOUNT.fullmatch(currency.without_signs(typed).strip())
    readings = amounts.readings(found["digits"]) if found else []
    if not found or len(readings) != 1:
        fault = "could be two amounts" if readings else "is no amount"
        raise InvalidRequestError(f"{typed!r} {fault}; write it as in 1234.50")
    return str(-readings[0] if found["minus"] else readings[0])


def _day(typed: str) -> str:
    days = dates.parse(typed)
    if len(days) != 1:
        fault = "could be two days" if days else "is no date"
        raise InvalidRequestError(f"{typed!r} {fault}; write it as in 2024-03-14")
    return days.pop().isoformat()


def check_name(name: str) -> None:
    """Raise InvalidRequestError unless a field can be corrected."""
    if name not in _CORRECTABLE:
        raise InvalidRequestError(
            f"{name[:40]!r} is no field that can be corrected; give one of "
            f"{', '.join(_CORRECTABLE)}, or correct the page's text"
        )


def stored_form(name: str, typed: str) -> str:
    """Return a typed value as it is stored. Empty says that the document has none."""
    typed = " ".join(typed.split())
    if len(typed) > _LONGEST or not typed.isprintable():
        raise InvalidRequestError(f"the value is not allowed; use up to {_LONGEST} characters")
    if typed and name == "currency":
        if code := currency.code_of(typed):
            return code
        raise InvalidRequestError(f"{typed!r} names no one currency; give its code, as in EUR")
    readers = {"amount": _amount, "date": _day}
    return readers.get(TYPES[name], str)(typed) if typed else ""


def apply(found: Findings, stored: Mapping[str, str], locator: Locator) -> None:
    """Put in the corrections. What a check said of the value that one replaces no longer holds."""
    for name, text in stored.items():
        old = found.fields[name]
        value: str | date | Decimal | None = text or None
        if text and TYPES[name] != "text":
            value = date.fromisoformat(text) if TYPES[name] == "date" else Decimal(text)
        located = locator.value(value, name)
        citation = old.citation if value == old.value else located[0] if located else None
        found.fields[name] = Value(value, citation, source="correction")
        found.checks = [
            check
            for check in found.checks
            if name not in check.fields or (check.passed and value == old.value)
        ]
