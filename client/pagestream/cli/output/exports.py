"""Copies an export to an output."""

import json
from collections.abc import AsyncGenerator
from contextlib import aclosing

from pagestream import errors
from pagestream.aio import AsyncSession
from pagestream.cli.output import provenance
from pagestream.cli.output.files import Output
from pagestream.cli.output.screen import Screen, say
from pagestream.formats import FORMATS, Format
from pagestream.ranges import Runs
from pagestream.transport.downloads import Figure


def takes_several_ranges(format: Format) -> bool:
    """Return whether the exports of several ranges of pages can be joined into one output."""
    return format == "json" or FORMATS[format].separator is not None


async def _merged_json(session: AsyncSession, follow: bool, positions: Runs) -> bytes:
    parts = []
    for run in positions:
        export = session.export("json", follow=follow, pages=run, partial=True)
        parts.append(json.loads(b"".join([part async for part in export])))
    merged = parts[-1] | {
        "pages": [page for part in parts for page in part["pages"]],
        "markdown": "\n".join(filter(None, (part["markdown"] for part in parts))),
    }
    return json.dumps(merged, ensure_ascii=False).encode() + b"\n"


async def _parts(
    session: AsyncSession, output: Output, follow: bool, positions: Runs | None
) -> AsyncGenerator[bytes | Figure, None]:
    if output.format == "json" and positions and len(positions) > 1:
        yield await _merged_json(session, follow, positions)
        return
    separator = FORMATS[output.format].separator
    lacking: errors.IncompleteError | None = None
    for index, run in enumerate([None] if positions is None else positions):
        if index and separator:
            yield separator
        export: AsyncGenerator[bytes | Figure, None]
        if output.figures:
            export = session.export_with_figures(
                output.figures.folder.name, follow=follow, pages=run, partial=True
            )
        else:
            export = session.export(
                output.format, follow=follow, pages=run, partial=True, **output.format_options
            )
        try:
            async with aclosing(export) as parts:
                async for part in parts:
                    yield part
        except errors.IncompleteError as error:
            lacking = error
    if lacking:
        raise lacking


async def copy_export(
    session: AsyncSession, output: Output, screen: Screen, follow: bool, positions: Runs | None
) -> bool:
    """Write the pages that are read. Returns whether they had all the scans that the format needs.

    A file is begun again when the document changes under it. A stream cannot be.
    """
    has_scans = True
    while True:
        try:
            async with aclosing(_parts(session, output, follow, positions)) as parts:
                async for part in parts:
                    if isinstance(part, bytes):
                        screen.write(output.file, part)
                    elif output.figures:
                        output.figures.add(part)
            break
        except errors.IncompleteError as error:
            say(str(error))
            has_scans = False
            break
        except errors.DocumentChangedError as error:
            if not output.is_draft:
                raise errors.DocumentChangedError(
                    "a page was corrected after it was written, so the output is out of date and "
                    f"stops short; get the whole document with `pagestream export {session.id}`",
                    error.reason,
                ) from error
            output.restart()
    return has_scans


async def write_export(
    session: AsyncSession, output: Output, screen: Screen, follow: bool, positions: Runs | None
) -> bool:
    """Do as `copy_export` does, and note the session's files in the output's origin."""
    has_scans = await copy_export(session, output, screen, follow, positions)
    sources = frozenset(each.sha256 for each in (await session.status()).inputs if each.sha256)
    output.origin = provenance.Origin(sources, output.origin.part or provenance.part_of(positions))
    return has_scans
