"""Defines the tools that an agent is offered. Their docstrings are what the agent is told."""

import asyncio
import io
import json
import math
from collections.abc import AsyncGenerator, AsyncIterator, Sequence
from contextlib import aclosing, asynccontextmanager
from typing import Annotated, Any

from mcp.server.mcpserver import Image
from PIL import Image as Pillow
from pydantic import Field

from pagestream import ranges
from pagestream.aio import AsyncClient
from pagestream.chunks import Passage
from pagestream.errors import InputError
from pagestream.fields import DateOrder
from pagestream.integrations.mcp.folders import Folders
from pagestream.integrations.mcp.paging import paged
from pagestream.integrations.mcp.readings import SESSION_PREFIX, Reading, Readings
from pagestream.results_json import jsonable
from pagestream.sources import as_text
from pagestream.support import page_lists

# With this before it, a path names a session of the library.
_LIBRARY = "library:"
# Models scale a larger image down to about this.
_IMAGE_EDGE = 1568
# The most that the server draws. A region is cut out of that.
_REGION_EDGE = 2400
_JPEG_QUALITY = 85

Path = Annotated[str, Field(description="A PDF or an image, as list_files or search names it.")]
PageList = Annotated[str | int, Field(description='As in "3" or "1-5,8,11-". By default, all.')]
Offset = Annotated[int, Field(ge=0, description="Where to go on, as the last answer said.")]
Share = Annotated[float, Field(ge=0, le=1)]
Region = Annotated[
    list[Share] | None,
    Field(min_length=4, max_length=4, description="[left, top, right, bottom], from 0 to 1."),
]


def _parsed(pages: str | int) -> list[range]:
    try:
        return page_lists.parse(str(pages)) if pages != "" else []
    except ValueError as error:
        raise InputError(str(error)) from None


def _cropped(data: bytes, region: Sequence[float]) -> Image:
    left, top, right, bottom = region
    with Pillow.open(io.BytesIO(data)) as page:
        width, height = page.size
        far = math.ceil(right * width), math.ceil(bottom * height)
        image = page.crop((int(left * width), int(top * height), *far)).convert("RGB")
    image.thumbnail((_IMAGE_EDGE, _IMAGE_EDGE))
    image.save(file := io.BytesIO(), "JPEG", quality=_JPEG_QUALITY)
    return Image(data=file.getvalue(), format="jpeg")


