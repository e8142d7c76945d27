"""Reads a document as Mistral's OCR API does."""

import asyncio
import base64
import json
import re
from collections.abc import AsyncIterator
from contextlib import aclosing
from urllib.parse import unquote_to_bytes

from fastapi import APIRouter, Request

from pagestream import AsyncClient, AsyncSession, DocumentFields, Page, ranges
from pagestream.results_json import jsonable
from pagestream.support.temporary import temporary_session
from pagestream.web import transfers
from pagestream.web.gateway import BRIEFLY, Client, gateway_of, while_connected
from pagestream.web.mistral.pages import Converter
from pagestream.web.mistral.schemas import OcrRequest, OcrResponse, Usage
from pagestream.web.problems import invalid
from pagestream.web.routes import files

router = APIRouter(tags=["mistral"])
_ENGINES = "sglang", "pipeline", "local", "remote"


def _file_id(asked: OcrRequest, request: Request) -> str | None:
    """The uploaded file that is meant, or None for a data URL."""
    if (document := asked.document).file_id or document.url[:5].lower() == "data:":
        return document.file_id
    own = re.escape(request.url.netloc)
    if found := re.fullmatch(rf"https?://{own}/v1/files/([\w-]+)/content", document.url):
        return found[1]
    raise invalid("Pagestream fetches no URL; send the file as a data URL, or to /v1/files")


def _decoded(url: str) -> bytes:
    head, _, data = url.partition(",")
    if not head.lower().endswith(";base64"):
        return unquote_to_bytes(data)
    try:
        # It may be wrapped in lines, percent-encoded, unpadded or in the alphabet for URLs.
        letters = b"".join(unquote_to_bytes(data).split()).rstrip(b"=")
        return base64.b64decode(letters + b"=" * (-len(letters) % 4), b"-_", validate=True)
    except ValueError:
        raise invalid("the data URL is not base64; encode the file's bytes again") from None


async def _from_url(url: str) -> AsyncIterator[bytes]:
    yield await asyncio.to_thread(_decoded, url)


async def _annotated(session: AsyncSession, asked: OcrRequest) -> DocumentFields | None:
    """Return the fields that are asked for, of all of a session as one document."""
    if not (format := asked.document_annotation_format):
        return None
    schema, instructions = format.json_schema.definition, asked.document_annotation_prompt
    found = [each async for each in session.fields("", schema=schema, instructions=instructions)]
    return found[0] if found else None


async def _answer(session: AsyncSession, asked: OcrRequest, size: int) -> OcrResponse:
    wanted, info = asked.numbers(), await session.status()
    # A session that was opened for this request has only the pages that it names.
    until = wanted[-1][-1] if wanted and wanted[-1][-1] < info.page_count else None
    pages: dict[int, Page] = {}
    async with aclosing(session.pages(until=until)) as results:
        async for page in results:
            if page.position and (not wanted or ranges.holds(wanted, page.input.index + 1)):
                pages[page.number] = page
    if wanted and len(pages) < ranges.count(wanted):
        raise invalid(f"the document has only {len(pages)} of these pages; they count from 0")
    converter = Converter(session, asked)
    found = await _annotated(session, asked)
    values = json.dumps(jsonable(found.values()), ensure_ascii=False) if found else None
    return OcrResponse(
        document_annotation=values,
        document_fields=found.fields if found else None,
        pages=[await converter.convert(page) for page in pages.values()],
        model=info.model,
        usage_info=Usage(pages_processed=len(pages), doc_size_bytes=size),
    )


async def _read(client: AsyncClient, asked: OcrRequest, request: Request) -> OcrResponse:
    file_id, language = _file_id(asked, request), gateway_of(request).language
    engine = asked.model if asked.model in _ENGINES else None
    parts: AsyncIterator[bytes] = _from_url(asked.document.url)
    if file_id:
        file = await files.described(stored := client.session(file_id))
        # An annotation is of the pages that are asked for, so those need a session of their own.
        if engine is None and not (asked.document_annotation_format and asked.numbers()):
            return await _answer(stored, asked, file.bytes)
        parts = stored.input(1)
    size = 0

    async def counted() -> AsyncIterator[bytes]:
        nonlocal size
        async for part in parts:
            size += len(part)
            yield part

    confidence = bool(asked.confidence_scores_granularity)
    opening = temporary_session(
        client, "ocr", ttl=BRIEFLY, engine=engine, confidence=confidence, language=language
    )
    async with opening as session:
        # With no page yet, this only checks the schema.
        await _annotated(session, asked)
        name = asked.document.document_name or "the document"
        await transfers.put(session, counted(), name=name, pages=asked.numbers())
        await session.finish()
        return await _answer(session, asked, size)


@router.post("/ocr")
async def ocr(request: Request, client: Client, asked: OcrRequest) -> OcrResponse:
    """Read a data URL, or a file that was sent to /v1/files. No other URL is fetched.

    A `model` that names an engine chooses it. Any other is read by the server's default.
    """
    return await while_connected(request, _read(client, asked, request))
