"""With no --server: one library, whose one server starts on demand and stops when idle."""

import hashlib
import json
import os
import shutil
import signal
import sqlite3
from contextlib import closing

import pymupdf
import pytest

from pagestream import Client
from pagestream.cli import library, running
from pagestream.support import own_server
from pagestream.support.locks import Lock
from tests.client.commands import Commands, identities_in, read_until, resume_command, wait_for
from tests.support import pages
from tests.support.gateways import web_command
from tests.support.processes import FAKE, ROOT, free_port
from tests.test_released import RELEASED, unpack

pytestmark = pytest.mark.slow


@pytest.fixture
def run(home, monkeypatch):
    monkeypatch.setattr(own_server, "MODULE", FAKE[0])
    monkeypatch.setattr(running, "DEFAULT_ADDRESS", f"127.0.0.1:{free_port()}")
    monkeypatch.setenv("PYTHONPATH", str(ROOT), prepend=":")
    monkeypatch.setenv("PAGESTREAM_IDLE_SECONDS", "2")
    yield Commands()
    shutil.rmtree(library.folder(), ignore_errors=True)


def hits(run, words):
    found = json.loads(run(f"search {words} --format json").stdout)["hits"]
    return [(hit["session"], hit["page"]) for hit in found]


def test_commands_share_one_server_and_an_unnamed_read_leaves_nothing(run, home):
    run("read 3.png")
    assert not list((home / "state/pagestream").iterdir())
    run("read 1.png 2.png --session mine")
    server = (library.folder() / "server").read_text()
    (home / "in").mkdir()
    shutil.copy("3.png", "in")
    run("watch in --once --settle 0")
    run("correct mine 2 --old 'page 2' --new 'Caf\xe9 two'")
    assert hits(run, "cafe") == [("mine", 2)]
    assert len(hits(run, "chain")) == 3
    assert (library.folder() / "server").read_text() == server
    wait_for(lambda: not library.is_running())
    run("delete mine")
    assert len(json.loads(run("list --format json").stdout)["sessions"]) == 1


def test_other_settings_get_a_new_server_unless_it_is_in_use(run, home):
    run("read 1.png --session a")
    said = run("read long.tif --session b", expect=1, PAGESTREAM_MAX_PAGES="2").stderr
    assert "holds up to 2 pages" in said
    with closing(Lock(library.folder() / "users.lock")) as user:
        assert user.take(shared=True)
        assert "in use with another" in run("read 1.png --session c", expect=1).stderr
        assert hits(run, "chain") == [("a", 1)]


def test_stores_of_the_earlier_kind_are_taken_in_whole(run, home):
    for name, session in ("store-0001", "complete"), ("store-0002", "locked"):
        unpack(name, own_server.state_folder() / own_server.name_of(session))
    assert hits(run, "page 13") == [("corrected", 5)]
    assert ("complete", 1) in hits(run, "chain")
    assert [path.name for path in own_server.state_folder().iterdir()] == ["library"]
    assert identities_in(run("finish open --format txt").stdout.replace("\f", "")) == [
        1,
        2,
        3,
        4,
        5,
    ]
    run("finish locked -o locked.pdf")
    assert pymupdf.open(home / "locked.pdf").needs_pass


def test_an_unnamed_read_that_stopped_goes_on_in_the_library(run, home):
    (home / "2.png").write_bytes(b"broken")
    said = run("read 1.png 2.png", expect=1).stderr
    shutil.copy("3.png", "2.png")
    assert identities_in(run(resume_command(said)).stdout) == [1, 3]
    assert [path.name for path in own_server.state_folder().iterdir()] == ["library"]


def test_a_server_at_the_default_address_still_serves_what_is_not_in_the_library(
    run, server, monkeypatch, client
):
    monkeypatch.setattr(running, "DEFAULT_ADDRESS", server.address)
    run("push --session theirs 1.png")
    assert client.session("theirs").status().page_count == 1
    assert not library.folder().exists()


def ids(run):
    return sorted(s["session"] for s in json.loads(run("list --format json").stdout)["sessions"])


def test_delete_takes_only_the_session_that_is_named(run):
    others = ["2024/202401011200", "2024/tax"]
    for name in [*others, "2024"]:
        run(f"read 1.png --session {name}")
    run("delete 2024")
    run("delete 2024", expect=1)
    assert ids(run) == others

    run("read 1.png 2.png --each --session 2024 -o out")
    assert "the 2 sessions that `read --each` made" in run("delete 2024").stderr
    assert ids(run) == others


