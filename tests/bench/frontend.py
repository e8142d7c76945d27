"""What the server can do without a model: stream tokens on one core, and prepare pages."""

import os
import statistics
from dataclasses import asdict

from tests.bench import preparing, rivals, streaming
from tests.bench.rounds import compare, machine
from tests.fakes import firehose

FLAGS = {
    "model": "",
    "document": rivals.FLAGS["document"],
    "sessions": 256,
    # Tokens a second that the engine offers.
    "offered": 20_480,
    "rounds": 3,
    "plot": "",
}
GPU_PAGES_A_SECOND = 5


def draw(path, sides, title):
    import matplotlib.pyplot as plt

    figure, axes = plt.subplots(figsize=(7.5, 3.2), layout="constrained")
    places = range(len(streaming.PERCENTILES))
    for label, flows in zip(("straight from the engine", "through the server"), sides, strict=True):
        delays = zip(*(flow["delays"] for flow in flows), strict=True)
        axes.plot(places, list(map(statistics.median, delays)), marker="o", label=label)
    axes.set_xticks(places, streaming.PERCENTILES)
    axes.set(xlabel="percentile of tokens", ylabel="delay, ms", ylim=0)
    axes.set_title(title, size=10)
    axes.legend()
    axes.grid(alpha=0.3)
    figure.savefig(path, dpi=110)


async def stream(folder, sessions, offered, rounds, plot):
    os.environ[firehose.STEP_SECONDS] = str(sessions / offered)
    flows = []
    for number in range(rounds):
        flows.append((await streaming.direct(sessions), await streaming.served(folder, sessions)))
        print(f"round {number + 1}: direct {flows[-1][0]}, served {flows[-1][1]}", flush=True)
    sides = [[asdict(flow) for flow in side] for side in zip(*flows, strict=True)]
    if plot:
        draw(
            plot, sides, f"No model, {machine()}: {offered:,} tokens a second, {sessions} sessions"
        )
    figures = {
        name: compare(name, *([flow[name] for flow in side] for side in sides))
        for name in ("tokens_a_second", "p50_ms", "p99_ms")
    }
    return figures | {
        "added_p99_ms": round(figures["p99_ms"]["pagestream"] - figures["p99_ms"]["baseline"], 1),
        "server_core_busy": round(statistics.median(flow["busy"] for flow in sides[1]), 2),
        "time_stolen_by_the_host": [round(flow["stolen"], 3) for flow in sides[1]],
    }


async def prepare(folder, model, document, rounds):
    files = preparing.files_by_kind(folder, document)
    ingest = {kind: preparing.ingest_seconds(paths, rounds) for kind, paths in files.items()}
    # Each round has other pixels, because SGLang keeps the pages that it has prepared.
    windows = [[str(path.with_suffix(".page")) for path in paths] for paths in files.values()]
    engine_side, stalls = {}, {}
    async with preparing.sglang_engine(model) as (engine, process):
        for mode in engine.info.modes:
            costs = [
                await preparing.engine_costs(engine, process, w, mode) for w in windows[:rounds]
            ]
            engine_side[mode], stalls[mode] = map(statistics.median, zip(*costs, strict=True))
    cores = {
        kind: {
            mode: round(GPU_PAGES_A_SECOND * (cost + more), 2) for mode, more in engine_side.items()
        }
        for kind, cost in ingest.items()
    }
    return {
        "ingest_pages_a_second_a_core": {kind: round(1 / s, 1) for kind, s in ingest.items()},
        "sglang_pages_a_second_a_core": {mode: round(1 / s, 1) for mode, s in engine_side.items()},
        "longest_stall_of_the_engines_loop_ms": {m: round(1000 * s) for m, s in stalls.items()},
        f"cores_for_{GPU_PAGES_A_SECOND}_pages_a_second": cores,
    }


async def run(folder, model, document, sessions, offered, rounds, plot):
    streamed = await stream(folder, sessions, offered, rounds, plot)
    prepared = await prepare(folder, model, document, min(rounds, 3))
    for name, figures in prepared.items():
        print(f"{name}: {figures}")
    fast_enough = streamed["tokens_a_second"]["pagestream"] >= 20_000
    return {
        "model": rivals.name_of(model),
        "machine": machine(),
        "sessions": sessions,
        **streamed,
        **prepared,
        "passed": fast_enough and streamed["added_p99_ms"] < 50,
    }
