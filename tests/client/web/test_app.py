"""The browser app in Chromium, on real scans that Tesseract reads."""

import asyncio
import base64
import os
import re
import signal
from pathlib import Path

import pymupdf
import pytest
from playwright.async_api import expect

from pagestream import AsyncClient
from pagestream.cli import library
from tests.fakes.model_server import ModelServer, event
from tests.ops.credentials import ALICE, write_tokens
from tests.support import pages, paper
from tests.support.browsing import DESKTOP, PHONE, choose, press, visiting
from tests.support.engines import in_front_of, tesseract
from tests.support.gateways import gateway_to, tool, web_command
from tests.support.local_server import running
from tests.support.processes import ROOT
from tests.support.waiting import collect, eventually

pytestmark = pytest.mark.slow
LETTER = ROOT / "samples/letter.pdf"


def sheet(title, turn=0):
    image = paper.sheet(title, paper.BODY).rotate(turn)
    return {
        "name": f"{title}.png",
        "mimeType": "image/png",
        "buffer": pages.encode(image, dpi=(150, 150)),
    }


@pytest.fixture
async def real(tmp_path):
    async with (
        running(tmp_path / "data", tesseract()) as app,
        gateway_to(app.client, is_personal=True) as web,
    ):
        app.url = str(web.base_url).rstrip("/")
        yield app


async def hand_over(tab, kind, file):
    await tab.evaluate(
        """([kind, name, data]) => {
          const files = new DataTransfer();
          files.items.add(new File([Uint8Array.from(atob(data), (c) => c.charCodeAt(0))], name));
          const how = { dataTransfer: files, clipboardData: files, bubbles: true };
          const Event = kind === "drop" ? DragEvent : ClipboardEvent;
          document.body.dispatchEvent(new Event(kind, how));
        }""",
        [kind, file["name"], base64.b64encode(file["buffer"]).decode()],
    )


async def expect_titles(tab, *titles):
    async def are_shown():
        shown = []
        for at in range(len(titles)):
            await tab.locator(".thumb").nth(at).dispatch_event("click")
            await asyncio.sleep(0.1)
            blocks = tab.locator(".slot").nth(at).locator(f"#page-{at + 1} .block")
            shown += (await blocks.all_inner_texts())[:1]
        return tuple(shown) == titles

    await expect(tab.locator(".thumb")).to_have_count(len(titles))
    await eventually(are_shown, 60)


async def check(tab, name):
    """With SCREENSHOTS=FOLDER, it also keeps a picture."""
    is_drawn = "(i) => i.complete || i.getBoundingClientRect().top > innerHeight"
    await eventually(lambda: tab.evaluate(f"[...document.images].every({is_drawn})"))
    await tab.evaluate(tool("node_modules/axe-core/axe.min.js").read_text())
    found = (await tab.evaluate("axe.run()"))["violations"]
    if folder := os.environ.get("SCREENSHOTS"):
        await tab.screenshot(path=Path(folder) / f"{name}.png")
    serious = [each for each in found if each["impact"] in ("serious", "critical")]
    assert [(each["id"], each["nodes"][0]["html"]) for each in serious] == []
    assert await tab.evaluate("document.documentElement.scrollWidth <= visualViewport.width")


@pytest.mark.parametrize(
    ("name", "device", "scheme"),
    [("desktop", DESKTOP, "light"), ("dark", DESKTOP, "dark"), ("phone", PHONE, "light")],
    ids=["desktop", "dark", "phone"],
)
async def test_a_scan_is_read_shown_found_downloaded_and_deleted(
    browser, real, name, device, scheme
):
    async with visiting(browser, real.url, device, color_scheme=scheme) as tab:
        await expect(tab.get_by_text("Nothing is here yet")).to_be_visible()
        await check(tab, f"{name}-empty")
        await choose(tab, LETTER, "Take a photo" if name == "phone" else "Choose files")
        await expect(tab.locator("#page-1 .block").first).to_be_visible()
        await expect(tab.locator(".progress")).to_have_text("2 pages")
        await tab.locator("#page-1 rect[data-block='2']").hover()
        await expect(tab.locator(".block.active")).to_have_attribute("data-block", "2")
        await check(tab, f"{name}-page")
        await tab.get_by_role("button", name="Go to page 2").click()
        await expect(tab.locator("#page-2 tr")).not_to_have_count(0)
        await check(tab, f"{name}-table")
        await tab.reload()
        await expect(tab.locator("#page-2 .bar")).to_be_in_viewport()

        await press(tab, "Copy the Markdown")
        await expect(tab.get_by_text("The Markdown is copied.")).to_be_visible()
        assert "| --- |" in await tab.evaluate("navigator.clipboard.readText()")
        await press(tab, "Download")
        await check(tab, f"{name}-menu")
        async with tab.expect_download() as download:
            await press(tab, "Searchable PDF")
        word = max(LETTER.with_suffix(".txt").read_text().split("\f")[0].split(), key=len)
        assert (file := await download.value).suggested_filename == "letter.pdf"
        assert word in pymupdf.open(await file.path(), filetype="pdf")[0].get_text()

        await tab.get_by_role("link", name="All documents").click()
        await press(tab, "Rename letter.pdf")
        await tab.keyboard.type("<i>Mine</i>\n")
        await expect(tab.locator(".list b")).to_have_text("<i>Mine</i>")
        await check(tab, f"{name}-list")
        await tab.get_by_role("searchbox").fill(word)
        await expect(tab.locator(".list b")).to_contain_text(["<i>Mine</i>, page 1"])
        await tab.get_by_role("searchbox").fill("")
        await press(tab, "Delete <i>Mine</i>", "Delete")
        await expect(tab.get_by_text("Nothing is here yet")).to_be_visible()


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


