"""The browser's scripts are linted, formatted, and type-checked against the gateway's routes."""

import json
import subprocess

import pytest

from pagestream.web.app import create
from pagestream.web.gateway import Gateway
from tests.support.gateways import TOOLS, tool
from tests.support.processes import ROOT

pytestmark = pytest.mark.slow
SCRIPTS = [*ROOT.glob("client/**/*.js"), *ROOT.glob("server/**/*.js")]
DECLARATIONS = list(ROOT.glob("client/**/*.d.ts"))
COMPILER_OPTIONS = {
    "noEmit": True,
    "checkJs": True,
    "strict": True,
    "target": "esnext",
    "module": "preserve",
    "paths": {"#openapi": ["./openapi.d.ts"]},
}


def run(name, *arguments):
    line = [tool(f"node_modules/.bin/{name}"), *arguments]
    done = subprocess.run(line, cwd=ROOT, capture_output=True, text=True)
    return done.returncode, done.stdout + done.stderr


def check_types(openapi, folder):
    (folder / "openapi.json").write_text(json.dumps(openapi))
    # A request may leave out a field that has a default.
    flags = ["--default-non-nullable=false", "--output", folder / "openapi.d.ts"]
    code, said = run("openapi-typescript", folder / "openapi.json", *flags)
    assert code == 0, said
    project = {"compilerOptions": COMPILER_OPTIONS, "files": list(map(str, SCRIPTS))}
    (folder / "tsconfig.json").write_text(json.dumps(project))
    return run("tsc", "--project", folder)


@pytest.fixture
def openapi():
    return create(Gateway(client=None)).openapi()


@pytest.mark.parametrize(
    ("name", "flags"),
    [
        ("eslint", ["--config", TOOLS / "eslint.config.mjs"]),
        ("prettier", ["--print-width=100", "--check", *DECLARATIONS]),
    ],
)
def test_the_scripts_pass(name, flags):
    code, said = run(name, *flags, *SCRIPTS)
    assert (len(SCRIPTS) > 5, code) == (True, 0), said


def test_the_scripts_fit_the_gateways_routes(openapi, tmp_path):
    code, said = check_types(openapi, tmp_path)
    assert code == 0, said


def test_a_change_to_a_route_that_the_app_relies_on_is_noticed(openapi, tmp_path):
    schemas = openapi["components"]["schemas"]
    schemas["Doubt"]["properties"] = {"place": {"type": "integer"}}
    del schemas["Page"]["properties"]["status"]
    del schemas["Retry"]["properties"]["discard_corrections"]
    del openapi["paths"]["/v1/sessions/{id}/scan-one"]
    code, said = check_types(openapi, tmp_path)
    assert code != 0
    for name in "'position'", "'status'", "'discard_corrections'", "/scan-one":
        assert name in said
