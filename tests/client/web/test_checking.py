"""A document's screen in Chromium, on real scans that Tesseract reads."""

import asyncio
import re

import pymupdf
import pytest
from playwright.async_api import expect

from tests.client.web.screen import (
    append,
    doubtful,
    expect_saved,
    opened,
    read,
    scans,
    smudged,
    undo,
)
from tests.fakes.model_server import ModelServer, event
from tests.support import pages, paper
from tests.support.browsing import (
    DESKTOP,
    IN_BROWSER,
    PHONE,
    SMALL_PHONE,
    check,
    choose,
    expect_titles,
    hanging,
    press,
    sheet,
    visiting,
)
from tests.support.engines import in_front_of, tesseract
from tests.support.gateways import gateway_to
from tests.support.waiting import collect, eventually

pytestmark = IN_BROWSER
LAPTOP = {"viewport": {"width": 1280, "height": 720}}
# Whether nothing covers the middle of a rectangle but an element that matches a selector.
IS_SEEN = """([{x, y, width, height}, selector]) =>
    Boolean(document.elementFromPoint(x + width / 2, y + height / 2)?.closest(selector))"""


async def expect_doubt(tab, position, word):
    mark = tab.locator(f"#page-{position} mark:focus")
    await expect(mark).to_have_text(word.text)
    box = [float(share) for share in (await mark.get_attribute("data-box")).split()]
    assert box == pytest.approx(word.box, abs=1e-4)
    assert await tab.evaluate(IS_SEEN, [await mark.bounding_box(), "mark"])


async def test_the_next_doubt_follows_the_last_one_also_after_a_click_or_a_save(browser, real):
    session = await read(real, [smudged("Apples"), *scans("Bricks"), smudged("Candles")])
    words = [(p.position, word) for p in await collect(session.results()) for word in doubtful(p)]
    assert len(doubtful(await session.page(1))) >= 4
    async with opened(browser, real) as tab:
        for position, word in words[:2]:
            await press(tab, "Next doubt")
            await expect_doubt(tab, position, word)
        await tab.keyboard.press("Enter")
        await expect(tab.locator(".loupe canvas")).to_be_visible()
        await tab.keyboard.type("mended\n")
        await expect_saved(tab)
        await expect(tab.locator(".unsent")).to_have_count(0)
        for position, word in [*words[2:], words[0]]:
            await tab.keyboard.press("d")
            await expect(tab.locator(f"#page-{position} mark:focus")).to_have_text(word.text)


async def test_one_key_confirms_a_word_and_goes_on_while_the_saves_hang(browser, real):
    session = await read(real, [smudged("Apples")])
    words = doubtful(await session.page(1))
    async with opened(browser, real, device=PHONE) as tab:
        await press(tab, "Next doubt")
        await expect_doubt(tab, 1, words[0])
        await check(tab, "doubt")
        async with hanging(tab, r"POST .*/correct"):
            # The longer word moves those after it.
            await tab.keyboard.type("\nmuch longer  than before\nd")
            await expect_doubt(tab, 1, words[1])
            await tab.keyboard.press("c")
            await expect_doubt(tab, 1, words[2])
            await press(tab, "Confirm")
            await expect_doubt(tab, 1, words[3])
        await expect_saved(tab)
        assert [word.text for word in doubtful(await session.page(1))] == [
            word.text for word in words[3:]
        ]
        await expect(tab.locator(".unsent")).to_have_count(0)
        await expect(tab.locator("mark:focus")).to_have_text(words[3].text)
        await undo(tab, "confirmation")
        await expect(tab.locator("mark")).to_have_text([word.text for word in words[2:]])


async def test_what_the_second_reader_has_is_offered_in_place_of_a_word(browser, tmp_path):
    bill = pymupdf.open()
    bill.new_page().insert_textbox((50, 100, 500, 400), f"{paper.BODY} Total 4711.")
    async with (
        ModelServer(lambda _: f"{paper.BODY} Total 4771.", "some-vlm") as model,
        in_front_of(model, tmp_path, second_reader=True) as app,
        gateway_to(app.client) as web,
    ):
        session = await read(app, [bill.tobytes()])
        async with visiting(browser, web.base_url.join("/#/documents/s")) as tab:
            await press(tab, "Next doubt", "Use “4711.”")
            await expect(tab.get_by_role("button", name="1 flagged")).to_be_hidden()
            await expect_saved(tab)
        assert (await session.page(1)).blocks[0].text.endswith("Total 4711.")