async def test_a_token_is_asked_for_and_bad_files_are_named(browser, tmp_path):
    locked = pymupdf.open(LETTER).tobytes(
        encryption=pymupdf.PDF_ENCRYPT_AES_256, user_pw="s\xe9s%41"
    )
    async with (
        running(
            tmp_path / "data", tesseract(), tokens_file=write_tokens(tmp_path, alice=[ALICE])
        ) as app,
        AsyncClient(app.address, token="") as client,
        gateway_to(client, needs_tokens=True) as web,
        visiting(browser, web.base_url) as tab,
    ):
        await tab.get_by_label("Token").fill(ALICE)
        await check(tab, "sign-in")
        await press(tab, "Sign in")
        await choose(tab, sheet("notes") | {"buffer": b"words"}, "Choose files")
        await expect(tab.locator(".notice.error")).to_contain_text("notes.png was not added")
        await expect(tab.get_by_text("Nothing is here yet")).to_be_visible()
        await check(tab, "error")
        await choose(tab, sheet("locked") | {"buffer": locked}, "Choose files")
        await tab.get_by_label("Password").fill("s\xe9s%41")
        await press(tab, "Open")
        await expect(tab.locator("#page-1 .block").first).to_be_visible()


async def test_scanning_into_the_library_goes_on_through_a_jam_and_a_restart(browser, tray):
    tray.images.mkdir()
    for title in "Apples", "Bricks", "Candles":
        paper.sheet(title, paper.BODY, 300).save(tray.images / f"{title}.pnm")
    tray.load("Apples", "jam")
    with web_command() as command:
        async with visiting(browser, command.url) as tab:
            await press(tab, "Scan")
            await expect(tab.get_by_role("heading", name="The paper has jammed.")).to_be_visible()
            await check(tab, "jam")
            killed = (library.folder() / "server").read_text()
            os.kill(int(killed.split()[0]), signal.SIGKILL)
            await eventually(lambda: (library.folder() / "server").read_text() != killed)
            tray.load("Bricks")
            await press(tab, "Continue")
            await expect(tab.get_by_role("heading", name="The feeder is empty.")).to_be_visible()
            await press(tab, "Continue")
            await expect(tab.get_by_role("button", name="Finish")).to_be_hidden()
            await expect_titles(tab, "Apples", "Bricks")
            tray.load("Candles")
            await press(tab, "Change page 2", "Rescan…", "Continue", "Scan one side")
            await expect_titles(tab, "Apples", "Candles")
    assert "is started again" in command.said
    assert "Traceback" not in command.said


async def test_ctrl_c_is_quiet_while_a_browser_follows_a_session(browser, server, client):
    await asyncio.to_thread(client.open, "followed")
    with web_command("--server", server.address) as command:
        async with visiting(browser, f"{command.url}/#/documents/followed") as tab:
            await expect(tab.get_by_text("No page has come yet")).to_be_visible()
            command.send_signal(signal.SIGINT)
            await expect(tab.get_by_text("The connection is lost")).to_be_visible()
            await asyncio.to_thread(command.wait)
    await asyncio.to_thread(client.session("followed").delete)
    assert (command.returncode, command.said) == (130, "")


async def test_a_download_that_would_lose_an_attachment_asks_first(browser, real):
    file = {"name": "bill.pdf", "mimeType": "application/pdf", "buffer": pages.with_attachment()}
    async with visiting(browser, real.url, DESKTOP) as tab:
        await choose(tab, file, "Choose files")
        await expect(tab.locator(".progress")).to_have_text("1 page")
        await press(tab, "Download")
        await press(tab, "PDF/A, for an archive")
        question = tab.get_by_role("dialog").filter(has_text="the attachment 'invoice.xml'")
        async with tab.expect_download() as download:
            await question.get_by_role("button", name="Download").click()
        assert (saved := await download.value).suggested_filename == "bill.pdf"
        assert "An invoice" in pymupdf.open(await saved.path(), filetype="pdf")[0].get_text()
