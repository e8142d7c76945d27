"""Defines the commands that correct a document. They name pages by number, which never changes."""

import sys
import uuid
from functools import partial
from pathlib import Path
from typing import Any

import click

from pagestream import ranges
from pagestream.aio import AsyncSession
from pagestream.cli import flags
from pagestream.cli.inputs import gather, name_of
from pagestream.cli.jobs import Job
from pagestream.cli.output.screen import say
from pagestream.cli.running import FLAGGED, Run, command
from pagestream.options import InputOptions
from pagestream.ranges import Runs
from pagestream.results import SessionInfo
from pagestream.support import page_lists
from pagestream.support.fencing import retry_if_fenced


def _placed(pages: Runs, info: SessionInfo) -> str:
    """So that a position given in mistake for a number shows at once."""
    positions = ranges.positions(info.order, pages)
    if not positions:
        return f"{page_lists.named(pages)} (excluded)"
    place = "" if positions == list(pages) else f" (at position {page_lists.show(positions)})"
    return page_lists.named(pages) + place


def _closed(pages: Runs, info: SessionInfo) -> Runs:
    """`5-` runs to the last page."""
    *rest, last = pages
    if last.stop == sys.maxsize:
        last = range(last.start, max(info.page_count, last.start) + 1)
    return [*rest, last]


async def _await(session: AsyncSession, before: SessionInfo, pages: Runs, no_wait: bool) -> int:
    await session.close()
    return 0 if no_wait else await Job(session, before, pages).run()


@click.command()
@flags.session_id
@flags.pages("The pages with these numbers, instead of the flagged ones.")
@flags.flag("--engine", metavar="NAME", help="Read them with this engine, not the session's.")
@flags.flag("--rotate", "rotation", type=flags.degrees, help="Turn them, from how they were sent.")
@flags.language
@flags.flag("--discard-corrections", is_flag=True, help="Even those that someone has corrected.")
@flags.no_wait
@flags.server
@command
async def retry(run: Run, session_id: str, pages: Runs | None, no_wait: bool, **how: Any) -> int:
    """Read the flagged pages again, with other settings. Each keeps the better of its texts."""
    async with run.connect(session_id, reads=True) as client:
        session = client.session(session_id)
        before = await session.status()
        asked = await session.retry(pages and _closed(pages, before), **how)
        again = ranges.from_numbers(sorted(asked))
        if again:
            say(f"reading {_placed(again, before)} again")
            await _await(session, before, again, no_wait)
        else:
            say("there is no page to read again")
        if no_wait:
            return 0
        flagged = (page.number async for page in session.results(partial=True) if page.flagged)
        still = [number async for number in flagged if not pages or ranges.holds(again, number)]
    if still:
        named = _placed(ranges.from_numbers(sorted(still)), before)
        say(f"still flagged: {named}; `replace` takes a rescan")
    elif again:
        say("none of them is flagged now")
    return FLAGGED if still else 0


@click.command()
@flags.session_id
@click.argument("number", type=click.IntRange(1, 1 << 30))
@click.argument("file", type=click.Path(readable=False, dir_okay=False, path_type=Path))
@flags.per_file
@flags.no_wait
@flags.server
@command
async def replace(
    run: Run, session_id: str, number: int, file: Path, no_wait: bool, **given: Any
) -> int:
    """Replace the page with this NUMBER by a rescan: a FILE of one page.

    A page's number is its position until a page is inserted or excluded; see `status`.
    """
    (source,) = gather(run, [file])
    async with run.connect(session_id, reads=True) as client:
        session = client.session(session_id)
        before = await session.status()
        options: InputOptions = {**flags.take_per_file(given), "name": name_of(source)}
        options["key"] = uuid.uuid4().hex
        if (old := await session.page(ranges.position(before.order, number))) and old.corrected:
            say(f"page {number} has corrections, which go with its old scan")
        await retry_if_fenced(partial(session.replace, number, source, **options))
        pages = [range(number, number + 1)]
        say(f"{_placed(pages, before)} is replaced by {name_of(source)}")
        return await _await(session, before, pages, no_wait)


@click.command()
@flags.session_id
@flags.files
@flags.flag(
    "--after",
    type=click.IntRange(0, 1 << 30),
    metavar="NUMBER",
    required=True,
    help="The number of the page that they follow, or 0 for the front.",
)
@flags.per_file
@flags.flag("--key", help="Any word. With the same one, the command is safe to repeat.")
@flags.no_wait
@flags.server
@command
async def insert(
    run: Run,
    session_id: str,
    files: list[Path],
    after: int,
    key: str | None,
    no_wait: bool,
    **given: Any,
) -> int:
    """Insert FILES that were missed. They get new numbers, and no other page's number changes."""
    sources, per_file = gather(run, files), flags.take_per_file(given)
    async with run.connect(session_id, reads=True) as client:
        session = client.session(session_id)
        before = await session.status()
        chosen = key or uuid.uuid4().hex[:8]
        run.resume_flags = [] if key else ["--key", chosen]
        added = [after]
        for index, source in enumerate(sources):
            options: InputOptions = {
                **per_file,
                "name": name_of(source),
                "key": f"insert-{chosen}-{index}",
            }
            receipt = await retry_if_fenced(
                partial(session.insert, source, after=added[-1], **options)
            )
            added += receipt.pages
        pages = ranges.from_numbers(added[1:])
        say(f"inserted as {_placed(pages, await session.status())}")
        return await _await(session, before, pages, no_wait)


@click.command()
@flags.session_id
@click.argument("pages", metavar="NUMBERS", callback=flags.page_list)
@flags.flag("--undo", is_flag=True, help="Bring these pages back to where they were.")
@flags.server
@command
async def exclude(run: Run, session_id: str, pages: Runs, undo: bool) -> None:
    """Leave out the pages with these NUMBERS, such as 4 or 4-6,9. Their results are kept."""
    async with run.connect(session_id) as client:
        session = client.session(session_id)
        before = await session.status()
        pages = _closed(pages, before)
        after = await session.exclude(pages, undo=undo)
    done = f"brought back {_placed(pages, after)}" if undo else f"excluded {_placed(pages, before)}"
    say(f"{done}; the order is now {page_lists.show(after.order) or 'empty'}")


@click.command()
@flags.session_id
@click.argument("number", type=click.IntRange(1, 1 << 30))
@flags.flag(
    "--old", default="", help="Text that stands once on the page. Without it, --new is added."
)
@flags.flag("--new", help="What to put in its place.")
@flags.flag("--field", metavar="NAME", help="Set this field of its document to --new instead.")
@flags.flag("--accept", is_flag=True, help="You have checked the page, so it is no longer flagged.")
@flags.server
@command
async def correct(
    run: Run,
    session_id: str,
    number: int,
    old: str,
    new: str | None,
    field: str | None,
    accept: bool,
) -> None:
    """Change the text of the page with this NUMBER, in every export and in the search."""
    if field:
        if old or accept or new is None:
            raise click.UsageError("--field takes its value as --new, and no --old or --accept")
        async with run.connect(session_id) as client:
            await client.session(session_id).correct_field(number, field, new)
        say(f"the {field} of the document with page {number} is corrected")
        return
    if new is None and (old or not accept):
        raise click.UsageError("give the text to put there as --new, or --new '' to delete it")
    async with run.connect(session_id) as client:
        page = await client.session(session_id).correct(number, old, new or "", accept=accept)
    still = f", and is still {page.status}; --accept clears that" if page.flagged else ""
    say(f"page {number} has revision {page.revision}{still}")