async def test_the_next_flagged_page_follows_the_last_one(browser, real):
    session = await real.client.open("s")
    for sequence in 1, 3, 5:
        await session.skip("torn.png", "the sheet was torn", sequence=sequence)
        await session.put(pages.blank(), sequence=sequence + 1)
    await session.finish()
    async with opened(browser, real) as tab:
        for position in 1, 3, 5, 1, 3:
            await press(tab, "3 flagged")
            await expect(tab.locator(f"#page-{position}.flagged")).to_be_focused()
        await check(tab, "flagged")
        await press(tab, "Change page 3", "Mark as checked")
        await expect(tab.locator(".thumb.alarm")).to_have_count(2)
        await tab.keyboard.press("f")
        await expect(tab.locator("#page-5")).to_be_focused()
        await undo(tab, "check")
        await expect(tab.locator(".thumb.alarm")).to_have_count(3)


async def test_a_dense_table_is_whole_on_a_laptop_and_its_print_can_be_read(browser, real, corpus):
    if not (file := corpus.parent / "real-paper/tables/us-018.pdf").exists():
        pytest.skip(f"{file} not found")
    scan = pages.encode(paper.image_of(pymupdf.open(file)[0], 200), dpi=(200, 200))
    session = await read(real, [scan])
    async with opened(browser, real, device=LAPTOP) as tab:
        await expect(tab.get_by_text("Click any text to correct it.")).to_be_visible()
        await expect(tab.locator("td:nth-child(10)").first).to_be_visible()
        is_whole = "(t) => t.scrollWidth <= t.clientWidth"
        assert await tab.locator("table").first.evaluate(is_whole)
        await check(tab, "table")

        await (mark := tab.locator("td mark").last).click()
        await expect(loupe := tab.locator(".loupe canvas")).to_be_visible()
        word, print_ = await mark.bounding_box(), await loupe.bounding_box()
        assert print_["height"] > 50
        assert 0 < print_["y"] - word["y"] < 50
        has_ink = """(c) => c.getContext("2d").getImageData(0, 0, c.width, c.height / 2)
            .data.some((value, at) => at % 4 === 1 && value < 100)"""
        assert await loupe.evaluate(has_ink)

        width = (await tab.locator("figure").bounding_box())["width"]
        await tab.keyboard.press("+")
        await expect(tab.locator(".zoom .level")).to_have_text("150%")
        await check(tab, "table-zoomed")
        count = len(doubtful(await session.page(1)))
        await tab.keyboard.press("c")
        await expect_saved(tab)
        assert len(doubtful(await session.page(1))) == count - 1
        zoomed = (await tab.locator("figure").bounding_box())["width"]
        assert zoomed == pytest.approx(1.5 * width, rel=0.02)


@pytest.mark.parametrize("device", [DESKTOP, SMALL_PHONE], ids=["desktop", "phone"])
async def test_a_search_hit_is_marked_and_in_view_in_the_text_and_on_the_scan(
    browser, real, device
):
    long = paper.sheet("Bricks", f"{paper.BODY}\n\n" * 5 + "Signed at the Café Zanzibar.")
    await read(real, [*scans("Apples"), pages.encode(long, dpi=(150, 150))])
    async with opened(browser, real, "/2?q=ZANZI+cafe", device) as tab:
        await expect(tab.locator("#page-2 .found")).to_have_count(2)
        found = "[...CSS.highlights.get('found')]"
        marked = await tab.evaluate(f"{found}.map(String)")
        assert sorted(word[:3] for word in marked) == ["Caf", "Zan"]

        async def are_seen():
            text = await tab.evaluate(f"{found}.at(-1).getBoundingClientRect().toJSON()")
            print_ = await tab.locator(".found").last.bounding_box()
            places = [text, ".block"], [print_, "figure"]
            return all([await tab.evaluate(IS_SEEN, place) for place in places])

        await eventually(are_seen)
        await check(tab, f"hit-{device['viewport']['width']}")


async def test_a_part_opens_at_its_heading_and_is_renamed_saved_and_deleted_alone(browser, real):
    session = await read(real, scans("Apples", "Bricks", "Candles"))
    await session.split("file")
    async with opened(browser, real, "/2") as tab:
        heading = tab.locator(".divider").nth(1)
        await expect(heading.locator("h2")).to_contain_text("Bricks")
        await eventually(lambda: heading.evaluate("(h) => h.getBoundingClientRect().top < 100"))
        assert await tab.evaluate(IS_SEEN, [await heading.bounding_box(), ".divider"])
        await heading.get_by_role("button", name="Rename").click()
        await tab.keyboard.type("<b>Mortar\n")
        await expect(heading.locator("h2")).to_have_text("<b>Mortar")
        await check(tab, "parts")
        async with tab.expect_download() as download:
            await press(tab, "Download <b>Mortar", "Markdown")
        text = (await (await download.value).path()).read_text()
        assert ("Bricks" in text, "Apples" in text) == (True, False)
        await undo(tab, "renaming")
        await expect(heading.locator("h2")).to_contain_text("Bricks")
        await heading.get_by_role("button", name="Delete").click()
        await press(tab, "Delete")
        await expect(tab.locator(".divider h2")).to_contain_text(["Apples", "Candles"])
        await expect_titles(tab, "Apples", "Candles")


