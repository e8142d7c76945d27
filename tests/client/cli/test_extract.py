"""`extract`, names from fields, and the ledgers of `watch` and `scan`."""

import asyncio
import csv
import json
from pathlib import Path

import openpyxl
import pymupdf
import pytest

from tests.client.commands import Commands, one_line
from tests.fakes.text_model import text_model
from tests.support import real_paper as real
from tests.support.bills import PAPERS, paper
from tests.support.local_server import running
from tests.support.processes import cli

LAYER = "--text-layer auto"


def save(*names, folder="."):
    Path(folder).mkdir(exist_ok=True)
    for name in names:
        Path(folder, f"{name}.pdf").write_bytes(PAPERS[name].pdf())


def column(path, name):
    with Path(path).open(encoding="utf-8-sig") as file:
        return [row[name] for row in csv.DictReader(file)]


def test_each_file_has_a_row_and_so_has_one_that_cannot_be_read(run):
    save("de-receipt", "en-two-pages", folder="in")
    Path("in/bad.pdf").write_text("not a PDF")
    done = run(f"extract in missing.pdf {LAYER}", expect=1)
    bad, receipt, invoice, missing = json.loads(done.stdout)["documents"]
    assert ("it is not a" in bad["error"], "no such file" in missing["error"]) == (True, True)
    assert bad["fields"]["total"]["value"] is None
    assert (receipt["file"], receipt["fields"]["date"]["value"]) == (
        "in/de-receipt.pdf",
        "2024-02-06",
    )
    total = invoice["fields"]["total"]
    assert total.keys() >= {"value", "text", "page", "box", "doubtful", "source"}
    assert (invoice["pages"], total["value"], total["page"]) == ([1, 2], 559.9, 2)


def test_a_stack_is_split_and_its_corrections_reach_the_ledger(run, client):
    stack = pymupdf.open()
    for name in "it-receipt", "nl-receipt":
        stack.insert_pdf(pymupdf.open(stream=PAPERS[name].pdf()))
    stack.save("stack.pdf")
    run(f"extract stack.pdf --split every:1 --session till -o a.csv {LAYER}")
    assert (column("a.csv", "pages"), column("a.csv", "total")) == (["1", "2"], ["23.40", "17.35"])
    run("correct till 2 --field vendor --new 'Jansen en Zn'")
    run("extract --session till -o a.xlsx")
    assert openpyxl.load_workbook("a.xlsx").active["C3"].value == "Jansen en Zn"
    client.session("till").delete()


def test_a_date_that_could_be_two_days_is_doubtful_until_its_order_is_given(run, client):
    before = len(list(client.sessions()))
    Path("a.pdf").write_bytes(paper("Date: 03/04/2024 and nothing more").pdf())
    assert "1 of 1 documents" in run(f"extract a.pdf -o a.csv {LAYER}", expect=3).stderr
    assert column("a.csv", "doubtful") == ["date"]
    run(f"extract a.pdf -o a.csv --date-order mdy {LAYER}")
    assert column("a.csv", "date") == ["2024-03-04"]
    assert len(list(client.sessions())) == before


@pytest.mark.parametrize(
    ("schema", "cause"),
    [
        ('{"type": "object",}', "not JSON"),
        ('{"properties": {"a": {"type": "text"}}}', "not valid at properties/a/type"),
        ('{"properties": {"a": {}}}', "needs a text model"),
    ],
)
def test_a_schema_that_cannot_be_used_is_refused_before_any_page(run, client, schema, cause):
    Path("schema.json").write_text(schema)
    done = run("extract 1.png --schema schema.json --session never -o a.csv", expect=1)
    assert cause in one_line(done)
    assert "never" not in [each.id for each in client.sessions()]
    assert not Path("a.csv").exists()


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_schema_is_read_as_editors_save_it(run, encoding):
    save("en-invoice")
    text = '{\r\n"properties": {"total": {"description": "Gebühr"}}}\r\n'
    Path("schema.json").write_bytes(text.encode(encoding))
    run(f"extract en-invoice.pdf --schema schema.json -o a.csv {LAYER}")
    assert column("a.csv", "total") == ["1488.00"]


