"""Signing in to the browser app, and out of it, with several tabs open."""

import pymupdf
import pytest
from playwright.async_api import expect

from pagestream import AsyncClient
from tests.ops.credentials import ALICE, BOB, write_tokens
from tests.support import pages
from tests.support.browsing import (
    IN_BROWSER,
    LETTER,
    SMALL_PHONE,
    check,
    choose,
    hand_over,
    hanging,
    press,
    visiting,
)
from tests.support.gateways import gateway_to
from tests.support.local_server import running
from tests.support.waiting import collect, eventually

pytestmark = IN_BROWSER
PAGE = {"name": "private.png", "mimeType": "image/png", "buffer": pages.tiny(1)}


@pytest.fixture
async def office(tmp_path):
    async with (
        running(tmp_path / "data", tokens_file=write_tokens(tmp_path)) as app,
        AsyncClient(app.address, token="") as client,
        gateway_to(client, needs_tokens=True) as web,
    ):
        app.url = str(web.base_url).rstrip("/")
        app.alice, app.bob = client.with_token(ALICE), client.with_token(BOB)
        yield app


async def sign_in(tab, token):
    await tab.get_by_label("Token").fill(token)
    await press(tab, "Sign in")


async def expect_account(tab, name):
    await expect(tab.get_by_role("button", name=f"Signed in as {name}")).to_have_text(name)


async def test_signing_out_and_in_reaches_every_tab(browser, office):
    await collect(office.alice.read(pages.tiny(1), "hers"))
    async with visiting(browser, office.url, SMALL_PHONE) as tab:
        await sign_in(tab, "wrong")
        await expect(tab.get_by_role("alert")).to_have_text("That token is not known here.")
        await check(tab, "sign-in")
        await sign_in(tab, ALICE)
        await expect_account(tab, "alice")
        await check(tab, "signed-in")
        other = await tab.context.new_page()
        await other.goto(f"{office.url}/#/documents/hers")
        await expect(other.get_by_text("page 1 chain")).to_be_visible()

        await press(tab, "Signed in as alice", "Sign out")
        await expect(other.get_by_label("Token")).to_be_visible()
        assert other.url == f"{office.url}/#/"
        await sign_in(other, BOB)
        await expect_account(tab, "bob")
        await expect(tab.get_by_text("Nothing is here yet")).to_be_visible()


async def test_a_tab_that_missed_the_news_cannot_act_as_the_next_person(browser, office):
    async with visiting(browser, office.url) as tab:
        await sign_in(tab, ALICE)
        await expect(tab.get_by_text("Nothing is here yet")).to_be_visible()
        # Neither a broadcast nor a look at the list tells this tab.
        async with hanging(tab, "GET .*/v1/documents"):
            await tab.context.request.put(f"{office.url}/v1/login", data={"token": BOB})
            await hand_over(tab, "drop", PAGE)
            await expect_account(tab, "bob")
        await expect(tab.locator(".notice")).to_contain_text("has not been added")
        await expect(tab.get_by_text("Nothing is here yet")).to_be_visible()
        assert "private" not in await tab.evaluate(
            "document.body.innerText + JSON.stringify(sessionStorage)"
        )
    assert await collect(office.bob.sessions()) == await collect(office.alice.sessions()) == []


async def test_a_replaced_token_leads_to_sign_in_and_the_upload_goes_on(browser, office, tmp_path):
    new = f"new-{ALICE}"
    async with visiting(browser, office.url) as tab:
        await sign_in(tab, ALICE)
        await expect_account(tab, "alice")
        async with hanging(tab, "POST .*/inputs") as held:
            await choose(tab, PAGE, "Choose files")
            await eventually(lambda: held)
            write_tokens(tmp_path, alice=[new])
            # Nothing but the stream of events is there to notice it.
            await expect(tab.get_by_text("your token has been replaced")).to_be_visible()
        await sign_in(tab, new)
        await expect(tab.get_by_text("page 1 chain")).to_be_visible()
        await expect(tab.locator(".notice")).to_have_count(0)


async def test_a_locked_pdf_asks_for_its_password(browser, office):
    locked = pymupdf.open(LETTER).tobytes(
        encryption=pymupdf.PDF_ENCRYPT_AES_256, user_pw="s\xe9s%41"
    )
    async with visiting(browser, office.url) as tab:
        await sign_in(tab, ALICE)
        await choose(tab, PAGE | {"name": "locked.pdf", "buffer": locked}, "Choose files")
        await tab.get_by_label("Password", exact=True).fill("wrong")
        await press(tab, "Open")
        await tab.get_by_label("That was not its password").fill("s\xe9s%41")
        await press(tab, "Open")
        await expect(tab.locator(".progress")).to_have_text("2 pages")