async def test_at_320_px_a_long_title_hides_neither_the_progress_nor_a_button(browser, app, web):
    app.url = str(web.base_url).rstrip("/")
    session = await app.client.open("s")
    await session.rename("Minutes of the annual meeting of the allotment society " * 3)
    await session.put(pages.tiny(1))
    await session.skip("torn", "the sheet was torn", sequence=2)
    await session.flush()
    await collect(session.pages(until=2))
    app.engine.gate = asyncio.Semaphore(0)
    await session.put(pages.tiny(3))
    async with opened(browser, app, device=SMALL_PHONE) as tab:
        await append(tab.locator("#page-1 .block > *").first, "!\n")
        await expect_saved(tab)
        await expect(tab.locator(".progress")).to_contain_text("2 of 3 pages read")
        await expect(tab.locator("header button:visible")).to_have_count(6)
        for element in await tab.locator("header :is(button, progress, [role=status])").all():
            await expect(element).to_be_in_viewport(ratio=1)
            assert await tab.evaluate(IS_SEEN, [await element.bounding_box(), "header"])
        await check(tab, "long-title")
    app.engine.gate.release()


async def test_a_page_is_read_again_in_other_languages(browser, real):
    if "deu" not in (await real.client.info()).languages:
        pytest.skip("Tesseract's German model is not installed")
    session = await read(real, scans("Apples"), language="eng")
    async with opened(browser, real) as tab:
        await press(tab, "Change page 1", "Read again…")
        await tab.get_by_label("Languages").click()
        await tab.get_by_label("German", exact=True).check()
        await tab.get_by_label("English", exact=True).uncheck()
        await press(tab, "Done")
        await check(tab, "read-again")
        await press(tab, "Read again")
        await expect_saved(tab)
        [page] = await collect(session.results())
        assert (page.language, page.blocks[0].text) == ("deu", "Apples")
        await undo(tab, "new reading")
        assert (await session.page(1)).language == "eng"


async def test_another_engine_reads_a_page_again_and_its_text_streams_in(browser, tmp_path):
    goes_on = asyncio.Event()

    def is_watched():
        subscriptions = app.server.notifier._subscriptions.values()
        return any(one.deltas.maxlen for some in subscriptions for one in some)

    async def slowly(_):
        # Text that is written before the browser listens is not sent again.
        await eventually(is_watched)
        yield event("<|det|>text [100, 100, 900, 300]<|/det|>Dear Ms Okafor, thank<|det|>te")
        await goes_on.wait()
        yield event("xt [1, 400, 9, 500]<|/det|>you", "stop")

    async with (
        ModelServer(slowly, "Unlimited-OCR") as model,
        in_front_of(model, tmp_path, others={"pipeline": tesseract()}) as app,
        gateway_to(app.client) as web,
        visiting(browser, web.base_url) as tab,
    ):
        streams = []
        tab.on("request", lambda request: "/events" in request.url and streams.append(request))
        await choose(tab, sheet("Apples"), "Choose files")
        await expect(tab.locator(".live")).to_have_text("Dear Ms Okafor, thank")
        await expect(tab.locator(".progress")).to_have_text("0 of 1 page read")
        await expect(tab.locator(".thumb img")).to_be_visible()
        await check(tab, "live")
        # A second stream would have missed what was written while it connected.
        assert len(streams) == 1
        goes_on.set()
        await expect(tab.locator(".block")).to_have_text(["Dear Ms Okafor, thank", "you"])
        await press(tab, "Change page 1", "Read again…")
        await tab.get_by_label("Engine").select_option("pipeline")
        await press(tab, "Read again")
        await expect_titles(tab, "Apples")
        await tab.get_by_role("link", name="All documents").click()
        await tab.get_by_label("Engine").select_option("pipeline")
        await choose(tab, sheet("Bricks"), "Choose files")
        await expect_titles(tab, "Bricks")


async def test_only_the_pages_in_sight_are_fetched(browser, app, web):
    await collect(app.client.read(pages.tiff(range(200)), "long"))
    async with visiting(
        browser, f"{web.base_url}/#/documents/long/150".replace("//#", "/#")
    ) as tab:
        await expect(tab.locator("#page-149")).to_be_attached()
        await expect(tab.locator("#page-150 .bar")).to_be_in_viewport()
        await tab.wait_for_load_state("networkidle")
    fetched = {int(n) for url in tab.requests for n in re.findall(r"/(\d+)/(?:view|image)", url)}
    assert 150 in fetched
    assert fetched <= set(range(140, 160))
