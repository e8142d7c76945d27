"""Real paper against its publishers' ground truth, beside other readers.

`--readers` chooses among them. It needs the `tesseract` command, with German.
"""

import json
import os
import resource
import sys

from tests.bench import peers
from tests.bench.corpus import DOCUMENTS, existing
from tests.bench.rounds import machine
from tests.support import paper_cases, real_paper, recognizers
from tests.support.processes import cli

FLAGS = {"readers": "alone,cascade,tesseract,rapidocr,pymupdf4llm,camelot"}

REAL_PAPER = DOCUMENTS.parent.parent / "real-paper"
CASES = REAL_PAPER.parent / "paper-cases"
OURS = {
    "alone": {"PAGESTREAM_RECOGNIZER": "tesseract"},
    "cascade": {
        "PAGESTREAM_RECOGNIZER": "auto",
        "PAGESTREAM_RECOGNIZER_MODEL": f"{recognizers.SMALL}{os.pathsep}{recognizers.TINY}",
    },
}
SETS = {
    "alone": ["receipts", "german-receipts", "tables", "scanned-tables"],
    "cascade": ["receipts", "german-receipts", "scanned-tables"],
    "tesseract": ["receipts", "german-receipts"],
    "rapidocr": ["receipts", "german-receipts"],
    "pymupdf4llm": ["tables"],
    "camelot": ["tables"],
}
# By reader, set and measure.
AT_LEAST = {
    ("alone", "receipts", "word_f1"): 0.83,
    ("alone", "receipts", "amounts_right"): 0.75,
    ("alone", "tables", "adjacency_f1"): 0.95,
    ("alone", "scanned-tables", "adjacency_f1"): 0.82,
    ("cascade", "receipts", "word_f1"): 0.95,
    ("cascade", "receipts", "amounts_right"): 0.965,
    ("cascade", "german-receipts", "total_in_text"): 25,
    ("cascade", "scanned-tables", "adjacency_f1"): 0.9,
    ("cascade", "cases", "right"): 17,
}
AT_MOST = {
    ("alone", "receipts", "bad_and_unflagged"): 1,
    ("alone", "cases", "wrong_and_unflagged"): 0,
    ("cascade", "receipts", "bad_and_unflagged"): 0,
    ("cascade", "receipts", "good_and_flagged"): 5,
    ("cascade", "cases", "wrong_and_unflagged"): 0,
}


async def _read(reader, files, output):
    """Write a reading of each file into a folder, as a user of that reader would."""
    output.mkdir(parents=True)
    if reader in OURS:
        variables = OURS[reader] | {"XDG_STATE_HOME": str(output.parent)}
        arguments = *files, "--each", "--format", "json", "-o", f"{output}/"
        done = cli("read", *arguments, env=variables, timeout=1800)
        assert len(list(output.glob("*.json"))) == len(files), done.stderr
    else:
        await peers.read(reader, files, output)


def _cpu_seconds():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


async def _cases(reader, output):
    await _read(reader, [CASES / name for name in paper_cases.PHRASES], output)
    wrong = {}
    for name in paper_cases.PHRASES:
        document = json.loads((output / name).with_suffix(".json").read_text())
        if paper_cases.missing(name, document["markdown"]):
            wrong[name] = document["pages"][0]["status"]
    right, unflagged = len(paper_cases.PHRASES) - len(wrong), [*wrong.values()].count("ok")
    return {"right": right, "wrong_and_unflagged": unflagged, "wrong": wrong}


async def run(folder, readers):
    scorer, found = real_paper.scorer(existing(REAL_PAPER / "score.py").parent), {}
    if {"rapidocr", "camelot"} & set(chosen := readers.split(",")):
        peers.install()
    if OURS.keys() & set(chosen):
        scorer.scan(REAL_PAPER / "tables", folder / "scanned-tables")
    for reader in chosen:
        for name in SETS[reader]:
            source = folder if name == "scanned-tables" else REAL_PAPER
            output, before = folder / reader / name, _cpu_seconds()
            await _read(reader, sorted((source / name).iterdir()), output)
            kind = name.removeprefix("scanned-")
            truth = json.loads((REAL_PAPER / f"{kind}.json").read_text())
            scores = getattr(scorer, kind.replace("-", "_"))(truth, output)
            scores["cpu_seconds"] = round(_cpu_seconds() - before)
            found.setdefault(reader, {})[name] = {k: round(v, 3) for k, v in scores.items()}
        if reader in OURS:
            found[reader]["cases"] = await _cases(reader, folder / reader / "cases")
        print(reader, json.dumps(found[reader]), file=sys.stderr, flush=True)
    missed = [
        " ".join(key)
        for marks, sign in ((AT_LEAST, 1), (AT_MOST, -1))
        for key, mark in marks.items()
        if key[0] in found and sign * found[key[0]][key[1]][key[2]] < sign * mark
    ]
    return {"machine": machine(), **found, "missed": missed, "passed": not missed}
