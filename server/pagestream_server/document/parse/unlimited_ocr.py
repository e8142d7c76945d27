"""Parses the grammars of the two Unlimited-OCR models, which differ in little but their tags.

    <BLOCK>label<LEVELn>[x1, y1, x2, y2]<FORK>content
    <|det|>label [x1, y1, x2, y2]<|/det|>content

What stands before the content is the block's head. Any part of it may be missing.
"""

import re
from typing import ClassVar

from pagestream.labels import FIGURES, MARGINS
from pagestream.v1.document_pb2 import Block
from pagestream_server.document.blocks import Parsed, Parser, box, with_rows, with_text
from pagestream_server.document.parse import html_table
from pagestream_server.document.traced import Traced

_SCALE = 999
_END = "<\uff5cend\u2581of\u2581sentence\uff5c>"
# Labels are an open set, but where the tags are damaged any other word is the page's own.
_LABELS = FIGURES | MARGINS | {"text", "title", "list", "table", "equation", "algorithm", "code"}
_LABELS |= {"page_footnote", "ref_text", "aside_text", "image_caption", "image_footnote"}
_KNOWN = rf"(?:cross_|append_)?(?:{'|'.join(sorted(_LABELS, reverse=True))})"
_ANY = r"[a-z][a-z0-9_-]{0,39}+"
_LEVEL = r"(?:\s{0,8}+<LEVEL ?(?P<%s>[0-9]{1,2})>)?"
_BOX = r"\s{0,8}+\[{1,2}+(?P<box>[-+.\d\s,\uff0c]{0,120}+)(?:\]{1,2}+|\Z)"
_PLACE = f"{_LEVEL % 'level'}(?:{_BOX})?{_LEVEL % 'late_level'}"
_HEAD = re.compile(rf"\s{{0,8}}+(?P<label>{_ANY})?{_PLACE}", re.IGNORECASE)
# A head that has lost its opening tag, at the end of the block before.
_STRAY_HEAD = re.compile(
    rf"(?P<merge><MERGE>\s?)?(?:<BLOCK>)?"
    rf"(?P<label>(?<![a-z_]){_KNOWN}|(?:^|(?<=>)){_ANY}(?= ?[\[<]))?{_PLACE}\s{{0,8}}+\Z",
    re.IGNORECASE | re.MULTILINE,
)
_LONGEST_HEAD = 256
_NUMBER = re.compile(r"-?\d+(?:\.\d+)?")
_FENCE = re.compile(r"\s*+```[a-z]{0,12}+[ \r]*+(?:\n|\Z)", re.IGNORECASE)
# `\\` is matched so that LaTeX's `\\[2pt]` is passed over.
_DELIMITER = re.compile(r"\\[\\()\[\]]")


def dollars(content: Traced) -> Traced:
    r"""Rewrite maths between `\(` and `\)`, or `\[` and `\]`, as the other grammars write it."""
    new: dict[int, str] = {}
    opened = None
    for mark in _DELIMITER.finditer(content.text):
        if mark[0] in (r"\(", r"\["):
            opened = mark
        elif opened and opened[0] + mark[0] in (r"\(\)", r"\[\]"):
            new[opened.start()] = new[mark.start()] = "$" if mark[0] == r"\)" else "$$"
            opened = None
    return content.sub(_DELIMITER, lambda mark: new.get(mark.start(), mark[0]))


def _has_box(head: re.Match[str]) -> bool:
    return len(_NUMBER.findall(head["box"] or "")) >= 4


def _from_head(head: re.Match[str], merged: bool) -> Block:
    label = (head["label"] or "").lower()
    return Block(
        label=label.removeprefix("cross_").removeprefix("append_"),
        continues=label.startswith("cross_"),
        continuation=merged or label.startswith("append_"),
        level=int(head["level"] or head["late_level"] or 0),
        box=box([float(number) for number in _NUMBER.findall(head["box"] or "")], _SCALE),
    )


