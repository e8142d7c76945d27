"""Flags that several commands share. Each has a PAGESTREAM_* variable."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from pagestream.aio import FORMATS
from pagestream.connection import DEFAULT_ADDRESS, DEFAULT_PATIENCE

Decorator = Callable[[Any], Any]


def flag(name: str, *aliases: str, **details: Any) -> Decorator:
    variable = "PAGESTREAM_" + name.removeprefix("--").replace("-", "_").upper()
    return click.option(name, *aliases, envvar=variable, show_envvar=True, **details)


def together(*decorators: Decorator) -> Decorator:
    def apply(command: Any) -> Any:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return apply


def _window(_context: click.Context, _flag: click.Parameter, value: str | None) -> int | str | None:
    if value is None or value == "auto":
        return value
    if not value.isdecimal() or not 0 < int(value) < 1 << 31:
        raise click.BadParameter("give a number of pages, or auto")
    return int(value)


def _labels(_context: click.Context, _flag: click.Parameter, values: list[str]) -> dict[str, str]:
    if not all("=" in value for value in values):
        raise click.BadParameter("give each as KEY=VALUE")
    return dict(value.split("=", 1) for value in values)


_seconds = click.FloatRange(0, 1e9)

server = together(
    flag("--server", metavar="HOST:PORT", help=f"The server.  [default: {DEFAULT_ADDRESS}]"),
    flag(
        "--patience", type=_seconds, default=DEFAULT_PATIENCE, help="Seconds to wait out an outage."
    ),
)
session_id = click.argument("session_id", metavar="ID", envvar="PAGESTREAM_SESSION")
output = together(
    flag("--output", "-o", type=click.Path(path_type=Path), help="A file, instead of stdout."),
    flag("--format", type=click.Choice(list(FORMATS)), help="By default, -o's suffix or md."),
)
listing = flag("--format", type=click.Choice(list(FORMATS)), help="json or jsonl, for programs.")
no_wait = flag("--no-wait", is_flag=True, help="Return without waiting for pages to be read.")
inputs = together(
    click.argument(
        "files", nargs=-1, required=True, type=click.Path(readable=False, path_type=Path)
    ),
    flag("--skip-unreadable", is_flag=True, help="Leave a failed page for a bad file, and go on."),
    flag("--window", metavar="N|auto", callback=_window, help="Pages decoded together."),
    flag("--mode", help="The model's image mode, such as gundam or base."),
    flag("--linger", type=_seconds, help="Seconds that an auto window waits for the next page."),
    flag("--ttl", type=_seconds, help="Seconds to keep the session after its last write."),
    flag("--drop-inputs", is_flag=True, default=None, help="Delete the uploads once all is read."),
    flag(
        "--label", "labels", multiple=True, metavar="KEY=VALUE", callback=_labels, help="A label."
    ),
)
