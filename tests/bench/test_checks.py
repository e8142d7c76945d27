"""Each benchmark's check passes on a sound run, and fails when its fault is put in."""

from concurrent.futures import ThreadPoolExecutor
from threading import Barrier
from types import SimpleNamespace

import pymupdf
import pytest

from pagestream import Client
from tests.bench import (
    admission,
    assembly,
    chaos,
    fairness,
    horizon,
    live,
    local,
    rivals,
    soak,
    step,
)
from tests.bench.tracing import Trace
from tests.fakes import firehose
from tests.support.accuracy import book_scores
from tests.support.processes import ServerProcess


async def test_the_baselines_pages_are_drawn_side_by_side(tmp_path, monkeypatch):
    # Pages that were drawn one after the other would never meet here.
    meeting, draw = Barrier(2, timeout=20), rivals.as_png
    monkeypatch.setattr(rivals, "as_png", lambda _, index: (meeting.wait(), index)[1])
    pdf = pymupdf.open()
    for _ in range(4):
        pdf.new_page(width=72, height=72)
    with ThreadPoolExecutor(2) as cores:
        async with rivals.Rivals(tmp_path, "", "base", "", cores) as both:
            assert await both.draw(pdf.tobytes()) == [0, 1, 2, 3]
    pdf.save(tmp_path / "pages.pdf")
    assert pymupdf.Pixmap(draw(tmp_path / "pages.pdf", 3)).width == 300


@pytest.mark.parametrize("format", assembly.FLAGS["formats"].split(","))
async def test_the_generated_document_has_all_that_an_export_asks_of_one(format):
    *_, size = await assembly._export(format, 3)
    assert size > len(assembly.PROSE)


def test_the_frontend_is_measured_on_its_own_engine(tmp_path):
    server = ServerProcess([firehose.__name__], tmp_path, env={firehose.STEP_SECONDS: "1"})
    with server, Client(server.address) as client:
        assert client.info().model == "firehose"


def test_live_fails_on_one_slow_round_that_a_median_would_hide():
    sound = live.judge({"baseline": [100, 100, 100], "pagestream": [2, 3, 2]}, [2] * 3)
    assert sound["passed"]
    assert sound["page_times_of_waiting"] == {"baseline": [50] * 3, "pagestream": [1, 1.5, 1]}
    assert not live.judge({"baseline": [100, 100, 100], "pagestream": [2, 8, 2]}, [2] * 3)["passed"]


@pytest.mark.parametrize(("batched", "passes"), [(1.2, True), (0.9, False)])
def test_local_fails_if_transformers_is_faster_with_a_batch(batched, passes):
    whole = {"unbatched": {"ratio": 3.5}, "batched": {"ratio": batched}}
    distances = {"unbatched": 0.01, "pagestream": 0.01}
    assert local.has_passed(whole, {"unbatched": {"ratio": 2.5}}, distances) == passes


@pytest.mark.parametrize(
    ("failed", "same_text", "passes"), [(0, 12, True), (1, 12, False), (0, 11, False)]
)
def test_chaos_fails_on_a_failed_page_or_a_changed_text(failed, same_text, passes):
    kill = {"windows_rebuilt": 0, "same_text": same_text, "same_text_needed": 12}
    cluster, rig = {"problems": [], "pages_failed": failed}, {"problems": [], "kills": [kill]}
    assert chaos.has_passed(cluster, rig) == passes


@pytest.mark.parametrize(
    ("last_of_window", "next_window", "passes"),
    [
        ({}, "carried", True),
        ({"status": "looped"}, "fresh", True),
        ({"attempt": 2, "context": "fresh"}, "fresh", True),
        ({}, "fresh", False),
        ({}, "rebuilt", False),
        ({"status": "looped"}, "rebuilt", False),
    ],
)
def test_horizon_excuses_a_lost_tail_only_after_a_loop(last_of_window, next_window, passes):
    contexts = ["fresh"] * 10 + ["carried"] * 40 + [next_window] * 10 + ["carried"] * 40
    pages = [
        SimpleNamespace(number=number, status="ok", attempt=1, context=context)
        for number, context in enumerate(contexts, 1)
    ]
    vars(pages[49]).update(last_of_window)
    flat = [1 << 30] * 100
    trace = Trace(pages, contexts, flat, list(range(1, 101)), flat, page_count=100)
    assert horizon.judge(trace)["passed"] == passes


@pytest.mark.parametrize(
    ("milliseconds", "ratio", "passes"), [(2, 0.1, True), (3, 0.1, False), (2, 0.2, False)]
)
def test_step_fails_on_its_own_time_and_on_its_lead(milliseconds, ratio, passes):
    assert step.meets_mark(64, {"pagestream": milliseconds, "ratio": ratio}) == passes


def test_admission_fails_on_few_windows_and_on_a_pool_that_makes_it_easy():
    assert [admission.judge(*run)["passed"] for run in ((1, 4), (1, 3), (2, 4))] == [1, 0, 0]


def test_fairness_fails_on_one_slow_page():
    assert fairness.judge([1, 1, 1], [2, 2, 2])["passed"]
    assert not fairness.judge([1, 1, 1], [2, 4, 2])["passed"]


def test_soak_fails_on_growth_on_a_file_that_stays_and_on_a_peak():
    flat, empty = [1000] * 10, [0] * 10
    assert soak.judge(flat, empty, 500)["passed"]
    assert not soak.judge(list(range(1000, 1200, 20)), empty, 500)["passed"]
    assert not soak.judge(flat, [*empty[1:], 3], 500)["passed"]
    assert not soak.judge(flat, empty, 2000)["passed"]


BEFORE, AFTER, NOTE = (
    "The fleet sailed west " * 30,
    "and came to the bay. " * 30,
    "* So it is spelt.",
)
PAGES = [f"14 SKETCHES OF\n{BEFORE}\n{NOTE}", f"FLORIDA. 15\n{AFTER}"]


@pytest.mark.parametrize(
    ("markdown", "passes"),
    [
        (f"{BEFORE}{AFTER}\n\n{NOTE}", True),
        (f"{BEFORE}\n\nFLORIDA. 15\n\n{AFTER}\n\n{NOTE}", False),
        (f"{BEFORE}\n\n{NOTE}\n\n{AFTER}", False),
        (f"{BEFORE}{AFTER}", False),
    ],
    ids=["stitched", "a running head stays", "not joined", "the footnote is lost"],
)
def test_accuracy_fails_on_bad_stitching_of_perfect_pages(markdown, passes):
    scores = book_scores(PAGES, markdown, "\f".join(PAGES))
    assert (scores["edit_distance"], scores["passed"]) == (0, passes)
