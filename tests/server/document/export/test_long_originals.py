"""A few pages of a long PDF are taken without a walk over the rest, and come out the same."""

import io

import pikepdf
import pytest
from pikepdf import Array, Dictionary, Name

from tests.server.document.export.sessions import exported, looks, read
from tests.support import pages
from tests.support.pdf_readers import everything

LENGTH = 60


def long_pdf(has_wrong_parents):
    """Its second half inherits a size and a rotation, and its last page links to its first."""
    pdf = pikepdf.open(io.BytesIO(pages.pdf(f"Invoice x{n}x" for n in range(LENGTH))))
    root, leaves = pdf.Root.Pages, [page.obj for page in pdf.pages]
    half = pdf.make_indirect(
        Dictionary(Type=Name.Pages, Parent=root, Kids=leaves[30:], Count=30, Rotate=180)
    )
    half.MediaBox = leaves[-1].MediaBox
    for leaf in leaves[30:]:
        leaf.Parent = half
        del leaf.MediaBox, leaf.Rotate
    if has_wrong_parents:
        del half.Parent
    link = Dictionary(Subtype=Name.Link, Rect=[0, 0, 9, 9], Dest=[leaves[0], Name.Fit])
    leaves[-1].Annots = Array([pdf.make_indirect(link)])
    root.Kids = Array([*leaves[:30], half])
    pdf.save(file := io.BytesIO())
    return file.getvalue()


@pytest.mark.slow
@pytest.mark.parametrize("has_wrong_parents", [False, True])
async def test_they_keep_what_they_inherit_and_bring_no_other_page(client, has_wrong_parents):
    session = await read(client, sent := long_pdf(has_wrong_parents), rotation=0)
    data = await exported(session, pages=range(LENGTH - 1, LENGTH + 1))
    assert looks(data) == looks(sent)[-2:]
    assert [n for n in range(LENGTH) if f"x{n}x" in everything(data)] == [LENGTH - 2, LENGTH - 1]
