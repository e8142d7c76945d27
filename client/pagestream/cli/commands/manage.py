"""Defines `pagestream status`, `list`, `cancel` and `delete`."""

import shutil

import click

from pagestream.aio import AsyncClient
from pagestream.cli import flags, library
from pagestream.cli.output import reports
from pagestream.cli.output.screen import say
from pagestream.cli.running import Run, command
from pagestream.errors import SessionNotFoundError
from pagestream.formats import Format
from pagestream.scanner.spool import spool_folder
from pagestream.support import filed


@click.command()
@flags.session_id
@flags.listing
@flags.server
@command
async def status(run: Run, session_id: str, format: Format | None) -> None:
    """Show a session's state, its files, its flagged and blank pages, and their order."""
    async with run.connect(session_id) as client:
        click.echo(reports.session_report(await client.session(session_id).status(), format))


@click.command("list")
@flags.listing
@flags.server
@command
async def list_(run: Run, format: Format | None) -> None:
    """List the sessions, newest first."""
    async with run.connect() as client:
        if text := reports.sessions_report([info async for info in client.sessions()], format):
            click.echo(text)


@click.command()
@flags.session_id
@flags.server
@command
async def cancel(run: Run, session_id: str) -> None:
    """Stop reading a session. Its results so far are kept."""
    async with run.connect(session_id) as client:
        info = await client.session(session_id).cancel()
    say(
        f"session {session_id} is cancelled, with {info.pages_done} of {info.page_count} pages read"
    )


async def _delete_batch(client: AsyncClient, batch: str) -> int:
    """Delete the sessions that `read --each` made under this id, and return how many."""
    parts = [info.id async for info in client.sessions() if library.batch_of(info.id) == batch]
    for part in parts:
        await client.session(part).delete()
        filed.forget(part)
    return len(parts)


@click.command()
@flags.session_id
@flags.server
@command
async def delete(run: Run, session_id: str) -> None:
    """Delete a session, with its files and its results."""
    # Sheets that a scan has not sent yet.
    had_sheets = spool_folder(session_id).exists()
    in_library = run.uses_library(session_id)
    deleted = f"session {session_id} is deleted"
    async with run.connect(session_id) as client:
        try:
            await client.session(session_id).delete()
        except SessionNotFoundError:
            is_batch = in_library and library.is_named(session_id)
            if is_batch and (count := await _delete_batch(client, session_id)):
                deleted = (
                    f"the {count} sessions that `read --each` made as {session_id} are deleted"
                )
            elif not had_sheets:
                raise
    if in_library:
        library.forget(session_id)
    filed.forget(session_id)
    shutil.rmtree(spool_folder(session_id), ignore_errors=True)
    say(deleted)
