"""Defines `pagestream doctor`, which checks a running server."""

import json
from contextlib import suppress
from dataclasses import asdict

import click

from pagestream.cli import flags
from pagestream.cli.output.screen import printable, say
from pagestream.cli.running import FLAGGED, Run, command
from pagestream.doctor.checks import Doctor
from pagestream.transport.connection import DEFAULT_ADDRESS


def distance(value: str) -> float:
    """Parse a flag's value as a normalised edit distance, from 0 to 1."""
    with suppress(ValueError):
        if 0 <= float(value) <= 1:
            return float(value)
    raise click.BadParameter("give an edit distance, from 0 to 1")


@click.command()
@flags.flag("--max-distance", type=distance, default=0.05, help="Allowed from the known text.")
@flags.flag("--tolerance", type=distance, default=0.05, help="Allowed between two readings.")
@flags.mode
@flags.listing
@flags.server
@command
async def doctor(
    run: Run, max_distance: float, tolerance: float, mode: str | None, format: str | None
) -> int:
    """Check a running server's accuracy, speed and context, on pages whose text is known."""
    as_json, checks = format in ("json", "jsonl"), []
    run.server = run.server or DEFAULT_ADDRESS
    async with run.connect(reads=True) as client:
        server = await client.info()
        say(f"checking {server.model} (engine {server.engine}, on {server.device})")
        async for check in Doctor(client, server, mode, max_distance, tolerance).checks():
            checks.append(check)
            if not as_json:
                click.echo(printable(f"{check.verdict:9}{check.name:13}{check.detail}"))
    failed = [check.name for check in checks if check.verdict == "fail"]
    if as_json:
        about = {"model": server.model, "engine": server.engine, "device": server.device}
        click.echo(json.dumps(about | {"passed": not failed, "checks": list(map(asdict, checks))}))
    if failed:
        say(f"failed: {', '.join(failed)}; docs/cli.md says what each check points to")
    return FLAGGED if failed else 0
