"""Giving pages to the browser app. The fake engine tells its pages apart, and so their order."""

import io
import random
import re
import subprocess

import pillow_heif
from PIL import PngImagePlugin
from playwright.async_api import expect

from tests.fakes.engine import identities
from tests.support import pages, paper
from tests.support.browsing import (
    IN_BROWSER,
    PHONE,
    SMALL_PHONE,
    check,
    choose,
    expect_titles,
    hanging,
    press,
    throttle,
    visiting,
)
from tests.support.processes import ROOT
from tests.support.waiting import collect, eventually

pytestmark = IN_BROWSER
INPUTS = r"POST .*/inputs"


def photo(identity, size=0, name=None):
    """A page that is padded to `size` bytes."""
    padding = PngImagePlugin.PngInfo()
    padding.add(b"paDd", random.Random(identity).randbytes(size))
    data = pages.encode(pages.tiny_image(identity), pnginfo=padding)
    return {"name": name or f"{identity}.png", "mimeType": "image/png", "buffer": data}


def pdf(name):
    return {"name": f"{name}.pdf", "mimeType": "application/pdf", "buffer": pages.pdf([name])}


def upload(tab, name):
    return tab.locator(".uploads li").filter(has_text=name)


async def finished(app, count=1):
    """The sessions, once there are so many and all are complete."""

    async def all_complete():
        found = await collect(app.client.sessions())
        return [info.state for info in found] == ["complete"] * count and found

    return await eventually(all_complete)


async def expect_pages(app, *wanted):
    [info] = await finished(app)
    assert identities(await collect(app.client.session(info.id).results())) == list(wanted)


async def drop(tab, *paths):
    """Drops real files and folders, which a script in the page cannot make."""
    devtools = await tab.context.new_cdp_session(tab)
    data = {"items": [], "files": list(map(str, paths)), "dragOperationsMask": 1}
    for kind in "dragEnter", "dragOver", "drop":
        await devtools.send(
            "Input.dispatchDragEvent", {"type": kind, "x": 9, "y": 99, "data": data}
        )


async def test_photos_keep_their_order_on_a_slow_link_and_finish_waits_its_turn(browser, app, web):
    async with visiting(browser, web.base_url, PHONE) as tab:
        await choose(tab, photo(1, name="image.png"), "Take a photo")
        await expect(tab.locator(".progress")).to_contain_text("1 page")
        await check(tab, "photo-taken")
        await throttle(tab, 1_000_000)
        await choose(tab, photo(2, 8 << 20), "Next photo")
        await choose(tab, photo(3), "Next photo")
        bar = upload(tab, "2.png").locator("progress")
        await eventually(lambda: bar.evaluate("(bar) => bar.value > 0 && bar.value < 1"))
        await expect(upload(tab, "3.png")).to_contain_text("Waiting")
        await check(tab, "photo-sending")
        await press(tab, "Finish")
        await expect(tab.get_by_text("finished once this is sent")).to_be_visible()
        [info] = await collect(app.client.sessions())
        assert (info.state, info.page_count, info.title[:9]) == ("open", 1, "Photos 20")
        await throttle(tab, None)
        await expect_pages(app, 1, 2, 3)
        await expect(tab.locator(".tray")).to_be_hidden()


async def test_a_page_that_is_added_while_the_first_is_sent_is_kept(browser, app, web):
    async with visiting(browser, web.base_url) as tab:
        async with hanging(tab, INPUTS):
            await choose(tab, [photo(10), photo(2)], "Choose files")
            await expect(tab.locator("header h1")).to_have_text("2")
            await choose(tab, photo(3), "More", "Add pages…", "Choose a file")
            await tab.get_by_role("link", name="All documents").click()
            await expect(tab.locator(".library .uploads bdi")).to_have_text(
                ["2.png", "10.png", "3.png"]
            )
            await expect(tab.locator(".list .badge")).to_have_text("Sending")
            await check(tab, "library-sending")
        await expect_pages(app, 2, 10, 3)
        await expect(tab.locator(".list li")).to_contain_text(["3 pages"])


async def test_pages_still_arrive_in_order_if_another_tab_finishes_the_document(browser, app, web):
    async with visiting(browser, web.base_url, PHONE) as tab:
        await choose(tab, photo(1), "Take a photo")
        await expect(tab.locator(".progress")).to_contain_text("1 page")
        async with hanging(tab, INPUTS) as held:
            await choose(tab, photo(2), "Next photo")
            await choose(tab, photo(3), "Next photo")
            await eventually(lambda: held)
            [info] = await collect(app.client.sessions())
            await app.client.session(info.id).finish()
        await expect(tab.locator(".uploads")).to_be_hidden()
        await expect_pages(app, 1, 2, 3)


async def test_an_upload_that_hangs_is_tried_again_and_another_is_cancelled(browser, app, web):
    async with visiting(browser, web.base_url, SMALL_PHONE, color_scheme="dark") as tab:
        await tab.clock.install()
        async with hanging(tab, INPUTS) as held:
            await choose(tab, [photo(n) for n in (1, 2, 3)], "Choose files")
            await eventually(lambda: held)
            await tab.clock.fast_forward(11_000)
            await expect(upload(tab, "1.png")).to_contain_text("Stuck at 0%")
            await check(tab, "stuck")
            await press(tab, "Cancel: 2.png", "Try again: 1.png")
            await eventually(lambda: len(held) == 2)
            await held.pop().abort()
            await expect(upload(tab, "1.png")).to_contain_text("No connection. Trying again")
        await expect_pages(app, 1, 3)


