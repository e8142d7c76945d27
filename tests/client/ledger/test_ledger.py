"""Ledgers of fields that need no server."""

import csv
import io
import json
from datetime import datetime

import openpyxl
import pytest

from pagestream import convert
from pagestream.ledger import writers
from pagestream.ledger.entries import entry_of
from pagestream.v1.document_pb2 import Document
from pagestream_server.document.fields import messages
from pagestream_server.document.fields.builtin import TYPES
from pagestream_server.document.fields.document import built_in_fields
from tests.support.bills import PAPERS

INVOICE = PAPERS["en-invoice"]


def entry(paper, name="a.pdf"):
    pages, runs = paper.pages(), []
    for page in pages:
        page.input.name, page.input.index = name, page.number - 1
        messages.add_page(runs, page)
    found = messages.document_fields(Document(origin=name), runs, built_in_fields(pages), TYPES)
    return entry_of(convert.to_fields(found))


def sheets(*entries):
    book = openpyxl.load_workbook(io.BytesIO(writers.write(entries, "xlsx")))
    return [
        [dict(zip((cell.value for cell in sheet[1]), row, strict=True)) for row in sheet.rows][1:]
        for sheet in book
    ]


def test_a_workbook_has_real_dates_and_numbers_and_the_items_on_its_second_sheet():
    [row], items, citations = sheets(entry(PAPERS["fr-boxes"]))
    assert [row[name].value for name in ("date", "number", "total", "doubtful")] == [
        datetime(2023, 12, 1),
        "004518",
        371.1,
        None,
    ]
    assert [[cell.value for cell in item.values()] for item in items] == [
        [2, "a.pdf", "Bourgogne blanc 2021", 24, 10.75, 258],
        [2, "a.pdf", "Jus de raisin", 20, 3, 60],
    ]
    assert ("total", "371,10") in [(each["field"].value, each["text"].value) for each in citations]


def test_a_doubtful_value_is_shaded_and_says_why():
    [row], *_ = sheets(entry(INVOICE.changed("1,488.00", "1,438.00")))
    assert [name for name, cell in row.items() if cell.fill.fgColor.rgb != "00000000"] == [
        "total",
        "tax",
    ]
    assert "1240.00 + 248.00 is 1488.00, and not 1438.00" in row["total"].comment.text
    assert row["doubtful"].value == "total, tax"


def test_no_text_becomes_a_formula():
    hostile = entry(INVOICE.changed("Sash window", "SUM(A1) and"), "=1+1.pdf")
    hostile["fields"]["vendor"]["value"] = "=HYPERLINK(A1)"
    assert not any(
        cell.data_type == "f" for sheet in sheets(hostile) for row in sheet for cell in row.values()
    )
    [row] = csv.DictReader(io.StringIO(writers.write([hostile], "csv").decode("utf-8-sig")))
    assert (row["file"], row["vendor"]) == ("'=1+1.pdf", "'=HYPERLINK(A1)")
    assert (row["date"], row["total"]) == ("2024-03-14", "1488.00")


@pytest.mark.parametrize(
    ("changes", "is_copy"),
    [
        ([], True),
        ([("Joinery", "Jolnery")], True),
        ([("HJ-20417", "HJ-20418")], False),
        ([("Invoice No:      HJ-20417", ""), ("14/03/2024", "15/03/2024")], False),
        ([("Harbour Joinery", "Smith and Sons"), ("harbourjoinery", "smithandsons")], False),
    ],
)
def test_a_document_that_is_there_twice_is_pointed_out(changes, is_copy):
    other = INVOICE
    for old, new in changes:
        other = other.changed(old, new)
    written = writers.write([entry(INVOICE), entry(other, "b.pdf")], "json")
    said = [
        [check["detail"] for check in document["checks"] if check["name"] == "duplicate"]
        for document in json.loads(written)["documents"]
    ]
    assert said == [[], ["it seems to be a copy of a.pdf, page 1"] * is_copy]


@pytest.mark.parametrize("format", writers.WRITERS)
def test_an_empty_ledger_can_be_written(format):
    assert writers.write([], format)
