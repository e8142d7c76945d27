"""`watch`, and the folder logic under it."""

import io
import itertools
import signal
from pathlib import Path

import pymupdf
import pytest
from PIL import Image

from pagestream import AsyncClient
from pagestream.folder.arrivals import Arrivals, Sighting, Timing, Verdict
from pagestream.folder.files import natural_key
from pagestream.folder.journal import Journal
from pagestream.folder.watcher import Watcher
from pagestream.folder.whole import is_whole
from tests.client.commands import identities_in, markdown, read_until, wait_for
from tests.fakes.engine import identities
from tests.support import pages
from tests.support.proxy import Proxy
from tests.support.waiting import collect

WATCH = "watch in --settle 0 --poll 0.01"
# A document that only --once ends.
PATIENT = f"{WATCH} --quiet-time 600"


@pytest.fixture
def inbox(home):
    (folder := home / "in").mkdir()
    return folder


def drop(folder, **files):
    for name, identity in files.items():
        (folder / f"{name}.png").write_bytes(pages.tiny(identity))


def outputs(done):
    return {Path(line).name: Path(line).read_text() for line in done.stdout.splitlines()}


def test_names_are_in_natural_order():
    names = ["2.png", "10.png", "Page 9.tif", "page 10.tif", "scan.pdf", "scan (2).pdf", "x².png"]
    assert sorted(set(names), key=natural_key) == names


def _files():
    image = Image.open(io.BytesIO(pages.printed(1, (200, 200))))
    for format in ("PNG", "JPEG", "TIFF", "BMP", "WEBP", "GIF", "PPM", "JPEG2000"):
        yield pytest.param(pages.encode(image, format), id=format)
    yield pytest.param(pages.encode(image, "TIFF", big_tiff=True), id="BigTIFF")
    yield pytest.param(pages.encode(image.convert("1"), "TIFF", compression="group4"), id="G4")
    yield pytest.param(pages.encode(image.convert("1"), "PPM"), id="PBM")
    yield pytest.param(pages.tiff([1, 2, 3]).rstrip(b"\0"), id="TIFF of 3 pages")
    yield pytest.param(pages.pdf(["one", "two"]).rstrip(), id="PDF")


