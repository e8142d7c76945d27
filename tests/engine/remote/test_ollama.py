"""Real weights on a real Ollama: granite-docling reads a scan, and SmolLM2 meets its limits."""

import pymupdf
import pytest
from rapidfuzz.distance import Levenshtein

from tests.support import ollama, paper
from tests.support.absent import absent
from tests.support.engines import InProcess
from tests.support.local_server import running
from tests.support.pages import encode, tiny
from tests.support.waiting import collect

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def _has_ollama():
    if not ollama.PROGRAM:
        absent("ollama not found; .ci/run shows how to install it")


async def test_the_top_of_a_scanned_page_is_read_and_checked(corpus, tmp_path):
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


async def continuation(folder, prompt, context):
    """SmolLM2 sees no image, and writes on from a prompt that replaces the engine's."""
    template = "{{ if false }}{{ .Prompt }}{{ end }}" + prompt
    parameters = "PARAMETER repeat_penalty 1"
    with ollama.serving_text(folder, context, template=template, parameters=parameters) as url:
        remote = InProcess(name="remote", remote_url=url, model="text")
        async with running(folder / "data", remote, retries=0) as app:
            [page] = await collect(app.client.read(tiny(1), confidence=True))
    return page


async def test_a_page_that_ollama_stops_for_its_repeats_is_truncated(tmp_path):
    page = await continuation(tmp_path, "x = 0." + "0" * 40, context=256)
    assert (page.status, page.markdown) == ("truncated", "0" * 31)
    assert page.blocks[0].confidence


async def test_a_prompt_that_does_not_fit_the_context_is_not_cut(tmp_path):
    page = await continuation(tmp_path, "Say hi. " * 100, context=256)
    assert (page.status, page.raw) == ("failed", "")
    assert "num_ctx" in page.detail


async def test_an_answer_that_fills_the_context_is_truncated(tmp_path):
    page = await continuation(tmp_path, ", ".join(map(str, range(1, 60))), context=256)
    assert (page.status, page.raw[:8]) == ("truncated", ", 60, 61")
    assert len(page.raw) < 40
    assert "num_ctx" in page.detail


async def test_a_model_that_would_think_is_told_not_to(tmp_path):
    """From these tags Ollama takes it for a thinking model, which thinks by default."""
    thinking = (
        "{{ range .Messages }}{{ if .Thinking }}<think>{{ .Thinking }}</think>{{ end }}{{ end }}"
    )
    counting = ", ".join(map(str, range(1, 60)))
    page = await continuation(
        tmp_path, thinking + counting + "{{ if .Think }}<think>{{ end }}", 256
    )
    assert page.raw.startswith(", 60, 61")
