"""Defines `pagestream extract`, which makes a ledger of the fields of documents."""

import os
from contextlib import AsyncExitStack, aclosing, suppress
from functools import partial
from pathlib import Path
from typing import Any

import click

from pagestream.aio import AsyncSession
from pagestream.cli import flags
from pagestream.cli.destination import check_fields, rule_of
from pagestream.cli.inputs import Batch, File, gather, name_of
from pagestream.cli.jobs import Job, together
from pagestream.cli.output.ledgers import format_of, open_ledger
from pagestream.cli.output.screen import say
from pagestream.cli.running import FAILED, FLAGGED, Run, command
from pagestream.cli.sessions import deleted_afterwards, session_of
from pagestream.errors import DocumentChangedError
from pagestream.ledger import writers
from pagestream.ledger.duplicates import with_duplicates
from pagestream.ledger.entries import Entry, entry_of, needs_a_look
from pagestream.ledger.writers import WRITERS, LedgerFormat
from pagestream.options import FieldOptions


def _path_of(file: File) -> str:
    """Two folders may have files of one name, so an entry has the path as it was given."""
    return name_of(file) if isinstance(file, bytes) else os.fsencode(file).decode(errors="replace")


async def _entries(
    session: AsyncSession, files: list[File], options: FieldOptions, into: list[Entry]
) -> None:
    names = dict(enumerate(map(_path_of, files), 1))
    while True:
        into.clear()
        with suppress(DocumentChangedError):
            async with aclosing(session.fields(**options)) as documents:
                async for found in documents:
                    into.append(entry_of(found, names))
            return


def _report(entries: list[Entry]) -> int:
    """Say what needs a person, and return the exit code."""
    if unread := sum(bool(entry["error"]) for entry in entries):
        say(f"{unread} of {len(entries)} documents cannot be read, and their rows say why")
    if count := sum(needs_a_look(entry) for entry in with_duplicates(entries)):
        say(f"{count} of {len(entries)} documents have a doubtful value or a failed check")
    return FAILED if unread else FLAGGED if count else 0


@click.command()
@click.argument("files", nargs=-1, type=flags.path, metavar="PATH...")
@flags.flag("--output", "-o", type=flags.path, help="A ledger: .xlsx, .csv or .json.")
@flags.flag("--format", type=click.Choice(list(WRITERS)), help="By default, -o's suffix or json.")
@flags.overwrite
@flags.split_rule
@flags.fields
@flags.flag(
    "--session", metavar="ID", help="Keep the session under this id. With no PATH, use that one."
)
@flags.per_file
@flags.options
@flags.model
@flags.server
@command
async def extract(
    run: Run,
    files: list[Path],
    output: Path | None,
    format: LedgerFormat | None,
    split: str | None,
    session: str | None,
    model: str | None,
    **options: Any,
) -> int:
    """Write the vendor, date, number, total and more of each invoice, receipt or letter.

    Each file is a document, unless they are one stack that --split divides.
    """
    run.check_model()
    if not (files or session):
        raise click.UsageError("give the files or folders to read, or a --session that has them")
    format, wanted = format_of(output, format), flags.take_fields(options)
    batch = Batch(gather(run, files, check=False), flags.take_per_file(options), True)
    sources, entries = list(batch.files), list[Entry]()
    with (
        open_ledger(output, format, sources, run.overwrite) as out,
        session_of(run, session) as session_id,
    ):
        async with AsyncExitStack() as stack:
            connection = run.connect(session_id, own=bool(files), model=model)
            client = await stack.enter_async_context(connection)
            if not (session or run.private_store):
                await stack.enter_async_context(
                    deleted_afterwards(run, client, session_id, [session_id])
                )
            if files:
                await check_fields(client, wanted)
                stack_of_pages = await client.open(session_id, **options)
                info = await stack_of_pages.split(rule_of(split) or "file")
                run.resume_flags = [] if session else ["--session", session_id]
                job = Job(stack_of_pages, info, names_files=True)
                reading = partial(batch.push_and_finish, stack_of_pages)
                following = _entries(stack_of_pages, sources, wanted | {"follow": True}, entries)
                await job.run(feed=lambda: together(reading(), following))
            else:
                if split:
                    await client.session(session_id).split(rule_of(split))
                await _entries(client.session(session_id), [], wanted, entries)
        out.file.write(writers.write(entries, format))
    return _report(entries) or (FAILED if batch.skipped else 0)
