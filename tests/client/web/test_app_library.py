"""The browser app's list of documents, with its search and its downloads."""

import asyncio
import zipfile

import pymupdf
from playwright.async_api import expect

from tests.support import pages
from tests.support.browsing import (
    IN_BROWSER,
    PHONE,
    SMALL_PHONE,
    check,
    hanging,
    press,
    saved,
    sheet,
    visiting,
)
from tests.support.waiting import collect, eventually

pytestmark = IN_BROWSER


async def read(app, id, name, *files):
    session = await app.client.open(id)
    for file in files:
        await session.push(file, name=name)
    await session.finish()
    await collect(session.results())
    return session


async def test_each_part_of_a_stack_is_a_row_to_download_rename_and_delete(browser, real):
    titles = "Apples", "Bricks", "Candles"
    stack = await read(real, "s", "stack.tif", pages.as_tiff(sheet(t)["buffer"] for t in titles))
    await stack.split(before=[2, 3])
    async with visiting(browser, real.url) as tab:
        await expect(rows := tab.locator(".list b")).to_contain_text(titles)
        names = await rows.all_inner_texts()
        await expect(tab.locator(".list img")).to_have_count(3)
        assert await tab.locator(".list img").first.evaluate(
            "(i) => i.decode().then(() => i.width)"
        )
        await check(tab, "stack")

        part = await saved(tab, f"Download {names[1]}", "Searchable PDF")
        [page] = pymupdf.open(await part.path(), filetype="pdf")
        assert (part.suggested_filename, page.get_text().split()[0]) == (
            f"{names[1]}.pdf",
            "Bricks",
        )
        whole = await saved(
            tab, f"More for {names[0]}", "Download all 3 of this stack…", "Plain text"
        )
        assert zipfile.ZipFile(await whole.path()).namelist() == [f"{name}.txt" for name in names]
        for name in names[::2]:
            await tab.get_by_label(f"Choose {name}").check()
        await check(tab, "chosen")
        some = await saved(tab, "Download", "Plain text")
        assert zipfile.ZipFile(await some.path()).namelist() == [f"{n}.txt" for n in names[::2]]

        await press(tab, f"More for {names[2]}", "Rename…")
        await tab.keyboard.type("Wax\n")
        await expect(rows).to_have_text([*names[:2], "Wax"])
        await press(tab, f"More for {names[1]}", "Delete…")
        await expect(tab.get_by_role("dialog")).to_contain_text("also holds other documents")
        await check(tab, "delete")
        await press(tab, "Delete")
        await expect(rows).to_contain_text(["Apples", "Wax"])
        await expect(rows).to_have_count(2)
        await tab.get_by_role("link", name="Wax").click()
        await expect(tab.locator("#page-2")).to_be_in_viewport()
        left = [page.blocks[0].text for page in await collect(stack.results())]
        assert left == ["Apples", "Candles"]

        await tab.go_back()
        await tab.get_by_label("Choose all").check()
        await press(tab, "Delete", "Delete")
        await expect(tab.get_by_text("Nothing is here yet")).to_be_visible()


async def test_a_name_and_a_words_beginning_are_found_and_marked(browser, real):
    await read(real, "a", "Müller lease.png", sheet("Apples")["buffer"])
    await read(real, "b", "other.png", sheet("Bricks")["buffer"])
    async with visiting(browser, real.url, PHONE, color_scheme="dark") as tab:
        await tab.get_by_role("searchbox").fill("mull")
        await expect(tab.locator(".list b")).to_have_text(["Müller lease"])
        await expect(tab.locator(".list b mark")).to_have_text("Müller")
        await tab.get_by_role("searchbox").fill("bric oka")
        await expect(tab.locator(".snippet mark")).to_have_text(["Bricks", "Okafor"])
        await check(tab, "search")
        await tab.get_by_role("link", name="other").click()
        await expect(tab).to_have_url(f"{real.url}/#/documents/b/1?q=bric+oka")
        await tab.get_by_role("link", name="All documents").click()
        await expect(tab.get_by_role("searchbox")).to_have_value("bric oka")
        await tab.get_by_role("searchbox").fill("zebra")
        await expect(tab.get_by_text("No name and no page has all")).to_be_visible()


