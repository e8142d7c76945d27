"""Every kind of page in one session, through the server."""

from PIL import Image

from tests.page.sheets import PROSE, typeset
from tests.support import pages
from tests.support.local_server import running
from tests.support.waiting import collect


def mixed_pdf():
    document = typeset(PROSE)
    black, huge = Image.new("L", (40, 40)), Image.new("1", (1001, 1000))
    for image in pages.tiny_image(3), None, black, huge:
        page = document.new_page(-1, *(image or black).size)
        if image:
            page.insert_image(page.rect, stream=pages.encode(image))
    return document.tobytes()


async def test_only_the_scan_reaches_the_model_until_a_retry_asks_for_more(tmp_path):
    async with running(tmp_path, max_page_megapixels=1, render_timeout=500) as app:
        info = await app.client.info()
        assert (info.max_page_pixels, info.max_render_seconds) == (1_000_000, 500)
        session = await app.client.open(text_layer="auto")
        await session.push(mixed_pdf())
        await session.finish()
        read = await collect(session.pages())
        assert [(page.status, page.reason) for page in read] == [
            ("ok", ""),
            ("ok", ""),
            ("blank", ""),
            ("failed", "black"),
            ("failed", "too_large"),
        ]
        assert [page.source for page in read[:2]] == ["text_layer", "model"]
        assert PROSE.strip() in await session.markdown()
        assert [len(window.pages) for window in app.engine.requests] == [1]

        await session.retry(1)
        again = max(await collect(session.pages()), key=lambda page: page.revision)
        assert (again.number, again.source, again.born_digital) == (1, "model", True)
