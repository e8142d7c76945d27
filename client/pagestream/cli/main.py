"""The commands."""

import uuid
from contextlib import aclosing
from pathlib import Path
from typing import Any

import click

from pagestream.aio import Format
from pagestream.cli import flags, own_server, reports
from pagestream.cli.jobs import FLAGGED, Batch, deliver
from pagestream.cli.output import choose_format, open_output
from pagestream.cli.running import Run, command
from pagestream.cli.screen import Screen, say
from pagestream.errors import InputError
from pagestream.sources import check_readable


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(package_name="pagestream")
@click.option("--server", metavar="HOST:PORT", help="The server, for any command.")
@click.pass_context
def cli(context: click.Context, server: str | None) -> None:
    """Read documents while they are being scanned.

    Exits with 0 if every page is ok or blank, 1 if the job could not run, 2 for wrong usage, and
    3 if it is done but pages are flagged.
    """
    context.default_map = {name: {"server": server} for name in cli.commands}


def _batch(files: list[Path], skip_unreadable: bool) -> Batch:
    for file in files:
        if not skip_unreadable:
            check_readable(file)
    return Batch(files, skip_unreadable)


@cli.command()
@flags.inputs
@flags.output
@flags.flag("--session", metavar="ID", help="Keep the session under this id, or resume it.")
@flags.flag("--model", help="The model of its own server: a Hugging Face name or a folder.")
@flags.server
@command
async def read(
    run: Run,
    files: list[Path],
    skip_unreadable: bool,
    output: Path | None,
    format: Format | None,
    session: str | None,
    model: str | None,
    **options: Any,
) -> int:
    """Read FILES as one document. Without --server, this runs a server of its own."""
    source = click.get_current_context().get_parameter_source("model")
    if run.server and source is click.core.ParameterSource.COMMANDLINE:
        raise click.UsageError("the server chooses the model; give --model or --server, not both")
    format, batch = choose_format(format, output), _batch(files, skip_unreadable)
    session_id = session or uuid.uuid4().hex[:16]
    keep = run.is_local(session_id)
    try:
        with open_output(output, files) as out:
            async with run.connect(session_id, own=not run.server, model=model) as client:
                document = await client.open(session_id, **options)
                run.resume_flags = [] if session else ["--session", session_id]
                keep = True

                async def feed() -> None:
                    await batch.push(document)
                    await document.finish()

                try:
                    code = await deliver(document, out, format, feed=feed())
                except InputError:
                    if not session and not batch.receipts:
                        run.resume_flags, keep = None, False
                        await document.delete()
                    raise
        keep = session is not None
        return code
    except BrokenPipeError:
        # The reader has had enough, and nobody will be told the id to resume with.
        keep = session is not None
        raise
    finally:
        if not keep and not run.server:
            own_server.forget(session_id)


@cli.command()
@flags.flag("--session", metavar="ID", required=True, help="It is opened if it does not exist.")
@flags.inputs
@flags.output
@flags.no_wait
@flags.flag(
    "--sequence",
    type=click.IntRange(1, 1 << 30),
    help="The first file's number in the session, which makes the push safe to repeat.",
)
@flags.server
@command
async def push(
    run: Run,
    session: str,
    files: list[Path],
    skip_unreadable: bool,
    output: Path | None,
    format: Format | None,
    no_wait: bool,
    sequence: int | None,
    **options: Any,
) -> int:
    """Add FILES to a session and print their text. The session stays open."""
    if no_wait and output:
        raise click.UsageError("--no-wait leaves nothing to write to -o; use `export` later")
    format, batch = choose_format(format, output), _batch(files, skip_unreadable)
    with open_output(output, files) as out:
        async with run.connect(session) as client:
            document = await client.open(session, **options)
            before = await document.status()
            batch.first_sequence = sequence or before.next_sequence
            run.resume_flags = [] if sequence else ["--sequence", str(batch.first_sequence)]
            await batch.push(document)
            if no_wait:
                return 0
            await document.flush()
            await document.close()
            after = before.last_event_id if batch.pages.start > before.pages_done else 0
            return await deliver(document, out, format, pages=batch.pages, after=after)


@cli.command()
@flags.session_id
@flags.flag("--expect-pages", type=click.IntRange(0, 1 << 30), help="Refuse if the count differs.")
@flags.output
@flags.no_wait
@flags.server
@command
async def finish(
    run: Run,
    session_id: str,
    expect_pages: int | None,
    output: Path | None,
    format: Format | None,
    no_wait: bool,
) -> int:
    """Close a session and wait for its last pages. With -o or --format, export it too."""
    if no_wait and output:
        raise click.UsageError("--no-wait leaves nothing to write to -o; use `export` later")
    format = choose_format(format, output) if output or format else None
    with open_output(output) as out:
        async with run.connect(session_id) as client:
            document = client.session(session_id)
            info = await document.finish(expect_pages)
            if no_wait:
                return 0
            run.resume_flags = []
            code = await deliver(document, out, format)
    say(f"session {session_id} is complete, with {info.page_count} pages")
    return code


@cli.command()
@flags.session_id
@flags.output
@flags.server
@command
async def export(run: Run, session_id: str, output: Path | None, format: Format | None) -> int:
    """Write the pages of a session that have been read."""
    format = choose_format(format, output)
    with open_output(output) as out:
        async with run.connect(session_id) as client:
            document = client.session(session_id)
            info = await document.status()
            screen = Screen(out, None)
            async with aclosing(document.export(format)) as parts:
                async for part in parts:
                    screen.write(part)
    if info.pages_done < info.page_count:
        say(f"{info.pages_done} of {info.page_count} pages are read; the session is {info.state}")
    if info.pages_flagged:
        say(f"{info.pages_flagged} pages are flagged; --format json has each one's status")
    return FLAGGED if info.pages_flagged else 0


@cli.command()
@flags.session_id
@flags.listing
@flags.server
@command
async def status(run: Run, session_id: str, format: Format | None) -> None:
    """Show a session's state and counts."""
    async with run.connect(session_id) as client:
        click.echo(reports.one(await client.session(session_id).status(), format))


@cli.command("list")
@flags.listing
@flags.server
@command
async def list_(run: Run, format: Format | None) -> None:
    """List the server's sessions, newest first."""
    async with run.connect() as client:
        if text := reports.many([info async for info in client.sessions()], format):
            click.echo(text)


@cli.command()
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


@cli.command()
@flags.session_id
@flags.server
@command
async def delete(run: Run, session_id: str) -> None:
    """Delete a session, with its files and its results."""
    if run.is_local(session_id):
        own_server.forget(session_id)
    else:
        async with run.connect() as client:
            await client.session(session_id).delete()
    say(f"session {session_id} is deleted")


def main() -> None:
    cli(prog_name="pagestream")
