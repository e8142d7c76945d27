"""The browser app in Chromium, on real scans that Tesseract reads."""

import asyncio
import os
import signal

import pymupdf
import pytest
from playwright.async_api import expect

from pagestream import AsyncClient
from pagestream.cli import library
from tests.ops.credentials import ALICE, write_tokens
from tests.support import pages, paper
from tests.support.browsing import (
    DESKTOP,
    IN_BROWSER,
    LETTER,
    PHONE,
    check,
    choose,
    expect_titles,
    press,
    sheet,
    visiting,
)
from tests.support.engines import tesseract
from tests.support.gateways import gateway_to, web_command
from tests.support.local_server import running
from tests.support.waiting import eventually

pytestmark = IN_BROWSER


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
