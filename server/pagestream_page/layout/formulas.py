"""Tells displayed formulas from prose, and decides whether a formula's text can be given.

A formula with parts above each other has no order of reading, so it is kept as a picture.
"""

import re
import unicodedata
from collections.abc import Iterator
from itertools import combinations, groupby
from statistics import fmean
from typing import NamedTuple

from pagestream.v1.document_pb2 import Block
from pagestream_page.geometry import Line, Rect, Region, Word
from pagestream_page.layout.lines import (
    bounds,
    flatten,
    font_size,
    group_lines,
    group_rows,
    group_runs,
    text_of,
)
from pagestream_page.layout.regions import region_of, share_a_column

_MATHS = re.compile(r"[=<>\u2200-\u22ff]")
_RELATION = re.compile(r"[=<>\u2190-\u21ff\u2208\u223c-\u228b]|^[-+\u2212\xd7]")
# Sums, products, roots and integrals, and the glyphs of large brackets, which have no name.
_LARGE_SIGN = re.compile(r"[\u220f-\u2211\u221a\u222b-\u2233\u22c0-\u22c3\u239b-\u23b3\ufffd]")
_EQUATION_NUMBER = re.compile(r"\((?:[A-Z]\.?)?\d+(?:\.\d+)*[a-z]?\)")
_FUNCTION = re.compile(
    r"(?:arc)?(?:sin|cos|tan|cot|sec)h?|ln|log|exp|lim(?:sup|inf)?|sup|inf|(?:arg)?(?:max|min)|arg"
    r"|mod|det|dim|deg|ker|gcd"
)
_NAME = re.compile(r"[^\W\d_]{3}")
_SHORT_WORD = re.compile(r"if|in|is|of|on|or|so|to|we|as|be|by|and|for|all|the|let|are|not|has|odd")
# A recogniser has little confidence in what it makes of a formula, and much in a plain equation.
_GARBLED_CONFIDENCE = 0.6
_PLAIN_CONFIDENCE = 0.85
# The layout model takes some small tables for formulas, but a formula has few whole words.
_WHOLE_WORD_LETTERS = 4
_MAX_FORMULA_WORDS = 2
# Two rows that begin with names may be a definition and its condition. So many are a list.
_FEWEST_LISTED = 3
# A formula among prose is indented further than a paragraph's first line.
_DISPLAY_INDENT_EMS = 2.5
# The parts of one formula are nearer to each other than this.
_PART_GAP_EMS = 0.4
# An index or a limit is smaller than this beside the formula's other letters.
_SCRIPT_SIZE_RATIO = 0.85


def has_maths(words: list[Word]) -> bool:
    """Return whether any of these words has a sign that only mathematics uses."""
    return bool(_MATHS.search(text_of(words)))


def may_be_formula(row: Line) -> bool:
    """Return whether a row that is set off from the text looks like mathematics."""
    is_garbled = fmean(word.confidence for word in row) < _GARBLED_CONFIDENCE
    return is_garbled or has_maths(row)


def _is_garbled(words: list[Word]) -> bool:
    """Return whether a formula is more than the one plain line that a recogniser can read."""
    whole_words = sum(w.text.isalpha() and len(w.text) >= _WHOLE_WORD_LETTERS for w in words)
    is_unsure = min(word.confidence for word in words) < _PLAIN_CONFIDENCE
    return whole_words <= _MAX_FORMULA_WORDS and (is_unsure or len(group_rows(words)) > 1)


def block_of(words: list[Word]) -> Block:
    """Return the block for a region that was taken for a formula. A garbled one has no text."""
    is_exact = all(word.is_exact for word in words)
    if not is_exact and _is_garbled(words):
        return Block(label="formula")
    text = "\n".join(map(text_of, group_rows(words)))
    return Block(label="formula" if is_exact else "text", text=text)


def _is_whole_word(word: Word) -> bool:
    """Return whether a word is one of a language, and not a product of variables or a function."""
    printed = unicodedata.normalize("NFKC", word.text).strip("(),.:;\"'\u201c\u201d")
    letters = printed.lower()
    if not letters.replace("-", "").isalpha() or _FUNCTION.fullmatch(letters):
        return False
    if not (printed[1:] == letters[1:] or printed.isupper() or printed.istitle()):
        return False
    is_short = len(letters) < _WHOLE_WORD_LETTERS
    # Chinese has a word in a character or two.
    is_wide = unicodedata.east_asian_width(letters[0]) == "W"
    return is_wide or not is_short or bool(_SHORT_WORD.fullmatch(letters))


def _is_prose(row: Line) -> bool:
    count = sum(_is_whole_word(word) and not word.mathematical for word in row)
    return count > _MAX_FORMULA_WORDS or 2 * count > len(row)


class _Part(NamedTuple):
    """Holds some consecutive rows of a region, which are all prose or all not."""

    words: list[Word]
    region: Region
    may_be_formula: bool


def _parts(region: Region) -> Iterator[_Part]:
    if region.kind not in ("text", "formula") or not region.words:
        yield _Part(region.words, region, False)
        return
    rows, left = group_rows(region.words), bounds(region.words).left
    indent = _DISPLAY_INDENT_EMS * font_size(region.words)
    # In a formula, words that stand away from the margin are its conditions or its terms.
    prose = [
        bounds(row)
        for row in rows
        if _is_prose(row) and (region.kind == "text" or row[0].box.left - left < indent)
    ]

    def is_in_prose(row: Line) -> bool:
        box = bounds(row)
        return any(box.overlap(other) > box.area / 4 for other in prose)

    for is_prose, group in groupby(rows, is_in_prose):
        words = flatten(group)
        is_displayed = region.kind == "formula" or not prose or bounds(words).left - left > indent
        yield _Part(words, region, is_displayed and not is_prose)


