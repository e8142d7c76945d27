"""Finds the IBANs of a document, and checks their digits."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from pagestream_server.document.fields.rows import Row
from pagestream_server.document.fields.values import Check

_IBAN = re.compile(r"(?<![A-Z0-9])[A-Z]{2} ?[\dOIl]{2}(?: ?[A-Z0-9l]){11,30}")
_LABEL = re.compile(r"[i1l]ban\W{0,3}(?:n[or]\W{0,4})?$")
_AS_DIGITS = str.maketrans("OIlSB", "01158")
_AS_LETTERS = str.maketrans("0158l", "OISBI")


class Iban(NamedTuple):
    """Holds an IBAN without its spaces."""

    code: str
    is_valid: bool


def _mended(printed: str, structure: str) -> str:
    """Read each look-alike as the digit or the letter that the country's format has there."""
    runs = re.findall(r"(\d+)!([nac])", structure)
    kinds = "aann" + "".join(kind * int(count) for count, kind in runs)
    tables = {"n": _AS_DIGITS, "a": _AS_LETTERS, "c": {}}
    return "".join(c.translate(tables[kind]) for c, kind in zip(printed, kinds, strict=False))


def ibans_in(rows: Sequence[Row]) -> Iterator[Iban]:
    """Yield what is labelled an IBAN, and any other code that is a valid one."""
    for row in rows:
        for found in _IBAN.finditer(row.text.replace("\t", " ")):
            # Its table of countries takes longer to load than a receipt takes to check.
            from stdnum import iban, numdb

            printed = found[0].replace(" ", "")
            structure = numdb.get("iban").info(printed)[0][1].get("bban")
            if not structure:
                continue
            code = _mended(printed, structure)
            is_valid = iban.is_valid(code, check_country=False)
            if is_valid or _LABEL.search(row.folded[: found.start()]):
                yield Iban(code, is_valid)


def check(iban: Iban) -> Check:
    """Return the check of an IBAN's digits."""
    verdict = "hold" if iban.is_valid else "do not hold, so it is misprinted or misread"
    return Check("iban", iban.is_valid, f"the digits of {iban.code} {verdict}")
