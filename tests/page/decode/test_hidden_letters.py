"""A text layer gives the letters that its page shows, and no others."""

import pymupdf
import pytest

from pagestream_page.inputs import UnreadableError
from pagestream_page.scripts import STROKE
from tests.page.sheets import PROSE, count, prepare, typeset
from tests.support import hiding


def text_of(path, folder=None):
    content = prepare(path, folder=folder, text_layer=True).page.content
    return " ".join(" ".join(block.text for block in content.blocks).split())


@pytest.mark.parametrize(
    ("name", "ending"),
    [
        ("covered-in-part", "Her card is -9876 and her SSN is -6789 as filed."),
        ("covered-by-label", "The witness is REDACTED of this town."),
        ("overtyped", "The amount due is 1,200.00 dollars by the end of the month."),
    ],
)
def test_covered_letters_are_left_out(default_cases, tmp_path, name, ending):
    assert text_of(default_cases / f"{name}.pdf", tmp_path).endswith(f"for comment. {ending}")


def test_white_words_behind_print_are_left_out(default_cases, tmp_path):
    path = default_cases / "white-behind-text.pdf"
    _white, *printed = pymupdf.open(path)[0].get_text().splitlines()
    assert text_of(path, tmp_path) == " ".join(printed)


@pytest.mark.parametrize("kind", hiding.HIDDEN)
@pytest.mark.slow
def test_letters_that_do_not_show_are_left_out(saved, kind):
    page = hiding.HIDDEN[kind]()
    assert text_of(saved(page.parent.tobytes())) == PROSE * 3 + "Paid to -Smith today"


@pytest.mark.parametrize("kind", hiding.SHOWN)
def test_letters_that_show_are_kept(saved, kind):
    text = text_of(saved(hiding.SHOWN[kind]().parent.tobytes()))
    assert text.replace(STROKE, "") == PROSE * 3 + "Paid to well-known"


def test_letters_under_typed_blocks_are_left_out(saved):
    page = typeset(PROSE * 3)[0]
    page.insert_text((70, 500), "Paid to Quenby")
    left, _, right, _ = page.search_for("Quenby")[0]
    for at in range(int(left), int(right), 5):
        page.insert_text((at - 2, 502), "\N{FULL BLOCK}", fontname="china-s", fontsize=13)
    text = text_of(saved(page.parent.tobytes()))
    assert text.replace("\N{FULL BLOCK}", "").strip() == PROSE * 3 + "Paid to"


@pytest.mark.parametrize("depth", [1, 3])
def test_a_portfolio_is_refused_wherever_its_files_hang(saved, depth):
    document = typeset("For the best experience, open this portfolio in another viewer.")
    for name in "a.pdf", "b.pdf":
        document.embfile_add(name, typeset().tobytes())
    root = document.pdf_catalog()
    _, tree = document.xref_get_key(root, "Names/EmbeddedFiles")
    for _ in range(depth):
        document.update_object(node := document.get_new_xref(), tree)
        tree = f"<</Kids[{node} 0 R]>>"
    document.xref_set_key(root, "Names/EmbeddedFiles", tree)
    document.xref_set_key(root, "Collection", "<</View/D>>")
    with pytest.raises(UnreadableError, match="a cover for 2 embedded files"):
        count(saved(document.tobytes()))
