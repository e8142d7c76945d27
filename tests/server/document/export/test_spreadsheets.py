"""Tables as data, as openpyxl and LibreOffice read them."""

import csv
import io
import subprocess

import openpyxl
import pymupdf
import pytest

from pagestream_server.document.export.spreadsheets import write_csv, write_xlsx
from tests.server.document.export.documents import Scans, block, page, table
from tests.support import paper
from tests.support.engines import tesseract
from tests.support.local_server import running
from tests.support.pages import encode
from tests.support.waiting import collect

FOOT, TOP = (0.1, 0.5, 0.9, 0.95), (0.1, 0.05, 0.9, 0.4)


async def workbook(*pages, starts=()):
    (scans := Scans([(one, None) for one in pages])).starts = starts
    return openpyxl.load_workbook(io.BytesIO(await scans.exported(write_xlsx)))


async def test_a_table_over_pages_is_one_sheet_with_merged_cells_and_an_index():
    head = [[("Part", 2, 1), ("Price", 1, 2)], ["net", "gross"]]
    first = page(
        block("Table 1: Lamps", label="image_caption"), table([*head, ["a", "1", "2.50"]], FOOT)
    )
    first.input.name = "=bill.pdf"
    second = page(table([*head, ["007", "3", "4"]], TOP))
    book = await workbook(first, second)
    _, listed = book["Index"].values
    assert listed == ("Table 1", "=bill.pdf", 1, 1, "Table 1: Lamps", 4, 0, None)
    assert book["Index"]["B2"].data_type == "s"
    assert list(book["Table 1"].values)[2:] == [("a", 1, 2.5), ("007", 3, 4)]
    assert set(map(str, book["Table 1"].merged_cells.ranges)) == {"A1:A2", "B1:C1"}
    assert (await workbook(first, second, starts={2})).sheetnames == ["Index", "Table 1", "Table 2"]


async def test_no_cell_is_a_formula_or_a_link():
    texts = ["=1+1", "+1+1", "-1+1", "@SUM(A1)", "{=1}", "http://a.b"]
    sheet = (await workbook(page(table([texts]))))["Table 1"]
    assert [(c.value, c.data_type, c.hyperlink) for c in sheet[1]] == [
        (t, "s", None) for t in texts
    ]
    two = page(table([texts[:4]]), block("Between."), table([['a,"b"']]))
    data = await Scans([(two, None)]).exported(write_csv)
    rows = list(csv.reader(io.StringIO(data.decode("utf-8-sig"))))
    assert rows == [[f"'{text}" for text in texts[:4]], [], ['a,"b"']]


async def test_a_document_with_no_table_says_so():
    assert (await workbook(page(block("Words."))))["Index"]["A2"].value == "No table was found."


@pytest.mark.slow
@pytest.mark.parametrize(("scanned", "count"), [(False, 15), (True, 3)])
async def test_the_report_is_one_table_with_every_row_once(
    corpus, program, tmp_path, scanned, count
):
    report = pymupdf.open(corpus / "documents/table-warn-report.pdf")
    report.select(range(count))
    tables = [one.find_tables(strategy="lines", use_layout=False)[0].extract() for one in report]
    truth = [row for rows in tables for row in rows]
    files = (
        [encode(paper.image_of(one, 300), dpi=(300, 300)) for one in report]
        if scanned
        else report.tobytes()
    )
    async with running(tmp_path / "data", tesseract()) as app:
        await collect(app.client.read(files, "report"))
        data = b"".join(await collect(app.client.session("report").export("xlsx")))
    (path := tmp_path / "report.xlsx").write_bytes(data)
    rows = list(openpyxl.load_workbook(path)["Table 1"].values)
    assert (len(rows), len(rows[0])) == (len(truth), len(truth[0]))
    same = sum(
        str(row[5]) == true[5].strip() for row, true in zip(rows[1:], truth[1:], strict=True)
    )
    assert same >= (0.95 if scanned else 1) * (len(truth) - 1)
    each_sheet = "csv:Text - txt - csv (StarCalc):44,34,76,1,,0,false,true,false,false,false,2"
    profile = f"-env:UserInstallation={(tmp_path / 'office').as_uri()}"
    command = [program("soffice"), profile, "--headless", "--convert-to", each_sheet, path]
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
    shown = list(csv.reader((tmp_path / "report-Table 1.csv").read_text().splitlines()))
    assert shown == [["" if value is None else str(value) for value in row] for row in rows]
