"""A column of amounts adds up, a code stays text, and text is never a formula."""

import csv
import io
import subprocess

import openpyxl
import pytest
from openpyxl.worksheet.cell_range import CellRange

from pagestream_server.document.export.spreadsheets import write_csv
from tests.server.document.export.documents import Scans, block, page, table
from tests.server.document.export.test_spreadsheets import FOOT, TOP, workbook
from tests.support.engines import tesseract
from tests.support.local_server import running
from tests.support.waiting import collect


async def column(texts, heading="Value", prose=""):
    book = await workbook(page(block(prose), table([[heading], *([text] for text in texts)])))
    return [value for (value,) in book["Table 1"].values][1:]


async def csv_rows(*rows):
    data = await Scans([(page(table(rows)), None)]).exported(write_csv)
    return list(csv.reader(io.StringIO(data.decode("utf-8-sig"))))


@pytest.mark.parametrize(
    ("text", "value"),
    [
        *(("12", 12), ("0", 0), ("0.50", 0.5), ("12,5", 12.5), ("0.125", 0.125), ("7.5%", 0.075)),
        *(("1,234.56", 1234.56), ("1.234,56", 1234.56), ("1,234,567", 1234567), ("\u22123", -3)),
        *(("$1,200.00", 1200), ("9,90 \u20ac", 9.9), ("-5", -5), ("+5", 5), ("(5)", -5)),
        *(("200-", -200), ("\u2013 7", -7), ("-$5", -5), ("$-5", -5), ("($1,075.00)", -1075)),
        *(("$ (75.00)", -75), ("1 234", 1234), ("1\u202f234,5", 1234.5), ("1'234.50", 1234.5)),
        *(("1,23,456", 123456), ("1.234.567", 1234567), ("CHF 12.-", 12), ("-3,5 %", -0.035)),
        *(("12,00 EUR", 12), ("\u20b9450", 450), (".75", 0.75), ("R$ 1.500,00", 1500)),
    ],
)
async def test_a_cell_that_is_a_number(text, value):
    assert await column([text]) == [value]


@pytest.mark.parametrize(
    "text",
    [
        *("00123", "4111111111111111", "5551234567", "1e5", "192.168.100.200", "1.2.3", "12/03"),
        *("\u0663", "+44 20", "+4915112345678", "+1 555 123", "5-7", "--5", "(5", "-(5)", "$5%"),
        *("2024-03-04", "04.03.2024", "12:30", "1,2,3", "5 kg", "-"),
    ],
)
async def test_a_cell_that_is_none(text):
    assert await column([text]) == [text]


@pytest.mark.parametrize(
    ("texts", "values"),
    [
        (["1,234", "12.50"], [1234, 12.5]),
        (["1,234", "12,50"], [1.234, 12.5]),
        (["1.234", "-12,50"], [1234, -12.5]),
        (["1.234", "0.125"], [1.234, 0.125]),
        (["1.234", "950"], [1234, 950]),
        (["1,234", "950"], [1234, 950]),
        (["2.500", "1.250.000"], [2500, 1250000]),
        # A misread mark is still an amount, and a list is not.
        (["1.50", "2.25", "3.00", "4,10", "5,6"], [1.5, 2.25, 3, 4.1, "5,6"]),
        (["02134", "90210"], ["02134", "90210"]),
        (["00123", "950", "12"], ["00123", 950, 12]),
        (["1412000000", "83200000"], [1412000000, 83200000]),
    ],
)
async def test_the_column_decides(texts, values):
    assert await column(texts) == values


@pytest.mark.parametrize(
    ("heading", "values"),
    [("Zip code", ["90210"]), ("Invoice No.", ["90210"]), ("No. of employees", [90210])],
)
async def test_a_heading_can_show_codes(heading, values):
    assert await column(["90210"], heading) == values


async def test_the_table_decides_where_a_column_cannot_even_from_a_later_page():
    first = page(
        table([["Item", "Count", "Price"], ["a", "1.200", "5"], ["b", "2.400", "6"]], FOOT)
    )
    second = page(table([["Item", "Count", "Price"], ["c", "3.600", "7,25"]], TOP))
    book = await workbook(first, second)
    assert [row[1] for row in book["Table 1"].values] == ["Count", 1200, 2400, 3600]
    assert book["Index"]["H2"].value is None


