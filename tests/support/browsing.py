"""Drives the browser app."""

from contextlib import asynccontextmanager

from playwright.async_api import expect

expect.set_options(timeout=60_000)
DESKTOP = {"viewport": {"width": 1440, "height": 900}}
PHONE = {"viewport": {"width": 390, "height": 800}, "has_touch": True, "is_mobile": True}


@asynccontextmanager
async def visiting(browser, url, device=DESKTOP, **more):
    """Fails the test if a script fails, the policy is broken, or another host is asked."""
    permissions = ["clipboard-read", "clipboard-write"]
    async with await browser.new_context(permissions=permissions, **device, **more) as context:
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
