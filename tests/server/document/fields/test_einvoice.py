from datetime import date
from decimal import Decimal

import pytest

from pagestream_server.document.fields.document import built_in_fields
from tests.support.einvoices import CII, PAPER, UBL


def found_with(xml, paper=PAPER):
    found = built_in_fields(paper.pages(), attachments=[b"<other/>", b"\xff", xml])
    return found, [(c.passed, c.detail) for c in found.checks if c.name == "e_invoice"]


@pytest.mark.parametrize("xml", [CII, UBL], ids=["cii", "ubl"])
def test_its_values_are_exact_and_cite_the_page(xml):
    found, checks = found_with(xml)
    assert checks == [(True, "the page agrees with its e-invoice")]
    total, day = found.fields["total"], found.fields["date"]
    assert (total.value, total.source) == (Decimal("1362.55"), "e-invoice")
    assert (total.citation.text, day.citation.text) == ("1.362,55", "03.04.2024")
    assert found.fields["tax"].value == Decimal("217.55")
    assert found.fields["due_date"].value == date(2024, 4, 17)
    assert not any(field.doubt for field in found.fields.values())


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("total", b"1362.55", b"1862.55"),
        # This one is on the page, but as the net amount.
        ("total", b"1362.55", b"1145.00"),
        ("number", b"2024-0815", b"2024-0816"),
        ("date", b"20240403", b"20240328"),
        ("vendor", b"Elektro Brandt", b"Sanitas Nord"),
        ("currency", b"EUR", b"USD"),
    ],
)
def test_a_page_that_disagrees_is_pointed_out(name, old, new):
    found, [(passed, detail)] = found_with(CII.replace(old, new))
    assert not passed
    assert str(found.fields[name].value) in detail
    assert PAPER.truth[name] in detail
    assert [each for each, field in found.fields.items() if field.doubt] == [name]


def test_another_account_on_the_page_is_pointed_out():
    paper = PAPER.changed("DE89 3704 0044 0532 0130 00", "NL91 ABNA 0417 1643 00")
    _, [(passed, detail)] = found_with(CII, paper)
    assert (passed, "NL91ABNA0417164300" in detail) == (False, True)


@pytest.mark.parametrize(
    ("xml", "cause"),
    [
        (CII[:900], "not well-formed"),
        (CII.replace(b"?>", b'?><!DOCTYPE a [<!ENTITY b "c">]>'), "DTD"),
        (CII.replace(b"1362.55", b"NaN"), "total is no number"),
        (CII.replace(b"20240403", b"20241403"), "date is no day"),
    ],
    ids=["cut", "dtd", "nan", "day"],
)
def test_a_damaged_one_is_named_and_the_page_is_used(xml, cause):
    found, [(passed, detail)] = found_with(xml)
    assert (passed, cause in detail) == (False, True)
    assert (found.fields["total"].value, found.fields["total"].source) == (
        Decimal("1362.55"),
        "page",
    )
