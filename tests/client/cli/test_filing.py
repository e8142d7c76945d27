"""A stack becomes one well-named file for each document."""

import datetime
from pathlib import Path
from types import SimpleNamespace

import openpyxl
import pymupdf
import pytest

from pagestream import DocumentFields
from pagestream.names import Template
from tests.client.commands import identities_in
from tests.support import pages


def named(template, **fields):
    info = SimpleNamespace(
        id="s", title="", labels={"box": "7"}, created=datetime.datetime(2020, 1, 2, 12)
    )
    source = SimpleNamespace(name="scan.pdf", labels={})
    usual = {"number": 3, "date": None, "title": "", "barcode": "", "input": source}
    usual["given_title"] = ""
    document = SimpleNamespace(**usual | fields)
    return str(Template(template).path(info, DocumentFields(document=document)))


@pytest.mark.parametrize(
    ("template", "fields", "name"),
    [
        ("{date} {title}", {"title": "A bill"}, "undated A bill"),
        ("{date:%Y}/{scanned}", {}, "undated/2020-01-02"),
        ("{date:%Y/%m}/{box}-{n:03}", {"date": datetime.date(2024, 3, 4)}, "2024/03/7-003"),
        (None, {"title": "A bill", "given_title": "Flat no. 4/b.PDF"}, "Flat no. 4 b"),
        (None, {"title": "A bill", "given_title": "///"}, "undated A bill"),
        ("{file}_{barcode}", {}, "scan"),
        ("{title}", {}, "3"),
        ("{title}/{barcode}", {"title": "..", "barcode": "../../etc/passwd"}, "etc passwd"),
        ("{title}", {"title": "-rf\n\x1b[2J\u202e a\\b:$(c)\0"}, "rf [2J a b (c)"),
        ("{title}", {"title": ".bashrc"}, "bashrc"),
        ("{title}", {"title": "NUL"}, "_NUL"),
        ("{title}", {"title": "\u4e2d" * 300}, "\u4e2d" * 66),
    ],
)
def test_text_from_a_page_stays_in_one_name(template, fields, name):
    assert named(template, **fields) == name


def filed(folder="out"):
    return {path.name: identities_in(path.read_text()) for path in Path(folder).iterdir()}


@pytest.fixture
def stack(home):
    sheets = (
        pages.tiny(1),
        pages.tiny(2),
        pages.blank(),
        pages.tiny(3),
        pages.blank(),
        pages.tiny(4),
    )
    (home / "stack.tif").write_bytes(pages.as_tiff(sheets))


@pytest.mark.slow
@pytest.mark.usefixtures("stack")
def test_the_file_of_a_deleted_document_is_neither_removed_nor_replaced(run, client):
    run("read stack.tif --session thinned --split blank -o out --name {n}.md")
    client.session("thinned").delete_document(4)
    run("export thinned -o out/ --name {n}.md")
    assert filed() == {"1.md": [1, 2], "2.md": [3], "2-2.md": [4]}


@pytest.mark.usefixtures("stack")
def test_a_wrong_split_is_changed_without_reading_again(run, home, client):
    printed = run("read stack.tif --session stack --split blank -o out --name {n}.md").stdout
    assert printed.split() == ["out/1.md", "out/2.md", "out/3.md"]
    assert filed() == {"1.md": [1, 2], "2.md": [3], "3.md": [4]}
    assert "4-6" in run("split stack --join 6").stdout
    assert "removing out/3.md" in run("export stack -o out/ --name {n}.md").stderr
    assert filed() == {"1.md": [1, 2], "2.md": [3, 4]}
    (home / "out/2.md").write_text("page 9 is my own")
    run("export stack --split 2 -o out/ --name {n}.md")
    assert filed() == {"1.md": [1], "2.md": [9], "2-2.md": [2, 3, 4]}
    assert {page.revision for page in client.session("stack").results()} == {1}


@pytest.mark.usefixtures("stack")
def test_no_file_is_overwritten_and_no_link_is_followed(run, home):
    (home / "out").mkdir()
    (home / "out/same.pdf").write_text("mine")
    (home / "out/same-2.pdf").symlink_to(home / "elsewhere")
    for _ in range(2):
        run("read stack.tif --split blank -o out/ --name same")
    assert len(list((home / "out").iterdir())) == 5
    assert [len(pymupdf.open(home / f"out/same-{n}.pdf")) for n in (3, 4, 5)] == [2, 1, 1]
    assert ((home / "out/same.pdf").read_text(), (home / "elsewhere").exists()) == ("mine", False)


@pytest.mark.usefixtures("stack")
def test_watch_and_finish_split_too(run, home):
    run("push --session pushed stack.tif --no-wait")
    run("finish pushed --split every:4 -o finished --name {n} --format txt")
    assert len(filed("finished")) == 2
    (home / "in").mkdir()
    (home / "stack.tif").rename(home / "in/stack.tif")
    for _ in range(2):
        run("watch in --once --settle 0 --split blank -o out --name {file}-{n}.md")
    assert filed() == {"stack-1.md": [1, 2], "stack-2.md": [3], "stack-3.md": [4]}


def test_a_folder_of_documents_is_one_workbook(run, home):
    run("read 1.png 2.png --each -o tables.xlsx")
    assert openpyxl.load_workbook(home / "tables.xlsx").sheetnames == ["Index"]


@pytest.mark.parametrize(
    ("flags", "code", "cause"),
    [
        ("--split blank", 2, "give -o FOLDER/"),
        ("--split blank -o one.pdf", 2, "give -o FOLDER/"),
        ("--split sometimes -o out", 1, "no way to split"),
        ("--name {titel} -o out", 2, "no label"),
        ("--name {title.__class__} -o out", 2, "no label"),
        ("--name {n -o out", 2, "no template"),
        ("--name {n:>999999999} -o out", 2, "at most 200 characters"),
        ("--name {n:.999999999f} -o out", 2, "at most 200 characters"),
        ("--name {date:%999999999Y} -o out", 2, "at most 200 characters"),
        ("--name ../{n} -o out", 2, "cannot leave"),
        ("--pdfa -o out.md", 2, "kind of PDF"),
    ],
)
def test_what_cannot_work_is_refused(run, flags, code, cause):
    assert cause in run(f"read 1.png {flags}", expect=code).stderr


@pytest.mark.parametrize("how", ["-o out.pdf", "--each -o out", "--split every:1 -o out/"])
def test_a_pdfa_that_would_lose_an_attachment_is_written_only_when_allowed(run, home, how):
    (home / "bill.pdf").write_bytes(pages.with_attachment())
    refusal = run(f"read bill.pdf --pdfa {how}", expect=1).stderr
    assert "the attachment 'invoice.xml' of bill.pdf" in refusal
    assert "--allow-loss" in refusal
    assert list(home.rglob("*.pdf")) == [home / "bill.pdf"]
    run(f"read bill.pdf --pdfa {how} --allow-loss")
    assert len(list(home.rglob("*.pdf"))) == 2
