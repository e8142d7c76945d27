"""Works out a session's parts and their names, from its pages."""

import hashlib
import json
from contextlib import aclosing

from pagestream import convert, names, ranges
from pagestream.v1.document_pb2 import Document, Split
from pagestream.v1.session_pb2 import Session
from pagestream_server.sessions.order import PageOrder
from pagestream_server.store.records import PartRecord, SessionRecord
from pagestream_server.streams.fields import Extractor
from pagestream_server.streams.readers import Readers


async def documents_of(readers: Readers, session: SessionRecord) -> list[Document]:
    """Split the pages of a session that have been read, as the session says."""
    async with aclosing(readers.documents(session, Split(**session.split), False)) as found:
        return [document async for document in found]


def pages_of(order: PageOrder, document: Document) -> list[range]:
    """Return the numbers of a document's pages."""
    return ranges.part(order.pages, document.first_page - 1, document.last_page)


def _stem_source(session: SessionRecord, document: Document, pages: list[range]) -> str:
    """Digest all that a part's name is made from."""
    fields = [held for page, held in session.fields.items() if ranges.holds(pages, int(page))]
    source = json.dumps([document.version, document.given_title, fields])
    return hashlib.sha256(source.encode()).hexdigest()[:16]


async def _stem(extractor: Extractor, session: SessionRecord, document: Document) -> str:
    found = convert.to_fields(await extractor.built_in(session, document))
    info = convert.to_session(Session(labels=session.labels))
    return names.Template(None).path(info, found).name


async def _mark_shared_files(
    readers: Readers, session: SessionRecord, parts: list[PartRecord]
) -> None:
    every_page = ranges.span(1, max(session.page_count, 1))
    scans = await readers.database.read(lambda tx: tx.scans(session.key, every_page))
    part_of = {number: part for part in parts for run in part.pages for number in run}
    for scan in scans:
        users = {part.number: part for page in scan.pages if (part := part_of.get(page))}
        if len(users) > 1:
            for part in users.values():
                part.shares_file = True


async def parts_of(
    readers: Readers, extractor: Extractor, session: SessionRecord
) -> list[PartRecord]:
    """Describe each of a session's documents. Only a new or changed one is searched for fields."""
    stored = await readers.database.read(lambda tx: tx.parts.of(session.key))
    known_stems = {part.stem_source: part.stem for part in stored}
    documents, order = await documents_of(readers, session), PageOrder.of(session)
    parts = []
    for document in documents:
        pages = pages_of(order, document)
        source = _stem_source(session, document, pages)
        stem = known_stems.get(source) or await _stem(extractor, session, document)
        parts.append(
            PartRecord(
                session=session.key,
                number=document.number,
                runs=[[run[0], run[-1]] for run in pages],
                first_position=document.first_page,
                last_position=document.last_page,
                pages_flagged=document.pages_flagged,
                version=document.version,
                shares_file=False,
                file_name=document.input.name,
                title=document.given_title,
                stem=stem,
                stem_source=source,
                unique_stem=stem,
            )
        )
    for part, stem in zip(parts, names.distinct(part.stem for part in parts), strict=True):
        part.unique_stem = stem
    await _mark_shared_files(readers, session, parts)
    return parts
