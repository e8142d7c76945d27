"""`scan`, with the real scanimage and SANE's `test` backend alone."""

import json
import os
import shutil
import signal
import subprocess
import sys
import threading

import pymupdf
import pytest

from pagestream.cli import library
from pagestream.scanner.spool import spool_folder
from pagestream.scanner.stack import Stack
from tests.client.commands import (
    Commands,
    identities_in,
    markdown,
    one_line,
    read_until,
    resume_command,
    wait_for,
)
from tests.support import paper
from tests.support.proxy import Proxy

FEEDER = "--source 'Automatic Document Feeder'"


def kept(session):
    return sorted(path.name for path in spool_folder(session).glob("*.png"))


def test_the_feeders_ten_sheets_come_in_order_and_the_first_is_read_before_the_last(
    run, sane, home
):
    # With --batch-prompt, scanimage takes a line of input before each sheet.
    os.mkfifo(gate := home / "gate")
    sane(f'exec $REAL "$@" --batch-prompt <>{gate}')
    line = "scan --session ten --resolution 25 --linger 0 --format jsonl -- --test-picture Grid"
    with gate.open("r+b", 0) as enter, run.process(line) as process:
        enter.write(b"\n" * 9)
        first = process.stdout.readline()
        wait_for(lambda: json.loads(run("status ten --format json").stdout)["page_count"] == 9)
        enter.write(b"\n" * 2)
        pages = [json.loads(line) for line in [first, *process.stdout]]
        assert process.wait() == 0
    assert [page["input"]["name"] for page in pages] == [f"sheet-{n}.png" for n in range(1, 11)]
    assert {page["status"] for page in pages} == {"ok"}
    assert not spool_folder("ten").exists()


def test_faults_without_a_terminal_lose_and_double_nothing(run, tray, home):
    tray.load(1, 2, 3, 4, "jam", 5, 6, "cover", "empty", 7, "abort", 8, 9, 10)
    line = "scan -o out.md"
    for cause, sheet in [("jammed", 5), ("cover is open", 7), ("is empty", 7), ("cut off", 8)]:
        said = run(line, expect=1).stderr
        assert f"{cause}; put sheet {sheet} and the rest back" in said
        assert not (home / "out.md").exists()
        line = resume_command(said)
    run(line)
    assert (home / "out.md").read_text() == markdown(*range(1, 11))


def test_a_terminal_is_asked_after_a_jam_and_when_the_feeder_is_empty(run, tray):
    tray.load(1, 2, "jam", 3, "empty", 4)
    with run.on_a_terminal("scan") as (process, terminal):
        terminal.answer("jammed; put sheet 3 and the rest back", "\n")
        terminal.answer("is empty; load sheet 4", "\n")
        terminal.answer("is empty; load sheet 5", "f")
        terminal.rest()
        assert (process.stdout.read(), process.wait()) == (markdown(1, 2, 3, 4), 0)


def test_a_stopped_scan_can_be_finished_as_it_is_or_deleted(run, tray):
    tray.load(1, "jam", 2, "jam", 3)
    assert "add --no-more" in run("scan --session as-is", expect=1).stderr
    assert "session as-is is unfinished" in run("scan -o out.md", expect=1).stderr
    assert run("scan --session as-is --no-more").stdout == markdown(1)
    (other,) = spool_folder("as-is").parent.iterdir()
    run(f"delete {json.loads((other / 'scan.json').read_text())['session']}")
    assert (other.exists(), tray.left) == (False, ["3"])


def test_a_jam_between_the_sides_of_a_sheet_does_not_double_its_front(run, tray):
    tray.load(1, 2, 3, "jam", 3, 4)
    said = run(f"scan --duplex {FEEDER} --rotate-backs 180 --format json", expect=1).stderr
    assert "put sheet 2 and" in said
    document = json.loads(run(resume_command(said)).stdout)
    assert document["markdown"] == markdown(1, 2, 3, 4)
    assert [page["rotation"] for page in document["pages"]] == [0, 180, 0, 180]


def test_manual_duplex_collates_and_asks_again_for_a_pass_that_fell_short(run, tray):
    tray.load(1, 3, 5, "empty", 6, 2, "empty", 6, "jam", 4, 2)
    line = "scan --manual-duplex -o out.md"
    for request in ("load its 3 backs", "3 fronts and 2 backs do not match", "from back 2 of"):
        said = run(line, expect=1).stderr
        assert request in said
        line = resume_command(said)
    assert run(f"{line} -o -").stdout == markdown(1, 2, 3, 4, 5, 6)


