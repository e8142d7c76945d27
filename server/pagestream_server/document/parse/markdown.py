"""Parses the Markdown of any vision model into blocks, which have no boxes."""

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

from pagestream.v1.document_pb2 import Block
from pagestream_page.scripts import STROKE
from pagestream_server.document.blocks import Cell, Parsed, Parser, with_rows, with_text
from pagestream_server.document.parse import html_table
from pagestream_server.document.parse.unlimited_ocr import dollars
from pagestream_server.document.traced import ADDED, Traced

if TYPE_CHECKING:
    from markdown_it.tree import SyntaxTreeNode

_FENCED = re.compile(r"\s*```(?:markdown|md|html)?[ \t]*\n(.*?)(?:\n```\s*)?\Z", re.DOTALL)
# An empty line would end the HTML.
_GAP_IN_A_TABLE = re.compile(r"(?<=>)[ \t]*\n\s*\n\s*(?=</?t(?:r|d|h|head|body)\b|</table)")
# An image's description inside struck text may be struck already.
_UNSTRUCK = re.compile(f"[^\\s{STROKE}](?!{STROKE})")
# Text is looked for this far past what came before it, in characters.
_NEAR = 2000


def _depth(node: "SyntaxTreeNode | None") -> int:
    """Count the items of lists that a node lies in."""
    return (node.type == "list_item") + _depth(node.parent) if node else 0


class _Reader:
    def __init__(self, source: Traced) -> None:
        self._source, self._at = source, 0
        self._lines = [0, *(end.end() for end in re.finditer("\n", source.text))]

    def _traced(self, text: str) -> Traced:
        """The library does not say where text stood, but it gives it in order."""
        places = []
        for letter in text:
            at = self._source.text.find(letter, self._at, self._at + _NEAR)
            # An entity stands for a letter that is not there, and a space for any white space.
            is_there = at >= 0 and (at == self._at or letter.isalnum())
            places.append(self._source.places[at] if is_there else ADDED)
            self._at = at + 1 if is_there else self._at
        return Traced(text, places)

    def _skip_to(self, node: "SyntaxTreeNode") -> None:
        if node.map:
            self._at = self._lines[node.map[0]]

    def _inline(self, node: "SyntaxTreeNode") -> Traced:
        if node.type.endswith("break") or re.fullmatch(
            r"<br ?/?>", node.content if node.token else ""
        ):
            return Traced.added("\n" if node.type == "hardbreak" else " ")
        if node.type.startswith("math"):
            return self._traced(f"{node.markup}{node.content}{node.markup}")
        if node.token and not node.children:
            return self._traced(node.content)
        text = Traced.join(map(self._inline, node.children))
        return text.sub(_UNSTRUCK, lambda m: m[0] + STROKE) if node.type == "s" else text

    def _html(self, content: Traced) -> Iterator[Parsed]:
        for part in html_table.read(content) if html_table.has_cells(content.text) else [content]:
            if isinstance(part, Traced):
                yield from with_text(Block(label="text"), part)
            else:
                yield from with_rows(Block(label="table"), part)

    def blocks(self, node: "SyntaxTreeNode") -> Iterator[Parsed]:
        if node.type != "root":
            self._skip_to(node)
        if node.type == "heading":
            yield from with_text(Block(label="title", level=int(node.tag[1])), self._inline(node))
        elif node.type == "paragraph":
            item = node.parent
            is_item = item is not None and item.type == "list_item" and not node.previous_sibling
            number = (
                [Traced.added(item.info + item.markup)] if item and is_item and item.info else []
            )
            text = Traced.join([*number, self._inline(node)], " ")
            block = Block(label="list", level=_depth(node)) if is_item else Block(label="text")
            yield from with_text(block, text)
        elif node.type == "table":
            rows = (row for group in node.children for row in group.children)
            cells = [[Cell([self._inline(cell)]) for cell in row.children] for row in rows]
            yield from with_rows(Block(label="table"), cells)
        elif node.type == "math_block":
            parts = [Traced.added("$$"), self._traced(node.content.strip()), Traced.added("$$")]
            yield from with_text(Block(label="equation"), Traced.join(parts, " "))
        elif node.type == "html_block" or (
            node.type == "fence" and "<tr" in node.content and node.info == "html"
        ):
            yield from self._html(self._traced(node.content.rstrip()))
        elif node.type == "fence":
            if not re.fullmatch("[a-z+#]*", node.info):
                yield from with_text(Block(label="text"), self._traced(node.info))
            yield from with_text(Block(label="code"), self._traced(node.content.rstrip()))
        else:
            for child in node.children:
                yield from self.blocks(child)


class MarkdownParser(Parser):
    """Parses a page of Markdown, with tables in HTML or between pipes, once it has ended."""

    tags = re.compile("(?!)")

    def __init__(self) -> None:
        super().__init__()
        self._parts: list[Traced] = []

    def _tag(self, tag: Traced) -> None:
        self._text(tag)

    def _text(self, text: Traced) -> None:
        self._parts.append(text)

    def _begins_tag(self, text: str) -> bool:
        return html_table.begins_tag(text)

    def _end(self) -> None:
        # Only some engines write Markdown, and the others start sooner without its library.
        from pagestream_server.document.parse import markdown_syntax

        source = Traced.join(self._parts).clean()
        if (fenced := _FENCED.match(source.text)) and not fenced[1].count("```") % 2:
            source = source[slice(*fenced.span(1))]
        source = dollars(source).sub(_GAP_IN_A_TABLE, lambda _: "\n")
        self._ended += _Reader(source).blocks(markdown_syntax.tree(source.text))
