"""Reads files and exports them, through the SDK."""

import pymupdf

from tests.support.waiting import collect


async def read(client, *files, password=None, **options):
    session = await client.open(**options)
    for file in files:
        await session.put(file, password=password)
    await session.finish()
    await collect(session.pages())
    return session


async def exported(session, format="pdf", **options):
    return b"".join(await collect(session.export(format, **options)))


def looks(data):
    return [page.get_pixmap().samples for page in pymupdf.open(stream=data)]


def shapes(data):
    """The pixels of each page, if letters are drawn from their outlines and not from a cache."""
    drawings = (page.get_svg_image().encode() for page in pymupdf.open(stream=data))
    return [pymupdf.open(stream=svg, filetype="svg")[0].get_pixmap().samples for svg in drawings]
