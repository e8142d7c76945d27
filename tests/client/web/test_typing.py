"""Text that is typed on a document's screen is saved, or else kept and shown as not saved."""

import pytest
from playwright.async_api import expect

from pagestream import AsyncClient
from tests.client.web.screen import append, expect_saved, opened, read, scans, texts, undo
from tests.ops.credentials import ALICE, BOB, write_tokens
from tests.support import pages, paper
from tests.support.browsing import IN_BROWSER, SMALL_PHONE, check, hanging, press, visiting
from tests.support.gateways import gateway_to
from tests.support.local_server import running
from tests.support.waiting import collect, eventually

pytestmark = IN_BROWSER
TITLE = "#page-1 .block > * >> nth=0"
SAVE = r"POST .*/correct"


def accept_warnings(tab):
    """Returns the list of the browser's own dialogs so far."""
    kinds = []

    async def accept(dialog):
        kinds.append(dialog.type)
        await dialog.accept()

    tab.on("dialog", accept)
    return kinds


async def test_text_is_corrected_by_keyboard_alone_and_stays_text(browser, real):
    session, markup = await read(real, scans("Apples")), "<img src=x onerror=alert(1)>"
    async with opened(browser, real) as tab:
        await expect(title := tab.locator(TITLE)).to_have_text("Apples")
        await tab.get_by_role("button", name="Zoom in").focus()
        for key in "Tab", "Enter":
            await tab.keyboard.press(key)
        await tab.keyboard.type(f" fdc {markup}\n")
        await expect_saved(tab)
        assert (await texts(session))[0] == f"Apples fdc {markup}"
        await expect(tab.locator(".unsent")).to_have_count(0)
        await expect(title).to_have_text(f"Apples fdc {markup}")
        await expect(title).to_be_focused()

        # While text is being typed, Ctrl+Z takes back only the typing.
        await append(title, "x")
        await tab.keyboard.press("Control+z")
        await expect(title).to_have_text(f"Apples fdc {markup}")
        await tab.keyboard.type("y")
        await tab.keyboard.press("Escape")
        await tab.keyboard.press("Control+z")
        await expect(title).to_have_text("Apples")
        await tab.keyboard.press("Control+Shift+z")
        await expect(title).to_have_text(f"Apples fdc {markup}")


async def test_a_click_on_other_text_saves_one_edit_and_begins_the_next(browser, real):
    session = await read(real, scans("Apples"))
    async with opened(browser, real) as tab:
        for at in 0, 1, 0:
            await tab.locator(".block > *").nth(at).click()
            await tab.keyboard.press("Control+End")
            await tab.keyboard.type(" again")
        await tab.get_by_role("heading", name="Page 1").click()
        await expect_saved(tab)
    assert await texts(session) == ["Apples again again", f"{paper.BODY} again"]


async def test_an_edit_that_ends_with_a_space_can_be_edited_again_at_once(browser, real):
    session = await read(real, scans("Apples"))
    async with opened(browser, real) as tab:
        async with hanging(tab, SAVE):
            await append(tab.locator(TITLE), " and \n")
            await append(tab.locator(TITLE), " pears \n")
        await expect_saved(tab)
        assert (await texts(session))[0] == "Apples and pears"
        await expect(tab.locator(".unsaved, .notice.error")).to_be_hidden()


async def test_typed_text_survives_a_reload_after_a_warning(browser, real):
    session = await read(real, scans("Apples"))
    async with opened(browser, real, device=SMALL_PHONE) as tab:
        warnings = accept_warnings(tab)
        await append(tab.locator(TITLE), " and pears")
        await expect(tab.locator(".saved")).to_have_text("Not saved yet")
        await tab.reload()
        await expect(tab.locator(".unsaved blockquote")).to_have_text("Apples and pears")
        await check(tab, "draft")
        await press(tab, "Save my text")
        await expect_saved(tab)
        await tab.reload()
        await expect(tab.locator(TITLE)).to_have_text("Apples and pears")
        await expect(tab.locator(".unsaved")).to_be_hidden()
    assert (warnings, (await texts(session))[0]) == (["beforeunload"], "Apples and pears")


