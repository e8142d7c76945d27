"""Reads a document straight from an engine, in the windows that SGLang would split it into."""

import asyncio
import io
import uuid
from pathlib import Path

from PIL import Image

from pagestream_engine.protocol import PageText, Window
from tests.support import pages
from tests.support.waiting import collect


def draw(folder, seeds, sizes):
    """The paths of pages that take these sizes in turn."""
    paths = [folder / f"{uuid.uuid4().hex}.pnm" for _ in seeds]
    for at, (path, seed) in enumerate(zip(paths, seeds, strict=True)):
        png = pages.printed(seed, sizes[at % len(sizes)])
        path.with_suffix(".png").write_bytes(png)
        Image.open(io.BytesIO(png)).save(path)
    return paths


def as_png(paths):
    """Those pages as SGLang's own server is sent them."""
    return [path.with_suffix(".png").read_bytes() for path in paths]


def split(paths, size, mode, early):
    """Each window continues from the one before: inside SGLang if `early`, or else from a file."""
    windows, names = [], list(map(str, paths))
    for first in range(0, len(names), size):
        lookahead = next(iter(names[first + size :]), None)
        window = Window(
            id=uuid.uuid4().hex,
            mode=mode,
            index=first,
            pages=names[first : first + size],
            lookahead=lookahead,
            tail_in=windows[-1].tail_out if windows else None,
            tail_out=lookahead and f"{lookahead}.tail",
            after=windows[-1].id if windows and early else None,
        )
        windows.append(window)
    return windows


async def read(engine, windows):
    """The pages' texts. At most two windows are in flight, as with a server."""
    tasks = []
    for window in windows:
        await asyncio.gather(*(tasks[:-1] if window.after else tasks))
        tasks.append(asyncio.create_task(collect(engine.read(window))))
    texts = []
    for *events, end in await asyncio.gather(*tasks):
        assert not end.shortfall, end.shortfall
        texts += [event.text for event in events if isinstance(event, PageText)]
    for window in windows[:-1]:
        Path(window.tail_out).unlink()
    return texts
