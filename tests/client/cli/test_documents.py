"""Folders, ranges, corrections and formats on the command line."""

import asyncio
import io
import json

import pymupdf
import pytest
from PIL import Image

from pagestream.cli.each import output_stems
from pagestream.support import page_lists
from tests.client.commands import Commands, identities_in, markdown, one_line, resume_command
from tests.ops.credentials import ALICE, BOB, issue, write_tokens
from tests.server.document.export.test_served import Scripted
from tests.support import pages
from tests.support.local_server import running
from tests.support.processes import FAKE, ServerProcess

PROSE = "The tide rose at dawn."


def pages_of(done):
    return json.loads(done.stdout)["pages"]


def test_a_folder_and_standard_input(run, home):
    (home / "in").mkdir()
    for name, identity in [("p10.png", 3), ("p9", 2), (".hidden.png", 9)]:
        (home / "in" / name).write_bytes(pages.tiny(identity))
    assert run("read - in", stdin=pages.tiny(1)).stdout == markdown(1, 2, 3)
    assert "cannot read stdin: it is empty" in one_line(run("read -", expect=1, stdin=b""))
    run("read - -", expect=2)


def test_each_goes_on_past_a_bad_file_and_resumes(run, home, client):
    (home / "2.png").write_bytes(b"")
    line = "read 1.png 2.png 3.png --each -o out --session many"
    done = run(line, expect=1)
    assert sorted(done.stdout.split()) == ["out/1.md", "out/3.md"]
    assert "cannot read 2.png" in one_line(done)
    (home / "2.png").write_bytes(pages.tiny(2))
    run(line)
    texts = {path.name: path.read_text() for path in (home / "out").iterdir()}
    assert texts == {f"{number}.md": markdown(number) for number in (1, 2, 3)}
    assert [s.page_count for s in client.sessions() if s.id.startswith("many/")] == [1, 1, 1]
    run("read 1.png --each", expect=2)


def test_each_reads_side_by_side(run, home, client):
    (home / "stuck.png").write_bytes(pages.tiny(1, pages.STALL))
    with run.process("read stuck.png 2.png --each -o out --session side") as process:
        assert process.stdout.readline() == "out/2.md\n"
        for session in list(client.sessions()):
            if session.id.startswith("side/") and session.state != "complete":
                client.session(session.id).cancel()
        assert process.wait() == 1
    assert [path.name for path in (home / "out").iterdir()] == ["2.md"]


def test_no_two_outputs_share_a_name():
    names = ["a.pdf", "A.png", "b.pdf", "b.pdf", "b-2.pdf"]
    assert output_stems(names) == ["a.pdf", "A.png", "b", "b-2", "b-2-2"]


@pytest.mark.parametrize("text", ["", "0", "3-1", "-4", "1,,2", "1-2-3", "one"])
def test_a_bad_list_of_pages_is_refused(text):
    with pytest.raises(ValueError, match="page"):
        page_lists.parse(text)


def test_pages_and_rotate(run):
    assert run("read long.tif --pages '14-, 2-3,3' --session some").stdout == markdown(2, 3, 14, 15)
    assert identities_in(run("export some --pages 1,3-").stdout) == [2, 14, 15]
    merged = pages_of(run("export some --pages 1,4 --format json"))
    assert [page["position"] for page in merged] == [1, 4]
    assert "no page at position 5" in one_line(run("export some --pages 5", expect=1))
    assert "no page 16" in one_line(run("read long.tif --pages 16", expect=1))
    (page,) = pages_of(run("read 1.png --rotate 180 --format json"))
    assert page["rotation"] == 180


def test_a_password_opens_a_pdf_and_is_never_printed(run, home):
    lock = {"encryption": pymupdf.PDF_ENCRYPT_AES_256, "user_pw": "sesame", "owner_pw": "other"}
    (home / "locked.pdf").write_bytes(pages.pdf([PROSE], **lock))
    assert "--password" in one_line(run("read locked.pdf", expect=1))
    said = one_line(run("read 1.png locked.pdf --password=barley --token secret", expect=1))
    assert "barley" not in said
    assert "secret" not in said
    done = run(f"{resume_command(said)} --format json", PAGESTREAM_PASSWORD="sesame")
    assert [page["status"] for page in pages_of(done)] == ["ok", "ok"]


def test_the_text_layer_is_hinted_at_and_then_used(run, home):
    with pymupdf.open() as document:
        document.new_page().insert_textbox((72, 200, 520, 400), f"{PROSE} " * 12)
        document.save(home / "born.pdf")
    done = run("read born.pdf")
    assert "--text-layer auto" in done.stderr
    assert PROSE not in done.stdout
    done = run("read born.pdf --text-layer auto")
    assert (done.stdout.split(), done.stderr) == (PROSE.split() * 12, "")


