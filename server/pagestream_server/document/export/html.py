"""Writes the review page, which shows each scan with its boxes beside its text.

It is one file and loads nothing.
"""

import asyncio
import base64
import hashlib
from collections.abc import AsyncIterator
from functools import cache
from typing import Any

from pagestream import viewer
from pagestream.convert import to_page
from pagestream.v1 import document_pb2 as pb
from pagestream_page.results import Picture
from pagestream_server.document.export.settled import settled_pages
from pagestream_server.document.export.source import Document
from pagestream_server.document.status import is_flagged

_MAX_EDGE = 1600


def _digest(text: str) -> str:
    return "sha256-" + base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()


@cache
def _macros() -> Any:
    style, script = (
        viewer.asset(f"static/viewer.{kind}") + viewer.asset(f"review.{kind}", __package__)
        for kind in ("css", "js")
    )
    digests = {"style_digest": _digest(style), "script_digest": _digest(script)}
    template = viewer.template("review.html.jinja", __package__)
    return template.make_module({"style": style, "script": script, **digests})


def _page(page: pb.Page, picture: Picture | None) -> bytes:
    image = None
    if picture:
        kind = "png" if picture.data.startswith(b"\x89PNG") else "jpeg"
        source = f"data:image/{kind};base64,{base64.b64encode(picture.data).decode()}"
        image = viewer.Image(source, picture.width, picture.height)
    return viewer.section(to_page(page), image).encode()


async def write(document: Document) -> AsyncIterator[bytes]:
    """Yield the review page as UTF-8, one page of the document at a time."""
    macros = await asyncio.to_thread(_macros)
    yield str(macros.opening(document.session, document.model)).encode()
    pages = flagged = doubtful = 0
    async for page in settled_pages(document):
        pages += 1
        flagged += is_flagged(page)
        doubtful += sum(len(block.doubtful) for block in page.blocks)
        yield await asyncio.to_thread(_page, page, await document.picture(page, _MAX_EDGE))
    yield str(macros.closing(pages, flagged, doubtful, document.state)).encode()
