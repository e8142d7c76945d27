"""A command replaces, leaves out and leaves behind nothing that it was not told to."""

import shutil
from pathlib import Path

import openpyxl
import pytest

from pagestream.cli import filing
from tests.client.cli.test_filing import filed
from tests.client.commands import resume_command
from tests.support import pages


def test_other_pages_of_the_same_file_are_other_documents(run):
    for chosen in "1-2", "3-4", "1-2":
        run(f"read long.tif --split every:1 -o out/ --name same.md --pages {chosen}")
    assert filed() == {"same.md": [1], "same-2.md": [2], "same-3.md": [3], "same-4.md": [4]}


def test_four_invoices_in_two_runs_are_four_files(run, home, default_cases):
    for chosen in "1-2", "3-4":
        run(f"read {default_cases}/four-invoices.pdf --split every:1 -o out/ --pages {chosen}")
    assert len(list((home / "out").iterdir())) == 4


def test_each_does_not_replace_other_pages_of_the_same_file(run):
    for chosen in "1,2", "1,3", "1,2":
        run(f"read long.tif --each -o out --pages {chosen}")
    assert filed() == {"long.md": [1, 2], "long-2.md": [1, 3]}


def test_a_new_reading_does_not_replace_a_corrected_document(run):
    run("read 1.png --session mended")
    run("correct mended 1 --old 'page 1' --new 'page 7'")
    run("export mended -o out/ --name same.md")
    run("read 1.png -o out/ --name same.md")
    assert filed() == {"same.md": [7], "same-2.md": [1]}


def test_a_new_split_does_not_remove_another_sessions_file_under_an_old_name(run, home):
    run("read long.tif --pages 1-2 --session early --split every:1 -o out/ --name {n}.md")
    shutil.rmtree(home / "out")
    run("read long.tif --pages 3-4 --split every:1 -o out/ --name {n}.md")
    run("export early --split every:2 -o out/ --name {n}.md")
    assert filed() == {"1.md": [3], "2.md": [4], "1-2.md": [1, 2]}


@pytest.mark.parametrize("identities", [range(1, 9), [1] * 8])
def test_watch_files_documents_of_one_name_side_by_side(run, home, identities, caplog):
    (home / "in").mkdir()
    for number, identity in enumerate(identities):
        (home / f"in/{number}.tif").write_bytes(pages.tiff([identity, 20]))
    done = run("watch in --once --settle 0 --split blank -o out --name same.md")
    assert sorted(filed().values()) == [[identity, 20] for identity in identities]
    assert (done.stderr, caplog.text) == ("", "")


def test_watch_files_eight_invoices_of_one_title(run, home, default_cases, caplog):
    shutil.copytree(default_cases / "same-title", home / "in")
    done = run("watch in --once --settle 0 --split blank -o out --name Invoice")
    assert len(list((home / "out").iterdir())) == 8
    assert ("Traceback" in done.stderr, caplog.text) == (False, "")


def test_a_name_that_another_command_takes_meanwhile_is_passed_over(run, monkeypatch):
    copy = filing.copy_export

    async def copy_while_another_writes(*arguments):
        Path("out/same.md").write_text("page 9 is another's")
        return await copy(*arguments)

    monkeypatch.setattr(filing, "copy_export", copy_while_another_writes)
    run("read 1.png -o out/ --name same.md")
    assert filed() == {"same.md": [9], "same-2.md": [1]}


def test_stderr_counts_separators_and_tells_doubts(run, home):
    sheets = [pages.tiny(1), pages.tiny(2), pages.tiny(3), pages.blank(), *[pages.tiny(4)] * 2]
    (home / "stack.tif").write_bytes(pages.as_tiff(sheets))
    said = run("read stack.tif --session doubted --split blank -o out/ --name {n}.md").stderr
    assert "1 page is a separator (4), and in no file" in said
    assert "cannot tell whether the single blank pages of stack.tif" in said
    assert "split by blank:duplex" in run("split doubted").stderr


@pytest.mark.parametrize("flags", ["", "--each -o out", "--split file -o out/ --format md"])
def test_an_unnamed_read_leaves_nothing_on_a_server(run, client, home, flags):
    before = {info.id for info in client.sessions()}
    run(f"read 1.png 2.png {flags}")
    assert {info.id for info in client.sessions()} == before
    assert not list(home.glob("state/pagestream/filed/*"))


def test_an_unnamed_read_that_stays_says_its_id(run, client, home):
    said = run("read 1.png --ttl 600").stderr
    assert client.session(said.split()[-1]).status().page_count == 1

    before = {info.id for info in client.sessions()}
    run("read 1.png --split never -o out/", expect=1)
    assert {info.id for info in client.sessions()} == before

    (home / "2.png").write_bytes(b"broken")
    said = run("read 1.png 2.png", expect=1).stderr
    assert client.session(resume_command(said).split()[-1]).status().page_count == 1


def test_one_workbook_accounts_for_every_file(run, home, default_cases):
    (home / "in").mkdir()
    for name in "born-digital.pdf", "mixed-numbers.pdf", "locked.pdf":
        shutil.copy(default_cases / name, home / "in")
    said = run("read in --each -o tables.xlsx --text-layer auto", expect=1).stderr
    index = list(openpyxl.load_workbook("tables.xlsx")["Index"].values)[1:]
    assert [row[:2] for row in index] == [
        ("Table 1", "mixed-numbers.pdf"),
        ("No table was found.", "born-digital.pdf"),
        ("No table was found.", "locked.pdf"),
    ]
    assert "needs a password" in index[2][7]
    assert "no table was found in 2 of 3 files: born-digital.pdf, locked.pdf" in said


def test_a_warning_names_the_file_of_its_page(run, home):
    (home / "bad.tif").write_bytes(pages.as_tiff([pages.tiny(4), pages.tiny(5, pages.LOOPING)]))
    said = run("read 1.png bad.tif --each -o tables.xlsx", expect=3).stderr
    assert "page 3 is looped" in said
    assert "(page 2 of bad.tif)" in said
    index = list(openpyxl.load_workbook("tables.xlsx")["Index"].values)[1:]
    assert [(row[1], row[6]) for row in index] == [("1.png", 0), ("bad.tif", 1)]


def test_the_record_of_filed_documents_holds_no_name(run, home):
    run("read 1.png --session private -o out/ --name Diagnosis.md")
    [record] = home.glob("state/pagestream/filed/*/*")
    assert "Diagnosis" not in record.read_text()