def test_corrections_after_the_finish(run):
    run("read long.tif --pages 11-15 --session mend")
    run("replace mend 2 1.png")
    for _ in range(2):
        assert (
            "pages 6-7 (at position 4-5)" in run("insert mend 2.png 3.png --after 3 --key k").stderr
        )
    assert "the order is now 1-3,6-7,5" in run("exclude mend 4").stderr
    assert identities_in(run("export mend").stdout) == [11, 1, 13, 2, 3, 15]
    assert "page 5 at 6" in run("status mend").stdout
    assert json.loads(run("status mend --format json").stdout)["excluded"] == [
        {"first": 4, "last": 4}
    ]
    run("exclude mend 4 --undo")
    assert identities_in(run("export mend").stdout) == [11, 1, 13, 2, 3, 14, 15]
    for line in ("replace mend 9 1.png", "replace mend 1 long.tif", "exclude mend 9"):
        one_line(run(line, expect=1))


def test_a_push_after_an_insertion_prints_its_own_pages(run):
    run("push --session open 1.png")
    run("insert open 2.png --after 0")
    assert identities_in(run("push --session open 3.png").stdout) == [3]
    assert identities_in(run("finish open --format md").stdout) == [2, 1, 3]


def test_retry_reads_only_the_flagged_pages(run, home):
    (home / "2.png").write_bytes(pages.tiny(2, pages.LOOPS_ONCE))
    assert "page 2 is looped" in run("read 1.png 2.png 3.png --session loop", expect=3).stderr
    assert "none of them is flagged now" in run("retry loop").stderr
    revisions = [page["revision"] for page in pages_of(run("export loop --format json"))]
    assert revisions == [1, 2, 1]
    assert "no page to read again" in run("retry loop").stderr

    (home / "mute.png").write_bytes(pages.tiny(4, pages.SILENT))
    run("insert loop mute.png --after 3", expect=3)
    assert "still flagged: page 4" in run("retry loop", expect=3).stderr
    run("replace loop 4 1.png")
    run("export loop")


def test_confidence_html_and_pdf(run, home):
    (page,) = pages_of(run("read 1.png --confidence --session sure --format json"))
    assert 0 < page["blocks"][0]["confidence"] < 1
    run("export sure -o out.html")
    assert "data:image/" in (home / "out.html").read_text()
    with pymupdf.open(stream=run("read 1.png --format pdf").stdout_bytes) as document:
        assert "page 1 chain" in document[0].get_text()
    assert "--drop-inputs" in run("read 1.png --drop-inputs -o out.pdf", expect=2).stderr
    assert "no figures" in run("read 1.png --drop-inputs -o out.md").stderr


async def test_figures_go_beside_the_markdown_and_never_over_the_users_files(home):
    async with running(home / "data", Scripted()) as app:

        async def read():
            line = f"read 1.png 2.png -o 'my tides.md' --server {app.address}"
            with Commands().process(line) as process:
                said = (await asyncio.to_thread(process.communicate))[1]
            assert process.returncode == 0, said
            return (home / "my tides.md").read_text(), said

        text, _ = await read()
        (figure,) = (home / "my tides-figures").glob("[!.]*")
        assert f"(my%20tides-figures/{figure.name})" in text
        assert Image.open(io.BytesIO(figure.read_bytes())).size == (34, 16)

        figure.write_bytes(b"retouched")
        text, _ = await read()
        assert f"(my%20tides-figures-2/{figure.name})" in text
    assert figure.read_bytes() == b"retouched"


def test_a_token_and_mutual_tls(home):
    run = Commands()
    ca, cert, key = issue(home, "server")
    client_ca, *_ = issue(home, "client")
    flags = ["--server-cert", cert, "--server-key", key, "--client-ca", client_ca]
    with ServerProcess(FAKE, home / "tls", *flags, "--tokens-file", write_tokens(home)) as server:
        trusting = f"--server {server.address} --tls-ca {ca} --patience 0"
        known = f"{trusting} --tls-cert client.crt --tls-key client.key"
        assert run(f"read 1.png --session s {known} --token {ALICE}").stdout == markdown(1)
        variables = {"PAGESTREAM_TLS_CERT": "client.crt", "PAGESTREAM_TLS_KEY": "client.key"}
        before = f"--server {server.address} --tls-ca {ca} --token {ALICE}"
        assert run(f"{before} export s", PAGESTREAM_TOKEN=BOB, **variables).stdout == markdown(1)
        for flags, cause in [
            (f"{known} --token {BOB}", "no session 's'"),
            (known, "--token"),
            (f"{trusting} --token {ALICE}", "cannot reach"),
            (f"--server {server.address} --patience 0", "whether it takes TLS"),
            (f"{trusting} --tls-cert client.crt", "give both"),
            (f"{known} --tls-ca 1.png", "not a PEM file"),
        ]:
            assert cause in one_line(run(f"export s {flags}", expect=1))