async def test_a_failed_upload_holds_up_the_rest_and_a_refused_file_does_not(browser, app, web):
    full = {"code": "STORAGE_FULL", "message": "the server's blob store is full; free some space"}
    async with visiting(browser, web.base_url, PHONE) as tab:
        await tab.route(
            "**/inputs?name=2.png*", lambda r: r.fulfill(status=507, json=full), times=1
        )
        notes = photo(0, name="1 notes.png") | {"buffer": b"words"}
        await choose(tab, [photo(1, name="0.png"), notes, photo(2), photo(3)], "Choose files")
        await expect(upload(tab, "2.png")).to_contain_text("Not added. Pagestream has no room")
        await expect(upload(tab, "notes.png")).to_contain_text("Not added. It is not a PDF")
        await expect(upload(tab, "3.png")).to_contain_text("Waiting")
        await check(tab, "failed")
        await press(tab, "Try again: 2.png")
        await expect_pages(app, 1, 2, 3)


async def test_a_document_that_gets_no_page_is_not_kept(browser, app, web):
    async with visiting(browser, web.base_url) as tab:
        await choose(tab, photo(1) | {"buffer": b""}, "Choose files")
        await expect(tab.locator(".library .uploads")).to_contain_text("Not added. It is empty.")
        async with hanging(tab, INPUTS, then="fail"):
            await choose(tab, photo(2), "Choose files")
            await expect(tab.locator(".tray .uploads bdi")).to_have_text(["2.png"])
            await press(tab, "Cancel: 2.png")
            await expect(tab.get_by_text("Nothing is here yet")).to_be_visible()
        await expect(tab.locator(".uploads")).to_be_hidden()
    assert await collect(app.client.sessions()) == []


async def test_a_reload_names_what_is_missing_and_takes_it_in_its_place(browser, app, web):
    files = [photo(n, name=f"Deed {n}.png") for n in (1, 2, 3)]
    async with visiting(browser, web.base_url, PHONE) as tab:
        warnings = []
        tab.on("dialog", lambda dialog: (warnings.append(dialog.type), dialog.accept())[1])
        async with hanging(tab, INPUTS, then="fail") as held:
            await choose(tab, files, "Choose files")
            await eventually(lambda: held)
            await tab.reload()
        assert warnings == ["beforeunload"]
        await expect(tab.locator("header h1")).to_have_text("Deed 1")
        await expect(tab.locator(".uploads li")).to_contain_text(
            [f"Deed {n}.pngMissing" for n in (1, 2, 3)]
        )
        await check(tab, "missing")
        await choose(tab, files[2], "Choose: Deed 3.png")
        await choose(tab, files[:2], "Choose them")
        await expect_pages(app, 1, 2, 3)


async def test_a_file_whose_answer_a_reload_lost_is_not_called_missing(browser, app, web):
    async with visiting(browser, web.base_url) as tab:
        tab.on("dialog", lambda dialog: dialog.accept())
        async with hanging(tab, INPUTS, then="fail") as held:
            await choose(tab, [photo(1), photo(2)], "Choose files")
            await eventually(lambda: held)
            await web.post(held[0].request.url, content=photo(1)["buffer"])
            await tab.reload()
        await expect(tab.locator(".uploads bdi")).to_have_text(["2.png"])
        await press(tab, "Skip: 2.png")
        await expect_pages(app, 1)


async def test_a_dropped_folder_gives_its_pdfs_and_its_images(browser, app, web, tmp_path):
    (deeds := tmp_path / "Box 7" / "Deeds").mkdir(parents=True)
    (empty := tmp_path / "Empty").mkdir()
    for file in photo(10), photo(9), photo(1, name="._9.png"), pdf("Lease"):
        (deeds / file["name"]).write_bytes(file["buffer"])
    (deeds.parent / "notes.txt").write_text("Not a page")
    async with visiting(browser, web.base_url) as tab:
        await expect(tab.get_by_text("Nothing is here yet")).to_be_visible()
        await drop(tab, empty)
        await expect(tab.locator(".notice")).to_contain_text("holds no PDF and no image")
        await drop(tab, deeds.parent)
        await expect(tab.get_by_text("leaves out the file notes.txt")).to_be_visible()
        found = {info.title: info for info in await finished(app, 2)}
        assert [each.name for each in found["Deeds"].inputs] == ["9.png", "10.png"]
        assert [each.name for each in found[""].inputs] == ["Lease.pdf"]


async def test_two_pdfs_are_two_rows_and_one_is_deleted_alone(browser, app, web):
    async with visiting(browser, web.base_url) as tab:
        await choose(tab, [pdf("March"), pdf("April")], "Choose files")
        await finished(app, 2)
        await expect(tab.locator(".list b")).to_have_count(2)
        await press(tab, "More for March", "Delete…", "Delete")
        await expect(tab.locator(".list b")).to_have_text(["April"])
    [kept] = await finished(app)
    assert [each.name for each in kept.inputs] == ["April.pdf"]


async def test_a_heic_photo_is_read(browser, real):
    pillow_heif.from_pillow(paper.sheet("Apples", paper.BODY).convert("RGB")).save(
        data := io.BytesIO()
    )
    file = {"name": "IMG_1.HEIC", "mimeType": "image/heic", "buffer": data.getvalue()}
    async with visiting(browser, real.url) as tab:
        await choose(tab, file, "Choose files")
        await expect_titles(tab, "Apples")


def test_make_web_installs_the_heic_extra():
    line = ["make", "--dry-run", "--always-make", "web"]
    commands = subprocess.run(line, cwd=ROOT, capture_output=True, text=True, check=True).stdout
    assert "heic" in re.search(r'-e "\.\[(.*)\]"', commands)[1].split(",")
