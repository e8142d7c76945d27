"""Defines `pagestream read`, which reads files as one document or as one each."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import click

from pagestream.cli import flags
from pagestream.cli.destination import Destination, names_spreadsheet
from pagestream.cli.each import DocumentPerFile, OutputFolder
from pagestream.cli.inputs import Batch, gather, name_of
from pagestream.cli.jobs import Job
from pagestream.cli.running import Run, command
from pagestream.cli.sessions import session_of, status_for
from pagestream.errors import InputError
from pagestream.formats import FORMATS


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

    Without --server, a --session is kept in your library, and any other leaves nothing behind.
    """
    run.check_model()
    to = Destination.take(options, is_folder=each)
    if each and (to.path is None or to.template):
        raise click.UsageError(
            "--each writes one file for each document; give -o FOLDER, and no --split"
        )
    sources = gather(run, files, check=not (skip_unreadable or each))
    batch = Batch(sources, flags.take_per_file(options), skip_unreadable)
    is_workbook = names_spreadsheet(to.path)
    has_pdfs = any(name_of(file).lower().endswith(".pdf") for file in sources)
    if (
        FORMATS[to.format].is_spreadsheet
        and not to.rule
        and ((each and is_workbook) or (has_pdfs and sources[1:] and not each))
    ):
        # No table goes on from one file to the next.
        to, each = replace(to, rule="file"), False
    with session_of(run, session) as session_id:
        resume_flags = [] if session else ["--session", session_id]
        if each and to.path:
            documents = DocumentPerFile(
                batch,
                OutputFolder(
                    to.path, to.format, options["drop_inputs"], run.overwrite, to.allow_loss
                ),
            )
            async with run.connect(session_id, own=True, model=model) as client:
                await client.info()
                run.resume_flags = resume_flags
                return await documents.read(client, session_id, jobs, options)
        with to.open(run.overwrite, sources) as out:
            async with run.connect(session_id, own=True, model=model) as client:
                document = await client.open(session_id, **options)
                await to.prepare(document)
                job = Job(document, await status_for(document, out))
                run.resume_flags = resume_flags
                try:
                    return await job.run(out, partial(batch.push_and_finish, document))
                except InputError:
                    if not session and not batch.receipts:
                        run.resume_flags = None
                        await document.delete()
                    raise
