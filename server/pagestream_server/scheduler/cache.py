"""Decides when a stored result may stand for a new page. The store's own pages are the cache."""

import functools
import hashlib
from pathlib import Path

from msgspec import json, structs

import pagestream_engine
import pagestream_page
import pagestream_server
from pagestream.v1.document_pb2 import PAGE_CHECK_FULL, Page
from pagestream_engine.protocol import EngineInfo
from pagestream_page.revision import revision_of
from pagestream_server.sessions.options import Options

_READING = ("status", "reason", "detail", "raw", "markdown", "check", "language")
# Every other option is a part of the key, so that a new one can serve no stale text.
_NO_EFFECT_ON_TEXT = ("window", "linger", "ttl", "drop_inputs", "engine", "rotation", "text_layer")
# Only checked text is kept, and that serves a session whether or not it asks for a check.
_NOT_IN_THE_KEY = (*_NO_EFFECT_ON_TEXT, "verify")


@functools.cache
def _code() -> str:
    """Digest the source, since what an upgrade has mended must not come back from the cache."""
    packages = pagestream_engine, pagestream_page, pagestream_server
    return revision_of(file for one in packages for file in Path(one.__path__[0]).rglob("*.py"))


def fingerprint(pixels: str, engine: EngineInfo, options: Options) -> str:
    """Combine the digest of a page's pixels with all else that its result depends on."""
    if not (pixels and engine.revision):
        return ""
    reader = _code(), engine.name, engine.model, engine.revision, engine.page_cap
    settings = [item for item in structs.asdict(options).items() if item[0] not in _NOT_IN_THE_KEY]
    return hashlib.sha256(json.encode([pixels, reader, settings])).hexdigest()[:32]


def may_keep(page: Page, engine: EngineInfo) -> bool:
    """Return whether a result may stand for other pages. A model's must have been checked in full.

    The pipeline engine is the second reader itself, and cannot make text up.
    """
    return engine.is_pipeline or page.check == PAGE_CHECK_FULL


def fill(page: Page, found: Page) -> None:
    """Give a page the reading of another, and nothing of where that one came from."""
    for name in _READING:
        setattr(page, name, getattr(found, name))
    page.cached = True
    page.lines.extend(found.lines)
    page.blocks.extend(found.blocks)
    for block in page.blocks:
        block.page = page.number
