"""read, push and the commands that manage sessions."""

import json
import re
import signal
import subprocess
import sys

import pytest

from pagestream.cli.main import cli as commands
from pagestream_server.command import command as server_command
from tests.client.commands import markdown, one_line, resume_command
from tests.fakes.engine import expected_texts
from tests.support import pages
from tests.support.processes import FAKE, ROOT, ServerProcess, free_port


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """Slow enough to be interrupted."""
    with ServerProcess(FAKE, tmp_path_factory.mktemp("cli"), env={"FAKE_DELAY": "0.1"}) as started:
        yield started


def test_read_in_a_pipe_prints_the_document_and_nothing_else(run):
    with run.process("read 1.png 2.png 3.png") as process:
        assert process.communicate() == (markdown(1, 2, 3), "")
    assert process.returncode == 0


def test_the_format_follows_the_outputs_name(run, tmp_path):
    assert run("read 1.png -o out.json").stdout == ""
    assert json.loads((tmp_path / "out.json").read_text())["markdown"] == markdown(1)
    run("read 1.png -o 1.png", expect=2)
    run("read 1.png -o out.odt", expect=2)
    assert "cannot write" in one_line(run("read 1.png -o absent/out.md", expect=1))


def test_a_session_from_push_to_delete(run):
    one, two, three = expected_texts([1, 2, 3])
    assert run("push --session box 1.png --window 5 --label shelf=4").stdout == f"{one}\n"
    assert run("push --session box 2.png").stdout == f"{two}\n"
    assert run("push --session box 3.png --no-wait").stdout == ""
    status = json.loads(run("status box --format json").stdout)
    assert (status["state"], status["page_count"], status["pages_done"]) == ("open", 3, 2)
    assert status["labels"] == {"shelf": "4"}
    assert "holds 3 pages" in one_line(run("finish box --expect-pages 4", expect=1))
    assert run("finish box --format txt").stdout.endswith(f"\f{three}\n")
    assert run("export box").stdout == markdown(1, 2, 3)
    assert re.search(r"^box +complete +3/3", run("list").stdout, re.MULTILINE)
    assert "was finished" in one_line(run("push --session box 1.png", expect=1))
    run("delete box")
    assert "no session 'box'" in one_line(run("status box", expect=1))


def test_cancel(run):
    run("push --session stop 1.png")
    assert "cancelled, with 1 of 1" in run("cancel stop").stderr
    assert "was cancelled" in one_line(run("finish stop", expect=1))
    assert run("export stop").stdout == markdown(1)


def test_flagged_pages_exit_with_3(run, tmp_path):
    (tmp_path / "mute.png").write_bytes(pages.tiny(1, pages.SILENT))
    assert "page 2 is failed" in run("read 1.png mute.png --session mute", expect=3).stderr
    run("export mute", expect=3)


@pytest.mark.parametrize(
    ("data", "cause"),
    [(b"", "it is empty"), (b"Dear sir", "not a PNG"), (pages.printed(1)[:999], "PNG is damaged")],
    ids=["empty", "unsupported", "corrupt"],
)
def test_a_bad_file_is_one_line_and_the_printed_command_goes_on(run, tmp_path, data, cause):
    (tmp_path / "2.png").write_bytes(data)
    line = one_line(run("read 1.png 2.png 3.png -o out.md", expect=1))
    assert re.match(f"pagestream: cannot read 2.png: .*{cause}", line)
    assert not list(tmp_path.glob("*out.md*"))
    (tmp_path / "2.png").write_bytes(pages.tiny(2))
    run(resume_command(line))
    assert (tmp_path / "out.md").read_text() == markdown(1, 2, 3)


def test_a_failure_leaves_no_half_of_a_json_object(run, tmp_path):
    (tmp_path / "2.png").write_bytes(b"")
    assert run("read 1.png 2.png --format json", expect=1).stdout == ""


def test_skip_unreadable_leaves_a_visible_gap(run):
    done = run("read 1.png absent.png 2.png --skip-unreadable", expect=3)
    assert "<!-- page 2 is missing: skipped -->" in done.stdout
    assert "absent.png: no such file" in done.stderr


def test_other_mistakes_are_one_line(run, tmp_path):
    (tmp_path / "empty").mkdir()
    run("push --session gap 1.png --no-wait")
    for line, cause in [
        ("read absent.png", "no such file"),
        ("read empty", "no image or PDF in empty"),
        ("read 1.png --mode tiny", "no mode 'tiny'"),
        ("read 1.png --window 11", "choose 1 to 10"),
        ("read 1.png --session 'caf\u00e9'", "not a session id"),
        ("export nobody", "no session 'nobody'"),
        ("push --session gap 1.png --sequence 5", "send input 2 next"),
        ("push --session gap 2.png --window 2", "other options"),
        ("read 2.png --session gap", "is another file"),
        (f"list --server 127.0.0.1:{free_port()}", "cannot reach a Pagestream server"),
    ]:
        assert cause in one_line(run(line, expect=1))


@pytest.mark.parametrize("line", ["read long.tif --window 1", "push --session c long.tif"])
def test_ctrl_c_prints_the_command_that_resumes(run, line):
    with run.process(line) as process:
        assert process.stdout.readline().startswith("page 1 ")
        process.send_signal(signal.SIGINT)
        (message,) = process.communicate()[1].splitlines()
    assert process.returncode == 130
    assert run(resume_command(message)).stdout == markdown(*range(1, 16))


def test_a_closed_pipe_is_no_error_message(run):
    line = f"{sys.executable} -m pagestream read long.tif | head -n 1"
    done = subprocess.run(line, shell=True, capture_output=True)
    assert (done.stdout[:7], done.stderr) == (b"page 1 ", b"")


def test_a_terminal_gets_live_text_and_a_bar(run):
    with run.on_a_terminal("read long.tif") as (process, terminal):
        shown = terminal.rest()
        assert process.stdout.read() == markdown(*range(1, 16))
    assert re.search(rb"\d/15", shown)
    assert b"\x1b[2mpage" in shown
    assert b"<BLOCK>" not in shown


def test_every_flag_has_a_variable_and_is_documented():
    documented = "".join(page.read_text() for page in (ROOT / "docs").glob("*.md"))
    for command in (*commands.commands.values(), server_command):
        for flag in command.params:
            name = flag.opts[0]
            if name.startswith("--") and name not in ("--version", "--child", "--library"):
                assert f"`{name}" in documented
                prefix = command.context_settings.get("auto_envvar_prefix")
                variable = flag.envvar or f"{prefix}_{flag.name.upper()}"
                assert variable == "PAGESTREAM_" + name[2:].upper().replace("-", "_")
