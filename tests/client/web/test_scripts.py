"""The browser's scripts are linted, formatted and type-checked."""

import subprocess

import pytest

from tests.support.gateways import TOOLS, tool
from tests.support.processes import ROOT

pytestmark = pytest.mark.slow
SCRIPTS = [*ROOT.glob("client/**/*.js"), *ROOT.glob("server/**/*.js")]
TYPES = "--noEmit --allowJs --checkJs --strict --target esnext --module preserve"


@pytest.mark.parametrize(
    ("name", "flags"),
    [
        ("eslint", ["--config", TOOLS / "eslint.config.mjs"]),
        ("prettier", ["--print-width=100", "--check"]),
        ("tsc", TYPES.split()),
    ],
)
def test_the_scripts_pass(name, flags):
    line = [tool(f"node_modules/.bin/{name}"), *flags, *SCRIPTS]
    done = subprocess.run(line, cwd=ROOT, capture_output=True, text=True)
    assert (len(SCRIPTS) > 5, done.returncode) == (True, 0), done.stdout + done.stderr
