"""How near the searchable PDF's invisible words lie to the printed ones.

A born-digital PDF is drawn as a scan, and its own paragraphs and boxes stand for a faultless
model's. So this measures the laying out of lines alone. With --reading FILE, the blocks are a real
model's instead: those of `pagestream read DOCUMENT --format json`.
"""

import json
import time

import pymupdf

from tests.bench.corpus import DOCUMENTS, existing
from tests.server.document.export.documents import (
    Scans,
    block,
    page,
    scanned,
    share_in_place,
    table,
    write_pdf,
)

FLAGS = {
    "document": str(DOCUMENTS / "paragraphs-single-column-plos.pdf"),
    "pages": 10,
    "reading": "",
}


def from_json(read):
    if not read["rows"]:
        return block(read["text"], read["box"], read["label"])
    cells = [[(c["text"], c["row_span"], c["column_span"]) for c in row] for row in read["rows"]]
    return table(cells, read["box"])


async def run(folder, document, pages, reading):
    read = json.loads(existing(reading).read_text())["pages"][:pages] if reading else []
    printed = list(pymupdf.open(existing(document)))[: len(read) or pages]
    sheets = [scanned(one, dpi=300, kind="jpeg") for one in printed]
    for at, one in enumerate(read):
        sheets[at] = page(*map(from_json, one["blocks"])), sheets[at][1]
    scans = Scans(sheets)
    started = time.process_time()
    data = await scans.exported(write_pdf)
    seconds = time.process_time() - started
    share = share_in_place(printed, pymupdf.open(stream=data))
    return {
        "pages": len(printed),
        "words_in_place": round(share, 3),
        "cpu_seconds_a_page": round(seconds / len(printed), 2),
        "passed": share >= 0.8,
    }
