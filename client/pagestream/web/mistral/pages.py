"""Converts a page's result, with its figures, tables and margins apart as the request asks."""

import base64
import itertools
import statistics
from collections.abc import Iterator
from pathlib import PurePath
from typing import Any

from markdown_it import MarkdownIt

from pagestream import AsyncSession, Block, Box, Page
from pagestream.labels import FIGURES, MARGINS
from pagestream.web.mistral import schemas

_MARKDOWN = MarkdownIt("commonmark").enable("table")
# Any other label is text.
_TYPES = {
    **{name: name for name in ("title", "table", "list", "code", "equation", "aside_text")},
    **dict.fromkeys(("image_caption", "table_caption"), "caption"),
}


def _pieces(markdown: str) -> Iterator[tuple[str, str]]:
    """Each of the Markdown's own blocks, with its kind."""
    lines = markdown.split("\n")
    for token in _MARKDOWN.parse(markdown):
        if token.map and not token.level:
            yield token.type, "\n".join(lines[slice(*token.map)]).rstrip()


def _letters(text: str) -> str:
    return "".join(filter(str.isalnum, text))


def _corners(box: Box, page: Page) -> dict[str, Any]:
    pixels = (round(a * b) for a, b in zip(box, (page.width, page.height) * 2, strict=True))
    return dict(zip(schemas.Corners.model_fields, pixels, strict=True))


def _margin(block: Block) -> str | None:
    if block.label != "page_number":
        return block.label if block.label in MARGINS else None
    return "header" if block.box and block.box.top < 0.5 else "footer"


def _confidence(page: Page) -> dict[str, float] | None:
    if not (sure := [(b.confidence, len(b.text)) for b in page.blocks if b.confidence and b.text]):
        return None
    words = [word.confidence for block in page.blocks for word in block.doubtful]
    return {
        "average_page_confidence_score": statistics.fmean(*zip(*sure, strict=True)),
        "minimum_page_confidence_score": min([min(sure)[0], *words]),
    }


class Converter:
    """Converts the pages of one answer, whose figures and tables are numbered throughout."""

    def __init__(self, session: AsyncSession, asked: schemas.OcrRequest) -> None:
        self._session, self._asked = session, asked
        self._image_count, self._table_numbers = 0, itertools.count()

    def _image(self, page: Page, name: str, data: bytes) -> schemas.Image | None:
        """A figure's name has its box, in thousandths."""
        box = Box(*(int(edge) / 1000 for edge in PurePath(name).stem.split("_")[1:]))
        side = min((box.right - box.left) * page.width, (box.bottom - box.top) * page.height)
        if self._image_count == self._asked.image_limit or side < (self._asked.image_min_size or 0):
            return None
        kind = "png" if name.endswith(".png") else "jpeg"
        url = f"data:image/{kind};base64,{base64.b64encode(data).decode()}"
        self._image_count += 1
        return schemas.Image(
            id=f"img-{self._image_count - 1}.{kind}",
            image_base64=url if self._asked.include_image_base64 else None,
            **_corners(box, page),
        )

    async def _with_figures(self, page: Page) -> tuple[str, list[schemas.Image]]:
        if self._asked.image_limit == 0 or not any(b.label in FIGURES for b in page.blocks):
            fault = "is missing" if page.status == "failed" else "may be incomplete or wrong"
            note = f"\n\n<!-- page {page.position} {fault}: {page.reason} -->" * page.flagged
            return page.markdown + note, []
        alone = range(page.position, page.position + 1)
        parts = [part async for part in self._session.export_with_figures(pages=alone)]
        markdown, images = b"".join(p for p in parts if isinstance(p, bytes)).decode(), []
        for figure in (part for part in parts if not isinstance(part, bytes)):
            if image := self._image(page, figure.name, figure.data):
                images.append(image)
            link = f"![{image.id}]({image.id})" if image else ""
            markdown = markdown.replace(f"![](figures/{figure.name})", link)
        return markdown, images

    def _table(self, source: str) -> schemas.Table:
        number = next(self._table_numbers)
        if source.startswith("|") and self._asked.table_format == "markdown":
            return schemas.Table(id=f"tbl-{number}.md", content=source, format="markdown")
        return schemas.Table(
            id=f"tbl-{number}.html", content=_MARKDOWN.render(source), format="html"
        )

    def _blocks(self, page: Page, images: list[schemas.Image]) -> Iterator[schemas.OcrBlock]:
        for block in page.blocks:
            if not block.box:
                continue
            corners, sure = _corners(block.box, page), block.confidence
            made = schemas.OcrBlock(
                type=_margin(block) or _TYPES.get(block.label, "text"),
                content=block.text,
                **corners,
            )
            if sure is not None and self._asked.confidence_scores_granularity == "block":
                made.confidence_scores = {"average_content_confidence_score": sure}
            for image in images if block.label in FIGURES else ():
                if all(abs(getattr(image, name) - at) < 6 for name, at in corners.items()):
                    made.type, made.image_id = "image", image.id
            if made.image_id or made.content:
                yield made

    async def convert(self, page: Page) -> schemas.OcrPage:
        """Convert the next page. One that is flagged says so in a comment in its Markdown too."""
        asked, (markdown, images) = self._asked, await self._with_figures(page)
        margins = {
            side: [block.text for block in page.blocks if _margin(block) == side] if wanted else []
            for side, wanted in (("header", asked.extract_header), ("footer", asked.extract_footer))
        }
        apart, kept, tables = (
            [_letters(text) for text in itertools.chain(*margins.values())],
            [],
            [],
        )
        for kind, source in _pieces(markdown):
            if asked.table_format and (kind == "table_open" or source.startswith("<table>")):
                tables.append(table := self._table(source))
                kept.append(f"[{table.id}]({table.id})")
            elif kind == "paragraph_open" and _letters(source) in apart:
                apart.remove(_letters(source))
            else:
                kept.append(source)
        size = schemas.Dimensions(dpi=page.dpi, width=page.width, height=page.height)
        return schemas.OcrPage(
            index=page.input.index,
            markdown="\n\n".join(kept),
            images=images,
            tables=tables,
            header="\n".join(margins["header"]) or None,
            footer="\n".join(margins["footer"]) or None,
            dimensions=size if page.width else None,
            blocks=list(self._blocks(page, images)) if asked.include_blocks else None,
            confidence_scores=_confidence(page) if asked.confidence_scores_granularity else None,
            status=page.status,
            reason=page.reason,
            detail=page.detail,
        )
