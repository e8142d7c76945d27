"""Tesseract beside a model that errs, through the whole server."""

import asyncio
import itertools
import time
from types import SimpleNamespace

import pymupdf
import pytest

from pagestream import AsyncClient
from pagestream_page.inputs import UnreadableError
from pagestream_server.scheduler import second_reader
from pagestream_server.scheduler.pace import Pace
from pagestream_server.settings import PipelineSettings
from pagestream_server.workers.jobs import Jobs
from tests.fakes.model_server import ModelServer, images_of
from tests.support import faults, paper
from tests.support.engines import in_front_of
from tests.support.pages import as_tiff, encode
from tests.support.processes import ServerProcess, cli
from tests.support.waiting import collect, eventually

pytestmark = pytest.mark.slow
TEXTS = [
    paper.BODY,
    "Minutes of the harbour committee record that dredging must wait until spring, because both "
    "barges are laid up. Members voted to repaint the lighthouse and to replace its rusty ladder.",
    "Recipe number nine needs flour, butter and six ripe pears. Bake slowly for an hour, then let "
    "everything cool beside an open window while you whip the cream with sugar and vanilla.",
]
# The model server knows a sheet by its width.
SHEETS = [paper.sheet(body=text).crop((0, 0, 850 + n, 1240)) for n, text in enumerate(TEXTS)]
FILES = [encode(sheet, dpi=(paper.DPI,) * 2) for sheet in SHEETS]


async def read(folder, answer, file, model="some-vlm", **options):
    async with (
        ModelServer(answer, model) as server,
        in_front_of(server, folder, second_reader=True) as app,
    ):
        await collect(app.client.read(file, "s", **options))
        return await collect(app.client.session("s").results(words=True)), server.requests


def texts(pages):
    return [" ".join(block.text for block in page.blocks) for page in pages]


@pytest.mark.parametrize("is_behind", [False, True])
async def test_text_that_went_to_another_page_is_read_again(tmp_path, monkeypatch, is_behind):
    def answer(body):
        asked = [image.width - 850 for image in images_of(body)]
        given = [0, 2, 2] if len(asked) > 1 else asked
        return "".join(f"<PAGE><BLOCK>text[90, 200, 900, 400]<FORK>{TEXTS[n]}" for n in given)

    monkeypatch.setattr(Pace, "may_skip", lambda *_, **__: is_behind)
    pages, _ = await read(tmp_path, answer, as_tiff(FILES), "Unlimited-OCR-2", window=3)
    assert texts(pages) == TEXTS
    assert [(page.status, page.attempt) for page in pages] == [("ok", 1), ("ok", 2), ("ok", 1)]
    expected = ("sample", "unchecked_busy") if is_behind else ("full", "")
    assert (pages[0].check, pages[0].reason) == expected


async def test_a_dropped_line_is_retried_and_the_words_get_boxes(tmp_path):
    answers = itertools.chain([paper.BODY[:90]], itertools.repeat(paper.BODY))
    [page], _ = await read(tmp_path, lambda _: next(answers), FILES[0])
    assert (page.status, page.attempt, texts([page])) == ("ok", 2, [paper.BODY])
    first = page.lines[0].words[0]
    assert (first.text, first.box.left) == ("Dear", pytest.approx(50 / 72 * 150 / 850, abs=0.01))


@pytest.mark.parametrize(("verify", "reason"), [(True, "invented"), (False, "")])
async def test_a_line_that_stays_invented_flags_the_page(tmp_path, verify, reason):
    text = f"{paper.BODY} Please send the money to our new account today."
    [page], _ = await read(tmp_path, lambda _: text, FILES[0], verify=verify)
    assert (page.reason, page.check) == (reason, "full" if verify else "none")


async def test_a_text_layer_is_the_second_reader_of_its_page(tmp_path):
    book = pymupdf.open()
    book.new_page().insert_textbox((50, 100, 500, 400), f"{paper.BODY} Total 4711.")
    answer = f"{paper.BODY} Total 4771."
    [page], _ = await read(tmp_path, lambda _: answer, book.tobytes())
    assert [(w.text, w.confidence) for w in page.blocks[0].doubtful] == [("4771.", 0)]
    assert (page.reason, page.blocks[0].doubtful[0].second_reading) == ("disputed", "4711.")