async def test_a_save_that_hangs_is_shown_warned_of_and_sent_again_after_a_reload(browser, real):
    session = await read(real, scans("Apples"))
    async with opened(browser, real) as tab:
        warnings = accept_warnings(tab)
        async with hanging(tab, SAVE, then="fail") as held:
            await append(tab.locator(TITLE), " and pears\n")
            await expect(tab.locator(".saved.at-risk")).to_have_text("Not saved yet")
            await expect(tab.locator(TITLE)).to_have_text("Apples and pears")
            await tab.get_by_role("link", name="All documents").click()
            await expect(tab.get_by_role("dialog")).to_contain_text("before your changes are saved")
            await press(tab, "Cancel")
            await tab.reload()
            await eventually(lambda: len(held) == 2)
        await expect_saved(tab)
    assert (warnings, (await texts(session))[0]) == (["beforeunload"], "Apples and pears")


@pytest.mark.parametrize("lost", ["the answer", "the refresh"])
async def test_a_change_that_was_saved_is_never_reported_as_not_saved(browser, real, lost):
    session = await read(real, scans("Apples"))
    before = await texts(session)

    async def deliver_and_break(route):
        await route.fetch()
        await route.abort()

    async with opened(browser, real) as tab:
        await press(tab, "Change page 1", "Add a paragraph")
        await expect(tab.locator("[contenteditable]")).to_be_focused()
        pattern = "**/correct?*" if lost == "the answer" else "**/sessions/s?*"
        await tab.route(pattern, deliver_and_break, times=1)
        await tab.keyboard.type("Paid.\n")
        await expect_saved(tab)
        assert await texts(session) == [*before, "Paid."]
        await expect(tab.locator(".unsaved, .notice.error")).to_be_hidden()
        await undo(tab, "new paragraph")
        assert await texts(session) == before


async def test_another_persons_change_neither_wipes_an_edit_nor_is_overwritten(browser, real):
    session = await real.client.open("s")
    await session.put(scans("Apples")[0])
    await session.flush()
    async with opened(browser, real) as tab:
        await append(title := tab.locator(TITLE), " and")
        await session.correct(1, "Apples", "Pears")
        # The event of the next page follows that of the correction.
        await session.put(scans("Bricks")[0])
        await session.flush()
        await expect(tab.locator(".progress")).to_have_text("2 pages")
        await tab.keyboard.type(" plums\n")
        await expect(tab.locator(".unsaved blockquote")).to_have_text("Apples and plums")
        await expect(tab.locator(".unsaved small")).to_contain_text("now says “Pears”")
        await expect(title).to_have_text("Pears")
        await check(tab, "conflict")
        await press(tab, "Save my text")
        await expect(title).to_have_text("Apples and plums")

        await session.correct(1, "plums", "figs")
        await tab.keyboard.press("Control+z")
        await expect(tab.locator(".notice.error")).to_contain_text("correction cannot be undone")
        assert (await texts(session))[0] == "Apples and figs"


async def test_a_draft_is_its_writers_alone_outlives_a_token_and_goes_at_sign_out(
    browser, tmp_path
):
    renewed = "alice-renewed-0123456789"

    async def sign_in(token):
        await tab.get_by_label("Token").fill(token)
        await press(tab, "Sign in")
        await expect(tab.get_by_role("button", name="Signed in as")).to_be_visible()
        await tab.goto(address)
        await expect(tab.locator(TITLE)).to_be_visible()

    async with (
        running(tmp_path / "data", tokens_file=write_tokens(tmp_path)) as app,
        AsyncClient(app.address, token="") as client,
        gateway_to(client, needs_tokens=True) as web,
    ):
        for token in ALICE, BOB:
            session = await client.with_token(token).open("s")
            await session.put(pages.tiny(1))
            await session.flush()
            await collect(session.pages(until=1))
        address = str(web.base_url.join("/#/documents/s"))
        async with visiting(browser, address, SMALL_PHONE) as tab:
            accept_warnings(tab)
            await sign_in(ALICE)
            await append(tab.locator(TITLE), " in confidence")
            # The event stream of the open document is what learns that the token is gone.
            write_tokens(tmp_path, alice=[renewed], bob=[BOB])
            await expect(tab.get_by_role("heading", name="Sign in")).to_be_visible()
            await sign_in(renewed)
            await expect(tab.locator(".unsaved")).to_contain_text("in confidence")
            await check(tab, "account")
            await press(tab, "Signed in as alice", "Sign out")
            await expect(tab.get_by_role("dialog")).to_contain_text("will be erased")
            await press(tab, "Cancel")

            await tab.context.clear_cookies()
            await tab.reload()
            await sign_in(BOB)
            await expect(tab.get_by_text("in confidence")).to_have_count(0)
            await press(tab, "Signed in as bob", "Sign out")
            await expect(tab.get_by_role("heading", name="Sign in")).to_be_visible()
            assert "in confidence" not in await tab.evaluate("JSON.stringify(localStorage)")
