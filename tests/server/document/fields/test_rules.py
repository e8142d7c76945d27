"""The built-in fields of made-up documents, whose words need no reading."""

import random
import re
from datetime import date
from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pagestream.v1 import document_pb2 as pb
from pagestream_page.results import rect_of
from pagestream_server.document.fields.document import built_in_fields
from tests.support.bills import PAPERS, paper

each_paper = pytest.mark.parametrize("name", PAPERS)


def as_text(found):
    values = {name: field.value for name, field in found.fields.items()}
    values |= {"kind": found.kind, "items": values["items"] and len(values["items"])}
    return {name: None if value is None else str(value) for name, value in values.items()}


def fields_of(text, order=None, confidence=1.0):
    return built_in_fields(paper(text).pages(confidence), order).fields


def failed(found):
    return [check.name for check in found.checks if not check.passed]


@each_paper
def test_every_field_is_right_and_passes_its_checks(name):
    found = built_in_fields(PAPERS[name].pages())
    assert as_text(found) == PAPERS[name].truth
    assert failed(found) == []


@each_paper
def test_every_cited_box_holds_the_print(name):
    pages = PAPERS[name].pages()
    fields = built_in_fields(pages).fields.values()
    for value in [*fields, *(part for field in fields for part in field.parts.values())]:
        if value.value is not None:
            text, number, box = value.citation
            words = (word for line in pages[number - 1].lines for word in line.words)
            inside = " ".join(word.text for word in words if box.overlap(rect_of(word.box)))
            assert all(part in inside for part in text.split())


@each_paper
def test_the_order_of_the_blocks_does_not_matter(name):
    pages = PAPERS[name].pages()
    for page in pages:
        order = random.Random(1).sample(range(len(page.blocks)), len(page.blocks))
        blocks = [pb.Block.FromString(page.blocks[at].SerializeToString()) for at in order]
        del page.blocks[:]
        page.blocks.extend(blocks)
        for line in page.lines:
            line.block = order.index(line.block)
    assert as_text(built_in_fields(pages)) == PAPERS[name].truth


def as_a_model_writes(text, has_boxes):
    """Each run of lines is a block: a table if it has columns, and otherwise one long line."""
    page, parts = pb.Page(number=1, status=pb.PAGE_STATUS_OK), text.replace("^", "").split("\n\n")
    for at, part in enumerate(parts):
        rows = [re.split(r"  +", line.strip()) for line in part.splitlines()]
        block = page.blocks.add(label="text", text=" ".join(row[0] for row in rows))
        if any(len(row) > 1 for row in rows):
            block.label, block.text = "table", "\n".join(map("\t".join, rows))
            block.rows.extend(pb.TableRow(cells=[pb.TableCell(text=c) for c in r]) for r in rows)
        if has_boxes:
            block.box.CopyFrom(pb.Box(right=1, top=at / len(parts), bottom=(at + 0.8) / len(parts)))
    return page


@pytest.mark.parametrize("has_boxes", [True, False])
@pytest.mark.parametrize("name", ["en-receipt", "fr-invoice", "es-invoice", "nl-invoice"])
def test_a_page_with_only_blocks_cites_those(name, has_boxes):
    page = as_a_model_writes(PAPERS[name].text, has_boxes)
    found = built_in_fields([page])
    for field in "date", "number", "total", "tax", "items":
        assert as_text(found)[field] == PAPERS[name].truth[field]
    total = found.fields["total"].citation
    [block] = [block for block in page.blocks if rect_of(block.box) == total.box] or [None]
    assert (total.text in block.text) if has_boxes else total.box is None


def test_items_have_their_quantities_and_prices():
    items = built_in_fields(PAPERS["de-receipt"].pages()).fields["items"].value
    assert [tuple(item.values()) for item in items] == [
        ("Bauernbrot", None, None, Decimal("4.80")),
        ("Laugenbrezel", 3, Decimal("1.40"), Decimal("4.20")),
        ("Cappuccino", None, None, Decimal("3.10")),
    ]
    bricks = built_in_fields(PAPERS["es-invoice"].pages()).fields["items"].value[1]
    assert tuple(bricks.values()) == ("Ladrillo hueco", 1000, Decimal("0.32"), 320)


@pytest.mark.parametrize(
    "lines",
    [
        "Garden hose\nGH-12\n4471   1 X 9.00   9.00\nTwine\nTW-3\n4472   2 X 1.50   3.00\nItems: 2",
        "Code   Qty   Amount\n4471    1    9.00\nGarden hose\n4472    2    3.00\nTwine",
    ],
    ids=["above", "below"],
)
def test_a_description_may_be_above_or_below_its_amount(lines):
    items = fields_of(f"{lines}\nTotal        12.00")["items"].value
    assert [item["description"] for item in items] == ["Garden hose", "Twine"]


@pytest.mark.parametrize(
    ("name", "old", "new", "check", "doubtful"),
    [
        ("en-invoice", "£1,488.00", "£1,438.00", "net_and_tax", {"total", "tax"}),
        ("de-invoice", "1.362,55", "1.962,55", "net_and_tax", {"total", "tax"}),
        ("it-invoice", "1.159,00", "1.169,00", "net_and_tax", {"total", "tax"}),
        ("en-invoice", "380.00", "330.00", "items", {"items"}),
        ("nl-receipt", "€ 2,65", "€ 3,65", "cash_and_change", {"total"}),
        ("de-invoice", "0532 0130", "0532 0180", "iban", set()),
        ("nl-invoice", "22-03-2024", "22-02-2024", "dates", {"date", "due_date"}),
    ],
)
def test_a_wrong_figure_fails_a_check(name, old, new, check, doubtful):
    found = built_in_fields(PAPERS[name].changed(old, new).pages())
    assert failed(found) == [check]
    assert {name for name, field in found.fields.items() if field.doubt} == doubtful


