"""Peak memory for a long scanned PDF against a short one, and how soon a huge PNG is refused."""

import time
from pathlib import Path

import pymupdf
from PIL import ImageDraw

from pagestream import AsyncClient, InputError
from tests.fakes.engine import identities
from tests.page.decode.test_limits import capped_server, huge_png
from tests.page.sheets import scan
from tests.support import pages
from tests.support.processes import FAKE, ServerProcess

FLAGS = {"short": 200, "long": 2000}


def _write_scans(path, count):
    """Each page has an image of its own, so that a cache of decoded images would show."""
    with pymupdf.open() as document:
        sheet = scan().reduce(2)
        for number in range(count):
            image = sheet.copy()
            ImageDraw.Draw(image).text((300, 830), str(number + 1))
            page = document.new_page()
            page.insert_image(page.rect, stream=pages.encode(image, "JPEG", quality=50))
        document.save(path)


def _peak_mib(process):
    """The kernel's own high-water mark, which no sampling can miss."""
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) / 1024


async def _read(folder, count):
    _write_scans(document := folder / f"{count}.pdf", count)
    with ServerProcess(FAKE, folder / str(count)) as server:
        async with AsyncClient(server.address) as client:
            session = await client.open()
            await session.push(document)
            await session.finish()
            read = [(page.number, page.status) async for page in session.pages()]
            assert read == [(number + 1, "ok") for number in range(count)]
            await session.markdown()
        return sum(map(_peak_mib, server.family()))


async def _seconds_to_refuse(session):
    started = time.monotonic()
    try:
        await session.push(huge_png())
    except InputError:
        return round(time.monotonic() - started, 3)
    raise AssertionError("the PNG was taken")


async def _refuse(folder):
    with capped_server(folder) as server:
        async with AsyncClient(server.address) as client:
            session = await client.open()
            first = await _seconds_to_refuse(session)
            await session.push(pages.tiny(1))
            later = await _seconds_to_refuse(session)
            await session.push(pages.tiny(2))
            await session.finish()
            assert identities([page async for page in session.pages()]) == [1, 2]
    return {"first_input": first, "later": later}


async def run(folder, short, long):
    refusal = await _refuse(folder / "capped")
    peaks = {count: await _read(folder, count) for count in (short, long)}
    ratio = peaks[long] / peaks[short]
    return {
        "seconds_to_refuse": refusal,
        "peak_mib": {count: round(peak) for count, peak in peaks.items()},
        "ratio": round(ratio, 3),
        "passed": ratio <= 1.2 and max(refusal.values()) < 1,
    }
