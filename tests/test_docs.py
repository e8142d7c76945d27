"""The examples in the README and the docs run, and their links lead somewhere."""

import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pymupdf
import pytest

from pagestream_page import models
from pagestream_server.command import command as server_command
from tests.client.commands import Commands
from tests.support import pages
from tests.support.absent import absent
from tests.support.processes import FAKE, ROOT, ServerProcess, clean_environment, cli

DOCUMENTS = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/*.md"))]
TUTORIAL = ROOT / "docs/tutorial.md"
# Their examples need words with boxes, or languages.
FOR_THE_REAL_ENGINE = [TUTORIAL, ROOT / "docs/pipeline.md"]


def each(documents):
    return pytest.mark.parametrize("document", documents, ids=lambda path: path.name)


def blocks(text, *languages):
    return re.findall(rf"```(?:{'|'.join(languages)})\n(.*?)```", text, re.DOTALL)


def lines_of(program, document):
    """Each line that runs the program, with the block that it stands in."""
    for block in blocks(document.read_text(), "sh", "console"):
        for line in re.findall(rf"^(?:\$ )?{program}(?![-:])(.*)", block, re.MULTILINE):
            yield shlex.split(line, comments=True), block


@pytest.fixture
def desk(tmp_path, monkeypatch):
    """The current folder, with every file that an example names, and SANE's simulated scanner."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    monkeypatch.setenv("SANE_CONFIG_DIR", str(tmp_path))
    Path("dll.conf").write_text("test\n")
    shutil.copytree(ROOT / "samples", "samples")
    with pymupdf.open("samples/letter.pdf") as letter:
        picture = letter[0].get_pixmap(dpi=150).tobytes("png")
        letter.select([0])
        scan = letter.tobytes(garbage=1)
    names = "scan.pdf manual.pdf book.pdf invoices/march.pdf inbox/scan-0001.pdf scans/a.pdf "
    names += "sheet-1.png sheet-2.png brief.png missed.png a.png c.png MPDocBench/images/a/1.png"
    for path in map(Path, names.split()):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(scan if path.suffix == ".pdf" else picture)
    Path("b.png").touch()
    Path("truth").mkdir()
    shutil.copy("samples/letter.txt", "truth/a.txt")


@pytest.fixture(scope="module")
def fake(tmp_path_factory):
    with ServerProcess(FAKE, tmp_path_factory.mktemp("fake"), "--retries", 0) as server:
        yield server


@pytest.fixture(scope="module")
def real(tmp_path_factory):
    with ServerProcess(("pagestream_server",), tmp_path_factory.mktemp("real")) as server:
        yield server


def run_python(document, server):
    printed = []
    for example in blocks(document.read_text(), "python"):
        variables = clean_environment(PAGESTREAM_SERVER=server.address)
        done = subprocess.run([sys.executable, "-c", example], capture_output=True, env=variables)
        assert (done.returncode, done.stderr) == (0, b"")
        printed.append(done.stdout.decode())
    return printed


@pytest.mark.slow
@pytest.mark.usefixtures("desk")
@each([d for d in DOCUMENTS if any(lines_of("pagestream", d)) and d not in FOR_THE_REAL_ENGINE])
def test_the_commands_run(document, fake, request):
    run = Commands()
    Path("box.tif").write_bytes(pages.tiff(range(100)))
    if document.name in ("cli.md", "review.md", "filing.md"):
        run(f"push --session box7 box.tif --server {fake.address}")
        request.addfinalizer(lambda: run(f"delete box7 --server {fake.address}"))
    for words, block in lines_of("pagestream", document):
        line = re.sub("HOST:PORT|localhost:50051", fake.address, shlex.join(words))
        line = re.sub(
            r"'(\S*\*\S*)'", lambda glob: shlex.join(map(str, Path().glob(glob[1]))), line
        )
        if words[0] == "scan" and not shutil.which("scanimage"):
            absent("scanimage not found; install sane-utils")
        # The simulated sheets are black, unless they are given a picture.
        line += {
            "web": " --help",
            "watch": " --once --settle 0",
            "scan": " --resolution 25 -- --test-picture Grid",
        }.get(words[0], "")
        run(line, expect=int("go on with:" in block), PAGESTREAM_SERVER=fake.address)
        if "box7" in words and words[0] == "scan":
            run(f"delete box7 --server {fake.address}")


@pytest.mark.usefixtures("desk")
@each([ROOT / "README.md", ROOT / "docs/sdk.md", ROOT / "docs/fields.md"])
def test_the_python_examples_run(document, fake):
    for name in ("scan.pdf", "sheet-1.png", "sheet-2.png"):
        Path(name).write_bytes(pages.tiny(1))
    printed = run_python(document, fake)
    assert printed
    assert all("page 1 chain" in text for text in printed)


@pytest.mark.slow
@pytest.mark.usefixtures("desk")
@each(FOR_THE_REAL_ENGINE)
def test_the_examples_for_the_real_engine_run(document, real):
    if "deu" not in models.tesseract_files(models.system_folders()):
        absent("Tesseract has no German; install tesseract-ocr-deu")
    for words, _ in lines_of("pagestream", document):
        # Only the tutorial's first part is about a command's own server.
        own = document == TUTORIAL and "HOST:PORT" not in words
        words = [real.address if word == "HOST:PORT" else word for word in words]
        if words[0] == "doctor":
            words += ["--help"]
        done = cli(*words, env={} if own else {"PAGESTREAM_SERVER": real.address})
        assert done.returncode == 0, done.stderr
    (printed,) = run_python(document, real)
    word = max(Path("samples/letter.txt").read_text().split("\f")[0].split(), key=len)
    assert word in printed
    if document == TUTORIAL:
        assert word in pymupdf.open("letter.pdf")[0].get_text()


@pytest.mark.slow
@pytest.mark.usefixtures("desk")
def test_the_examples_of_loading_run(real):
    printed = run_python(ROOT / "docs/integrations.md", real)
    assert len(printed) == 3
    assert all("The lens turns" in text for text in printed)


def test_the_server_takes_every_documented_command_line():
    """They need a GPU, a store or a port of their own, so they are parsed and not started."""
    lines = [words for d in DOCUMENTS for words, _ in lines_of("pagestream-server", d)]
    assert len(lines) > 3
    for words in lines:
        server_command.make_context("pagestream-server", words)


def anchors(document):
    headings = re.findall(r"^#+ (.*)", document.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@each(DOCUMENTS)
def test_links_lead_somewhere(document):
    for path, anchor in re.findall(r"\]\(([^)#:]*)(?:#([^)]*))?\)", document.read_text()):
        target = document.parent / path if path else document
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"
