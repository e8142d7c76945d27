"""Gathers the commands into the `pagestream` group."""

from collections.abc import Iterator, Mapping
from pkgutil import resolve_name

import click

from pagestream.cli import flags

# Where each command is defined in `pagestream.cli.commands`.
_COMMANDS = {
    "cancel": "manage:cancel",
    "correct": "corrections:correct",
    "delete": "manage:delete",
    "doctor": "doctor:doctor",
    "eval": "evaluate:evaluate",
    "exclude": "corrections:exclude",
    "export": "export:export",
    "extract": "extract:extract",
    "finish": "push:finish",
    "insert": "corrections:insert",
    "list": "manage:list_",
    "mcp": "mcp:mcp",
    "push": "push:push",
    "read": "read:read",
    "replace": "corrections:replace",
    "retry": "corrections:retry",
    "scan": "scan:scan",
    "search": "documents:search",
    "separator": "documents:separator",
    "split": "documents:split",
    "status": "manage:status",
    "watch": "watch:watch",
    "web": "web:web",
}


class _LazyCommands(Mapping[str, click.Command]):
    """Imports a command when it is looked up, so that none waits for the others' imports."""

    def __getitem__(self, name: str) -> click.Command:
        command: click.Command = resolve_name(f"pagestream.cli.commands.{_COMMANDS[name]}")
        return command

    def __iter__(self) -> Iterator[str]:
        return iter(_COMMANDS)

    def __len__(self) -> int:
        return len(_COMMANDS)


@click.group(
    commands=_LazyCommands(),
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(package_name="pagestream")
@flags.address
def cli(**_address: object) -> None:
    """Read documents while they are being scanned.

    Exits with 0 if every page is ok or blank, 1 if the job could not run, 2 for wrong usage, and
    3 if it is done but pages are flagged or missing, or checks failed.
    """


def main() -> None:
    """Run the `pagestream` command with the process's arguments, and exit."""
    cli(prog_name="pagestream")