async def test_back_and_renaming_keep_the_results_and_the_place(browser, app, web):
    await read(app, "long", "Long.tif", pages.tiff(range(45)))
    async with visiting(browser, web.base_url) as tab:
        await tab.get_by_role("searchbox").fill("chai")
        await press(tab, "Show more")
        await expect(rows := tab.locator(".list li")).to_have_count(45)
        results = await rows.all_inner_texts()
        await rows.nth(35).scroll_into_view_if_needed()
        top = await tab.evaluate("scrollY")
        await rows.nth(35).get_by_role("link").click()
        await expect(tab.locator(".progress")).to_have_text("45 pages")
        await tab.go_back()
        await expect(rows).to_have_count(45)
        assert (await rows.all_inner_texts(), await tab.evaluate("scrollY")) == (results, top)

        await (more := rows.nth(35).get_by_role("button", name="More")).click()
        await press(tab, "Rename…")
        await tab.keyboard.type("Short\n")
        await expect(rows.nth(35)).to_contain_text("Short")
        await expect(more).to_be_focused()
        assert (await rows.count(), await tab.evaluate("scrollY")) == (45, top)


async def test_a_name_is_never_blank_and_never_doubles_a_suffix(browser, app, web):
    await read(app, "older", "bill.pdf", pages.pdf(["An invoice"]))
    await read(app, "newer", "note.png", pages.tiny(1))
    async with visiting(browser, web.base_url, SMALL_PHONE) as tab:
        await press(tab, "More for bill", "Rename…")
        await expect(field := tab.get_by_label("Name", exact=True)).to_have_value("bill")
        await check(tab, "rename")
        await tab.keyboard.type("   \n")
        assert await field.evaluate("(field) => field.validity.patternMismatch")
        await field.fill("Gas.pdf")
        await press(tab, "Save")
        await expect(tab.locator(".list b")).to_contain_text(["note", "Gas"])
        name = await tab.locator(".list b").last.inner_text()
        file = await saved(tab, f"More for {name}", "Download…", "Searchable PDF")
        assert file.suggested_filename == "Gas.pdf"


async def test_the_states_are_true_and_live_and_a_hidden_tab_asks_nothing(browser, app, web):
    app.engine.gate = asyncio.Semaphore(0)
    await (await app.client.open("open")).rename("Half")
    session = await app.client.open("s")
    await session.push(pages.tiff([1, 2]), name="Slow.tif")
    await session.finish()
    async with visiting(browser, web.base_url, PHONE) as tab:
        await expect(badges := tab.locator(".badge")).to_have_text(
            ["Reading, 0 of 2", "Not finished"]
        )
        await check(tab, "states")
        async with hanging(tab, "GET .*/v1/documents") as held:
            await eventually(lambda: held)
            await held.pop().abort()
            await expect(tab.get_by_text("The list may be out of date.")).to_be_visible()
        for _ in range(2):
            app.engine.gate.release()
        await expect(badges).to_have_text(["Not finished"])
        await expect(tab.get_by_text("The list may be out of date.")).to_be_hidden()

        await tab.clock.install()
        show = """(isShown) => {
          Object.defineProperty(document, "hidden", { value: !isShown, configurable: true });
          document.dispatchEvent(new Event("visibilitychange"));
        }"""
        await tab.evaluate(show, False)
        asked = len(tab.requests)
        await session.rename("Done")
        await tab.clock.run_for(60_000)
        assert tab.requests[asked:] == []
        await tab.evaluate(show, True)
        await expect(tab.locator(".list b")).to_have_text(["Done", "Half"])