async def test_a_region_model_gets_each_region_with_its_prompt(tmp_path):
    sheet = pymupdf.open().new_page(width=420, height=595)
    sheet.insert_textbox((50, 100, 370, 200), paper.BODY, fontsize=11, lineheight=1.4)
    rows = [["Part", "Price"], ["Spade", "12"], ["Rake", "15"]]
    for (y, row), x in itertools.product(enumerate(rows), (0, 1)):
        sheet.draw_rect(cell := pymupdf.Rect(0, 0, 150, 30) + (50 + 150 * x, 260 + 30 * y) * 2)
        sheet.insert_text(cell.bl + (8, -10), row[x])  # noqa: RUF005
    otsl = "".join(f"<fcel>{a}<fcel>{b}<nl>" for a, b in rows)
    answers = {"Text Recognition:": paper.BODY, "Table Recognition:": otsl}
    [page], requests = await read(
        tmp_path,
        lambda body: answers[body["messages"][0]["content"][-1]["text"]],
        encode(paper.image_of(sheet, 300), dpi=(300, 300)),
        "MiniCPM-OCR",
    )
    assert (page.status, [block.label for block in page.blocks]) == ("ok", ["text", "table"])
    assert [[cell.text for cell in row] for row in page.blocks[1].rows] == rows
    assert page.blocks[1].box == pytest.approx(
        (50 / 420, 260 / 595, 350 / 420, 350 / 595), abs=0.02
    )
    assert [body["chat_template_kwargs"] for body in requests] == [{"enable_thinking": False}] * 2


async def command(app, *arguments):
    return await asyncio.to_thread(cli, *arguments, "--server", app.address)


def checks(app, outcome):
    registry = app.server.metrics.registry
    return registry.get_sample_value("pagestream_checks_total", {"outcome": outcome})


async def test_a_new_server_flags_every_page_that_is_refused_and_caches_none(tmp_path):
    sheets = [paper.sheet(f"Letter {n}", TEXTS[n % 3]) for n in range(18)]
    sheets += [paper.sheet(body="Tea 2.50\nTotal 2.50"), paper.sheet("Part One")]
    file = as_tiff(map(encode, sheets))
    async with ModelServer(lambda _: faults.REFUSAL) as model:
        flags = "--remote-url", model.url, "--model", model.model, "--retries", 0
        server = ServerProcess(["pagestream_server"], tmp_path, *flags, "--recognizer", "tesseract")
        await asyncio.to_thread(server.start)
        try:
            async with AsyncClient(server.address) as client:
                results = await collect(client.read(file)) + await collect(client.read(file))
        finally:
            server.stop()
    found = [(page.status, page.reason, page.check, page.cached) for page in results]
    assert found == [("suspect", "mismatch", "full", False)] * 40
    assert len(model.requests) == 40


async def test_a_changed_number_reaches_the_markdown_and_the_exit_code(tmp_path):
    text = f"{paper.BODY} You owe us 1,250.00 in all."
    paper.sheet(body=text, dpi=300).save(file := tmp_path / "bill.png")
    async with (
        ModelServer(lambda _: text.replace("1,250", "7,250")) as model,
        in_front_of(model, tmp_path / "data", second_reader=True) as app,
    ):
        done = await command(app, "read", file, "--session", "s")
        corrected = await app.client.session("s").correct(1, "7,250", "1,250")
        status = await app.client.session("s").status()
    said = 'the second reader reads "1,250.00" where the text has "7,250.00"'
    assert (done.returncode, len(model.requests)) == (3, 1)
    assert f"<!-- page 1 may be incomplete or wrong: disputed: {said} -->" in done.stdout
    assert f"page 1 is suspect: {said}" in done.stderr
    assert (corrected.status, status.pages_flagged) == ("ok", 0)


