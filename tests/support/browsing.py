"""Drives the browser app."""

import asyncio
import base64
import os
import re
from contextlib import asynccontextmanager, suppress
from pathlib import Path

import pytest
from playwright.async_api import Error, expect

from tests.support import pages, paper
from tests.support.gateways import tool
from tests.support.processes import ROOT
from tests.support.waiting import eventually

# To see a failure sooner, set BROWSER_PATIENCE to fewer seconds.
_PATIENCE_MS = 1000 * int(os.environ.get("BROWSER_PATIENCE", "60"))
expect.set_options(timeout=_PATIENCE_MS)
# The tests with these marks go to one worker, and so share one browser and one server.
IN_BROWSER = [pytest.mark.slow, pytest.mark.xdist_group("browser")]
LETTER = ROOT / "samples/letter.pdf"
DESKTOP = {"viewport": {"width": 1440, "height": 900}}
PHONE = {"viewport": {"width": 390, "height": 800}, "has_touch": True, "is_mobile": True}
SMALL_PHONE = PHONE | {"viewport": {"width": 320, "height": 568}}


@asynccontextmanager
async def visiting(browser, url, device=DESKTOP, **more):
    """Fails the test if a script fails, the policy is broken, or another host is asked."""
    permissions = ["clipboard-read", "clipboard-write"]
    async with await browser.new_context(permissions=permissions, **device, **more) as context:
        context.set_default_timeout(_PATIENCE_MS)
        tab, complaints = await context.new_page(), []
        tab.requests = []
        tab.on("pageerror", lambda error: complaints.append(error.stack))
        tab.on("console", lambda said: "Security" in said.text and complaints.append(said.text))
        tab.on("request", lambda request: tab.requests.append(request.url))
        await tab.goto(url := str(url))
        yield tab
    assert complaints == []
    assert all(asked.startswith(url.partition("/#")[0]) for asked in tab.requests)


async def press(tab, *names):
    for name in names:
        place = tab.locator("dialog") if await tab.locator("dialog[open]").count() else tab
        await place.get_by_role("button", name=name, exact=True).first.click()


async def choose(tab, files, *buttons):
    async with tab.expect_file_chooser() as chooser:
        await press(tab, *buttons)
    await (await chooser.value).set_files(files)


async def saved(tab, *buttons):
    """Presses the buttons, and returns the download that follows."""
    async with tab.expect_download() as download:
        await press(tab, *buttons)
    return await download.value


def sheet(title, turn=0):
    image = paper.sheet(title, paper.BODY).rotate(turn)
    return {
        "name": f"{title}.png",
        "mimeType": "image/png",
        "buffer": pages.encode(image, dpi=(150, 150)),
    }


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


async def throttle(tab, bits_per_second):
    """Slows the tab's uploads from now on. None lifts the limit."""
    if not hasattr(tab, "devtools"):
        tab.devtools = await tab.context.new_cdp_session(tab)
        await tab.devtools.send("Network.enable")
    upload = bits_per_second / 8 if bits_per_second else -1
    link = {"offline": False, "latency": 0, "downloadThroughput": -1, "uploadThroughput": upload}
    await tab.devtools.send("Network.emulateNetworkConditions", link)


@asynccontextmanager
async def hanging(tab, pattern, then="send"):
    """Holds the requests whose "METHOD URL" has the pattern, and yields the list of them.

    At the end they are sent, or with `then="fail"` they fail as on a broken connection.
    """
    held, is_over = [], False

    async def hold(route):
        if is_over or not re.search(pattern, f"{route.request.method} {route.request.url}"):
            await route.fallback()
        else:
            held.append(route)

    await tab.route("**/v1/**", hold)
    try:
        yield held
    finally:
        is_over = True
        for route in held:
            # The page may have given the request up.
            with suppress(Error):
                await (route.abort() if then == "fail" else route.continue_())