def test_wait_takes_what_is_loaded_later(run, tray):
    tray.load(1, "empty", 2)
    assert run("scan --wait 0.2").stdout == markdown(1, 2)


def test_a_flatbed_gives_one_sheet(run, tray):
    tray.load(1, 2)
    assert run("scan --source flatbed").stdout == markdown(1)


def test_kill_9_with_the_server_away_loses_and_doubles_nothing(run, tray, server, client, home):
    tray.load(1, 2, "hold", 3, 4, "hold", 5)
    with (
        Proxy(server.address) as proxy,
        run.process(f"scan --session killed --server {proxy.address}") as process,
    ):
        read_until(process.stderr, "scanning from")
        wait_for(lambda: client.session("killed").status().page_count == 2)
        assert "another process is scanning" in run("scan --session killed", expect=1).stderr
        proxy.down = True
        proxy.cut()
        read_until(process.stderr, "trying again")
        tray.release()
        wait_for(lambda: {"3.png", "4.png"} <= set(kept("killed")))
        process.kill()
    tray.release()
    wait_for((spool_folder("killed") / "exit-code").exists)
    # As if sheet 3 had been stored, and the reply lost.
    nonce = json.loads((spool_folder("killed") / "scan.json").read_text())["progress"][0]
    with client.session("killed") as session:
        session.push(spool_folder("killed") / "3.png", key=f"scan-{nonce}-3", name="sheet-3.png")
    assert run("scan --session killed").stdout == markdown(1, 2, 3, 4, 5)


def test_ctrl_c_stops_the_scanner_and_names_the_next_sheet(run, tray, client):
    tray.load(1, 2, "hold", 3)
    with run.process("scan --session stopped") as process:
        read_until(process.stderr, "scanning from")
        wait_for(lambda: client.session("stopped").status().page_count == 2)
        process.send_signal(signal.SIGINT)
        said = process.stderr.read()
        assert process.wait() == 130
    assert "put sheet 3 and the rest back" in said
    tray.release()
    assert run(resume_command(said)).stdout == markdown(1, 2, 3)


def test_a_missed_sheet_can_be_inserted_while_the_scan_runs(run, tray, client, home):
    tray.load(1, 3, "hold", 4)
    session = client.open("missed", linger=0)

    def insert():
        try:
            wait_for(lambda: session.status().pages_done == 2)
            session.insert(home / "2.png", after=1)
        finally:
            tray.release()

    session.close()
    (inserting := threading.Thread(target=insert)).start()
    run("scan --session missed --linger 0 -o out.md")
    inserting.join()
    assert identities_in((home / "out.md").read_text()) == [1, 2, 3, 4]


def test_a_rescan_of_a_page_that_is_on_stdout_is_not_passed_over(run, tray):
    tray.load(1, 2, "hold", 3)
    with run.process("scan --session late --linger 0 --format txt") as process:
        read_until(process.stdout, "page 1 ")
        run("replace late 1 3.png")
        read_until(process.stderr, "already written has changed")
        tray.release()
        assert "pagestream export late" in process.stderr.read()
        assert process.wait() == 1
    assert identities_in(run("export late").stdout) == [3, 2, 3]


def test_mistakes_are_explained_and_leave_nothing(run, tray, client, home, monkeypatch):
    before = len(list(client.sessions()))
    for line, cause in [
        ("scan --scanner test:9", "cannot open the scanner"),
        ("scan --source tray", "the scanner has 'Flatbed', 'Automatic"),
        ("scan --duplex", "no duplex source"),
        ("scan -- --batch=x", "is set by Pagestream"),
        ("scan --no-more --session unknown", "no scan of session unknown"),
    ]:
        assert cause in one_line(run(line, expect=1))
    assert "is empty; load sheet 1" in run("scan", expect=1).stderr
    tray.load("hold")
    assert "unrecognized option" in run("scan -- --colour", expect=1).stderr
    assert "gave nothing for 1 s" in run("scan --scan-timeout 1", expect=1).stderr
    assert "install SANE" in one_line(run("scan", expect=1, PATH=str(home)))
    assert len(list(client.sessions())) == before
    assert not list(spool_folder("any").parent.iterdir())


