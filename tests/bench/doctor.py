"""`pagestream doctor` must pass with real weights, and fail on accuracy with the rig's."""

import json

from pagestream_engine import catalog
from tests.bench import rivals
from tests.bench.rounds import machine
from tests.support.processes import ServerProcess, cli

FLAGS = {"model": catalog.CPU_MODEL, "rig": "v2"}


def examine(server, *flags):
    with server:
        done = cli("doctor", "--server", server.address, "--format", "json", *flags)
    assert done.returncode in (0, 3), done.stderr
    checks = json.loads(done.stdout)["checks"]
    for check in checks:
        print(f"{check['verdict']}, {check['name']}: {check['detail']}", flush=True)
    return {"exit_code": done.returncode} | {check["name"]: check["verdict"] for check in checks}


async def run(folder, model, rig):
    real = examine(rivals.server_for(model, folder / "real"))
    random = examine(ServerProcess(("tests.rig", rig), folder / "rig"), "--mode", "base")
    return {
        "model": model,
        "machine": machine(),
        "real_weights": real,
        "random_weights": random,
        "passed": (real["exit_code"], random["exit_code"], random["accuracy"]) == (0, 3, "fail"),
    }
