"""Writes a document in each export format, a page at a time so that its length costs no memory."""

import asyncio
import itertools
import pkgutil
import tarfile
from collections.abc import AsyncIterator, Callable, Mapping
from functools import partial
from urllib.parse import quote

import orjson

from pagestream.convert import to_page
from pagestream.results_json import jsonable
from pagestream.v1 import document_pb2 as pb
from pagestream.v1 import service_pb2
from pagestream_server.document.export import markdown
from pagestream_server.document.export.settled import settled_pages
from pagestream_server.document.export.source import Document, file_parts
from pagestream_server.document.stitch.stitcher import Stitcher


def _page_json(page: pb.Page) -> bytes:
    fields = jsonable(to_page(page))
    # An export is no event, and does not load the lines.
    del fields["event_id"], fields["lines"]
    return orjson.dumps(fields)


class _Stitched:
    """The Markdown that each further page settles."""

    def __init__(self, document: Document) -> None:
        self._stitcher, self._writer = (
            Stitcher(document.omit_margins, document.starts),
            markdown.Writer(),
        )

    async def add(self, page: pb.Page, links: Mapping[int, str] | None = None) -> bytes:
        text = await asyncio.to_thread(lambda: self._writer.write(self._stitcher.add(page, links)))
        return text.encode()

    async def close(self) -> bytes:
        return (await asyncio.to_thread(self._writer.write, self._stitcher.close())).encode()


async def _markdown(document: Document) -> AsyncIterator[bytes]:
    stitched = _Stitched(document)
    async for page in settled_pages(document):
        if part := await stitched.add(page):
            yield part
    if part := await stitched.close():
        yield part


def _member(name: str, data: bytes) -> bytes:
    """With no owner and no time, so that the same pages give the same bytes."""
    info = tarfile.TarInfo(name)
    info.size = len(data)
    return info.tobuf() + data + bytes(-len(data) % tarfile.BLOCKSIZE)


async def _markdown_tar(document: Document) -> AsyncIterator[bytes]:
    from pagestream_server.document.export import figures

    # With `:` escaped, the folder cannot be taken for an address.
    folder = quote(document.figure_folder.rstrip("/"))
    names = (f"document.md.{number}" for number in itertools.count())
    stitched = _Stitched(document)
    async for page in settled_pages(document):
        links = {}
        if figures.wanted(page) and (picture := await document.picture(page, figures.EDGE)):
            for figure in await asyncio.to_thread(figures.cut, page, picture):
                links[figure.block] = f"{folder}/{figure.name}"
                yield _member(f"figures/{figure.name}", figure.data)
        if part := await stitched.add(page, links):
            yield _member(next(names), part)
    # Even if it is empty, so that there is always a document.
    yield _member(next(names), await stitched.close()) + bytes(2 * tarfile.BLOCKSIZE)


async def _text(document: Document) -> AsyncIterator[bytes]:
    gap = ""
    async for page in document.pages():
        yield (gap + "".join(f"{block.text}\n" for block in page.blocks if block.text)).encode()
        gap = "\f"


async def _jsonl(document: Document) -> AsyncIterator[bytes]:
    async for page in settled_pages(document):
        yield await asyncio.to_thread(_page_json, page) + b"\n"


async def _json(document: Document) -> AsyncIterator[bytes]:
    head = orjson.dumps({"session": document.session, "model": document.model})
    yield head[:-1] + b',"pages":['
    gap = b""
    async for page in settled_pages(document):
        yield gap + await asyncio.to_thread(_page_json, page)
        gap = b","
    yield b'],"markdown":"'
    async for part in _markdown(document):
        yield orjson.dumps(part.decode())[1:-1]
    yield b'","state":' + orjson.dumps(document.state) + b"}\n"


async def _pdf(document: Document, for_archive: bool = False) -> AsyncIterator[bytes]:
    async for part in file_parts(await document.bound(for_archive)):
        yield part


def _on_first_use(name: str) -> Callable[[Document], AsyncIterator[bytes]]:
    """Return a writer by `module:name`, without importing libraries that would slow the start."""
    return lambda document: pkgutil.resolve_name(f"{__package__}.{name}")(document)


WRITERS: dict[int, Callable[[Document], AsyncIterator[bytes]]] = {
    service_pb2.EXPORT_FORMAT_UNSPECIFIED: _markdown,
    service_pb2.EXPORT_FORMAT_MARKDOWN: _markdown,
    service_pb2.EXPORT_FORMAT_TEXT: _text,
    service_pb2.EXPORT_FORMAT_JSON: _json,
    service_pb2.EXPORT_FORMAT_JSONL: _jsonl,
    service_pb2.EXPORT_FORMAT_HTML: _on_first_use("html:write"),
    service_pb2.EXPORT_FORMAT_PDF: _pdf,
    service_pb2.EXPORT_FORMAT_PDFA: partial(_pdf, for_archive=True),
    service_pb2.EXPORT_FORMAT_XLSX: _on_first_use("spreadsheets:write_xlsx"),
    service_pb2.EXPORT_FORMAT_CSV: _on_first_use("spreadsheets:write_csv"),
    service_pb2.EXPORT_FORMAT_MARKDOWN_TAR: _markdown_tar,
    service_pb2.EXPORT_FORMAT_HOCR: _on_first_use("hocr:write"),
    service_pb2.EXPORT_FORMAT_ALTO: _on_first_use("alto:write"),
    service_pb2.EXPORT_FORMAT_DOCX: _on_first_use("docx.writer:write"),
    service_pb2.EXPORT_FORMAT_CHUNKS: _on_first_use("passages:write_chunks"),
    service_pb2.EXPORT_FORMAT_PASSAGES: _on_first_use("passages:write_passages"),
}
