"""The grids of tables, from words and rules."""

import json

import pymupdf
import pytest

from pagestream_page.geometry import Word
from pagestream_server.document.export import markdown
from tests.page.layout.sheet import Sheet, cells, tables
from tests.page.sheets import prepare
from tests.support.real_paper import scorer

STATEMENT = [
    ["Date", "Details", "Debit", "Credit", "Balance"],
    ["02/03/2026", "Harbour dues", "120.00", "", "880.00"],
    ["05/03/2026", "Sale of rope", "", "45.50", "925.50"],
    ["09/03/2026", "Lamp oil", "7.25", "", "918.25"],
    ["11/03/2026", "Tar", "3.00", "", "915.25"],
]
STATEMENT_PLACES = 60, 130, -380, -425, -490


def only_table(sheet):
    (table,) = tables(sheet.read())
    return table


def spans(row):
    return [(cell.text, cell.row_span, cell.column_span) for cell in row.cells]


@pytest.mark.parametrize("start", [0, 1], ids=["with a header", "without"])
def test_debits_and_credits_stay_in_their_columns(sheet, start):
    sheet.table(200, STATEMENT_PLACES, STATEMENT[start:])
    assert cells(only_table(sheet)) == STATEMENT[start:]


def test_a_wrapped_cell_stays_in_its_row(sheet):
    rest = ["", "Paid by cheque", "", "", ""]
    sheet.table(200, STATEMENT_PLACES, [*STATEMENT[:2], rest, *STATEMENT[2:], rest], step=1.25)
    details = [row[1] for row in cells(only_table(sheet))]
    assert details[1:] == [
        "Harbour dues Paid by cheque",
        "Sale of rope",
        "Lamp oil",
        "Tar Paid by cheque",
    ]


def test_figures_that_nearly_touch_are_two_cells_but_thousands_are_one(sheet):
    rows = [[f"Quay {name}", "12 500", "1,040.5", "2,310.8"] for name in "ABCD"]
    right = 300 + sheet.width(" 2,310.8") + 1
    sheet.table(200, (60, -220, -300, -right), rows)
    assert cells(only_table(sheet)) == rows


def test_a_heading_over_two_columns_spans_them(sheet):
    sheet.row(
        186,
        (225 - sheet.width("Arrivals") / 2, 365 - sheet.width("Sailings") / 2),
        ["Arrivals", "Sailings"],
    )
    sheet.rule(170, 190, 280, 190)
    sheet.rule(310, 190, 420, 190)
    places = 60, -210, -280, -350, -420
    sheet.row(201, places, ["Port", "Ships", "Tons", "Ships", "Tons"])
    sheet.rule(60, 206, 420, 206)
    sheet.table(
        218, places, [[name, "14", "2,300", "9", "1,150"] for name in ("Hull", "Leith", "Wick")]
    )
    first, second, *body = only_table(sheet).rows
    assert spans(first) == [("Port", 2, 1), ("Arrivals", 1, 2), ("Sailings", 1, 2)]
    assert ([cell.text for cell in second.cells], len(body)) == (["Ships", "Tons"] * 2, 3)


def test_rules_after_every_few_rows_do_not_merge_them(sheet):
    rows = [["Berth", "In", "Out"]] + [[f"North {n}", str(n + 3), str(7 * n)] for n in range(9)]
    sheet.table(200, (64, -236, -316), rows)
    step = 1.5 * sheet.size
    heights = [200 + step * (n - 0.75) for n in (0, 1, 4, 7, 10)]
    for y in heights:
        sheet.rule(60, y, 320, y)
    for x in 60, 160, 240, 320:
        sheet.rule(x, heights[0], x, heights[-1])
    assert cells(only_table(sheet)) == rows


def test_a_grid_keeps_its_wrapped_cells_and_spans_where_a_rule_is_missed_or_broken(sheet):
    places = 64, 164, -316, -396
    sheet.row(200, places, ["Store", "Goods", "Price", "Tax"])
    sheet.row(222, places, ["Loft", "Rope", "12.50", "1.25"])
    sheet.row(244, places, ["", "Tar in", "3.00", "0.30"])
    sheet.write(164, 255, "Small Kegs")
    sheet.row(277, places, ["Yard", "Oars", "9.00", "0.90"])
    for y in 186, 208, 263, 285:
        sheet.rule(60, y, 200, y)
        sheet.rule(201, y, 400, y)
    sheet.rule(160, 230, 400, 230)
    for x in 60, 160, 260, 400:
        sheet.rule(x, 186, x, 285)
    table = only_table(sheet)
    assert cells(table)[2:] == [
        ["Tar in Small Kegs", "3.00", "0.30"],
        ["Yard", "Oars", "9.00", "0.90"],
    ]
    assert spans(table.rows[1])[0] == ("Loft", 2, 1)


def test_an_invoice_of_one_item_is_a_table_with_its_total(sheet):
    places = 60, -300, -380, -470
    rows = [["Item", "Count", "Price", "Amount"], ["Mooring", "3", "20.00", "60.00"]]
    sheet.table(300, places, rows)
    sheet.row(420, places, ["", "", "Total", "60.00"])
    assert cells(only_table(sheet)) == [*rows, ["", "", "Total", "60.00"]]


def test_the_wide_spaces_of_typed_capitals_part_no_cells():
    rows = [
        ["TARRED ROPE IN COILS", "4", "47.60"],
        ["MANILA LINE IN HANKS", "2", "23.90"],
        ["COPPER NAIL BY POUND", "6", "27.00"],
    ]
    sheet = Sheet(font="cour")
    sheet.table(200, (60, -300, -400), rows)
    assert cells(only_table(sheet)) == rows


