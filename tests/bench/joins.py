"""Joins in the corpus's documents, as the local engine reads them: those made, missed and false.

With --saved FOLDER no model is run: NAME.json there is what `pagestream read --format json` wrote,
and its `raw` is parsed again.
"""

import json
import re
from pathlib import Path

from rapidfuzz import fuzz

from pagestream.v1 import document_pb2 as pb
from pagestream_server.document.stitch.stitcher import More, Start, Stitcher
from tests.bench.corpus import DOCUMENTS
from tests.server.document.readings import DOCTAGS, read
from tests.support.processes import cli

FLAGS = {"saved": "", "documents": "florida,plos,warn,register"}
# Each file, and how many of its pages are read.
FILES = {
    "florida": ("scan-colonial-florida.pdf", 10),
    "plos": ("paragraphs-single-column-plos.pdf", 3),
    "warn": ("table-warn-report.pdf", 3),
    "register": ("paragraphs-three-column-federal-register.pdf", 4),
}
# The manifest gives only examples. These are the other paragraphs that cross a page or a column,
# model-labelled from the scan's transcription and the PDFs' text layers.
UNLISTED = {
    "florida": [
        ("westward movement", "he ordered"),
        ("procured the", "required succors"),
        ("be Choctaw", "Bluff, on"),
        ("to march", "deeper into"),
        ("for three", "years, scouring"),
    ],
    "register": [
        ("portion of the", "proposal, explain"),
        ("alert, and", "altitude disagree"),
        ("the operator", "and the Ethiopian"),
        ("proposes to", "require operators"),
        ("any MCAS", "command to move"),
        ("provides additional", "information for"),
        ("proposes this", "action to bring"),
    ],
}


def _reading(folder, name, saved):
    if saved:
        return json.loads((Path(saved) / f"{name}.json").read_text())
    file, count = FILES[name]
    variables = {"XDG_STATE_HOME": str(folder), "PAGESTREAM_ENGINE": "local"}
    done = cli("read", DOCUMENTS / file, "--pages", f"1-{count}", "--format", "json", env=variables)
    assert done.returncode in (0, 3), done.stderr
    return json.loads(done.stdout)


def _page(saved):
    if saved["status"] == "blank":
        return pb.Page(position=saved["position"], status=pb.PAGE_STATUS_BLANK)
    outcome = {"truncated": saved["reason"] == "cap", "looped": saved["status"] == "looped"}
    return read(saved["raw"], DOCTAGS, saved["position"], **outcome)


def _joins(pages):
    """The two halves of each paragraph that was joined, and the pages whose table went on."""
    stitcher, before, halves, tables = Stitcher(), "", [], []
    for piece in [piece for page in pages for piece in stitcher.add(page)] + stitcher.close():
        if isinstance(piece, More) and piece.block.text:
            halves.append((before[-60:], piece.block.text[:60]))
        elif isinstance(piece, More):
            tables.append(piece.block.page)
        if isinstance(piece, Start | More):
            before = piece.block.text
    return halves, tables


def _same(halves, known):
    """Allows for a misread letter or two."""
    before, after, ends, continues = (re.sub(r"\W", "", text).lower() for text in (*halves, *known))
    pairs = (before[-len(ends) :], ends), (after[: len(continues)], continues)
    return all(fuzz.ratio(*pair) >= 75 for pair in pairs)


def _score(name, reading, breaks):
    pages = list(map(_page, reading["pages"]))
    halves, tables = _joins(pages)
    listed = [(one["ends"], one["continues"]) for one in breaks if one["kind"] == "paragraph"]
    others = UNLISTED.get(name, [])
    rows = {page for one in breaks if one["kind"] == "table" for page in one["pages"][1:]}
    rows &= set(range(FILES[name][1] + 1))
    missed = [known for known in listed + others if not any(_same(one, known) for one in halves)]
    return {
        "listed": len(listed) + len(rows),
        "listed_joined": len(set(listed) - set(missed)) + len(rows & set(tables)),
        "others": len(others),
        "others_joined": len(set(others) - set(missed)),
        "missed": missed + sorted(rows - set(tables)),
        "false": [one for one in halves if not any(_same(one, known) for known in listed + others)]
        + sorted(set(tables) - rows),
        "flagged": {page.position: page.reason for page in pages if page.reason},
    }


async def run(folder, saved, documents):
    manifest = DOCUMENTS.parent / "manifest.json"
    if not manifest.is_file():
        raise SystemExit(f"{manifest} is absent")
    breaks = {Path(e["path"]).name: e.get("cross_page") for e in json.loads(manifest.read_text())}
    scores = {
        name: _score(name, _reading(folder, name, saved), breaks[FILES[name][0]])
        for name in documents.split(",")
    }
    passed = all(s["listed_joined"] == s["listed"] and not s["false"] for s in scores.values())
    return {**scores, "passed": passed}