@pytest.mark.slow
async def test_a_schemas_fields_make_a_table_and_a_name(home):
    Path("a.pdf").write_bytes(paper("The lease of Inga Larsen, from 1 May 2024 on").pdf())
    people = {"type": "array", "items": {"properties": {"name": {}}}}
    properties = {"start": {"format": "date"}, "tenant": {}, "people": people}
    Path("s.json").write_text(json.dumps({"properties": properties}))
    answer = {"start": "1 May 2024", "tenant": "Inga Larsen", "people": [{"name": "Bo"}]}
    async with text_model(lambda _: answer) as model, running(home / "d", **model.settings) as app:
        flags = ["a.pdf", "--schema", "s.json", "--server", app.address, *LAYER.split()]
        done = await asyncio.to_thread(cli, "extract", "-o", "a.xlsx", *flags)
        assert done.returncode == 3, done.stderr
        name = "{start:%Y} {tenant}.md"
        await asyncio.to_thread(cli, "read", "-o", "out/", "--name", name, *flags)
    documents, listed, _ = openpyxl.load_workbook("a.xlsx")
    assert (documents["C2"].value.year, documents["D2"].value) == (2024, "Inga Larsen")
    assert (listed["C2"].value, "not in the document" in listed["C2"].comment.text) == ("Bo", True)
    assert Path("out/2024 Inga Larsen.md").exists()


def test_a_bill_is_named_by_its_fields_and_no_document_by_the_day_of_its_scan(run):
    save("es-invoice", "nl-receipt", "fr-letter", folder="in")
    Path("in/note.pdf").write_bytes(paper("Notes on the garden and its many trees").pdf())
    run(f"read in --split file --format md -o out/ {LAYER}")
    assert sorted(path.stem for path in Path("out").iterdir()) == [
        "2024-04-12 Slagerij Jansen 3307",
        "2024-05-07 Suministros Alcaraz, S.L. A 2024 0317",
        "2024-10-01 Cabinet Lefèvre",
        "undated Notes on the garden and its many trees",
    ]


def test_any_field_can_be_in_a_name_and_a_doubtful_one_is_said(run):
    Path("a.pdf").write_bytes(PAPERS["en-invoice"].changed("1,488.00", "1,438.00").pdf())
    done = run(f"read a.pdf -o out/ --name '{{due_date:%Y/%m}} {{total:.0f}} {{kind}}.md' {LAYER}")
    assert done.stdout == "out/2024/04 1438 invoice.md\n"
    assert "its total may be wrong" in done.stderr


WATCH = f"watch in --once --settle 0 --ledger books/ledger.csv {LAYER}"


@pytest.mark.slow
def test_watch_keeps_a_ledger_through_corrections_deletions_and_restarts(run, client):
    save("de-invoice", folder="in")
    Path("in/empty.pdf").write_bytes(b"%PDF-1.4 nothing\n%%EOF")
    run(WATCH, expect=1)
    assert sorted(column("books/ledger.csv", "total")) == ["", "1362.55"]
    Path("in/empty.pdf").unlink()
    [first] = [s.id for s in client.sessions() if s.inputs and s.inputs[0].name == "de-invoice.pdf"]
    client.session(first).correct_field(1, "total", "5.00")
    run(WATCH)
    client.session(first).delete()
    save("fr-invoice", folder="in")
    run(WATCH)
    assert sorted(column("books/ledger.csv", "total")) == ["", "1614.00", "5.00"]


@pytest.mark.slow
def test_a_ledger_that_was_changed_stays_and_one_that_was_taken_away_begins_again(run):
    ledger = Path("books/ledger.csv")
    save("it-invoice", folder="in")
    run(WATCH)
    ledger.write_text("mine")
    save("nl-invoice", folder="in")
    assert "goes on in books/ledger-2.csv" in run(WATCH).stderr
    assert ledger.read_text() == "mine"
    assert column("books/ledger-2.csv", "total") == ["1159.00", "774.40"]
    ledger.unlink()
    Path("books/ledger-2.csv").unlink()
    save("es-invoice", folder="in")
    run(WATCH)
    assert column(ledger, "total") == ["1028.50"]


@pytest.mark.slow
def test_each_scan_adds_its_documents_to_the_ledger(run, sane):
    feeder = "--source 'Automatic Document Feeder' --resolution 25"
    for _ in range(2):
        run(f"scan {feeder} --split every:5 -o out/ --ledger a.csv -- --test-picture Grid")
    assert len(column("a.csv", "file")) == 4


@pytest.mark.slow
def test_real_e_invoices_and_made_up_scans_with_no_other_server(home, real_paper):
    names = "en-receipt", "de-invoice", "fr-boxes"
    for name in names:
        Path(f"{name}.pdf").write_bytes(PAPERS[name].scan())
    scans = " ".join(f"{name}.pdf" for name in names)
    with Commands().process(f"extract {real_paper}/invoices {scans} -o a.json") as process:
        process.communicate()
    scores = real.field_scores(real_paper, "invoices", Path("a.json"))
    assert (scores.pop("wrong_among_trusted"), set(scores.values())) == (0, {1})
    documents = json.loads(Path("a.json").read_text())["documents"]
    assert all(check["passed"] for d in documents[:8] for check in d["checks"])
    for name, document in zip(names, documents[8:], strict=True):
        found = document["fields"]
        assert found["total"]["value"] == float(PAPERS[name].truth["total"])
        assert found["date"]["value"] == PAPERS[name].truth["date"]