async def test_the_language_decides_last_and_the_index_says_so():
    assert await column(["1.234"], prose="Die Anzahl der Einwohner") == [1234]
    assert await column(["1.234"], prose="The mass of the sample") == [1.234]
    book = await workbook(page(table([["Staff"], ["8,574"]])))
    assert book["Table 1"]["A2"].value == 8574
    assert "Column A does not show its decimal mark" in book["Index"]["H2"].value
    book = await workbook(page(block("The dose of the drug"), table([["g"], ["2"], ["1.125"]])))
    assert "was read with a comma" in book["Index"]["H2"].value


async def test_years_and_numbers_that_head_columns_are_in_no_sum():
    rows = [["2023", "2024"], ["(1)", "(2)"], ["10", "(3)"], ["20", "40"]]
    sheet = (await workbook(page(table(rows))))["Table 1"]
    assert list(sheet.values) == [("2023", "2024"), ("(1)", "(2)"), (10, -3), (20, 40)]
    sheet = (await workbook(page(table([["Rent", "2000"], ["Gas", "95"], ["Tax", "7"]]))))[
        "Table 1"
    ]
    assert [amount for _, amount in sheet.values] == [2000, 95, 7]


async def test_what_could_make_a_sum_wrong_is_shaded_and_noted():
    book = await workbook(
        page(table([["Cost"], ["$5.00"], ["\xa37.00"], ["1O.50"], ["n/a"], ["3"]]))
    )
    assert book["Index"]["H2"].value == (
        "A sum leaves out the shaded text among numbers: A4. Column A has several currencies."
    )
    assert [cell.row for (cell,) in book["Table 1"] if cell.fill.patternType] == [4]


async def test_csv_has_plain_numbers_and_no_formula_under_any_separator():
    texts = ["-200", "1,234", "(75.00)", "$12.50", "x;=1+1", 'x;"@a', " =1", "a\t+b", "-1+1"]
    rows = await csv_rows(["Amount"], *([text] for text in texts))
    assert [text for (text,) in rows[1:5]] == ["-200", "1234", "-75.00", "12.50"]
    assert [text for (text,) in rows[5:]] == ["x;'=1+1", "x;'\"@a", "' =1", "a\t'+b", "'-1+1"]
    assert await csv_rows(["$5"], ["-\xa37"]) == [["$5"], ["'-\xa37"]]


@pytest.mark.parametrize(
    ("rows", "merged"),
    [
        ([["a", ("b", 2, 1), "c"], [("d", 1, 3)]], {"B1:B2"}),
        ([["a", "b", ("c", 3, 1)], [("d", 2, 4), "e"], ["f"]], {"C1:C3", "A2:B3"}),
    ],
)
async def test_spans_that_overlap_are_cut_short_and_hide_no_cell(rows, merged):
    sheet = (await workbook(page(table(rows))))["Table 1"]
    assert set(sheet.merged_cells.ranges) == set(map(CellRange, merged))
    texts = [cell[0] for row in rows for cell in row]
    assert [value for row in sheet.values for value in row if value] == texts


@pytest.mark.slow
async def test_libreoffice_computes_the_printed_totals(corpus, default_cases, program, tmp_path):
    report = corpus / "documents/table-warn-report.pdf"
    sums = {
        # From the rent down to the last amount: 950 + 1,234 - 200 + 12.50 - 75.00 + 1 500.
        default_cases / "mixed-numbers.pdf": ("Table 1", {"B2:B7": 3421.5}),
        report: ("Table 2", {"B2:B10": 632, "C2:C10": 53454, "D2:D10": 295, "G2:G10": 212}),
    }
    async with running(tmp_path / "data", tesseract()) as app:
        for file, (sheet, totals) in sums.items():
            await collect(app.client.read(file, file.stem))
            data = b"".join(await collect(app.client.session(file.stem).export("xlsx")))
            book = openpyxl.load_workbook(io.BytesIO(data))
            assert not any(c.data_type == "f" for each in book for row in each for c in row)
            book.create_sheet("Sums", 0).append([f"=SUM('{sheet}'!{area})" for area in totals])
            book.active = 0
            book.save(tmp_path / f"{file.stem}.xlsx")
    profile = f"-env:UserInstallation={(tmp_path / 'office').as_uri()}"
    command = [program("soffice"), profile, "--headless", "--convert-to", "csv"]
    subprocess.run([*command, *tmp_path.glob("*.xlsx")], cwd=tmp_path, check=True)
    for file, (_, totals) in sums.items():
        computed = (tmp_path / f"{file.stem}.csv").read_text().split(",")
        assert list(map(float, computed)) == list(totals.values())
