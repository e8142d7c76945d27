"""What the tests of a document's screen share."""

from PIL import ImageFilter
from playwright.async_api import expect

from tests.support import pages, paper
from tests.support.browsing import DESKTOP, sheet, visiting
from tests.support.waiting import collect

_NONSENSE = "Xqlvk Il1l0 rnmwv Zhrq0O vvlIl kjQx7 O0Ol1 wrnmi Jxq5S lIj1t qgp9g Vvw8B"


def smudged(title):
    """A page on which the recogniser doubts some words."""
    image = paper.sheet(title, f"{paper.BODY}\n\n{_NONSENSE}\n\n{paper.BODY}")
    return pages.encode(image.filter(ImageFilter.GaussianBlur(1.1)), dpi=(150, 150))


def scans(*titles):
    return [sheet(title)["buffer"] for title in titles]


async def read(app, files, **options):
    """Returns the session "s", once it has read the files."""
    await collect(app.client.read(files, "s", confidence=True, **options))
    return app.client.session("s")


def opened(browser, app, place="", device=DESKTOP, **more):
    return visiting(browser, f"{app.url}/#/documents/s{place}", device, **more)


async def texts(session, position=1):
    return [block.text for block in (await session.page(position)).blocks]


async def append(text, typed):
    """Types at the end of a paragraph or a cell."""
    await text.focus()
    await text.page.keyboard.press("Enter")
    await text.page.keyboard.type(typed)


async def expect_saved(tab):
    await expect(tab.locator(".saved")).to_have_text("Saved")


async def undo(tab, name):
    """Presses the button, which has to name the change."""
    await tab.get_by_role("button", name=f"Undo {name}", exact=True).click()
    await expect_saved(tab)


def doubtful(page):
    return [
        word
        for block in page.blocks
        for word in sorted(block.doubtful, key=lambda word: word.offset)
    ]
