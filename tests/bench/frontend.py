"""How many tokens the server can stream on one core, and the delay that it adds."""

import os
import statistics
from dataclasses import asdict

from tests.bench import streaming
from tests.bench.rounds import compare, machine
from tests.fakes import firehose

FLAGS = {
    "sessions": 256,
    # Tokens a second that the engine offers.
    "offered": 20_480,
    "rounds": 3,
    "plot": "",
}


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


async def run(folder, sessions, offered, rounds, plot):
    streamed = await stream(folder, sessions, offered, rounds, plot)
    fast_enough = streamed["tokens_a_second"]["pagestream"] >= 20_000
    return {
        "machine": machine(),
        "sessions": sessions,
        **streamed,
        "passed": fast_enough and streamed["added_p99_ms"] < 50,
    }
