"""The publishers' truth of `real-paper`, and its own scorer."""

import importlib.util
import json


def scorer(real_paper):
    spec = importlib.util.spec_from_file_location("score", real_paper / "score.py")
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    return module


def field_scores(real_paper, name, ledger):
    """Score the JSON that `extract` wrote of a set."""
    truth = json.loads((real_paper / f"{name}.json").read_text())
    return scorer(real_paper).fields(truth, ledger)


def score(real_paper, name, pages, folder):
    """Score a set by the scorer that comes with it. Each of the `pages` is a file's only one."""
    truth = json.loads((real_paper / f"{name}.json").read_text())
    stems = [page.input.name.rpartition(".")[0] for page in pages]
    for stem, page in zip(stems, pages, strict=True):
        reading = {"markdown": page.markdown, "pages": [{"status": page.status}]}
        (folder / f"{stem}.json").write_text(json.dumps(reading))
    return getattr(scorer(real_paper), name.replace("-", "_"))(
        {stem: truth[stem] for stem in stems}, folder
    )
