"""`extract` against the truth of `real-paper` and of made-up scans, and what its fields cost.

The cost is the time that the fields and the workbook take, over the time of reading, and that of
1,000 documents over that of 100. The marks for accuracy are with PP-OCR, which is `auto`.
"""

import json
import re
import sys
from dataclasses import dataclass
from functools import partial

from pagestream import AsyncClient
from pagestream.ledger import writers
from pagestream.ledger.entries import entry_of
from tests.bench.rounds import alternate, compare, machine, timed
from tests.support.bills import PAPERS
from tests.support.processes import ROOT, ServerProcess
from tests.support.real_paper import scorer
from tests.support.recognizers import FLAGS as RECOGNIZERS
from tests.support.waiting import collect

FLAGS = {
    "recognizers": "auto,tesseract",
    "sets": "receipts,german-receipts,invoices,scanned-invoices,made-up",
    "rounds": 3,
}
REAL_PAPER = ROOT.parent / "shared/real-paper"
FIELDS = "vendor", "date", "number", "total"
MARKS = {
    "receipts": {"vendor": 0.8, "date": 0.95, "total": 0.9},
    "german-receipts": {"vendor": 0.8, "date": 0.9, "total": 0.92},
    "invoices": dict.fromkeys(FIELDS, 1),
    "scanned-invoices": dict.fromkeys(FIELDS, 0.85),
    "made-up": dict.fromkeys(FIELDS, 0.85),
}
SHORT, LONG = 100, 1000


@dataclass
class Ledger:
    session: object
    date_order: str | None = None
    entries: list | None = None

    async def make(self):
        found = self.session.fields("file", date_order=self.date_order)
        self.entries = [entry_of(each) async for each in found]
        writers.write(self.entries, "xlsx")


def files_and_truth(name, folder):
    if name == "made-up":
        for stem, paper in PAPERS.items():
            (folder / f"{stem}.pdf").write_bytes(paper.scan())
        truth = {s: {f: p.truth[f] for f in FIELDS if p.truth[f]} for s, p in PAPERS.items()}
        return sorted(folder.iterdir()), truth
    if not (source := REAL_PAPER / name.removeprefix("scanned-")).is_dir():
        sys.exit(f'{source} is absent; ARGS="--sets made-up" needs none')
    if name.startswith("scanned-"):
        scorer(REAL_PAPER).scan(source, folder)
    truth = json.loads(source.with_suffix(".json").read_text())
    return sorted((folder if name.startswith("scanned-") else source).iterdir()), truth


async def boxes_without_their_print(session, entries):
    """Counts the citations whose text is not among the words that lie in their box."""
    pages = {(p.input.name, p.input.index + 1): p async for p in session.results(words=True)}
    missed = 0
    for entry in entries:
        for field in entry["fields"].values():
            for value in filter(lambda value: value["box"], [field, *field["parts"].values()]):
                left, top, right, bottom = value["box"]
                inside = "".join(
                    word.text
                    for line in pages[entry["file"], value["page"]].lines
                    for word in line.words
                    if left <= (word.box.left + word.box.right) / 2 <= right
                    and top <= (word.box.top + word.box.bottom) / 2 <= bottom
                )
                missed += not all(part in inside for part in re.findall(r"\w+", value["text"]))
    return missed


async def measure(client, name, folder):
    folder.mkdir()
    files, truth = files_and_truth(name, folder)
    reading = await timed(collect(client.read(files, name)))
    ledger = Ledger(client.session(name), "dmy" if name.endswith("receipts") else None)
    extracting = await timed(ledger.make())
    (written := folder / "ledger.json").write_bytes(writers.write(ledger.entries, "json"))
    figures = scorer(REAL_PAPER).fields(truth, written) | {
        "boxes_without_their_print": await boxes_without_their_print(
            ledger.session, ledger.entries
        ),
        "share_of_reading": extracting / reading,
    }
    return {key: round(figure, 3) for key, figure in figures.items()}


def has_passed(name, figures):
    return (
        all(figures[field] >= mark for field, mark in MARKS[name].items())
        and figures["wrong_among_trusted"] <= 0.03
        and figures["trusted"] >= 0.7
        and figures["boxes_without_their_print"] == 0
        and figures["share_of_reading"] <= 0.05
    )


async def scaling(client, rounds):
    """Every receipt has the same day and total, which is the worst case for finding duplicates."""
    receipt, sides, reading = PAPERS["nl-receipt"], {}, {}
    for side, count in ("baseline", SHORT), ("pagestream", LONG):
        files = (receipt.changed("3307", f"{number:04}").pdf() for number in range(count))
        reading[side] = await timed(collect(client.read(list(files), side)))
        sides[side] = partial(lambda ledger: timed(ledger.make()), Ledger(client.session(side)))
    figures = compare("1,000 over 100", **await alternate("ledger", rounds, **sides))
    # These pages have a text layer and twenty words, so nothing is read more quickly.
    return figures | {"share_of_reading": round(figures["pagestream"] / reading["pagestream"], 3)}


async def run(folder, recognizers, sets, rounds):
    figures, passed = {"machine": machine()}, True
    for at, recognizer in enumerate(recognizers.split(",")):
        flags = *RECOGNIZERS[recognizer], "--max-running", 2
        with ServerProcess(("pagestream_server",), folder / recognizer, *flags) as server:
            client = AsyncClient(server.address)
            # The first document pays for the imports, on both sides.
            await collect(client.read(PAPERS["de-invoice"].scan(), "first"))
            await Ledger(client.session("first")).make()
            for name in filter(None, sets.split(",")):
                found = await measure(client, name, folder / f"{recognizer}-{name}")
                print(recognizer, name, found, flush=True)
                figures[f"{name}, {recognizer}"] = found
                passed &= recognizer != "auto" or has_passed(name, found)
            if rounds and not at:
                figures["scaling"] = await scaling(client, rounds)
                passed &= figures["scaling"]["ratio"] <= 12
    return figures | {"passed": passed}
