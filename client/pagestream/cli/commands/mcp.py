"""Defines `pagestream mcp`, which serves an agent."""

from pathlib import Path

import click

from pagestream.cli import flags
from pagestream.cli.running import Run, command
from pagestream.errors import PagestreamError


@click.command()
@click.argument(
    "folders",
    nargs=-1,
    metavar="[FOLDER]...",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
)
@flags.flag("--open-library", is_flag=True, help="Let it read what its searches find, too.")
@flags.model
@flags.server
@command
async def mcp(run: Run, folders: list[Path], open_library: bool, model: str | None) -> None:
    """Serve an agent over MCP, on standard input and output.

    It may read only the files under the FOLDERs, and search your library. It cannot delete.
    """
    run.check_model()
    try:
        from pagestream.integrations.mcp.server import serve
    except ModuleNotFoundError as error:
        raise PagestreamError(str(error)) from None
    async with run.connect(reads=True, model=model) as client:
        await serve(client, folders, open_library)
