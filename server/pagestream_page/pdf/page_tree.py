"""Cuts a long PDF's page tree down to a few pages, without the walk that visits every page.

A split export opens the same file once for each document, so that walk would be quadratic.
"""

from collections.abc import Sequence
from typing import Any

from pikepdf import Array, Dictionary, Name, Pdf

from pagestream_page.pdf.objects import entry

_INHERITED = "/Resources", "/MediaBox", "/CropBox", "/Rotate"
# Real trees have a few levels. A deeper one runs in a circle.
_MOST_LEVELS = 64


def _ancestors(page: Any) -> list[Any]:
    nodes = [page]
    while len(nodes) < _MOST_LEVELS and isinstance(nodes[-1].get("/Parent"), Dictionary):
        nodes.append(nodes[-1].Parent)
    return nodes[1:]


def prune(pdf: Pdf, numbers: Sequence[int]) -> bool:
    """Leave only the pages with these object numbers. Returns False if the tree is irregular.

    The file must be opened without inheriting page attributes, and its pages not yet listed.
    """
    root, pages = entry(pdf.Root, "/Pages"), [pdf.get_object(number, 0) for number in numbers]
    if len(set(numbers)) < len(numbers) or not isinstance(root, Dictionary):
        return False
    for page in pages:
        ancestors = _ancestors(page) if entry(page, "/Type") == Name.Page else []
        if not ancestors or ancestors[-1].objgen != root.objgen:
            return False
        for node in ancestors:
            for key in _INHERITED:
                if key in node and key not in page:
                    page[key] = node[key]
        page.Parent = root
    root.Kids, root.Count = Array(pages), len(pages)
    return True
