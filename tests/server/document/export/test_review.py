"""The review page, in headless Chromium."""

import pytest
from playwright.async_api import expect

from pagestream.v1 import document_pb2 as pb
from pagestream_server.document.export import html
from tests.server.document.export.documents import Scans, block, page, paper, scanned, table

PICTURE = scanned(paper(), dpi=72)[1]
MARKUP = "</p></title><script>document.title='ran'</script><img src=x><a href='x'>{{ 7*7 }}</a>\"'"


@pytest.fixture
async def show(browser, tmp_path):
    """Opens a document's review page, and fails the test if it complains or loads anything."""
    context = await browser.new_context(viewport={"width": 1200, "height": 700}, offline=True)
    tab, path = await context.new_page(), tmp_path / "review.html"
    tab.complaints, requests = [], []
    tab.on("console", lambda message: tab.complaints.append(message.text))
    tab.on("pageerror", lambda error: tab.complaints.append(error.message))
    tab.on("request", lambda request: requests.append(request.url))

    async def opened(document):
        path.write_bytes(await document.exported(html.write))
        await tab.goto(path.as_uri())
        return tab

    yield opened
    await context.close()
    assert (tab.complaints, requests) == ([], [path.as_uri()])


def doubting(read, **words):
    for text, confidence in words.items():
        read.doubtful.add(text=text, offset=read.text.rindex(text), confidence=confidence)
    return read


async def test_a_box_lies_on_the_scan_and_lights_up_its_text(show):
    blocks = [block("No box"), block("Minutes", (0.25, 0.1, 0.75, 0.2), "title", level=1)]
    tab = await show(Scans([(page(*blocks), PICTURE)]))
    assert await tab.locator("img").evaluate("i => i.decode().then(() => i.naturalWidth)") == 300
    scan, box, text = [await tab.locator(part).bounding_box() for part in ("img", "rect", "h3")]
    assert (box["x"] - scan["x"]) / scan["width"] == pytest.approx(0.25, abs=0.01)
    assert (box["y"] + box["height"] - scan["y"]) / scan["height"] == pytest.approx(0.2, abs=0.01)
    assert text["x"] > scan["x"] + scan["width"]
    await tab.hover("rect")
    await expect(tab.locator(".block.active")).to_have_text("Minutes")


async def test_the_scan_stays_beside_a_long_text_and_a_moved_page_gives_its_number(show):
    blocks = [block(f"Line {n}") for n in range(80)]
    tab = await show(Scans([(page(*blocks, number=7), PICTURE), (page(), PICTURE)]))
    await expect(tab.locator(".bar")).to_have_text(["Page 1 number 7", "Page 2"])
    await tab.get_by_text("Line 40").scroll_into_view_if_needed()
    # This scan is taller than the window, so it is its foot that is held.
    scan = await tab.locator("#page-1 img").bounding_box()
    assert scan["y"] + scan["height"] == pytest.approx(700 - 16, abs=2)


async def test_flagged_pages_and_doubtful_words_are_marked_and_stepped_through(show):
    prose = doubting(block("𠮷 the tide and the tide", (0, 0, 1, 1)), tide=0.31)
    rows = [[("Part", 2, 1), ("Cost", 1, 2)], [], ["Lamp", "", "Lamp fifty"]]
    looped = {"status": pb.PAGE_STATUS_LOOPED, "detail": "the model repeated itself"}
    document = Scans(
        [
            (page(prose), PICTURE),
            (page(status=pb.PAGE_STATUS_BLANK), PICTURE),
            (page(doubting(table(rows), fifty=0.7), **looped), PICTURE),
            (page(status=pb.PAGE_STATUS_FAILED, detail="the file was skipped"), None),
        ]
    )
    document.state = "open"
    tab = await show(document)
    await expect(tab.locator("nav")).to_contain_text("4 pages so far; the session is open")
    await expect(tab.locator(".flagged .detail")).to_have_text(
        ["the model repeated itself", "the file was skipped"]
    )
    await expect(tab.locator("td[rowspan='2'] + td[colspan='2']")).to_have_text("Cost")
    before = await tab.locator("mark.unlikely").evaluate("m => m.previousSibling.data")
    assert before == "𠮷 the tide and the "

    await tab.get_by_role("button", name="2 flagged pages").click()
    await expect(tab.locator("#page-3 .bar")).to_be_in_viewport()
    await tab.keyboard.press("f")
    await expect(tab.locator("#page-4:focus .scan")).to_have_text("The scan is not available.")
    for key, word in [("d", "tide"), ("d", "fifty"), ("Shift+D", "tide")]:
        await tab.keyboard.press(key)
        await expect(tab.locator("mark:focus")).to_have_text(word)
        await expect(tab.locator("mark:focus")).to_be_in_viewport()


async def test_markup_on_a_page_stays_text(show):
    labels = ["text", "title", "equation", "image", MARKUP]
    blocks = [block(MARKUP, (0, 0, 1, 1), label) for label in labels] + [table([[MARKUP]])]
    blocks[0].doubtful.add(text="<script>", offset=MARKUP.index("<script>"), confidence=0.1)
    read = page(*blocks, status=pb.PAGE_STATUS_TRUNCATED, detail=MARKUP, input={"name": MARKUP})
    document = Scans([(read, PICTURE)])
    document.session = document.model = MARKUP
    tab = await show(document)
    await expect(tab.locator(".block, .detail, .input, h1")).to_have_text([MARKUP] * 9)
    assert [await tab.locator(tag).count() for tag in ("script", "img", "a")] == [1, 1, 0]
    assert (await tab.title()).startswith(MARKUP)

    # And the policy would stop a script that got in.
    await tab.evaluate("""document.body.append(
        Object.assign(document.createElement("script"), {text: "document.title = 'ran'"}))""")
    assert await tab.title() != "ran"
    assert "Content Security Policy" in tab.complaints.pop()