@pytest.mark.parametrize("data", list(_files()))
def test_a_file_is_whole_only_at_its_end(data):
    assert is_whole(io.BytesIO(data))
    lengths = [*range(0, len(data), len(data) // 200 + 1), len(data) - 1]
    assert [length for length in lengths if is_whole(io.BytesIO(data[:length]))] == []


def sighting(name, time, whole=True):
    return Sighting(name, f"{time}", time, whole)


def test_a_document_ends_after_the_quiet_time_and_not_while_a_file_is_arriving():
    arrivals = Arrivals(Timing(quiet=30, settle=2, stall=300), 0)
    arrivals.see([sighting("1", 0)], 0)
    assert arrivals.take(1, None) is Verdict.WAIT
    assert arrivals.take(2, None).name == "1"
    arrivals.see([sighting("2", 20, whole=False), sighting("3", 21)], 21)
    assert arrivals.take(320, 0) is Verdict.WAIT
    assert [arrivals.take(321, 0).name for _ in range(2)] == ["2", "3"]
    arrivals.see([sighting("4", 40)], 330)
    assert arrivals.take(332, 21).name == "4"
    assert [arrivals.take(now, 40) for now in (359, 360)] == [Verdict.WAIT, Verdict.END]


def test_a_backlog_splits_where_it_would_have():
    arrivals = Arrivals(Timing(quiet=30, settle=0), 1000)
    arrivals.see([sighting("b10", 0), sighting("b2", 20), sighting("a", 51)], 1000)
    assert [arrivals.take(1000, reach).name for reach in (None, 20)] == ["b2", "b10"]
    assert arrivals.take(1000, 20) is Verdict.END
    assert arrivals.take(1000, None).name == "a"


def test_only_what_is_new_is_read_after_a_restart(run, inbox):
    drop(inbox, p10=3, p2=2, p1=1)
    for name in (".p4.png", "p5.png.part", "notes.docx"):
        (inbox / name).write_bytes(b"notes" if "notes" in name else pages.tiny(9))
    done = run(f"{PATIENT} --once")
    assert outputs(done) == {"p1.md": markdown(1, 2, 3)}
    assert "passing over notes.docx" in done.stderr

    (inbox / "p2.png").touch()
    (inbox / "p10.png").rename(inbox / "renamed.png")
    assert run(f"{PATIENT} --once").stdout == ""

    # The scanner uses a name again, and a form is scanned twice.
    drop(inbox, p1=4, p3=2)
    assert outputs(run(f"{PATIENT} --once")) == {"p1-2.md": markdown(4, 2)}


def test_documents_end_by_themselves_while_it_keeps_watching(run, inbox):
    drop(inbox, a=1)
    with run.process("watch in -o out --settle 0.05 --poll 0.01 --quiet-time 0.2") as process:
        assert process.stdout.readline() == "out/a.md\n"
        drop(inbox, b=2)
        assert process.stdout.readline() == "out/b.md\n"
    assert Path("out/b.md").read_text() == markdown(2)


def test_a_file_that_may_not_be_read_leaves_one_failed_page(run, inbox, monkeypatch):
    drop(inbox, a=1, locked=2)
    opens = Path.open

    def guarded(path, *arguments, **details):
        # Tests may run as root, whom no mode stops.
        if path.name == "locked.png":
            raise PermissionError(13, "Permission denied")
        return opens(path, *arguments, **details)

    monkeypatch.setattr(Path, "open", guarded)
    assert "permission denied" in run(f"{PATIENT} --once --stall 0", expect=3).stderr
    assert run(f"{PATIENT} --once --stall 0").stdout == ""


def test_a_half_written_file_is_not_read_until_it_is_whole(run, inbox):
    whole = pages.tiff([1, 2])
    (inbox / "a.tif").write_bytes(whole[: len(whole) // 2])
    drop(inbox, b=3)
    with run.process(f"{PATIENT} --once") as process:
        read_until(process.stderr, "a.tif is half written")
        (inbox / "a.tif").write_bytes(whole)
        assert process.wait() == 0
    assert (inbox / "read/a.md").read_text() == markdown(1, 2)
    assert (inbox / "read/b.md").read_text() == markdown(3)


def test_a_pdf_or_a_tiff_of_pages_is_a_document_and_loose_images_go_together(run, inbox):
    drop(inbox, a=1, z=3)
    for name in "b.pdf", "c.pdf":
        (inbox / name).write_bytes(pages.pdf([name]))
    (inbox / "d.tif").write_bytes(pages.tiff([5, 6]))
    (inbox / "e.tif").write_bytes(pages.tiff([2]))
    written = outputs(run(f"{PATIENT} --once"))
    assert (written.pop("a.md"), written.pop("d.md")) == (markdown(1, 2, 3), markdown(5, 6))
    assert {name: text.count("chain") for name, text in written.items()} == {"b.md": 1, "c.md": 1}


def test_a_pdf_does_not_part_the_sheets_around_it():
    arrivals = Arrivals(Timing(quiet=30, settle=0), 0)
    arrivals.see([Sighting("b.pdf", "", 5, True, is_document=True), sighting("c", 10)], 10)
    assert arrivals.take(10, 0).name == "c"
    assert [arrivals.take(now, 10) for now in (39, 40)] == [Verdict.WAIT, Verdict.END]
    assert arrivals.take(40, None).name == "b.pdf"


def test_a_locked_pdf_is_read_once_its_password_is_given(run, inbox):
    locked = pages.pdf(["one"], encryption=pymupdf.PDF_ENCRYPT_AES_256, user_pw="sesame")
    (inbox / "locked.pdf").write_bytes(locked)
    for _ in range(2):
        done = run(f"{PATIENT} --once", expect=1)
        assert (done.stdout, "needs a password" in done.stderr) == ("", True)
    assert "chain" in outputs(run(f"{PATIENT} --once --password sesame"))["locked.md"]
    assert run(f"{PATIENT} --once").stdout == ""


def test_a_pdf_that_would_lose_something_does_not_stop_the_others(run, inbox):
    (inbox / "a.pdf").write_bytes(pages.with_attachment())
    (inbox / "b.pdf").write_bytes(pages.pdf(["one"]))
    done = run(f"{PATIENT} --once --pdfa", expect=1)
    assert [Path(line).name for line in done.stdout.splitlines()] == ["b.pdf"]
    assert "--allow-loss" in done.stderr


def test_a_correction_reaches_the_output_but_never_over_an_edit(run, inbox, client):
    drop(inbox, a=1, b=2)
    with run.process(f"{WATCH} --quiet-time 0.2") as process:
        output = Path(process.stdout.readline().strip())
        session = client.session(next(client.sessions()).id)
        session.replace(2, pages.tiny(7))
        wait_for(lambda: identities_in(output.read_text()) == [1, 7], 20)
    session.exclude(1)
    assert identities_in(outputs(run(f"{PATIENT} --once"))["a.md"]) == [7]
    assert run(f"{PATIENT} --once").stdout == ""
    output.write_text("my edit")
    session.exclude(1, undo=True)
    assert identities_in(outputs(run(f"{PATIENT} --once"))["a-2.md"]) == [1, 7]
    assert output.read_text() == "my edit"


def test_scans_in_a_subfolder_are_named(run, inbox):
    (inbox / "annex").mkdir()
    drop(inbox / "annex", a=1)
    assert "annex are not read" in run(f"{PATIENT} --once", expect=3).stderr


def test_a_rejected_file_costs_only_itself_and_can_be_sent_again(run, inbox):
    drop(inbox, a=1, c=3)
    (inbox / "b.png").write_bytes(pages.tiny(2)[:50])
    done = run(f"{WATCH} --each --once --stall 0", expect=1)
    assert outputs(done) == {"a.md": markdown(1), "c.md": markdown(3)}
    assert "cannot read b.png" in done.stderr
    assert run(f"{WATCH} --each --once --stall 0").stdout == ""
    drop(inbox, b=2)
    assert outputs(run(f"{WATCH} --each --once")) == {"b.md": markdown(2)}


def test_kill_9_and_an_outage_send_nothing_twice(run, inbox, server, client):
    def sent():
        return [each for each in client.sessions() if each.labels == {"test": "killed"}]

    line = f"{PATIENT} --label test=killed"
    drop(inbox, p1=1)
    with (
        Proxy(server.address) as proxy,
        run.process(f"{line} --server {proxy.address} --patience 0") as process,
    ):
        wait_for(lambda: [each.page_count for each in sent()] == [1])
        assert "another process is watching" in run(line, expect=1).stderr
        proxy.down = True
        proxy.cut()
        drop(inbox, p2=2)
        read_until(process.stderr, "still trying")
        proxy.down = False
        wait_for(lambda: [each.page_count for each in sent()] == [2])
        process.send_signal(signal.SIGKILL)
    drop(inbox, p3=3)
    assert outputs(run(f"{line} --once")) == {"p1.md": markdown(1, 2, 3)}
    assert [each.page_count for each in sent()] == [3]


def test_a_session_that_the_server_has_lost_is_sent_again(run, inbox, client):
    drop(inbox, p1=1, p2=2)
    with run.process(f"{PATIENT} --label test=lost") as process:
        read_until(process.stderr, "watching in")
        wait_for(
            lambda: any(
                s.labels == {"test": "lost"} and s.page_count == 2 for s in client.sessions()
            )
        )
        process.terminate()
        assert process.wait() == 143
    client.session(next(iter(client.sessions())).id).delete()
    done = run(f"{PATIENT} --once")
    assert "no longer has session" in done.stderr
    assert outputs(done) == {"p1.md": markdown(1, 2)}


class Died(BaseException):
    pass


async def test_dying_at_any_write_of_the_record_loses_and_doubles_nothing(
    server, inbox, home, monkeypatch
):
    drop(inbox, a=1, c=3)
    (inbox / "b.png").write_bytes(b"")
    execute, writes_left = Journal._run, 0

    def mortal(journal, statement, *values):
        nonlocal writes_left
        if not statement.startswith("SELECT") and (writes_left := writes_left - 1) == 0:
            raise Died
        return execute(journal, statement, *values)

    async def watch(client, state, results):
        with Watcher(
            inbox, Timing(quiet=600, settle=0, stall=0, poll=0.01), state=state
        ) as watcher:
            async for document in watcher.documents(once=True):
                async with await client.open(document.session_id) as session:
                    results[session.id] = None
                    await document.feed(session)
                    results[session.id] = identities(await collect(session.pages()))
                document.done()

    monkeypatch.setattr(Journal, "_run", mortal)
    async with AsyncClient(server.address) as client:
        for fatal in itertools.count(1):
            writes_left, results = fatal, {}
            try:
                await watch(client, home / f"{fatal}.sqlite", results)
                break
            except Died:
                await watch(client, home / f"{fatal}.sqlite", results)
            assert list(results.values()) == [[1, None, 3]], f"at write {fatal}"
    assert fatal > 9


def test_mistakes(run, inbox):
    assert "absent is not a folder" in run("watch absent", expect=1).stderr
    assert "give a number of seconds" in run("watch in --settle nan", expect=2).stderr
    assert "would be read again" in run("watch in -o in --format pdf", expect=2).stderr
    assert "cannot write in the folder" in run("watch in -o 1.png", expect=1).stderr
    assert "cannot keep the record" in run("watch in --state 1.png", expect=1).stderr


def test_a_pdf_with_bytes_before_its_header_is_whole_or_not_like_any_other(field_cases):
    data = (field_cases / "watch-leading-bytes.pdf").read_bytes()
    assert (is_whole(io.BytesIO(data)), is_whole(io.BytesIO(data[:-50]))) == (True, False)
