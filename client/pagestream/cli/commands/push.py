"""Defines `pagestream push` and `pagestream finish`, which build a document in steps."""

from pathlib import Path
from typing import Any

import click

from pagestream import ranges
from pagestream.cli import flags
from pagestream.cli.destination import Destination
from pagestream.cli.inputs import Batch, gather
from pagestream.cli.jobs import Job
from pagestream.cli.output.files import choose_format, open_output
from pagestream.cli.output.screen import say
from pagestream.cli.running import Run, command
from pagestream.cli.sessions import status_for
from pagestream.formats import Format


@click.command()
@flags.flag("--session", metavar="ID", required=True, help="It is opened if it does not exist.")
@flags.files
@flags.output
@flags.format_options
@flags.no_wait
@flags.flag(
    "--sequence",
    type=click.IntRange(1, 1 << 30),
    help="The first file's number in the session, which makes the push safe to repeat.",
)
@flags.skip_unreadable
@flags.per_file
@flags.options
@flags.server
@command
async def push(
    run: Run,
    session: str,
    files: list[Path],
    output: Path | None,
    format: Format | None,
    no_wait: bool,
    sequence: int | None,
    skip_unreadable: bool,
    **options: Any,
) -> int:
    """Add FILES to a session and print their text. The session stays open."""
    if no_wait and output:
        raise click.UsageError("--no-wait leaves nothing to write to -o; use `export` later")
    format = choose_format(format, output, options["drop_inputs"])
    batch = Batch(
        gather(run, files, not skip_unreadable), flags.take_per_file(options), skip_unreadable
    )
    format_options = flags.take_format_options(options)
    with open_output(
        output, format, batch.files, overwrite=run.overwrite, format_options=format_options
    ) as out:
        async with run.connect(session, reads=True) as client:
            document = await client.open(session, **options)
            before = await status_for(document, None if no_wait else out)
            batch.first_sequence = sequence or before.next_sequence
            run.resume_flags = [] if sequence else ["--sequence", str(batch.first_sequence)]
            await batch.push(document)
            if no_wait:
                return 0
            await document.flush()
            await document.close()
            return await Job(document, before, batch.pages).run(out)


@click.command()
@flags.session_id
@flags.flag("--expect-pages", type=click.IntRange(0, 1 << 30), help="Refuse if the count differs.")
@flags.destination
@flags.no_wait
@flags.server
@command
async def finish(
    run: Run,
    session_id: str,
    expect_pages: int | None,
    no_wait: bool,
    **given: Any,
) -> int:
    """Close a session and wait for its last pages. With -o or --format, export it too."""
    if no_wait and given["output"]:
        raise click.UsageError("--no-wait leaves nothing to write to -o; use `export` later")
    with (to := Destination.take(given)).open(run.overwrite) as out:
        wanted = out if to.is_asked else None
        async with run.connect(session_id, reads=True) as client:
            document = client.session(session_id)
            await to.prepare(document)
            before = await status_for(document, wanted)
            info = await document.finish(expect_pages)
            if no_wait:
                return 0
            run.resume_flags = []
            code = await Job(document, before).run(wanted)
    say(f"session {session_id} is complete, with {ranges.count(info.order)} pages")
    return code
