"""The package as users install it. These also test the local engine with its real weights."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import docx
import pymupdf
import pytest
from playwright.async_api import expect

from tests.support import pages
from tests.support.accuracy import edit_distance
from tests.support.browsing import choose, visiting
from tests.support.gateways import web_command
from tests.support.processes import ROOT, clean_environment

UV = str(Path(sys.executable).with_name("uv"))
GIT = ["git", "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
SAMPLE = ROOT / "samples/letter.pdf"


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done


def test_the_generated_code_is_current(tmp_path):
    run("make", "proto", f"STUBS={tmp_path}", cwd=ROOT)

    def files(root):
        return {path.name: path.read_text() for path in root.glob("pagestream/v1/*_pb2*")}

    assert files(tmp_path) == files(ROOT / "client")


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """A repository of the working tree, so that changes not yet committed are tested too."""
    folder = tmp_path_factory.mktemp("source") / "pagestream"
    shutil.copytree(ROOT, folder, ignore=shutil.ignore_patterns(".*", "__pycache__", "dist"))
    for step in (["init"], ["add", "."], ["commit", "-m", "test"]):
        run(*GIT, *step, cwd=folder)
    return folder


@pytest.fixture(scope="module")
def wheel(source, tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    run(UV, "build", "--wheel", "--python", sys.executable, "--out-dir", folder, source)
    return next(folder.glob("*.whl"))


@pytest.fixture(scope="module")
def install(tmp_path_factory):
    """Installs into one environment. The tests run from the smallest install to the largest."""
    folder = tmp_path_factory.mktemp("install") / "env"
    run(UV, "venv", "--python", sys.executable, folder)

    def install(requirement):
        options = "--constraint", ROOT / "requirements.txt", "--reinstall-package", "pagestream"
        run(UV, "pip", "install", "--python", folder, *options, requirement)
        return folder / "bin"

    yield install
    shutil.rmtree(folder)


@pytest.mark.slow
def test_the_base_install_is_the_client_alone(install, wheel, tmp_path):
    programs = install(wheel)
    listed = run(UV, "pip", "list", "--python", programs / "python", "--format", "json").stdout
    names = {package["name"].lower() for package in json.loads(listed)}
    assert "grpcio" in names
    assert not names & {"torch", "pymupdf", "pillow", "sglang", "python-docx", "mcp", "ocrmypdf"}
    assert not names & {"langchain-core", "llama-index-core"}
    said = subprocess.run([programs / "pagestream", "mcp"], capture_output=True, text=True)
    assert "`mcp` extra" in said.stderr
    run(
        programs / "python", "-c", "from pagestream.doctor import known; known.pdf(), known.texts()"
    )
    for command in (["pagestream", "read", SAMPLE], ["pagestream-server"]):
        done = subprocess.run(
            [programs / command[0], *command[1:]],
            capture_output=True,
            text=True,
            env=clean_environment(XDG_STATE_HOME=str(tmp_path)),
        )
        (line,) = done.stderr.splitlines()
        assert (done.returncode, "`server`" in line) == (1, True)


@pytest.mark.slow
async def test_the_app_and_the_api_work_from_a_wheel(install, wheel, browser, tmp_path):
    said = subprocess.run([install(wheel) / "pagestream", "web"], capture_output=True, text=True)
    assert "`web` extra" in said.stderr
    programs = install(f"pagestream[server,web] @ {wheel.as_uri()}")
    run(ROOT / "scripts/get-language-data", programs.parent)
    with web_command(
        command=[programs / "pagestream"], cwd=tmp_path, XDG_STATE_HOME=str(tmp_path)
    ) as web:
        curl = run(
            "curl", "--noproxy", "*", "-F", f"file=@{SAMPLE}", f"{web.url}/v1/read?format=txt"
        )
        assert edit_distance(curl.stdout, SAMPLE.with_suffix(".txt").read_text()) < 0.05
        async with visiting(browser, web.url) as tab:
            await choose(tab, SAMPLE, "Choose files")
            await expect(tab.locator("#page-1 h3, #page-1 h4").first).to_contain_text("Harbour")


@pytest.mark.slow
def test_three_lines_give_the_chunks_of_a_folder(install, wheel, tmp_path):
    programs = install(f"pagestream[server] @ {wheel.as_uri()}")
    run(ROOT / "scripts/get-language-data", programs.parent)
    (folder := tmp_path / "papers").mkdir()
    pymupdf.open(SAMPLE)[1].get_pixmap(dpi=200).save(folder / "a.png")
    (folder / "b.pdf").write_bytes(pages.pdf(["Born digital"]))
    code = """import pagestream
