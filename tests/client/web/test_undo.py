"""Every change on a document's screen has an Undo of its own."""

import random

from playwright.async_api import expect

from tests.client.web.screen import append, expect_saved, opened, read, scans, smudged, texts, undo
from tests.support import pages, paper
from tests.support.bills import PAPERS
from tests.support.browsing import (
    IN_BROWSER,
    LETTER,
    check,
    choose,
    expect_titles,
    hand_over,
    hanging,
    press,
    sheet,
    visiting,
)
from tests.support.waiting import collect, eventually

pytestmark = IN_BROWSER
SEED = 1


async def snapshot(session):
    """All that a change can alter, once every page is read."""
    results = await collect(session.results())
    info = await session.status()
    return {
        "order": [info.order, info.excluded, info.places],
        "split": [info.split, info.split_before, info.split_joined],
        "flagged": info.pages_flagged,
        "pages": [(p.blocks, p.status, p.rotation, p.language, p.corrected) for p in results],
        "images": [(await session.image(page.number, 200)).data for page in results],
        "exports": [await collect(session.export(format)) for format in ("md", "txt", "hocr")],
        "fields": [found.fields for found in await collect(session.fields())],
    }


async def test_undo_takes_back_the_new_paragraph_and_then_the_cell(browser, real):
    session = await read(real, [LETTER])
    before = await texts(session, 2)
    async with opened(browser, real, "/2") as tab:
        await append(tab.locator("#page-2 td").first, "s\n")
        await expect_saved(tab)
        corrected = await texts(session, 2)
        assert corrected != before
        # Undo is pressed before the paragraph is even saved.
        async with hanging(tab, r"POST .*/correct"):
            await press(tab, "Change page 2", "Add a paragraph")
            await expect(tab.locator("[contenteditable]")).to_be_focused()
            await tab.keyboard.type("Paid.\n")
            await press(tab, "Undo new paragraph")
        await expect_saved(tab)
        assert await texts(session, 2) == corrected
        await expect(tab.get_by_text("Paid.")).to_have_count(0)
        await undo(tab, "correction")
        assert await texts(session, 2) == before
        await expect(tab.get_by_role("button", name="Undo")).to_be_disabled()


async def test_a_rotation_an_insertion_a_rescan_and_a_move_are_undone(browser, real):
    session = await read(real, [*scans("Apples"), sheet("Candles", 180)["buffer"]], rotation=0)
    start = await snapshot(session)
    async with opened(browser, real) as tab:
        await tab.get_by_role("button", name="Go to page 2").click()
        await press(tab, "Change page 2", "Rotate right", "Change page 2", "Rotate right")
        await expect_titles(tab, "Apples", "Candles")
        await choose(tab, sheet("Bricks"), "Change page 2", "Insert before…", "Choose a file")
        await expect_titles(tab, "Apples", "Bricks", "Candles")
        await choose(tab, sheet("Doors"), "Change page 3", "Rescan…", "Choose a file")
        await expect_titles(tab, "Apples", "Bricks", "Doors")
        await press(tab, "Change page 2", "Leave out")
        await expect_titles(tab, "Apples", "Doors")
        await press(tab, "Change page 2", "Move…")
        await tab.keyboard.type("1\n")
        await expect_titles(tab, "Doors", "Apples")
        for name in "move", "removal", "rescan":
            await undo(tab, name)
        await expect_titles(tab, "Apples", "Bricks", "Candles")
        for _ in range(3):
            await tab.keyboard.press("Control+z")
        await expect_saved(tab)
        await expect(tab.locator(".progress")).to_have_text("2 pages")
    assert await snapshot(session) == start


async def test_a_page_that_is_added_to_an_open_document_is_undone(browser, real):
    session = await real.client.open("open")
    await session.put(scans("Apples")[0])
    async with visiting(browser, f"{real.url}/#/documents/open") as tab:
        await expect_titles(tab, "Apples")
        await hand_over(tab, "drop", sheet("Bricks"))
        await expect_titles(tab, "Apples", "Bricks")
        await undo(tab, "addition")
        await expect_titles(tab, "Apples")


async def test_undoing_a_change_of_rule_brings_the_mends_back(browser, real):
    blank = pages.encode(paper.sheet(), dpi=(150, 150))
    session = await read(real, [*scans("Apples", "Bricks"), blank, *scans("Candles")])
    async with opened(browser, real, "/2") as tab:
        names = tab.locator(".divider h2")
        await press(tab, "Change page 2", "Start a new document here")
        await expect(names).to_contain_text(["Apples", "Bricks"])
        await press(tab, "More", "Split into documents…")
        await tab.get_by_label("At blank sheets").check()
        await tab.get_by_label("Scanned").select_option(label="One-sided")
        await expect(tab.get_by_role("dialog")).to_contain_text("replaces 1 change made by hand")
        await check(tab, "split")
        await press(tab, "Apply")
        await expect(names).to_contain_text(["Apples", "Candles"])
        assert (await session.status()).split == "blank:simplex"
        await undo(tab, "change of rule")
        await expect(names).to_contain_text(["Apples", "Bricks"])
        await undo(tab, "split")
        await expect(names).to_have_count(0)


