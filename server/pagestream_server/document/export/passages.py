"""Writes a document as JSON Lines of passages, or of the chunks that are cut from them."""

import asyncio
from collections.abc import AsyncIterator, Iterable, Sequence
from dataclasses import replace
from itertools import accumulate

import orjson

from pagestream.chunks import Chunk, Chunker, Passage, Span
from pagestream.results import Box
from pagestream.results_json import jsonable
from pagestream.v1 import document_pb2 as pb
from pagestream_server.document.export import markdown
from pagestream_server.document.export.source import Document
from pagestream_server.document.export.whole_blocks import WholeBlock, whole_blocks
from pagestream_server.document.stitch import tables
from pagestream_server.document.stitch.stitcher import Missing, More


def _passage(whole: WholeBlock, texts: Sequence[str]) -> Passage:
    """Join the Markdown of each of a block's parts, and note where each is printed."""
    starts = accumulate(map(len, texts), initial=0)
    boxes = [part.box if part.HasField("box") else None for part in whole.parts] or [None]
    spans = [
        Span(start, page.position, box and _as_tuple(box), page.is_flagged)
        for start, page, box in zip(starts, whole.pages, boxes, strict=False)
    ]
    return Passage(text="".join(texts).rstrip("\n"), spans=spans, document=whole.pages[0].document)


def _as_tuple(box: pb.Box) -> Box:
    return Box(box.left, box.top, box.right, box.bottom)


def _grid(rows: Sequence[pb.TableRow]) -> tables.Grid:
    return tables.grid(rows) or [[cell.text for cell in row.cells] for row in rows]


def _table(whole: WholeBlock) -> Passage:
    """Merged cells are laid out flat, since a cut between two rows would break them."""
    first, *others = (_grid(part.rows) for part in whole.parts)
    summary = tables.Table.of(whole.parts[0])
    depth = len(summary.header) if summary else 0
    width = summary.columns if summary else 0
    # Repeating a row of data would count it twice, so a table with no header gets an empty one.
    top, *lower = first[:depth] or [[""] * max(map(len, first))]
    opening = markdown.pipe_header(top, len(top)) + markdown.pipe_rows(lower, width)
    passage = _passage(whole, [markdown.pipe_rows(g, width) for g in (first[depth:], *others)])
    return replace(passage, opening=opening if passage.text else opening.rstrip())


class _Converter:
    """Converts whole blocks to passages, in order, since an item's depth depends on the others."""

    def __init__(self) -> None:
        self._writer = markdown.Writer()

    def convert(self, blocks: Iterable[WholeBlock]) -> list[Passage]:
        passages = filter(None, map(self._convert, blocks))
        return [passage for passage in passages if passage.markdown]

    def _convert(self, whole: WholeBlock) -> Passage | None:
        first = whole.first
        if isinstance(first, Missing):
            # A page that has some text is flagged in the spans of that text.
            return _passage(whole, self._texts(whole)) if first.wholly else None
        block = first.block
        if any(row.cells for row in block.rows):
            self._writer = markdown.Writer()
            return _table(whole)
        passage = _passage(whole, self._texts(whole))
        if block.label == "title" and block.text.strip():
            return replace(passage, level=block.level or 2, title=" ".join(block.text.split()))
        if block.label == "code" and passage.text:
            fence = passage.text.partition("\n")[0]
            code = passage.text[len(fence) + 1 : -len(fence) - 1]
            return replace(passage, text=code, opening=f"{fence}\n", closing=f"\n{fence}")
        return passage

    def _texts(self, whole: WholeBlock) -> list[str]:
        texts = [self._writer.write([whole.first]).lstrip("\n")]
        for piece in whole.rest:
            if isinstance(piece, More):
                texts.append("")
            texts[-1] += self._writer.write([piece])
        return texts


async def _passages(document: Document) -> AsyncIterator[list[Passage]]:
    converter = _Converter()
    async for blocks in whole_blocks(document):
        yield await asyncio.to_thread(converter.convert, blocks)


def _lines(items: Iterable[Passage | Chunk]) -> bytes:
    # The boxes within a span are named tuples, which orjson refuses.
    return b"".join(orjson.dumps(jsonable(item), default=tuple) + b"\n" for item in items)


async def write_passages(document: Document) -> AsyncIterator[bytes]:
    """Yield a line of JSON for each passage."""
    async for passages in _passages(document):
        if passages:
            yield await asyncio.to_thread(_lines, passages)


async def write_chunks(document: Document) -> AsyncIterator[bytes]:
    """Yield a line of JSON for each chunk."""
    chunker = Chunker(document.max_chars)

    def cut(passages: list[Passage]) -> bytes:
        return _lines(chunk for passage in passages for chunk in chunker.add(passage))

    async for passages in _passages(document):
        if lines := await asyncio.to_thread(cut, passages):
            yield lines
    yield _lines(chunker.close())
