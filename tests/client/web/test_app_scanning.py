"""Scanning from the browser app, with SANE's simulated devices."""

import os
import signal

from playwright.async_api import expect

from pagestream.cli import library
from tests.fakes.engine import identities
from tests.support import paper
from tests.support.browsing import IN_BROWSER, check, expect_titles, press, visiting
from tests.support.gateways import web_command
from tests.support.waiting import collect, eventually

pytestmark = IN_BROWSER


async def test_scan_twice_is_one_scan_which_survives_a_reload_and_stops(browser, app, web, tray):
    tray.load(1, "hold", 2)
    async with visiting(browser, web.base_url) as tab:
        await tab.get_by_role("button", name="Scan", exact=True).dblclick()
        await tab.get_by_role("button", name="Start").dblclick()
        await expect(tab.locator(".progress")).to_contain_text("1 page")
        [info] = await collect(app.client.sessions())
        second = await web.post(f"/v1/sessions/{info.id}/scan", json={})
        assert (second.status_code, second.json()["code"]) == (409, "SCANNER_BUSY")
        await check(tab, "scanning")
        await press(tab, "Stop")
        await expect(tab.locator(".tray")).to_contain_text(
            "The scan was stopped. To go on, put sheet 2"
        )
        assert tray.left == ["hold", "2"]

        await press(tab, "Scan more")
        await eventually(lambda: is_scanning(web, info.id))
        await tab.reload()
        await expect(tab.get_by_role("button", name="Stop")).to_be_visible()
        tray.release()
        await press(tab, "Finish")
        await expect(tab.locator(".tray")).to_be_hidden()
    assert identities(await collect(app.client.session(info.id).results())) == [1, 2]
    assert [each.state == "open" for each in await collect(app.client.sessions())] == [False]


async def is_scanning(web, id):
    return (await web.get(f"/v1/sessions/{id}/scan")).json()["is_running"]


async def test_the_device_the_source_and_the_resolution_are_chosen_and_kept(
    browser, app, web, sane, home
):
    sane(f'echo "$@" >> {home}/calls; exec $REAL "$@"')
    async with visiting(browser, web.base_url, color_scheme="dark") as tab:
        await press(tab, "Scan")
        scanners = tab.get_by_label("Scanner").locator("option")
        await expect(scanners).to_have_text([f"Noname frontend-tester (test:{n})" for n in (0, 1)])
        await check(tab, "scan-settings")
        await tab.get_by_label("Scanner").select_option("test:1")
        await tab.get_by_label("Paper from").select_option("Flatbed")
        await expect(tab.get_by_label("Sides").locator("option")).to_have_text(["One side"])
        await tab.get_by_label("Resolution").select_option("150 dpi")
        await press(tab, "Start")
        await expect(tab.locator(".tray")).to_contain_text("The scan is done.")
        [batch] = [call for call in (home / "calls").read_text().splitlines() if "--batch=" in call]
        assert batch.startswith("--device-name=test:1 --source Flatbed --resolution 150 ")
        await tab.get_by_role("link", name="All documents").click()
        await press(tab, "Scan")
        await expect(tab.get_by_label("Scanner")).to_have_value("test:1")
        await expect(tab.get_by_label("Resolution")).to_have_value("150")


async def test_both_sides_are_scanned_by_turning_the_stack_over(browser, app, web, tray):
    async with visiting(browser, web.base_url) as tab:
        await press(tab, "Scan")
        await tab.get_by_label("Sides").select_option("Both, turning the stack over")
        await press(tab, "Start")
        await expect(tab.locator(".tray")).to_contain_text("The feeder is empty.")
        await expect(tab.get_by_role("button", name="Discard")).to_be_visible()
        tray.load(1, 3)
        await press(tab, "Scan more")
        await expect(tab.locator(".tray")).to_contain_text("turn the stack over")
        tray.load(4, 2)
        await press(tab, "Scan more", "Finish")
        await expect(tab.locator(".tray")).to_be_hidden()
    [info] = await collect(app.client.sessions())
    assert identities(await collect(app.client.session(info.id).results())) == [1, 2, 3, 4]


async def test_no_scan_starts_without_a_scanner(browser, web, sane):
    sane("exit 0")
    async with visiting(browser, web.base_url) as tab:
        await press(tab, "Scan")
        await expect(tab.get_by_text("No scanner was found.")).to_be_visible()
        await expect(tab.get_by_role("button", name="Start")).to_be_disabled()


async def test_scanning_into_the_library_goes_on_through_a_jam_and_a_restart(browser, tray):
    tray.images.mkdir()
    for title in "Apples", "Bricks", "Candles":
        paper.sheet(title, paper.BODY, 300).save(tray.images / f"{title}.pnm")
    tray.load("Apples", "jam")
    with web_command() as command:
        async with visiting(browser, command.url) as tab:
            await press(tab, "Scan", "Start")
            await expect(tab.locator(".tray")).to_contain_text("The paper has jammed.")
            await check(tab, "jam")
            killed = (library.folder() / "server").read_text()
            os.kill(int(killed.split()[0]), signal.SIGKILL)
            await eventually(lambda: (library.folder() / "server").read_text() != killed)
            tray.load("Bricks")
            await press(tab, "Scan more")
            await expect(tab.locator(".tray")).to_contain_text("The feeder is empty.")
            await press(tab, "Finish")
            await expect(tab.locator(".tray")).to_be_hidden()
            await expect_titles(tab, "Apples", "Bricks")
            tray.load("Candles")
            await press(tab, "Change page 2", "Rescan…", "Scan one side…", "Start")
            await expect_titles(tab, "Apples", "Candles")
            await tab.keyboard.press("Control+z")
            await expect_titles(tab, "Apples", "Bricks")
    assert "is started again" in command.said
    assert "Traceback" not in command.said
