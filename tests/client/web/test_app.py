"""The browser app as a whole, in Chromium: its main path, its messages and its downloads."""

import asyncio
import re
import signal

import pymupdf
import pytest
from playwright.async_api import expect

from pagestream import AsyncSession, UnavailableError
from pagestream_engine import catalog
from pagestream_server import errors
from tests.fakes.engine import FakeEngine
from tests.page import photos
from tests.support import pages
from tests.support.browsing import (
    DESKTOP,
    IN_BROWSER,
    LETTER,
    PHONE,
    SMALL_PHONE,
    check,
    choose,
    expect_titles,
    hanging,
    press,
    saved,
    sheet,
    visiting,
)
from tests.support.gateways import gateway_to, web_command
from tests.support.local_server import running
from tests.support.waiting import collect, eventually

pytestmark = IN_BROWSER


@pytest.mark.parametrize(
    ("name", "device", "scheme"),
    [("desktop", DESKTOP, "light"), ("phone", PHONE, "dark")],
    ids=["desktop", "phone"],
)
async def test_a_scan_is_read_shown_found_downloaded_and_deleted(
    browser, real, name, device, scheme
):
    async with visiting(browser, real.url, device, color_scheme=scheme) as tab:
        await expect(tab.get_by_text("Nothing is here yet")).to_be_visible()
        await check(tab, f"{name}-empty")
        await choose(tab, LETTER, "Choose files")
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
        await expect(tab.get_by_role("dialog")).to_be_visible()
        await check(tab, f"{name}-menu")
        await expect(tab.get_by_role("button", name="uncropped")).to_have_count(0)
        file = await saved(tab, "Searchable PDF")
        word = max(LETTER.with_suffix(".txt").read_text().split("\f")[0].split(), key=len)
        assert file.suggested_filename == "letter.pdf"
        assert word in pymupdf.open(await file.path(), filetype="pdf")[0].get_text()

        await tab.get_by_role("link", name="All documents").click()
        await press(tab, "More for letter", "Rename…")
        await tab.keyboard.type("<i>Mine</i>\n")
        await expect(tab.locator(".list b")).to_have_text("<i>Mine</i>")
        await check(tab, f"{name}-list")
        await tab.get_by_role("searchbox").fill(word)
        await expect(tab.locator(".snippet mark").first).to_have_text(word, ignore_case=True)
        await tab.get_by_role("searchbox").fill("")
        await expect(tab.locator(".snippet")).to_have_count(0)
        await press(tab, "More for <i>Mine</i>", "Delete…", "Delete")
        await expect(tab.get_by_text("Nothing is here yet")).to_be_visible()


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
        file = await download.value
        assert file.suggested_filename == "bill.pdf"
        assert "An invoice" in pymupdf.open(await file.path(), filetype="pdf")[0].get_text()


async def test_a_download_that_fails_at_once_or_midway_says_so(browser, app, web, monkeypatch):
    async def breaking(*_, **__):
        yield b"The first part"
        raise UnavailableError("the server has gone", "UNREACHABLE")

    await collect(app.client.read(pages.tiny(1), "s", drop_inputs=True))
    async with visiting(browser, web.base_url.join("/#/documents/s")) as tab:
        downloads = []
        tab.on("download", lambda download: downloads.append(download))
        await press(tab, "Download", "Word document")
        await expect(notice := tab.locator(".notice")).to_contain_text(
            "scans of this document were not kept"
        )
        with monkeypatch.context() as patch:
            patch.setattr(AsyncSession, "export", breaking)
            await press(tab, "Download", "Markdown")
            await expect(notice).to_contain_text("nothing was saved. The connection broke off.")
        file = await saved(tab, "Download", "Markdown")
        await expect(notice).to_have_count(0)
        assert downloads == [file]


async def test_the_pdf_of_a_cropped_photo_is_also_offered_uncropped(browser, real):
    page = photos.page(photos.PROSE).convert("RGB")
    photo = photos.photo(photos.laid(page, photos.POSES["tilted"], photos.desk("dark")))
    await collect(real.client.read(pages.encode(photo, "JPEG"), "s"))
    async with visiting(browser, f"{real.url}/#/documents/s") as tab:
        file = await saved(tab, "Download", "Searchable PDF, with the photos uncropped")
        [image] = pymupdf.open(await file.path(), filetype="pdf")[0].get_image_info()
    assert (image["width"], image["height"]) == photo.size