def scanned(run, client, flags):
    run(f"scan --session one --source Flatbed --resolution 50 {flags} --test-picture Grid")
    (page,) = client.session("one").results()
    client.session("one").delete()
    return page.width, page.height


def test_the_whole_area_is_scanned_unless_a_paper_is_chosen(run, sane, client):
    # The backend's own default is 80 x 100 of its 200 x 200 mm.
    assert scanned(run, client, "--") == (393, 393)
    assert scanned(run, client, "--paper 127x200 --") == (250, 393)
    assert scanned(run, client, "-- -y 127") == (393, 250)
    assert "does not fit the scanner's 200 x 200 mm" in run("scan --paper a4", expect=1).stderr


def test_a_sheet_of_unknown_length_is_read(run, sane, client):
    # A hand scanner gives 110 x 170 mm.
    assert scanned(run, client, "-- --hand-scanner=yes") == (216, 334)


def test_without_file_locks_scan_says_so_and_the_rest_works(run):
    absent_on_windows = "fcntl", "termios", "tty", "pwd", "grp", "resource"
    code = f"import sys; sys.modules.update(dict.fromkeys({absent_on_windows})); "
    code += "from pagestream.cli.main import main; main()"
    for line, expected in (("scan", 1), ("watch . --once", 0), ("read 1.png", 0)):
        done = subprocess.run(
            [sys.executable, "-c", code, *line.split()], capture_output=True, text=True
        )
        assert done.returncode == expected, done.stderr
        assert not expected or "on Windows" in one_line(done)


def test_fronts_whose_backs_cannot_be_matched_go_alone():
    stack = Stack("manual-duplex")
    for batch in ([1, 2, 3], [4, 5]):
        for image in batch:
            stack.land(image)
        stack.run_out()
    assert not stack.ready
    assert stack.end() == 3
    assert [side.image for side in stack.ready] == [1, 2, 3]


SUBJECTS = "Apples Bricks Candles Doors Engines Fences Gates Hinges Ladders Mirrors Nails Ovens"


@pytest.mark.slow
def test_a_duplex_stack_gives_twelve_named_pdfs_through_a_jam_and_a_kill(tray, home, monkeypatch):
    """With Tesseract, in the library. Blank backs, three kinds of separator, a page upside down."""
    monkeypatch.setenv("PAGESTREAM_IDLE_SECONDS", "3")
    run, expected, sides = Commands(), {}, []
    run("separator -o ours.pdf --server library")
    ours = paper.image_of(pymupdf.open(home / "ours.pdf")[0])
    patch = paper.with_barcode(paper.sheet("PATCH T"), "PATCHT", "Code39", (200, 500))
    for day, subject in enumerate(SUBJECTS.split(), 1):
        front = paper.sheet(subject, f"{day} March 2024\n\n{paper.BODY}")
        if day == 7:
            paper.with_barcode(front, "ASN0007")
        elif day > 1:
            sides += [(ours, patch)[day % 2], paper.sheet()]
        back = paper.sheet(body=paper.BODY * 2) if day % 4 == 0 else paper.sheet()
        sides += [front.rotate(180 * (day == 5)), back]
        expected[f"2024-03-{day:02} {subject}.pdf"] = 2
    tray.images.mkdir()
    for number, side in enumerate(sides):
        side.save(tray.images / f"side{number}.pnm")
    names = [f"side{number}" for number in range(len(sides))]
    tray.load(*names[:9], "jam", *names[8:26], "hold", *names[26:])
    line = f"scan --session box {FEEDER} --duplex --resolution 150 --split barcode -o out/"
    assert "put sheet 5 and the rest back" in run(line, expect=1).stderr
    with run.process(line) as process:
        read_until(process.stdout, "Fences")
        process.kill()
        os.kill(int((library.folder() / "server").read_text().split()[0]), signal.SIGKILL)
    # As an archive takes files out of the folder that it watches.
    (home / "archive").mkdir()
    shutil.move(home / "out/2024-03-01 Apples.pdf", home / "archive")
    tray.release()
    run(line)
    files = [*(home / "out").iterdir(), *(home / "archive").iterdir()]
    assert sorted((f.name, len(pymupdf.open(f))) for f in files) == sorted(expected.items())
    assert all(f.stem[11:] in pymupdf.open(f)[0].get_text() for f in files)