class Tools:
    """Reads for an agent. Nothing here changes or deletes what was there before."""

    def __init__(self, client: AsyncClient, folders: Folders, opens_library: bool) -> None:
        self._client, self._folders, self._opens_library = client, folders, opens_library
        self.readings = Readings(client, folders)

    @asynccontextmanager
    async def _reading(self, path: str, pages: Sequence[range]) -> AsyncIterator[Reading]:
        if not path.startswith(_LIBRARY):
            async with self.readings.of(path, pages) as reading:
                yield reading
            return
        session = self._client.session(path.removeprefix(_LIBRARY))
        if not self._opens_library or session.id.startswith(SESSION_PREFIX):
            raise InputError(
                "the library may be searched, but not opened; for that, its owner must start "
                "`pagestream mcp` with --open-library"
            )
        count = ranges.count((await session.status()).order)
        if pages and pages[-1].start > count:
            raise InputError(f"{path} has only {count} pages; ask for those")
        yield Reading(session, path, count)

    async def _passages(
        self, path: str, reading: Reading, pages: Sequence[range]
    ) -> AsyncGenerator[Passage, None]:
        is_stored = path.startswith(_LIBRARY)
        # A session of the library may stay open, so it is taken as it is and not followed.
        for run in pages if is_stored and pages else [None]:
            stream = reading.session.passages(pages=run, follow=not is_stored, partial=is_stored)
            async with aclosing(stream) as passages:
                async for passage in passages:
                    yield passage

    async def list_files(self, folder: str = "", offset: Offset = 0) -> str:
        """List the PDFs and images that may be read, in all the folders or below one."""

        async def lines() -> AsyncGenerator[str, None]:
            paths = self._folders.documents(folder)
            while path := await asyncio.to_thread(next, paths, None):
                yield f"{as_text(path)}\n"

        return await paged(lines(), offset, "There is no PDF or image.")

    async def read(self, path: Path, pages: PageList = "", offset: Offset = 0) -> str:
        """Read a PDF, a scan or a photo as Markdown, with its tables and its page numbers.

        For a long document, get its outline first, and then read only the pages that you need.
        """
        wanted = _parsed(pages)

        async def texts(reading: Reading) -> AsyncGenerator[str, None]:
            shown = None
            async with aclosing(self._passages(path, reading, wanted)) as passages:
                async for passage in passages:
                    numbers = sorted({reading.number(span.page) for span in passage.spans})
                    place = page_lists.named(ranges.from_numbers(numbers))
                    place += "" if wanted else f" of {reading.page_count}"
                    if any(span.flagged for span in passage.spans):
                        place += ", flagged: the text may be incomplete or wrong"
                    mark, shown = "" if place == shown else f"<!-- {place} -->\n\n", place
                    yield f"{mark}{passage.markdown}\n\n"

        async with self._reading(path, wanted) as reading:
            return await paged(texts(reading), offset, "These pages have no text.")

    async def outline(self, path: Path, offset: Offset = 0) -> str:
        """List a document's headings, indented by level, each with its page."""

        async def lines(reading: Reading) -> AsyncGenerator[str, None]:
            yield f"Pages: {reading.page_count}\n"
            async with aclosing(self._passages(path, reading, ())) as passages:
                async for passage in passages:
                    if passage.level:
                        indent = "  " * (passage.level - 1)
                        yield f"{indent}- {passage.title} (page {passage.spans[0].page})\n"

        async with self._reading(path, ()) as reading:
            return await paged(lines(reading), offset, "")

    async def search(self, words: str, offset: Offset = 0) -> str:
        """Find the pages that have all the words, in the user's library of scanned documents.

        Of the files in the folders, only those that you have lately read whole are searched.
        """

        async def lines() -> AsyncGenerator[str, None]:
            async with aclosing(self._client.search(words)) as hits:
                async for hit in hits:
                    path: str | None = _LIBRARY + hit.session
                    if hit.session.startswith(SESSION_PREFIX):
                        # Another agent's files may lie in other folders.
                        path = self.readings.name_of(hit.session)
                    if path:
                        found = {"path": as_text(path), "page": hit.position, "title": hit.title}
                        yield json.dumps(found | {"text": hit.snippet}, ensure_ascii=False) + "\n"

        return await paged(lines(), offset, "No page has all those words.")

    async def view(
        self, path: Path, page: Annotated[int, Field(ge=1)] = 1, region: Region = None
    ) -> Image:
        """Show a page upright, or a region of it in more detail, such as a figure or a field."""
        if region and not (region[0] < region[2] and region[1] < region[3]):
            raise InputError("the region is empty; give it as [left, top, right, bottom]")
        async with self._reading(path, _parsed(page)) as reading:
            if path.startswith(_LIBRARY):
                order = (await reading.session.status()).order
                number = ranges.part(order, page - 1, page)[0].start
            else:
                # The page is upright only once it has been read.
                [number] = {result.number async for result in reading.session.pages()}
            drawn = await reading.session.image(number, _REGION_EDGE if region else _IMAGE_EDGE)
        if region:
            return await asyncio.to_thread(_cropped, drawn.data, region)
        return Image(data=drawn.data, format=drawn.media_type.removeprefix("image/"))

    async def extract_fields(
        self,
        path: Path,
        json_schema: Annotated[
            dict[str, Any] | None,
            Field(description="Of other fields, for a server that has a text model."),
        ] = None,
        date_order: DateOrder | None = None,
        offset: Offset = 0,
    ) -> str:
        """Find an invoice's or receipt's vendor, date, number, total, currency, tax and items.

        Each value has its page and its box. Look at one that is doubtful with `view`.
        """

        async def texts(reading: Reading) -> AsyncGenerator[str, None]:
            stream = reading.session.fields(schema=json_schema, date_order=date_order)
            async with aclosing(stream) as documents:
                async for found in documents:
                    fields = jsonable(found.fields)
                    for field in fields.values():
                        del field["parts"], field["type"]
                    answer = {"pages": found.document.pages, "fields": fields}
                    answer |= {"checks": found.checks, "notes": found.notes}
                    yield json.dumps(jsonable(answer), ensure_ascii=False) + "\n"

        async with self._reading(path, ()) as reading:
            return await paged(texts(reading), offset, "The document has no pages.")
