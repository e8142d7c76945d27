"""With no --server: one library, whose one server starts on demand and stops when idle."""

import json
import shutil
from contextlib import closing

import pymupdf
import pytest

from pagestream.cli import library, own_server, running
from pagestream.support.locks import Lock
from tests.client.commands import Commands, identities_in, resume_command, wait_for
from tests.support.processes import FAKE, ROOT, free_port
from tests.test_released import unpack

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