def test_one_commands_limit_on_the_ttl_reaches_only_its_own_session(run):
    run("read 1.png --session kept")
    run("read 2.png --session brief", PAGESTREAM_MAX_TTL="1", PAGESTREAM_IDLE_SECONDS="10")
    wait_for(lambda: "brief" not in ids(run))
    assert json.loads(run("status kept --format json").stdout)["expires"] is None


def socket():
    return (library.folder() / "address").readlink()


@pytest.mark.timeout(90)
def test_a_command_recovers_when_the_socket_is_removed(run):
    run("read 1.png --session kept", PAGESTREAM_IDLE_SECONDS="600")
    shutil.rmtree(socket().parent)
    assert ids(run) == ["kept"]


def test_watch_goes_on_when_the_library_is_killed_or_loses_its_socket(home, monkeypatch):
    monkeypatch.setenv("PAGESTREAM_IDLE_SECONDS", "0")
    (home / "in").mkdir()

    def kill():
        os.kill(int((library.folder() / "server").read_text().split()[0]), signal.SIGKILL)

    with Commands().process("watch in --each --settle 0 --poll 0.05 --format txt") as watch:
        read_until(watch.stderr, "watching")
        for number, fault in enumerate([kill, lambda: socket().unlink()]):
            fault()
            read_until(watch.stderr, "is started again")
            (home / f"in/{number}.pdf").write_bytes(pages.pdf([f"The letter of day {number}"]))
            assert watch.stdout.readline() == f"in/read/{number}.txt\n"
    wait_for(lambda: not library.is_running())


def test_a_released_library_goes_on_with_its_filed_documents_and_outputs(run, home):
    sample = RELEASED / "store-0006"
    shutil.copytree(sample / "state", own_server.state_folder())
    shutil.copytree(sample / "written", home, dirs_exist_ok=True)
    assert hits(run, "rowan") == [("stack", 1)]
    # A record is named by a digest of its folder's whole path, which differs here.
    with Client(f"unix:{socket()}") as client:
        created = client.session("stack").status().created
    destination = ascii([created, (home / "filed").resolve(), "md", "{n} {title}"])
    [record] = (own_server.state_folder() / "filed" / own_server.name_of("stack")).iterdir()
    record.rename(record.with_name(hashlib.sha256(destination.encode()).hexdigest()[:24]))

    (home / "filed/1 Invoice.md").unlink()
    assert run("finish stack -o filed/ --name '{n} {title}.md'").stdout == ""
    run("split stack --join 6")
    assert (
        "removing filed/3 Policy.md" in run("export stack -o filed/ --name '{n} {title}.md'").stderr
    )
    assert sorted(path.name for path in (home / "filed").iterdir()) == [
        "1 Invoice.md",
        "2 Lease.md",
    ]
    run("export stack -o stack.txt")
    assert "Rowan" in (home / "stack.txt").read_text()
    run("delete notes")
    assert ids(run) == ["box", "notes/own", "stack"]


def test_web_has_unfinished_documents_read_without_their_being_opened(home):
    def unread():
        with closing(sqlite3.connect(library.folder() / "pagestream.db")) as database:
            return database.execute("SELECT page_count - pages_done FROM sessions").fetchone()[0]

    def kill():
        os.kill(int((library.folder() / "server").read_text().split()[0]), signal.SIGKILL)

    sheets = pages.as_tiff(pages.printed(seed) for seed in range(12))
    variables = {"XDG_STATE_HOME": os.environ["XDG_STATE_HOME"], "PAGESTREAM_IDLE_SECONDS": "0"}
    variables |= {"PAGESTREAM_RECOGNIZER": "tesseract", "PAGESTREAM_RENDER_WORKERS": "1"}
    with web_command(**variables) as web, Client(f"unix:{socket()}") as client:
        client.open("s").put(sheets)
        kill()
        read_until(web.stderr, "is started again")
        left = unread()
        wait_for(lambda: unread() < left)
        web.kill()
        kill()
    assert unread() > 0
    with web_command(**variables):
        wait_for(lambda: unread() == 0)
    wait_for(lambda: not library.is_running())