class V2Parser(Parser):
    """Parses the output of Unlimited-OCR-2, whose heads stand between `<BLOCK>` and `<FORK>`."""

    # The tags before and after a head, and then the others.
    _names: ClassVar[tuple[str, ...]] = ("<BLOCK>", "<FORK>", "<MERGE>", "<PAGE>", _END)
    tags = re.compile("|".join(_names), re.IGNORECASE | re.ASCII)

    def __init__(self) -> None:
        super().__init__()
        self._parts: list[Traced] = []
        # The end of their text, which is all that a tag needs to see.
        self._tail = ""
        self._head: Block | None = None
        self._opened = self._merged = False
        self._first = True

    def _text(self, text: Traced) -> None:
        self._parts.append(text)
        self._tail = (self._tail + text.text)[-_LONGEST_HEAD:]

    def _tag(self, tag: Traced) -> None:
        name = next(name for name in self._names if name.lower() == tag.text.lower())
        if name == self._names[1]:
            self._fork(tag, exact=tag.text == name)
        elif tag.text != name and self._tail[-1:] not in ("", "\n"):
            # In the middle of a line, `<page>` is likelier to be printed than miswritten.
            self._text(tag)
        else:
            merged = self._merged and self._head is None and not self._tail.strip()
            self._finish(self._content(), last=name in ("<PAGE>", _END))
            self._opened = name in (self._names[0], "<MERGE>")
            self._merged = name == "<MERGE>" or (merged and self._opened)

    def _fork(self, tag: Traced, exact: bool) -> None:
        if self._opened and self._head is None and len(self._tail) < _LONGEST_HEAD:
            head = _HEAD.fullmatch(self._tail.rstrip())
            if head:
                self._content()
                self._head = _from_head(head, self._merged)
                return
        head = _STRAY_HEAD.search(self._tail)
        assert head is not None
        if not exact and not _has_box(head):
            self._text(tag)
            return
        content = self._content()
        before = content[: len(content.text) - len(head[0])]
        merged = bool(head["merge"]) or (self._merged and not (self._head or before.text.strip()))
        self._finish(before)
        self._head = _from_head(head, merged)

    def _end(self) -> None:
        self._finish(self._content(), last=True)

    def _begins_tag(self, text: str) -> bool:
        tags = (*self._names, "<LEVEL")
        in_table = self._head is not None and self._head.label == "table"
        return any(tag.startswith(text.rstrip("0123456789")) for tag in tags) or (
            in_table and html_table.begins_tag(text)
        )

    def _content(self) -> Traced:
        content, self._parts, self._tail = Traced.join(self._parts), [], ""
        return content

    def _finish(self, content: Traced, last: bool = False) -> None:
        if self._first and not self._opened and (fence := _FENCE.match(content.text)):
            content = content[fence.end() :]
        if last and content.text.count("```") % 2 and content.text.rstrip().endswith("```"):
            content = content[: content.text.rindex("```")]
        block = self._head
        if block is None:
            block, content = self._unforked(content)
        self._ended += self._blocks(block, content)
        self._head = None
        self._opened = self._merged = self._first = False

    def _unforked(self, content: Traced) -> tuple[Block, Traced]:
        """With no tag to end it, a head must look like one."""
        head = _HEAD.match(content.text)
        assert head is not None
        known = re.fullmatch(_KNOWN, (head["label"] or "").lower())
        if self._opened:
            ends_line = content.text[head.end() : head.end() + 1] in ("", "\n")
            is_head = _has_box(head) or head["level"] or (known and ends_line)
        else:
            is_head = known and _has_box(head)
        if is_head:
            return _from_head(head, self._merged), content[head.end() :]
        return Block(continuation=self._merged), content

    def _blocks(self, block: Block, content: Traced) -> list[Parsed]:
        if not block.label:
            block.label = "table" if content.text.lstrip().startswith("<table>") else "text"
        if block.label not in ("table", "chart") or not html_table.has_cells(content.text):
            return with_text(block, content)
        parsed: list[Parsed] = []
        for part in html_table.read(content):
            if isinstance(part, Traced):
                parsed += with_text(Block(label="text"), part)
            else:
                parsed += with_rows(block, part)
                block = Block(label="table")
        return parsed


class V1Parser(V2Parser):
    """Parses the output of Unlimited-OCR, and puts its maths between dollars."""

    _names = ("<|det|>", "<|/det|>", "<PAGE>", _END)
    tags = re.compile("|".join(map(re.escape, _names)), re.IGNORECASE | re.ASCII)

    def _blocks(self, block: Block, content: Traced) -> list[Parsed]:
        return super()._blocks(block, content if block.label == "code" else dollars(content))
