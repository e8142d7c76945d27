"""A split export of 1,000 pages, against one of 100, with a file of the same name for each page.

The pages come as one PDF, as one TIFF, or as a file each. The command's start is not counted, since
it would flatter the ratio.
"""

import itertools
import os
from contextlib import redirect_stdout
from functools import partial

from pagestream import AsyncClient
from pagestream.cli.filing import Filing
from pagestream.cli.output.screen import Screen
from pagestream.names import Template
from tests.bench.rounds import alternate, compare, machine, timed
from tests.support import pages
from tests.support.processes import FAKE, ServerProcess
from tests.support.waiting import collect

FLAGS = {"rounds": 3, "inputs": "pdf,tiff,files", "formats": "pdf,md"}
SHORT, LONG = 100, 1000


def stack(kind, length):
    if kind == "pdf":
        return pages.pdf(f"Invoice {number}" for number in range(length))
    sheets = [pages.tiny(number % SHORT) for number in range(length)]
    return pages.as_tiff(sheets) if kind == "tiff" else sheets


async def run(folder, rounds, inputs, formats):
    os.environ["XDG_STATE_HOME"] = str(folder / "state")
    figures, outputs = {}, (folder / f"out-{number}" for number in itertools.count())

    async def seconds(session, length, format):
        filing = Filing(next(outputs), format, Template("same"), "every:1")
        with (folder / "paths").open("w") as paths, redirect_stdout(paths):
            taken = await timed(filing.write(session, Screen(), follow=False))
        assert len(list(filing.folder.glob(f"*.{format}"))) == length
        return taken

    with ServerProcess(FAKE, folder / "server") as server:
        client = AsyncClient(server.address)
        for kind in inputs.split(","):
            for length in SHORT, LONG:
                await collect(client.read(stack(kind, length), f"{kind}-{length}", rotation=0))
            for format in formats.split(","):
                sides = {
                    name: partial(seconds, client.session(f"{kind}-{length}"), length, format)
                    for name, length in (("baseline", SHORT), ("pagestream", LONG))
                }
                name = f"{kind} to {format}"
                figures[name] = compare(name, **await alternate(name, rounds, **sides))
    passed = all(each["ratio"] <= 12 for each in figures.values())
    return {"machine": machine(), **figures, "passed": passed}