async def test_pages_that_are_skipped_are_named_and_not_cached(tmp_path, monkeypatch):
    monkeypatch.setattr(Pace, "may_skip", lambda *_, **__: True)
    (file := tmp_path / "two.tif").write_bytes(as_tiff(FILES[:2]))
    async with (
        ModelServer(lambda body: TEXTS[images_of(body)[0].width - 850]) as model,
        in_front_of(model, tmp_path / "data", second_reader=True) as app,
    ):
        done = await command(app, "read", file, "--session", "s")
        await app.client.session("s").retry([1])
        retried = await collect(app.client.session("s").results())
        waited = await collect(app.client.read(file, verify=True))
        assert (checks(app, "busy"), checks(app, "full")) == (2, 2)
    assert done.returncode == 0
    assert "2 pages were not checked (1-2), since the server has too few cores" in done.stderr
    assert [page.check for page in retried] == ["full", "none"]
    assert [(page.check, page.cached) for page in waited] == [("full", True), ("full", False)]


async def test_a_reader_that_cannot_start_does_not_pass_for_a_check(tmp_path):
    broken = PipelineSettings("tesseract", folders=(tmp_path / "absent",))
    async with (
        ModelServer(lambda _: paper.BODY) as model,
        in_front_of(model, tmp_path / "data", second_reader=True, pipeline=broken) as app,
    ):
        results = [page for _ in range(2) for page in await collect(app.client.read(FILES[0]))]
        assert checks(app, "error") == 2
    assert [(page.reason, page.cached) for page in results] == [("unchecked_error", False)] * 2
    assert "does not exist" in results[0].detail


async def test_with_verify_a_page_that_the_reader_fails_on_is_flagged(tmp_path, monkeypatch):
    async def crash(*_):
        raise UnreadableError("CORRUPT_INPUT", "it crashes the decoder")

    monkeypatch.setattr(Jobs, "read", crash)
    [page], requests = await read(tmp_path, lambda _: paper.BODY, FILES[0], verify=True)
    assert (page.status, page.reason, len(requests)) == ("suspect", "unchecked_error", 1)


async def test_checks_leave_a_worker_for_renders_and_count_the_models_wait(tmp_path, monkeypatch):
    begun, may_end, real_read = [], asyncio.Event(), Jobs.read
    counted, real_count = [], Pace.count

    async def slowly(*arguments):
        begun.append(arguments)
        await may_end.wait()
        return await real_read(*arguments)

    def count(pace, now, reading=0, waiting=0):
        counted.append(waiting)
        real_count(pace, now, reading=reading, waiting=waiting)

    monkeypatch.setattr(Jobs, "read", slowly)
    monkeypatch.setattr(Pace, "count", count)
    async with (
        ModelServer(lambda body: TEXTS[images_of(body)[0].width - 850]) as model,
        in_front_of(model, tmp_path, second_reader=True, render_workers=2) as app,
    ):
        await app.server.backends.get("pipeline")
        reading = asyncio.create_task(collect(app.client.read(as_tiff(FILES))))
        await eventually(lambda: sum(counted) == len(FILES))
        assert len(begun) == 1
        may_end.set()
        assert [page.check for page in await reading] == ["full"] * len(FILES)
    assert sum(counted) == 0


async def test_a_retry_finds_the_fault_of_a_page_that_was_skipped(tmp_path, monkeypatch):
    monkeypatch.setattr(Pace, "may_skip", lambda *_, **__: True)
    async with (
        ModelServer(lambda _: TEXTS[1]) as model,
        in_front_of(model, tmp_path, second_reader=True, retries=0) as app,
    ):
        [skipped] = await collect(app.client.read(FILES[0], "s"))
        await app.client.session("s").retry([1])
        [retried] = await collect(app.client.session("s").results())
    assert (skipped.reason, retried.reason) == ("unchecked_busy", "mismatch")


async def test_a_long_document_is_let_go_once_its_model_has_been_held_back(tmp_path, monkeypatch):
    # By this clock, a tenth of a second of waiting is minutes.
    clock = SimpleNamespace(monotonic=lambda: 5000 * time.monotonic())
    monkeypatch.setattr(second_reader, "time", clock)
    async with (
        ModelServer(lambda _: paper.BODY) as model,
        in_front_of(model, tmp_path, second_reader=True, cache=False) as app,
    ):
        await app.server.backends.get("pipeline")
        results = await collect(app.client.read(as_tiff([FILES[0]] * 60)))
    assert results[0].check == "full"
    outcomes = {(page.check, page.reason) for page in results}
    assert outcomes == {("full", ""), ("none", "unchecked_busy")}
