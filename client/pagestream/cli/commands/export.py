"""Defines `pagestream export`, which writes the pages that a session has read."""

from typing import Any

import click

from pagestream import ranges
from pagestream.aio import AsyncSession
from pagestream.cli import flags
from pagestream.cli.destination import Destination
from pagestream.cli.filing import Filing
from pagestream.cli.output.exports import takes_several_ranges, write_export
from pagestream.cli.output.screen import Screen, say
from pagestream.cli.progress import describe_blank
from pagestream.cli.running import FLAGGED, Run, command
from pagestream.errors import PagestreamError
from pagestream.ranges import Runs
from pagestream.results import SessionInfo
from pagestream.waiting import unread


def _existing(positions: Runs, info: SessionInfo) -> Runs:
    length = ranges.count(info.order)
    if positions[-1].start > length:
        raise PagestreamError(
            f"there is no page at position {positions[-1].start}; "
            f"session {info.id} has {length} pages"
        )
    return ranges.common(positions, [range(1, length + 1)])


async def _flagged(session: AsyncSession, info: SessionInfo, positions: Runs | None) -> int:
    if positions is None or not info.pages_flagged:
        return info.pages_flagged
    pages = session.results(partial=True)
    return sum([page.flagged and ranges.holds(positions, page.position) async for page in pages])


@click.command()
@flags.session_id
@flags.destination
@flags.pages("Only the pages at these positions in the document.")
@flags.server
@command
async def export(run: Run, session_id: str, pages: Runs | None, **given: Any) -> int:
    """Write the pages of a session that have been read, or with -o FOLDER/ its documents."""
    to = Destination.take(given)
    if pages and to.template:
        raise click.UsageError("--pages makes one file; give it or -o FOLDER/, not both")
    if pages and len(pages) > 1 and not takes_several_ranges(to.format):
        raise click.UsageError(f"{to.format} takes one range of --pages; export each by itself")
    with to.open(run.overwrite, is_afresh=True) as out:
        async with run.connect(session_id) as client:
            document = client.session(session_id)
            await to.prepare(document)
            info = await document.status()
            if info.drop_inputs and info.state != "open":
                out.do_without_images(session_id)
            pages = pages and _existing(pages, info)
            if isinstance(out, Filing):
                is_whole = await out.write(document, Screen(), follow=False)
                flagged = 0 if is_whole else info.pages_flagged
            else:
                is_whole = await write_export(document, out, Screen(), False, pages)
                flagged = await _flagged(document, info, pages)
    if missing := sum(unread(info, part) for part in pages) if pages else unread(info):
        say(
            f"the export lacks {missing} pages, because {info.pages_done} of {info.page_count} "
            f"pages are read; the session is {info.state}"
        )
    if info.pages_to_reread:
        say(f"{info.pages_to_reread} pages are still to be read again; export again after that")
    if flagged:
        say(f"{flagged} pages are flagged; --format json has each one's status")
    if not pages and info.pages_blank:
        say(describe_blank(info.blank, info.pages_blank))
    return FLAGGED if flagged or missing or info.pages_to_reread or not is_whole else 0