def test_leaders_are_in_no_cell(sheet):
    rows = [
        [name, str(9 * n + 5)]
        for n, name in enumerate(["Tides", "Knots", "Sails", "Charts", "Index"])
    ]
    for number, (name, page) in enumerate(rows):
        sheet.row(200 + 18 * number, (60, -400), [f"{name} {'.' * 60}", page])
    assert cells(only_table(sheet)) == rows


def checked(amounts, total="Total"):
    """Each amount is a text, or a text and its confidence. Returns the column and its doubts."""
    sheet = Sheet()
    sheet.row(200, (60, 200, -400), ["Item", "Berth", "Amount"])
    for number, amount in enumerate(amounts, 1):
        text, confidence = amount if isinstance(amount, tuple) else (amount, 0.97)
        sheet.row(
            200 + 16 * number,
            (60, 200, -400),
            [total if number == len(amounts) else "Dues", "North", text],
        )
        *words, last = sheet.lines[-1]
        sheet.lines[-1] = [*words, Word(last.text, last.box, confidence)]
    table = only_table(sheet)
    return [row[-1] for row in cells(table)[1:]], sorted(word.text for word in table.doubtful)


@pytest.mark.parametrize(
    ("amounts", "column", "doubtful"),
    [
        # It adds up, so its unsure figure is right.
        (["88.00", ("5.28", 0.6), "6.00", "99.28"], ["88.00", "5.28", "6.00", "99.28"], []),
        (["1.200,50", ("(200,25)", 0.6), "6,00", "1.006,25"], None, []),
        # A decimal mark was lost.
        (["88.00", "528", "6.00", "99.28"], ["88.00", "5.28", "6.00", "99.28"], []),
        (["88,00", "5,28", "6,00", "99 28"], ["88,00", "5,28", "6,00", "99,28"], []),
        # One digit of the only unsure figure explains the difference.
        (["41.10", ("5.23", 0.6), "6.00", "52.38"], ["41.10", "5.28", "6.00", "52.38"], ["5.28"]),
        # Either unsure figure could, so neither is changed.
        (["88.00", "6.00", ("0.26", 0.7), ("94.36", 0.88)], None, ["0.26", "94.36"]),
        # All were read surely, and yet one of these is wrong.
        (["41.10", "5.23", "6.00", "52.38"], None, ["5.23", "52.38"]),
        # These were rounded, and those are no sum.
        (["33.3", "33.3", "33.3", "100.0"], None, []),
        (["41.5", "37.2", "44.9", "40.8"], None, []),
    ],
)
def test_a_printed_total_checks_its_column(amounts, column, doubtful):
    read = [amount[0] if isinstance(amount, tuple) else amount for amount in amounts]
    assert checked(amounts) == (column or read, doubtful)


def test_totals_in_a_frame_of_their_own_check_the_table_above(sheet):
    items = [["Item", "Amount"], ["Rope", "88.00"], ["Tar", "528"], ["Oil", "6.00"]]
    totals = [["Subtotal", "99.28"], ["Tax", "9.93"], ["Total", "109.21"]]
    for top, left, rows in (200, 60, items), (300, 250, totals):
        for number, row in enumerate(rows):
            sheet.row(top + 18 * number + 13, (left + 4, -396), row)
        for number in range(len(rows) + 1):
            sheet.rule(left, top + 18 * number, 400, top + 18 * number)
        for x in left, 330, 400:
            sheet.rule(x, top, x, top + 18 * len(rows))
    first, second = tables(sheet.read())
    assert (cells(first)[2], cells(second)) == (["Tar", "5.28"], totals)


def test_a_last_row_that_is_no_total_changes_nothing():
    amounts = ["88.00", "528", "6.00", "99.28"]
    assert checked(amounts, total="Dues") == (amounts, [])


def test_exact_figures_are_not_corrected(saved):
    page = (document := pymupdf.open()).new_page()
    rows = [
        ["Item", "Amount"],
        ["Rope", "88.00"],
        ["Tar", "528"],
        ["Oil", "6.00"],
        ["Total", "99.28"],
    ]
    for down, row in enumerate(rows):
        for across, text in enumerate(row):
            left, top = 60 + 120 * across, 200 + 20 * down
            page.draw_rect((left, top, left + 120, top + 20))
            page.insert_text((left + 4, top + 14), text)
    (table,) = tables(prepare(saved(document.tobytes()), text_layer=True).page.content)
    assert cells(table) == rows


def test_each_state_has_its_row(real_paper, tmp_path):
    path = real_paper / "pages/nics.pdf"
    (table,) = tables(prepare(path, folder=tmp_path, text_layer=True).page.content)
    rows = cells(table)
    assert (len(rows), rows[-1][0]) == (2 + 55 + 1, "Totals")
    assert rows[3][:4] + rows[3][-1:] == ["Alaska", "209", "3,062", "3,209", "7,095"]
    assert ("Pre-Pawn", 1, 3) in spans(table.rows[0])


@pytest.mark.slow
@pytest.mark.parametrize("name", ["eu-009a", "us-004", "us-026", "us-030", "us-034", "us-040"])
def test_a_published_table_has_its_cells(real_paper, tmp_path, name):
    page = prepare(real_paper / f"tables/{name}.pdf", folder=tmp_path, text_layer=True).page
    (tmp_path / f"{name}.md").write_text(markdown.render(page.content.blocks))
    truth = json.loads((real_paper / "tables.json").read_text())
    assert scorer(real_paper).tables({name: truth[name]}, tmp_path)["adjacency_f1"] >= 0.95
