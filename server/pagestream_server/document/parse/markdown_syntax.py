"""Sets the Markdown library up for a model's reading of a page, so that it loses no text."""

import re

from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock, paragraph
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token
from markdown_it.tree import SyntaxTreeNode
from mdit_py_plugins.dollarmath import dollarmath_plugin

_BLANK = re.compile("_{3,}")
# The library drops whatever lies 20 levels deep, and a list takes two at once.
_DEEPEST = 18


def _plain_paragraph(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    """Take as text what is nested too deeply, and a line to write on, which is no divider."""
    is_blank = _BLANK.match(state.src, state.bMarks[start] + state.tShift[start])
    return bool(state.level >= _DEEPEST or is_blank) and paragraph(state, start, end, silent)


def _blank(state: StateInline, silent: bool) -> bool:
    """Take a line to write on as text, since it is no emphasis."""
    if blank := _BLANK.match(state.src, state.pos, state.posMax):
        state.pending += "" if silent else blank[0]
        state.pos = blank.end()
    return bool(blank)


# A model's indents mean nothing, and a page's `[1]: ...` or `[1](a)` is text.
_PARSER = (
    MarkdownIt("commonmark", {"html": True})
    .enable(["table", "strikethrough"])
    .disable(["code", "reference", "link", "autolink"])
    .use(dollarmath_plugin, allow_labels=False, allow_digits=False, double_inline=True)
)
_PARSER.block.ruler.after("table", "plain_paragraph", _plain_paragraph)
_PARSER.inline.ruler.before("emphasis", "blank", _blank)


def _unnested(tokens: list[Token]) -> list[Token]:
    """Drop emphasis, and strokes within strokes. A row of marks would nest them without limit."""
    kept, strokes = [], 0
    for token in tokens:
        strokes += token.type == "s_open"
        if token.tag not in ("em", "strong") and (token.tag != "s" or strokes == 1):
            token.children = token.children and _unnested(token.children)
            kept.append(token)
        strokes -= token.type == "s_close"
    return kept


def tree(text: str) -> SyntaxTreeNode:
    """Parse a page, and return the root of its blocks."""
    return SyntaxTreeNode(_unnested(_PARSER.parse(text)))