class Clerk:
    """Makes one change of each kind on request, to a page that is chosen at random."""

    KINDS = (
        *("correct", "add_paragraph", "confirm", "mark_checked", "correct_field", "rotate"),
        *("read_again", "move", "leave_out", "insert", "rescan", "mend", "change_rule"),
    )

    def __init__(self, tab, session, chance):
        self.tab, self.session, self.chance = tab, session, chance

    async def make(self, kind):
        """Returns whether the document allowed for such a change."""
        self.results = await collect(self.session.results())
        count = len(self.results)
        await expect(self.tab.locator(".progress")).to_have_text(f"{count} pages")
        self.position = self.chance.randint(1, count)
        return await getattr(self, kind)() is not False

    async def go(self):
        await self.tab.get_by_role("button", name=f"Go to page {self.position}").click()
        page = self.results[self.position - 1]
        shown = self.tab.locator(f"#page-{self.position}[data-number='{page.number}']")
        words = [block.text.split() for block in page.blocks]

        async def is_current():
            return [t.split() for t in await shown.locator(".block").all_inner_texts()] == words

        await eventually(is_current)
        return shown

    async def pick(self, *labels):
        await self.go()
        await press(self.tab, f"Change page {self.position}", *labels)

    async def correct(self):
        found = await (await self.go()).locator(".block [tabindex='0']").all()
        return bool(found) and await append(self.chance.choice(found), " 𠮷 é  x \n")

    async def add_paragraph(self):
        await self.pick("Add a paragraph")
        await expect(self.tab.locator("[contenteditable]")).to_be_focused()
        await self.tab.keyboard.type("Paid.\n")

    async def confirm(self):
        if not any(block.doubtful for page in self.results for block in page.blocks):
            return False
        await press(self.tab, "Next doubt")
        await expect(self.tab.locator("mark:focus")).to_be_visible()
        await self.tab.keyboard.press("c")
        return True

    async def mark_checked(self):
        await self.pick("Mark as checked")

    async def correct_field(self):
        found = await collect(self.session.fields())
        bills = [each for each in found if each.fields["total"].value is not None]
        if not bills:
            return False
        self.position = bills[0].document.pages[0]
        await (await self.go()).locator("[data-field='total']").click()
        await self.tab.keyboard.type(f"{self.chance.randrange(1000)}\n")
        return True

    async def rotate(self):
        await self.pick("Turn upside down")
        if self.results[self.position - 1].corrected:
            await press(self.tab, "Rotate")

    async def read_again(self):
        await self.pick("Read again…")
        await self.tab.get_by_role("dialog").get_by_role("button", name="Read again").click()

    async def move(self):
        others = [n for n in range(1, len(self.results) + 1) if n != self.position]
        await self.pick("Move…")
        await self.tab.keyboard.type(f"{self.chance.choice(others)}\n")

    async def leave_out(self):
        await self.pick("Leave out")

    async def insert(self):
        await self.pick("Insert before…")
        await choose(self.tab, sheet("Inserted"), "Choose a file")

    async def rescan(self):
        await self.pick("Rescan…")
        await choose(self.tab, sheet("Rescanned"), "Choose a file")

    async def mend(self):
        self.position = max(self.position, 2)
        await self.pick()
        await self.tab.locator(".menu button").last.click()

    async def change_rule(self):
        await press(self.tab, "More", "Split into documents…")
        is_by_file = (await self.session.status()).split == "file"
        await self.tab.get_by_label("At barcodes" if is_by_file else "At each file").check()
        await press(self.tab, "Apply")


async def test_random_changes_and_undos_end_where_they_began(browser, real):
    chance = random.Random(SEED)
    files = [PAPERS["en-invoice"].pdf(), smudged("Apples"), *scans("Bricks"), smudged("Candles")]
    session = await read(real, files, text_layer="auto")
    await session.split("file")
    states = [await snapshot(session)]

    async def take_back():
        if chance.random() < 0.5:
            await tab.locator(".undo").click()
        else:
            await tab.keyboard.press("Control+z")
        await expect_saved(tab)
        states.pop()
        assert await snapshot(session) == states[-1]

    async with opened(browser, real) as tab:
        clerk = Clerk(tab, session, chance)
        for kind in chance.sample(Clerk.KINDS, len(Clerk.KINDS)):
            async with tab.expect_response(lambda answer: answer.request.method != "GET") as sent:
                assert await clerk.make(kind), kind
            assert (await sent.value).ok, kind
            await expect(tab.locator(".saved")).not_to_have_text("Saving…")
            await expect(tab.locator(".undo")).to_be_enabled()
            states.append(await snapshot(session))
            if chance.random() < 0.25:
                await take_back()
        assert states[-1] != states[0]
        while len(states) > 1:
            await take_back()
        await expect(tab.locator(".undo")).to_be_disabled()
        await expect(tab.locator(".notice.error")).to_have_count(0)
