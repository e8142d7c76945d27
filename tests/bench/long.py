"""A long PDF on the rig in base mode: order, context, and KV and memory page by page."""

from tests.bench.corpus import DOCUMENTS, existing
from tests.bench.tracing import Trace
from tests.support.processes import RIG, ServerProcess

FLAGS = {"document": str(DOCUMENTS / "long-riscv-spec.pdf")}
WINDOW, SPAN, WARM_UP = 10, 50, 30


async def run(folder, document):
    document, trace = existing(document), Trace()
    with ServerProcess(RIG, folder) as server:
        await trace.follow(server, [document], window=WINDOW, mode="base")

    read = [context for context in trace.contexts if context]
    kv_peaks = max(trace.kv[:SPAN]), max(trace.kv[-SPAN:])
    memory_peaks = max(trace.memory[WARM_UP : WARM_UP + SPAN]), max(trace.memory[-SPAN:])
    ratios = [last / first for first, last in (kv_peaks, memory_peaks)]
    carried = read[WINDOW:].count("carried")
    return {
        "pages": trace.page_count,
        "blank": trace.page_count - len(read),
        "once_and_in_order": trace.in_order,
        "carried_after_first_window": f"{carried} of {len(read) - WINDOW}",
        "peak_kv_first_and_last_50": kv_peaks,
        "peak_mib_warm_and_last_50": [size >> 20 for size in memory_peaks],
        "kv_ratio": round(ratios[0], 3),
        "memory_ratio": round(ratios[1], 3),
        "passed": trace.in_order
        and carried == len(read) - WINDOW
        and all(abs(ratio - 1) <= 0.1 for ratio in ratios),
    }
