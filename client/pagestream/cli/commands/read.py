"""Defines `pagestream read`, which reads files as one document or as one each."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import click

from pagestream.aio import AsyncClient, AsyncSession
from pagestream.cli import flags
from pagestream.cli.destination import Destination, names_spreadsheet
from pagestream.cli.each import DocumentPerFile, OutputFolder
from pagestream.cli.inputs import Batch, gather, name_of
from pagestream.cli.jobs import Job
from pagestream.cli.output import provenance
from pagestream.cli.output.files import Output
from pagestream.cli.output.screen import say
from pagestream.cli.running import FAILED, Run, command
from pagestream.cli.sessions import deleted_afterwards, session_of, status_for
from pagestream.errors import InputError
from pagestream.formats import FORMATS


async def _name_files_without_table(session: AsyncSession) -> None:
    names: dict[int, str] = {}
    with_table = set()
    async for page in session.results(partial=True):
        names[page.input.sequence] = page.input.name
        if any(block.rows for block in page.blocks):
            with_table.add(page.input.sequence)
    if without := [name for sequence, name in names.items() if sequence not in with_table]:
        say(f"no table was found in {len(without)} of {len(names)} files: {', '.join(without)}")


@click.command()
@flags.files
@flags.destination
@flags.flag("--each", is_flag=True, help="Each file is a document, written to the folder -o.")
@flags.jobs
@flags.flag("--session", metavar="ID", help="Keep the session under this id, or resume it.")
@flags.skip_unreadable
@flags.per_file
@flags.options
@flags.model
@flags.server
@command
async def read(
    run: Run,
    files: list[Path],
    each: bool,
    jobs: int,
    session: str | None,
    skip_unreadable: bool,
    model: str | None,
    **options: Any,
) -> int:
    """Read FILES as one document. A folder stands for its files, and - for standard input.

    A --session is kept, on the server or in your library. Any other leaves nothing behind.
    """
    run.check_model()
    to = Destination.take(options, is_folder=each)
    if each and (to.path is None or to.template):
        raise click.UsageError(
            "--each writes one file for each document; give -o FOLDER, and no --split"
        )
    if to.fields.get("schema") and not to.template:
        raise click.UsageError("here --schema gives fields for --name; use `extract` for a ledger")
    sources = gather(run, files, check=not (skip_unreadable or each))
    part = provenance.part_of(options["pages"])
    is_one_workbook = each and names_spreadsheet(to.path) and FORMATS[to.format].is_spreadsheet
    batch = Batch(sources, flags.take_per_file(options), skip_unreadable or is_one_workbook)
    has_many_files = len(sources) > 1
    has_pdfs = any(name_of(file).lower().endswith(".pdf") for file in sources)
    gathers_tables = is_one_workbook or (
        FORMATS[to.format].is_spreadsheet and has_pdfs and has_many_files and not each
    )
    if gathers_tables and not to.rule:
        # No table goes on from one file to the next.
        to = replace(to, rule="file")
    with session_of(run, session) as session_id:
        resume_flags = [] if session else ["--session", session_id]
        # A ttl or a label says that the session is meant to stay.
        is_to_stay = options["ttl"] or options["labels"]

        @asynccontextmanager
        async def connected(session_ids: list[str]) -> AsyncIterator[AsyncClient]:
            async with run.connect(session_id, own=True, model=model) as client:
                await client.info()
                if session or run.private_store:
                    yield client
                elif is_to_stay:
                    say(f"this is kept on the server as session {session_id}")
                    yield client
                else:
                    async with deleted_afterwards(run, client, session_id, session_ids):
                        yield client

        if each and to.path and not is_one_workbook:
            outputs = OutputFolder(
                to.path, to.format, options["drop_inputs"], run.overwrite, part, to.format_options
            )
            documents = DocumentPerFile(batch, outputs)
            async with connected(documents.session_ids(session_id)) as client:
                run.resume_flags = resume_flags
                return await documents.read(client, session_id, jobs, options)
        with to.open(run.overwrite, sources) as out:
            if isinstance(out, Output):
                out.origin = provenance.Origin(part=part)
            async with connected([session_id]) as client:
                document = await client.open(session_id, **options)
                await to.prepare(document)
                job = Job(document, await status_for(document, out), names_files=has_many_files)
                run.resume_flags = resume_flags
                try:
                    code = await job.run(out, partial(batch.push_and_finish, document))
                except InputError:
                    if not session and not batch.receipts:
                        run.resume_flags = None
                        await document.delete()
                    raise
                if gathers_tables:
                    await _name_files_without_table(document)
                return FAILED if batch.skipped and not skip_unreadable else code
