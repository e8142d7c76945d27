import subprocess

import pytest

from tests.support.engines import tesseract
from tests.support.local_server import running
from tests.support.processes import ROOT


@pytest.fixture(scope="module")
async def client(tmp_path_factory):
    """A client of a server that reads with Tesseract, and from text layers."""
    async with running(tmp_path_factory.mktemp("data"), tesseract(), render_workers=2) as app:
        yield app.client


@pytest.fixture
def verapdf(program):
    """Gives veraPDF's report on the files in a folder."""
    home = ROOT / ".cache/verapdf"
    command = [program(home / "bin/verapdf"), "--flavour", "2b", "--format", "text", "-v"]
    java = {"JAVA_HOME": str(home / "lib/jvm"), "PATH": f"{home}/bin:/usr/bin:/bin"}

    def report(folder):
        done = subprocess.run(
            [*command, *folder.iterdir()], env=java, capture_output=True, text=True
        )
        return done.stdout + done.stderr

    return report
