"""Runs a benchmark's two sides in turn, so that a drift of the machine falls on both."""

import os
import platform
import statistics
import time
from pathlib import Path


def machine():
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    names = [line.partition(":")[2].strip() for line in lines if line.startswith("model name")]
    cores = len(os.sched_getaffinity(0)) if info.exists() else os.cpu_count()
    return f"{cores} core{'s' * (cores > 1)}, {names[0] if names else platform.processor()}"


async def timed(work):
    started = time.perf_counter()
    await work
    return time.perf_counter() - started


async def alternate(label, rounds, **sides):
    """Each side is an async function that gives a figure. Returns the figures of each."""
    figures = {name: [] for name in sides}
    for number in range(rounds):
        for name in list(sides)[:: -1 if number % 2 else 1]:
            figures[name].append(await sides[name]())
            print(f"{label}, round {number + 1}, {name}: {figures[name][-1]:.3f}", flush=True)
    return figures


def compare(label, baseline, pagestream):
    """The medians, and Pagestream's over the baseline's."""
    theirs, ours = statistics.median(baseline), statistics.median(pagestream)
    print(f"{label}: baseline {theirs:.3f}, Pagestream {ours:.3f}, ratio {ours / theirs:.3f}")
    return {
        "baseline": round(theirs, 3),
        "pagestream": round(ours, 3),
        "ratio": round(ours / theirs, 4),
        "rounds": [[round(figure, 3) for figure in side] for side in (baseline, pagestream)],
    }