async def test_no_message_speaks_of_ids_revisions_metadata_or_commands(browser, web):
    kinds = [kind for kind in vars(errors).values() if hasattr(kind, "reason")]
    technical = (
        "session 0a1b2c3d4e5f6071 has revision 3; see the metadata, or run `pagestream list`"
    )
    async with visiting(browser, web.base_url) as tab:
        said = await tab.evaluate(
            """async (errors) => {
              const { ApiError } = await import("/api.js");
              const { sentence } = await import("/messages.js");
              return errors.map(([message, code]) => sentence(new ApiError(message, code)));
            }""",
            [
                *([technical, kind.reason] for kind in kinds),
                [
                    "cannot read a.heic: HEIC needs the `heic` extra; convert it",
                    "UNSUPPORTED_FORMAT",
                ],
                ["the date is not a day of the calendar; give YYYY-MM-DD", "INVALID_REQUEST"],
            ],
        )
    assert len(kinds) > 20
    assert [each for each in said if re.search("session|0a1b|revision|metadata|`", each)] == []
    assert said[-2:] == [
        "HEIC photos cannot be read here. Save it as a JPEG, and add that.",
        "The date is not a day of the calendar.",
    ]


async def test_messages_go_with_their_cause_and_leave_a_phone_its_screen(browser, app, web):
    await collect(app.client.read(pages.tiny(1), "s"))
    async with visiting(browser, web.base_url, SMALL_PHONE) as tab:
        await expect(tab.locator(".list li")).to_have_count(1)
        async with hanging(tab, "GET .*/v1/documents"):
            await tab.route("**/documents/0?*", lambda route: route.abort(), times=1)
            await tab.locator(".list .more").click()
            await press(tab, "Delete…", "Delete")
            await expect(tab.locator(".notice")).to_contain_text("cannot be reached at the moment")
        await expect(tab.locator(".notice")).to_have_text("The connection is back. Try again.")

        await tab.evaluate(
            """async () => {
              const { notify } = await import("/ui.js");
              for (const n of "12345") notify(`Message ${n}. `.repeat(60), { isError: true });
            }"""
        )
        covered = await tab.locator("#notices").bounding_box()
        assert 0 < covered["height"] < 0.4 * SMALL_PHONE["viewport"]["height"]
        await tab.evaluate("location.hash = '#/documents/s'")
        await expect(tab.locator(".notice")).to_have_count(0)


async def test_several_languages_are_chosen_by_name_and_remembered(browser, real):
    async with visiting(browser, real.url, SMALL_PHONE) as tab:
        await tab.get_by_label("Languages").click()
        for name in "German", "English":
            await tab.get_by_label(name, exact=True).check()
        await check(tab, "languages")
        await press(tab, "Done")
        await expect(chosen := tab.locator(".choices button")).to_have_text("English and German")
        await tab.reload()
        await expect(chosen).to_have_text("English and German")
        await choose(tab, sheet("Apples"), "Choose files")
        await expect_titles(tab, "Apples")
    assert [info.language for info in await collect(real.client.sessions())] == ["eng+deu"]


async def test_an_engine_that_is_not_installed_is_not_offered(browser, tmp_path, monkeypatch):
    monkeypatch.setattr(catalog, "_is_installed", lambda *modules: "sglang" not in modules)
    others = {"local": FakeEngine(), "sglang": FakeEngine()}
    async with (
        running(tmp_path, others=others) as app,
        gateway_to(app.client) as web,
        visiting(browser, web.base_url) as tab,
    ):
        await expect(tab.get_by_label("Engine").locator("option")).to_have_text(
            ["fake", "Vision model"]
        )


async def test_at_320_pixels_a_long_name_hides_no_button_and_no_progress(browser, app, web):
    name = "Correspondence_with_the_harbour_authority_" * 4
    file = {"name": f"{name}.tif", "mimeType": "image/tiff", "buffer": pages.tiff([1, 2])}
    app.engine.gate = asyncio.Semaphore(0)

    async def expect_in_sight(picture):
        await check(tab, picture)
        parts = ":is(header, .tools, .tray, .list) :is(button, progress, .progress, .badge)"
        shown = await tab.locator(parts).filter(visible=True).all()
        assert shown
        for part in shown:
            await expect(part).to_be_in_viewport(ratio=0.99)

    async with visiting(browser, web.base_url, SMALL_PHONE) as tab:
        await choose(tab, file, "Take a photo")
        await expect(tab.locator(".progress")).to_contain_text("2 pages")
        [info] = await collect(app.client.sessions())
        await app.client.session(info.id).rename(name)
        await tab.reload()
        async with hanging(tab, "POST .*/inputs") as held:
            await choose(tab, file, "Next photo")
            await eventually(lambda: held)
            await expect_in_sight("narrow-document")
        await tab.get_by_role("link", name="All documents").click()
        await expect(tab.locator(".uploads")).to_be_hidden()
        await expect(tab.locator(".list b")).to_have_text(name)
        await expect_in_sight("narrow-list")