def _continues(parts: list[_Part], part: _Part) -> bool:
    if not (part.may_be_formula and parts[-1].may_be_formula):
        return False
    above, below = bounds(flatten(one.words for one in parts)), bounds(part.words)
    size = font_size(part.words)
    gap_across = max(below.left - above.right, above.left - below.right)
    gap_down = max(below.top - above.bottom, above.top - below.bottom)
    return gap_down < _PART_GAP_EMS * size and gap_across < _DISPLAY_INDENT_EMS * size


def _bars(words: list[Word], rules: list[Rect]) -> list[Rect]:
    """Return the bars of a formula's fractions and roots, which are over some of its words."""
    box, size = bounds(words), font_size(words)
    return [
        rule
        for rule in rules
        if rule.height < rule.width < box.width + size
        and any(
            share_a_column(rule, w.box) and abs(w.box.top - rule.top) < size * 0.75 for w in words
        )
        and box.top - size / 4 < rule.top < box.bottom
    ]


def _is_typeset(words: list[Word], bars: list[Rect]) -> bool:
    """Return whether words are surely mathematics, by their fonts, their signs or a fraction."""
    signs = [word.box for word in words if _RELATION.search(word.text) and len(word.text) == 1]
    has_fraction = any(sign.top < bar.top < sign.bottom for sign in signs for bar in bars)
    has_large_sign = any(_LARGE_SIGN.search(word.text.replace("\ufffd", "")) for word in words)
    return has_fraction or has_large_sign or any(word.mathematical for word in words)


def _is_equation(row: Line) -> bool:
    """Return whether a row can stand alone, as a sum's limit and one of several cases cannot."""
    text = text_of(row)
    is_closed = sum(map(text.count, "([{")) == sum(map(text.count, ")]}"))
    return is_closed and bool(_RELATION.search(text)) and not _LARGE_SIGN.search(text)


def _is_plain(words: list[Word], bars: list[Rect]) -> bool:
    """Return whether a formula is one line, or equations under each other that are one each."""
    words = [word for word in words if not _EQUATION_NUMBER.fullmatch(word.text)] or words
    size, rows = max(word.size for word in words), group_rows(words)
    if bars or any("\ufffd" in word.text for word in words):
        return False
    if any(word.size < _SCRIPT_SIZE_RATIO * font_size(words) for word in words):
        return False
    if any(a.box.overlap(b.box) > size * size / 8 for a, b in combinations(words, 2)):
        return False
    return len(rows) == 1 or all(map(_is_equation, rows))


def _is_list_of_names(words: list[Word]) -> bool:
    """Return whether most rows begin with a name in a font for text, such as a code or a part."""
    firsts = [row[0] for row in group_rows(words)]
    names = sum(
        bool(_NAME.search(word.text)) and not (word.mathematical or _FUNCTION.match(word.text))
        for word in firsts
    )
    return names >= _FEWEST_LISTED and 2 * names > len(firsts)


def _phrases(words: list[Word]) -> list[Word]:
    """Return each line's words from its first whole word to its last, and the formula's number."""
    kept = []
    for line in group_lines(words):
        whole = [index for index, word in enumerate(line) if _is_whole_word(word)]
        if whole:
            kept += line[whole[0] : whole[-1] + 1]
        elif len(line) == 1 and _EQUATION_NUMBER.fullmatch(line[0].text):
            kept += line
    return kept


def _as_formula(parts: list[_Part], rules: list[Rect]) -> list[Region]:
    """Return the regions for the parts if they are a formula, and otherwise none."""
    words = flatten(part.words for part in parts)
    if not parts[0].may_be_formula or not any(map(str.isalnum, text_of(words))):
        return []
    has_signs = bool(_MATHS.search(text_of(words)))
    is_predicted = any(part.region.kind == "formula" for part in parts)
    bars = _bars(words, rules) if has_signs or is_predicted else []
    is_typeset = _is_typeset(words, bars)
    if not (is_typeset and (has_signs or is_predicted)):
        is_equation = is_predicted and has_signs and len(group_rows(words)) == 1
        return [region_of("formula", words)] if is_equation else []
    if _is_plain(words, bars):
        return [region_of("formula", words)]
    if not bars and _is_list_of_names(words):
        return []
    regions = [Region(Rect.around([bounds(words), *bars]), "formula")]
    if phrases := _phrases(words):
        regions.append(region_of("text", phrases))
        regions[-1].keeps_lines = True
    return regions


def with_formulas_apart(regions: list[Region], rules: list[Rect]) -> list[Region]:
    """Give each displayed formula of a text layer one region, and the prose around it others.

    A formula that cannot be read in lines has no words. Those of a language follow it as text.
    """
    parts: list[_Part] = []
    for run in group_runs((part for region in regions for part in _parts(region)), _continues):
        found = _as_formula(run, rules)
        parts += [_Part(region.words, region, False) for region in found] or run
    result = []
    # The parts that proved to be no formula come together again.
    for region, group in groupby(parts, lambda part: part.region):
        words = flatten(part.words for part in group)
        if len(words) < len(region.words):
            result.append(region_of("text", words))
            continue
        if region.kind == "formula" and region in regions:
            region.kind, region.keeps_lines = "text", not any(map(_is_prose, group_rows(words)))
        result.append(region)
    return result
