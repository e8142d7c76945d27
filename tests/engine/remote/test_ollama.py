"""granite-docling, with its real weights, on a real model server."""

import pymupdf
import pytest
from rapidfuzz.distance import Levenshtein

from tests.support import ollama, paper
from tests.support.absent import absent
from tests.support.engines import InProcess
from tests.support.local_server import running
from tests.support.pages import encode
from tests.support.waiting import collect

pytestmark = pytest.mark.slow


async def test_the_top_of_a_scanned_page_is_read_and_checked(corpus, tmp_path):
    if not ollama.PROGRAM:
        absent("ollama not found; .ci/run shows how to install it")
    book = corpus / "documents/scan-colonial-florida.pdf"
    scan = paper.image_of(pymupdf.open(book)[1], 300)
    # Each tile takes seconds on a CPU, and a whole page has thirteen.
    top = encode(scan.crop((0, 315, scan.width, 600)), dpi=(300, 300))
    with ollama.serving(tmp_path) as url:
        remote = InProcess(name="remote", remote_url=url, model="granite-docling")
        async with running(tmp_path / "data", remote, second_reader=True) as app:
            [page] = await collect(app.client.read(top, verify=True))
    text = " ".join(block.text for block in page.blocks)
    truth = " ".join(book.with_suffix(".txt").read_text().split())
    start = truth.index(text[:20])
    assert (page.status, page.check, page.engine) == ("ok", "full", "remote")
    assert len(text) > 150
    assert Levenshtein.normalized_distance(text, truth[start : start + len(text)]) < 0.05
    assert page.blocks[0].box
