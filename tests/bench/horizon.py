"""One very long session: CPU time for a page, KV and memory at its end, against its beginning.

Its pages are generated, unless `--document` names a long PDF.
"""

import asyncio
import itertools

from tests.bench import rivals
from tests.bench.corpus import existing
from tests.bench.rivals import WINDOW
from tests.bench.rounds import compare, machine
from tests.bench.tracing import Trace
from tests.support.pages import printed

FLAGS = {"model": "", "mode": "base", "pages": 10_000, "document": "", "plot": ""}
# Pages are sent this far ahead of the results, so that uploads weigh on every window alike.
AHEAD = 3 * WINDOW
# The rig's pages are this short, so that so many take under an hour.
RIG_TOKENS = 8
# So many windows are compared at each end.
COMPARED = 20
MARKS = {"cpu_seconds_a_page": 1.1, "kv_tokens": 1.05, "memory_gib": 1.05}


def by_window(trace):
    ends = trace.cpu_seconds[WINDOW - 1 :: WINDOW]

    def peaks(series):
        return [max(series[at : at + WINDOW]) for at in range(0, len(series), WINDOW)]

    return {
        "cpu_seconds_a_page": [(b - a) / WINDOW for a, b in itertools.pairwise([0, *ends])],
        "kv_tokens": peaks(trace.kv),
        "memory_gib": [size / 2**30 for size in peaks(trace.memory)],
    }


def draw(path, series, title):
    import matplotlib.pyplot as plt

    figure, plots = plt.subplots(3, sharex=True, figsize=(7.5, 5), layout="constrained")
    labels = "CPU-seconds a page", "KV tokens held", "memory in GiB"
    for axes, label, values in zip(plots, labels, series.values(), strict=True):
        axes.plot(range(WINDOW, WINDOW * len(values) + 1, WINDOW), values)
        axes.set(ylabel=label, ylim=(0, 1.3 * max(values)))
        axes.grid(alpha=0.3)
    plots[0].set_title(title, size=10)
    plots[-1].set(xlabel="page")
    figure.savefig(path, dpi=110)


def judge(trace):
    series, count = by_window(trace), min(COMPARED, len(trace.pages) // WINDOW // 2)
    assert count, f"it takes {2 * WINDOW} pages or more"
    print(f"The baseline is the first {count} windows, and Pagestream's figure the last {count}.")
    figures = {name: compare(name, all_[:count], all_[-count:]) for name, all_ in series.items()}
    lost = rivals.lost_tails(trace.pages)
    is_flat = all(figures[name]["ratio"] <= mark for name, mark in MARKS.items())
    return {
        "pages": trace.page_count,
        "once_and_in_order": trace.in_order,
        "pages_that_lost_their_tail": lost,
        **figures,
        "passed": trace.in_order and not lost and is_flat,
    }


async def run(folder, model, mode, pages, document, plot):
    trace = Trace()

    async def scanner():
        for seed in range(pages):
            while seed - len(trace.pages) > AHEAD:
                await asyncio.sleep(0.05)
            yield await asyncio.to_thread(printed, seed)

    sources = [existing(document)] if document else scanner()
    flags = () if model else ("--page-cap", RIG_TOKENS)
    if not model:
        rivals.scale_embedding_cache()
    with rivals.server_for(model, folder, *flags) as server:
        await trace.follow(server, sources, window=WINDOW, mode=mode, rotation=0)

    if plot:
        title = f"{rivals.name_of(model)}, {machine()}, {mode} mode, windows of {WINDOW}"
        draw(plot, by_window(trace), title)
    return {"model": rivals.name_of(model), "machine": machine(), "mode": mode, **judge(trace)}
