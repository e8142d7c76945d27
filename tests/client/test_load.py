"""`pagestream.load`."""

import gc
import json
import logging
import os
import pty
import shutil
import subprocess
import sys
import tempfile
import threading
from contextlib import suppress
from pathlib import Path

import psutil
import pytest
from IPython.core.formatters import DisplayFormatter

import pagestream
from tests.support import pages
from tests.support.processes import ROOT, clean_environment


@pytest.fixture
def load(client, home):
    before = {info.id for info in client.sessions()}
    yield lambda paths, **options: pagestream.load(paths, server=client, **options)
    assert {info.id for info in client.sessions()} == before, "a session was left behind"


def python(code, **variables):
    command = [sys.executable, "-c", code]
    env = clean_environment(**variables)
    return subprocess.run(command, capture_output=True, text=True, env=env, timeout=120)


def test_a_folder_gives_its_files_in_order_with_those_of_its_subfolders(load, home):
    for name in ("10.png", "sub/b.png", ".hidden/c.png", "a.figures/d.png"):
        (home / name).parent.mkdir(exist_ok=True)
        (home / name).write_bytes(pages.tiny(4))
    (home / "a.figures/.pagestream").touch()
    (home / "sub/loop").symlink_to(home)
    documents = list(load(".", jobs=3))
    names = [str(document.path) for document in documents]
    assert names == ["1.png", "2.png", "3.png", "10.png", "long.tif", "sub/b.png"]
    assert [len(document.pages) for document in documents] == [1, 1, 1, 1, 15, 1]
    assert "page 2 chain" in documents[1].markdown
    assert "page 2 chain" in documents[1].chunks()[0].text


def test_a_file_that_cannot_be_read_is_reported_and_the_rest_go_on(load, home, caplog):
    (home / "2.png").write_text("no image")
    names = ["1.png", "2.png", "absent.png", "3.png"]
    assert [document.path.name for document in load(names)] == ["1.png", "3.png"]
    damaged, absent = (r.getMessage() for r in caplog.records if r.levelno == logging.WARNING)
    assert "cannot read 2.png" in damaged
    assert "absent.png: no such file" in absent
    failed = []
    assert len(list(load(names, on_error=lambda path, error: failed.append(path.name)))) == 2
    assert failed == ["2.png", "absent.png"]


def test_the_only_path_raises_if_it_gives_nothing(load, home):
    (home / "empty").mkdir()
    (home / "2.png").write_text("no image")
    for name in ("absent.png", "empty", "2.png"):
        with pytest.raises(pagestream.InputError, match=name):
            list(load(name))
    with pytest.raises(TypeError, match="langauge"):
        load("1.png", langauge="deu")


def test_a_blank_or_a_flagged_page_is_a_document_too(load, home, caplog):
    (home / "1.png").write_bytes(pages.blank())
    (home / "2.png").write_bytes(pages.tiny(2, pages.LOOPING))
    blank, looped = load(["1.png", "2.png"])
    assert (blank.markdown, blank.chunks(), blank.flagged) == ("", [], [])
    assert all(field.value is None for field in blank.fields().values())
    assert looped.chunks()[0].flagged
    assert "2.png: page 1 is looped" in caplog.text


def test_pages_are_numbered_as_in_the_file(load):
    [document] = load("long.tif", pages=[4, range(9, 11)])
    assert [page.number for page in document.pages] == [4, 9, 10]
    assert {number for chunk in document.chunks() for number in chunk.pages} == {4, 9, 10}


def test_stopping_early_leaves_no_session_even_while_a_page_is_being_read(load, home):
    (home / "2.png").write_bytes(pages.tiff(range(1, 100)))
    for document in load("."):
        assert document.path.name == "1.png"
        break


def test_a_generator_that_the_sdks_own_thread_collects_does_not_deadlock(load):
    cycle = [load(".")]
    cycle.append(cycle)
    next(cycle[0])
    before = set(threading.enumerate())

    async def collect():
        gc.collect()

    gc.disable()
    try:
        del cycle
        pagestream.sync._run(collect())
    finally:
        gc.enable()
    for thread in set(threading.enumerate()) - before:
        if not thread.name.startswith("pagestream"):
            thread.join()


def test_the_command_gives_the_same_chunks(load, run):
    [document] = load("long.tif")
    run("read long.tif --format chunks --max-chars 90 -o chunks.jsonl")
    texts = [json.loads(line)["text"] for line in Path("chunks.jsonl").read_text().splitlines()]
    assert len(texts) > 1
    assert texts == [chunk.text for chunk in document.chunks(90)]


def test_jupyter_shows_a_document_as_markdown(load):
    [document] = load("1.png")
    shown, _ = DisplayFormatter().format(document)
    assert shown["text/markdown"] == document.markdown
    assert len(shown["text/plain"]) < 100


@pytest.mark.slow
def test_a_terminal_gets_a_bar(server, home):
    ours, theirs = pty.openpty()
    (home / "1.png").write_bytes(pages.tiff(range(1, 60)))
    code = "import pagestream; print(len(list(pagestream.load('.'))))"
    variables = clean_environment(PAGESTREAM_SERVER=server.address, TERM="xterm")
    streams = {"stdout": subprocess.PIPE, "stderr": theirs}
    with subprocess.Popen([sys.executable, "-c", code], env=variables, **streams) as process:
        os.close(theirs)
        drawn = b""
        with os.fdopen(ours, "rb", buffering=0) as terminal, suppress(OSError):
            while part := terminal.read(4096):
                drawn += part
        assert process.stdout.read() == b"4\n"
    assert b"3 of 4 files" in drawn


@pytest.mark.slow
def test_with_a_server_it_needs_nothing_of_posix(server, home):
    blocked = "import sys; sys.modules.update(fcntl=None, resource=None, uvloop=None); "
    code = blocked + "import pagestream; print(next(pagestream.load('1.png')).markdown)"
    assert "page 1 chain" in python(code, PAGESTREAM_SERVER=server.address).stdout


@pytest.mark.slow
def test_with_nothing_started_it_reads_and_leaves_nothing_even_if_it_is_not_finished(
    tmp_path, monkeypatch
):
    (tmp_path / "scans").mkdir()
    shutil.copy(ROOT / "samples/letter.pdf", tmp_path / "scans/a.pdf")
    (tmp_path / "scans/b.pdf").write_bytes(pages.pdf(["Another document"]))
    code = f"""
import pagestream, psutil
documents = pagestream.load({str(tmp_path / "scans")!r})
document = next(documents)
print(*(child.pid for child in psutil.Process().children(recursive=True)))
print(document.chunks()[-1].headings[-1])
"""
    # A socket's path must be short.
    with tempfile.TemporaryDirectory() as folder:
        monkeypatch.delenv("ORT_DISABLE_TELEMETRY")
        done = python(code, TMPDIR=folder, XDG_STATE_HOME=folder)
        assert not list(Path(folder).iterdir())
    processes, text = done.stdout.splitlines()
    assert text == "Parts to Order"
    assert len(done.stderr.splitlines()) == 1, done.stderr
    assert processes
    assert not any(psutil.pid_exists(int(pid)) for pid in processes.split())


@pytest.mark.slow
def test_a_server_that_cannot_start_gives_its_reason(home, monkeypatch):
    monkeypatch.setenv("PAGESTREAM_RECOGNIZER_MODEL", "nowhere")
    with pytest.raises(pagestream.UnavailableError, match="nowhere does not exist"):
        next(pagestream.load(Path("1.png")))
