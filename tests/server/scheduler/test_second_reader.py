"""Tesseract beside a model that errs, through the whole server."""

import itertools

import pymupdf
import pytest

from pagestream_server.scheduler.checks import Checks
from tests.fakes.model_server import ModelServer, images_of
from tests.support import paper
from tests.support.engines import in_front_of
from tests.support.pages import as_tiff, encode
from tests.support.waiting import collect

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


@pytest.mark.parametrize("can_afford", [True, False])
async def test_text_that_went_to_another_page_is_read_again(tmp_path, monkeypatch, can_afford):
    def answer(body):
        asked = [image.width - 850 for image in images_of(body)]
        given = [0, 2, 2] if len(asked) > 1 else asked
        return "".join(f"<PAGE><BLOCK>text[90, 200, 900, 400]<FORK>{TEXTS[n]}" for n in given)

    monkeypatch.setattr(Checks, "_can_afford", lambda _: can_afford)
    pages, _ = await read(tmp_path, answer, as_tiff(FILES), "Unlimited-OCR-2", window=3)
    assert texts(pages) == TEXTS
    assert [(page.status, page.attempt) for page in pages] == [("ok", 1), ("ok", 2), ("ok", 1)]
    assert pages[0].check == ("full" if can_afford else "sample")


async def test_a_dropped_line_is_retried_and_the_words_get_boxes(tmp_path):
    answers = itertools.chain([paper.BODY[:90]], itertools.repeat(paper.BODY))
    [page], _ = await read(tmp_path, lambda _: next(answers), FILES[0], verify=True)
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
    [page], _ = await read(tmp_path, lambda _: answer, book.tobytes(), verify=True)
    assert [(w.text, w.confidence) for w in page.blocks[0].doubtful] == [("4771.", 0)]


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
