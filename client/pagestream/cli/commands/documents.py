"""Defines `pagestream search`, `split` and `separator`, which find and divide documents."""

import json
from contextlib import aclosing
from dataclasses import asdict
from pathlib import Path

import click

from pagestream.cli import flags
from pagestream.cli.output.files import open_output
from pagestream.cli.output.provenance import Origin
from pagestream.cli.output.screen import say
from pagestream.cli.output.tables import table
from pagestream.cli.running import Run, command
from pagestream.formats import Format
from pagestream.results import Hit
from pagestream.support import page_lists


@click.command(context_settings={"ignore_unknown_options": True})
@click.argument("words", nargs=-1, required=True)
@flags.flag("--limit", type=click.IntRange(1), default=50, help="The most pages to show.")
@flags.listing
@flags.server
@command
async def search(run: Run, words: list[str], limit: int, format: Format | None) -> None:
    """Find the pages that have all the WORDS, the latest read first."""
    hits: list[Hit] = []
    async with run.connect() as client, aclosing(client.search(" ".join(words))) as found:
        async for hit in found:
            if len(hits) == limit:
                say(f"there are more than {limit}; add words, or raise --limit")
                break
            hits.append(hit)
    if format == "json":
        click.echo(json.dumps({"hits": list(map(asdict, hits))}))
    elif not hits:
        say("no page has all those words")
    elif format == "jsonl":
        click.echo("\n".join(json.dumps(asdict(hit)) for hit in hits))
    else:
        rows = [(hit.session, str(hit.page), hit.title, hit.snippet) for hit in hits]
        click.echo(table([("SESSION", "PAGE", "TITLE", "TEXT"), *rows]))


@click.command()
@flags.session_id
@click.argument("rule", required=False)
@flags.flag(
    "--before",
    type=click.IntRange(1, 1 << 30),
    multiple=True,
    help="A page that begins a document.",
)
@flags.flag("--join", type=click.IntRange(1, 1 << 30), multiple=True, help="A page that does not.")
@flags.server
@command
async def split(
    run: Run, session_id: str, rule: str | None, before: list[int], join: list[int]
) -> None:
    """Show the documents that a session is split into, or change them. `export` writes them.

    RULE is as for --split. Pages are named by number.
    """
    async with run.connect(session_id) as client:
        session = client.session(session_id)
        await session.split(rule, before=before, join=join)
        documents = [document async for document in session.documents()]
    rows = [
        (str(d.number), page_lists.show([d.pages]), str(d.date or ""), d.barcode, d.title)
        for d in documents
    ]
    click.echo(table([("N", "PAGES", "DATE", "BARCODE", "TITLE"), *rows]))
    for doubt in dict.fromkeys(doubt for document in documents for doubt in document.doubts):
        say(doubt)


@click.command()
@click.argument("barcode", default="")
@flags.flag("--output", "-o", type=flags.path, help="A PDF file, instead of stdout.")
@flags.overwrite
@flags.server
@command
async def separator(run: Run, barcode: str, output: Path | None) -> None:
    """Write a separator sheet to print. The document after it gets its BARCODE, for --name."""
    with open_output(output, "pdf", overwrite=run.overwrite) as out:
        async with run.connect() as client:
            out.file.write(await client.separator_sheet(barcode))
        out.origin = Origin(part="separator")
