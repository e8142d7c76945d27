"""A formula that was born digital is labelled as one, and is never given as scrambled text."""

import pymupdf
import pytest

from pagestream_page.geometry import Rect, Word
from pagestream_page.layout.formulas import with_formulas_apart
from pagestream_page.layout.lines import text_of
from pagestream_page.layout.regions import region_of
from tests.page.sheets import PROSE, blocks_of


def line(text, left, top, size=10, mathematical=False):
    words = []
    for word in text.split():
        box = Rect(left, top, left + len(word) * size / 2, top + size)
        is_sign = mathematical and not word.isalpha()
        words.append(Word(word, box, is_exact=True, size=size, line=(top, 0), mathematical=is_sign))
        left = box.right + size / 2
    return words


def apart(kind, *lines, rules=()):
    regions = with_formulas_apart([region_of(kind, sum(lines, []))], list(rules))  # noqa: RUF017
    return [(region.kind, text_of(region.words)) for region in regions]


@pytest.mark.parametrize("kind", ["text", "formula"])
def test_prose_around_a_fraction_is_kept_whatever_the_model_took_them_for(kind):
    above, below = "The mean depth of the channel is then", "where the sum is over every sounding."
    fraction = (
        line("a + b", 200, 116),
        line("d =", 175, 123, mathematical=True),
        line("2", 210, 130),
    )
    found = apart(
        kind,
        line(above, 60, 100),
        *fraction,
        line(below, 60, 148),
        rules=[Rect(200, 128, 225, 128)],
    )
    assert found == [("text", above), ("formula", ""), ("text", below)]


def test_the_words_in_a_formula_follow_it():
    cases = line("1 if the tide rises", 150, 100), line("0 otherwise", 150, 114)
    found = apart("formula", line("f(t) = {", 100, 107, mathematical=True), *cases)
    assert found == [("formula", ""), ("text", "if the tide rises otherwise")]


def test_equations_of_one_line_each_keep_their_text():
    rows = line("x = 2y + 1", 100, 100, mathematical=True), line("y = 3", 100, 114)
    assert apart("formula", *rows) == [("formula", "x = 2y + 1 y = 3")]


@pytest.mark.parametrize("kind", ["text", "formula"])
def test_a_list_of_names_with_conditions_in_small_print_stays_text(kind):
    rows = [
        line(name, 100, top) + line("(n=0)", 150, top + 3, size=6, mathematical=True)
        for name, top in (("M.LOAD", 100), ("M.STORE2", 112), ("M.JUMP", 124))
    ]
    assert apart(kind, *rows) == [("text", "M.LOAD (n=0) M.STORE2 (n=0) M.JUMP (n=0)")]


def test_figures_that_were_taken_for_a_formula_stay_text():
    rows = line("n 12 14", 100, 100), line("p < 0.05 0.2", 100, 114)
    assert apart("formula", *rows) == [("text", "n 12 14 p < 0.05 0.2")]


@pytest.mark.slow
def test_formulas_in_ordinary_fonts(saved):
    page = (document := pymupdf.open()).new_page()

    def write(left, top, text, size=12, font="tiit"):
        page.insert_text((left, top), text, fontsize=size, fontname=font)

    for top in 80, 210, 320:
        page.insert_textbox((70, top, 525, top + 70), PROSE, fontsize=12, fontname="tiro")
    write(250, 175, "v =")
    write(275, 166, "a + b")
    page.draw_line((273, 171), (303, 171), width=0.5)
    write(282, 185, "2t")
    write(260, 290, "E = mc")
    write(296.5, 285, "2", 8, "tiro")
    found = [(block.label, block.text) for block in blocks_of(saved(document.tobytes()))]
    prose = "text", PROSE.strip()
    assert found == [prose, ("formula", ""), prose, ("formula", "E = mc\xb2"), prose]


@pytest.mark.slow
def test_a_page_of_a_paper(real_paper):
    found = blocks_of(real_paper / "pages/math_2503_04086.pdf")
    assert [block.label for block in found[:5]] == ["text", "formula", "text", "formula", "text"]
    assert found[1].text == found[3].text == ""
    assert "if s \u2208 R such that Rs = I_i = Rx_i then s has a unique" in found[2].text
    assert "\u03bb_g = \u2211^k_(i=1) c(g, R/Ann_R(x_i))." in found[4].text
    assert not any("[ ]" in block.text for block in found)