@pytest.mark.parametrize("misread", ["1735", "17 35", "17-35", "l7,35"])
def test_a_check_chooses_the_reading_of_a_damaged_amount(misread):
    total = built_in_fields(PAPERS["nl-receipt"].changed("17,35", misread).pages()).fields["total"]
    assert (total.value, total.doubt, total.citation.text) == (Decimal("17.35"), "", misread)


def test_a_total_whose_label_is_lost_is_found_by_the_table_of_taxes():
    total = fields_of("Kiosk\nXyzzy     11.90\n\nVAT 19%     10.00     1.90")["total"]
    assert (total.value, total.doubt) == (Decimal("11.90"), "nothing calls it the total")


def test_an_ibans_format_chooses_between_a_letter_and_a_digit():
    found = built_in_fields(PAPERS["nl-invoice"].changed("ABNA 0417", "A8NA O4l7").pages())
    assert [(c.passed, "NL91ABNA0417164300" in c.detail) for c in found.checks[-1:]] == [(1, 1)]


def test_a_damaged_amount_that_nothing_confirms_is_doubtful():
    assert fields_of("Kiosk\nTotal     12 50")["total"].doubt


def test_an_unsure_word_is_doubtful_unless_it_adds_up():
    assert fields_of("Kiosk\nTotal     12.50", confidence=0.5)["total"].doubt
    assert not fields_of(PAPERS["en-receipt"].text, confidence=0.5)["total"].doubt


@pytest.mark.parametrize(
    ("printed", "value"),
    [
        ("1.234,56 €", "1234.56"),
        ("$1,234.56", "1234.56"),
        ("1 234,56", "1234.56"),
        ("1\u202f234,56", "1234.56"),
        ("CHF 1'234.50", "1234.50"),
        ("1,23,456.00", "123456.00"),
        ("¥1,200", "1200"),
        ("€ 1200", "1200"),
        ("12,-", "12"),
        ("(75.00)", "-75.00"),
        ("75,00-", "-75.00"),
    ],
)
def test_amounts(printed, value):
    assert fields_of(f"Kiosk\nTotal      {printed}")["total"].value == Decimal(value)


@pytest.mark.parametrize(
    ("text", "order", "day", "is_doubtful"),
    [
        ("Date: 03/04/2024", None, date(2024, 4, 3), True),
        ("Date: 03/04/2024\nTotal  $5.00", None, date(2024, 3, 4), True),
        ("Date: 03/04/2024", "mdy", date(2024, 3, 4), False),
        ("Date: 25/04/2024", "mdy", date(2024, 4, 25), False),
        ("Date: 03/04/2024\nShipped 03/28/2024", None, date(2024, 3, 4), False),
        ("Date: 03/04/2024\nDue: 04/03/2024\nTerms: Net 30", None, date(2024, 3, 4), False),
        ("Factura\nFecha: 03/04/2024", None, date(2024, 4, 3), False),
        ("Date: 03.04.24", None, date(2024, 4, 3), False),
        ("Date 27Mar21", None, date(2021, 3, 27), False),
        ("Date/Time 20180428/191204", None, date(2018, 4, 28), False),
        ("Due date: 1 May 2024\nDate of birth: 2 June 1980", None, None, False),
        ("Period: 01.02.2024 - 29.02.2024", None, None, False),
        ("Version 1.2.10, call 05.22.95.66.66", None, None, False),
    ],
)
def test_dates(text, order, day, is_doubtful):
    found = fields_of(text, order)["date"]
    assert (found.value, bool(found.doubt)) == (day, is_doubtful)


def test_what_is_not_there_is_empty():
    text = "and so the river rose by 2.50 metres, and 40 of the houses\nwere lost in the night."
    found = built_in_fields(paper(text).pages())
    assert (found.kind, [field.value for field in found.fields.values()]) == ("", [None] * 8)
    assert built_in_fields([]).fields["total"].value is None


def test_a_report_with_a_table_is_no_receipt():
    table = "Region     Share\nNorth      41.20\nSouth      58.80\nTotal     100.00"
    found = built_in_fields(paper(f"Annual report\n---\n{table}\n---\nThe end").pages())
    assert (found.kind, bool(found.fields["total"].doubt)) == ("", True)


def test_a_page_that_is_cut_off_makes_the_total_doubtful():
    [page] = PAPERS["en-invoice"].pages()
    page.status, page.detail = pb.PAGE_STATUS_TRUNCATED, "it was cut off"
    assert "it was cut off" in built_in_fields([page]).fields["total"].doubt


@pytest.mark.parametrize("scrap", ["1", "1.", "A1-"])
def test_a_long_run_of_digits_is_no_value(scrap):
    page = pb.Page(number=1, blocks=[pb.Block(text=scrap * 5000)])
    assert built_in_fields([page]).fields["total"].value is None


WORDS = sorted({word for each in PAPERS.values() for word in each.text.replace("^", "").split()})
SCRAPS = st.sampled_from(WORDS) | st.text("0123456789.,-/:%€ ()²O\u0663\uff11", max_size=8)


@settings(max_examples=60, deadline=None, derandomize=True, database=None)
@given(
    st.lists(st.lists(st.tuples(SCRAPS, st.sampled_from([" ", "   "])), max_size=6), max_size=12)
)
def test_any_words_give_fields_that_cite_their_print(lines):
    text = "\n".join("".join(word + gap for word, gap in line) for line in lines)
    for field in fields_of(f"x\n{text}").values():
        assert (field.value is None) == (field.citation is None)
