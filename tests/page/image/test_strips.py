"""A till roll reaches a model in parts, and comes back as one page."""

import io
import itertools

import numpy as np
from PIL import Image

from pagestream import Delta, Page
from pagestream_page.inputs import InputFile
from pagestream_page.models import Models
from pagestream_page.options import ReadOptions
from pagestream_page.read import read_page
from pagestream_page.results import part_path
from tests.fakes.engine import identities
from tests.page.sheets import prepare
from tests.support import pages
from tests.support.waiting import collect


def test_a_receipt_is_cut_between_its_lines_at_its_own_width(field_cases, tmp_path):
    path = field_cases / "long-receipt.png"
    page = prepare(path, folder=tmp_path).page
    count = len(page.edges) - 1
    parts = [np.asarray(Image.open(part_path(tmp_path / "page", n))) for n in range(count)]
    assert np.array_equal(np.vstack(parts), np.asarray(Image.open(path).convert("L")))
    assert all(len(part) <= 2 * 640 and part[[0, -1]].min() > 200 for part in parts)


def test_a_recogniser_gets_it_whole(field_cases):
    file, options = InputFile(field_cases / "long-receipt.png"), ReadOptions(models=Models())
    page = read_page(file, 0, options, is_wanted=lambda _: False).rendered
    assert (page.width, page.height, page.edges) == (640, 16000, ())


async def test_its_parts_make_one_page_between_the_others(app):
    roll = Image.new("L", (pages.BASE + 400, 6000), 255)
    # Its last 2,000 pixels are empty.
    for top in range(0, 4000, 1000):
        roll.paste(Image.open(io.BytesIO(pages.printed(top, (432, 1000)))), (0, top))
    session = await app.client.open(rotation=0)
    events = session.events()
    await anext(events)
    await session.push(pages.as_tiff([pages.tiny(1), pages.encode(roll), pages.tiny(2)]))
    await session.finish()
    seen = await collect(events)
    _, strip, _ = results = [event for event in seen if isinstance(event, Page)]
    assert identities(results) == [1, 400, 2]
    assert ([1, 2], None, False) in app.engine.windows or results[2].context == "carried"
    assert (strip.status, strip.height) == ("ok", 6000)
    assert len(strip.blocks) == sum(window.alone for window in app.engine.requests) > 3
    assert all(a.box.bottom < b.box.top for a, b in itertools.pairwise(strip.blocks))
    assert "".join(e.text for e in seen if isinstance(e, Delta) and e.page == 2) == strip.raw
    await app.idle()
    assert not list(app.server.data.scratch.rglob("page-*"))
