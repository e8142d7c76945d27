"""A document's screen in Chromium, on real scans that Tesseract reads."""

import asyncio
import re

from playwright.async_api import expect

from tests.fakes.model_server import ModelServer, event
from tests.support import pages
from tests.support.browsing import (
    IN_BROWSER,
    check,
    choose,
    expect_titles,
    hand_over,
    press,
    sheet,
    visiting,
)
from tests.support.engines import in_front_of, tesseract
from tests.support.gateways import gateway_to
from tests.support.waiting import collect, eventually

pytestmark = IN_BROWSER


async def test_pages_are_added_moved_left_out_rescanned_turned_and_split(browser, real):
    async with visiting(browser, real.url) as tab:
        await expect(tab.get_by_text("Nothing is here yet")).to_be_visible()
        await hand_over(tab, "drop", sheet("Apples"))
        await expect(tab.locator(".progress")).to_have_text("1 page")
        await expect(tab.get_by_role("button", name="Finish")).to_be_hidden()
        await hand_over(tab, "paste", sheet("Candles"))
        await expect_titles(tab, "Apples", "Candles")
        await choose(tab, sheet("Bricks"), "Change page 2", "Insert before…", "Choose a file")
        await expect_titles(tab, "Apples", "Bricks", "Candles")
        await press(tab, "Change page 3", "Move…")
        await tab.keyboard.type("1\n")
        await expect_titles(tab, "Candles", "Apples", "Bricks")
        await press(tab, "Undo")
        await expect_titles(tab, "Apples", "Bricks", "Candles")
        await press(tab, "Change page 3", "Leave out")
        await expect_titles(tab, "Apples", "Bricks")
        await press(tab, "Bring back")
        await expect_titles(tab, "Apples", "Bricks", "Candles")
        await choose(tab, sheet("Doors"), "Change page 3", "Rescan…", "Continue", "Choose a file")
        await expect_titles(tab, "Apples", "Bricks", "Doors")
        await press(tab, "Change page 3", "Start a new document here")
        await expect(tab.locator(".divider bdi")).to_have_text(["Apples", "Doors"])
        await press(tab, "Change page 3", "Join to the document before")
        await expect(tab.locator(".divider")).to_have_count(0)

        await collect(real.client.read(sheet("Fences", 180)["buffer"], "upside-down", rotation=0))
        await tab.goto(f"{real.url}/#/documents/upside-down")
        await press(tab, "Change page 1", "Turn upside down")
        await expect_titles(tab, "Fences")


async def test_text_is_corrected_by_keyboard_alone_and_stays_text(browser, real, corpus):
    files = [sheet("Apples")["buffer"]] * 3 + [corpus / "pages/european-accents-scan.tif"]
    await collect(
        real.client.read(
            [*files, sheet("Mirrors", 180)["buffer"]], "s", confidence=True, rotation=0
        )
    )
    session, markup = real.client.session("s"), "<img src=x onerror=alert(1)>"
    async with visiting(browser, f"{real.url}/#/documents/s") as tab:
        await expect(title := tab.locator("#page-1 .block").first).to_have_text("Apples")
        await tab.keyboard.press("j")
        await expect(tab.locator("#page-1")).to_be_focused()
        for key in "Tab", "Tab", "Enter":
            await tab.keyboard.press(key)
        await tab.keyboard.type(f" fd {markup}\n")
        await expect(tab.get_by_text("The correction is saved.")).to_be_visible()
        assert (await session.page(1)).blocks[0].text == f"Apples fd {markup}"
        await press(tab, "Undo")
        await expect(title).to_have_text("Apples")

        await title.locator("> *").click()
        await session.correct(1, "Apples", "Pears")
        await tab.keyboard.type("!\n")
        await expect(tab.get_by_text("This was not saved: Apples!")).to_be_visible()
        await expect(title).to_have_text("Pears")
        await session.correct(1, "Pears", markup)
        await tab.reload()
        await expect(title).to_have_text(markup)

        await tab.keyboard.press("d")
        await expect(tab.locator("mark:focus")).to_be_in_viewport()
        await check(tab, "doubt")
        await tab.keyboard.press("f")
        await expect(tab.locator("#page-5.flagged")).to_be_focused()
        await check(tab, "flagged")
        await press(tab, "Change page 5", "Mark as checked…", "Mark as checked")
        await expect(tab.locator(".flagged, .thumb.alarm")).to_have_count(0)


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
        await press(tab, "Change page 1", "Read again…", "pipeline")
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
