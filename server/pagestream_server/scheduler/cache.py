"""Decides when a stored result may stand for a new page. The store's own pages are the cache."""

import hashlib
from pathlib import Path

from msgspec import json

import pagestream_engine
import pagestream_server
from pagestream.v1.document_pb2 import Page
from pagestream_engine.protocol import EngineInfo
from pagestream_page.revision import revision_of
from pagestream_server.sessions.options import Options

# What an upgrade has mended must not come back from the cache.
_CODE = revision_of(
    file
    for package in (pagestream_engine, pagestream_server)
    for file in Path(package.__path__[0]).rglob("*.py")
)
_READING = ("status", "reason", "detail", "raw", "markdown", "check")


def fingerprint(pixels: str, engine: EngineInfo, options: Options) -> str:
    """Combine the digest of a page's pixels with all else that its result depends on."""
    if not (pixels and engine.revision):
        return ""
    reader = _CODE, engine.name, engine.model, engine.revision, engine.page_cap
    settings = options.mode, options.language, options.confidence, options.verify
    return hashlib.sha256(json.encode([pixels, reader, settings])).hexdigest()[:32]


def fill(page: Page, found: Page) -> None:
    """Give a page the reading of another, and nothing of where that one came from."""
    for name in _READING:
        setattr(page, name, getattr(found, name))
    page.cached = True
    page.lines.extend(found.lines)
    page.blocks.extend(found.blocks)
    for block in page.blocks:
        block.page = page.number
