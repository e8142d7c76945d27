"""The second reader beside real SGLang, whose model is steered to refuse."""

import pytest

from tests.rig.steering import Steer
from tests.support import faults, paper
from tests.support.pages import as_tiff, encode
from tests.support.waiting import collect

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("v1")]


async def test_a_new_server_flags_every_page_that_is_refused_and_caches_none(v1, tmp_path):
    sheets = (
        paper.sheet(body=paper.BODY),
        paper.sheet(body="Tea 2.50\nTotal 2.50"),
        paper.sheet("Part One"),
    )
    file = as_tiff(encode(sheet) for sheet in sheets)
    raw = f"<|det|>text [100, 100, 900, 200]<|/det|>{faults.REFUSAL}"
    v1.steer(*[Steer(script=f"{raw}<eos>", page_cap=200)] * 2 * len(sheets))
    # This model reads each page alone, so its pages could be cached.
    async with v1.server(tmp_path, second_reader=True, cache=True) as app:
        results = [
            page for _ in range(2) for page in await collect(app.client.read(file, mode="base"))
        ]
    found = [(page.raw, page.status, page.check, page.cached) for page in results]
    assert found == [(raw, "suspect", "full", False)] * 2 * len(sheets)