for document in pagestream.load("papers/"):
    print(*(chunk.text for chunk in document.chunks()))"""
    done = run(programs / "python", "-I", "-c", code, cwd=tmp_path, env=clean_environment())
    assert "| Glass pane | 2 | 84.00 |" in done.stdout
    assert done.stdout.endswith("Born digital\n")


@pytest.mark.slow
@pytest.mark.parametrize("installer", ["uv", "pipx"])
def test_a_tool_from_a_git_url_reads_and_serves(source, tmp_path, installer):
    folders = dict.fromkeys(("UV_TOOL_BIN_DIR", "PIPX_BIN_DIR"), "bin")
    folders |= dict.fromkeys(("UV_TOOL_DIR", "PIPX_HOME", "PIPX_MAN_DIR"), "tools")
    variables = {name: str(tmp_path / folder) for name, folder in folders.items()}
    variables |= {"XDG_STATE_HOME": str(tmp_path), "PYTHONPATH": ""}
    # With uv on the path, pipx installs through it, which takes seconds and not minutes.
    variables["PATH"] = f"{Path(UV).parent}{os.pathsep}{os.environ['PATH']}"
    command = [UV, "tool"] if installer == "uv" else [sys.executable, "-m", "pipx"]
    requirement = f"pagestream[app] @ git+{source.as_uri()}"
    pinned = dict.fromkeys(("UV_CONSTRAINT", "PIP_CONSTRAINT"), str(ROOT / "requirements.txt"))
    env = clean_environment(**variables, **pinned)
    run(*command, "install", "--python", sys.executable, requirement, env=env)
    program = tmp_path / "bin/pagestream"
    run(ROOT / "scripts/get-language-data", program.resolve().parents[1])
    run(program, "read", SAMPLE, "-o", "letter.docx", cwd=tmp_path, env=env)
    assert docx.Document(tmp_path / "letter.docx").tables[0].cell(1, 0).text == "Glass pane"
    with web_command(command=[program], cwd=tmp_path, **variables) as web:
        assert "Pagestream" in run("curl", "--noproxy", "*", web.url).stdout
    shutil.rmtree(tmp_path / "tools")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("origin", "index", "engine"),
    [("wheel", 0, "pipeline"), ("git", 1, "pipeline"), ("wheel", 1, "local")],
)
def test_an_install_reads_a_scanned_page(install, wheel, source, tmp_path, origin, index, engine):
    url = wheel.as_uri() if origin == "wheel" else f"git+{source.as_uri()}"
    programs = install(f"pagestream[server{',local' * (engine == 'local')}] @ {url}")
    run(ROOT / "scripts/get-language-data", programs.parent)
    assert any(programs.parent.glob("lib/*/site-packages/torch")) == (engine == "local")
    with pymupdf.open(SAMPLE) as sample:
        sample.select([index])
        sample.save(tmp_path / "page.pdf")
    (state := tmp_path / "state").mkdir()
    variables = clean_environment(XDG_STATE_HOME=str(state), PAGESTREAM_DEVICE="cpu")
    if engine == "local":
        variables["PAGESTREAM_MODEL"] = "ibm-granite/granite-docling-258M"
    variables.pop("PYTHONDONTWRITEBYTECODE", None)
    command = programs / "pagestream", "read", "page.pdf", "--format", "json"
    done = run(*command, cwd=tmp_path, env=variables)

    (page,) = json.loads(done.stdout)["pages"]
    truth = SAMPLE.with_suffix(".txt").read_text().split("\f")[index]
    assert (page["status"], page["context"], page["engine"]) == ("ok", "fresh", engine)
    assert edit_distance(page["markdown"], truth) < 0.05
    assert ("table" in {block["label"] for block in page["blocks"]}) == (index == 1)
    assert f"engine {engine}, " in done.stderr
    assert engine == "local" or len(done.stderr.splitlines()) == 1, "there is a warning"
    assert [files for _, _, files in os.walk(state) if files] == []
