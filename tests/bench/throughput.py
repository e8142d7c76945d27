"""PDFs through Pagestream against SGLang's own whole-document request, with the same window."""

import asyncio
import itertools

from tests.bench import rivals
from tests.bench.rounds import alternate, compare, machine
from tests.support.waiting import collect

FLAGS = rivals.FLAGS | {"pages": 11, "documents": "1,8,32", "rounds": 3}
MARK = 1.05


async def at_once(both, pages, count, rounds):
    spent = {"baseline": [], "pagestream": []}

    def side(name, start, read):
        stamps = itertools.count()

        async def rate():
            served = await start()
            stamp = f"{count} at once, round {next(stamps)}, document"
            pdfs = [rivals.stamped(both.document, pages, f"{stamp} {n}") for n in range(count)]

            async def read_all():
                await asyncio.gather(*(read(served, pdf) for pdf in pdfs))

            spent[name].append(await both.measure(name, read_all()))
            return pages * count / spent[name][-1].clock

        return rate

    async def whole(request, pdf):
        await request(await both.draw(pdf))

    async def streamed(client, pdf):
        results = await collect(client.read(pdf, window=rivals.WINDOW, mode=both.mode))
        rivals.check_carried(results, pages)

    def cpu(part):
        sides = ([getattr(one, part) / pages / count for one in side] for side in spent.values())
        return compare(f"CPU-seconds a page, {part}", *sides)

    label = f"pages a second, {count} of {pages} pages"
    rates = await alternate(
        label,
        rounds,
        baseline=side("baseline", both.sglang, whole),
        pagestream=side("pagestream", both.pagestream, streamed),
    )
    ratios = [round(ours / theirs, 3) for theirs, ours in zip(*rates.values(), strict=True)]
    return compare(label, **rates) | {
        "ratio_by_round": ratios,
        "cpu_seconds_a_page": {part: cpu(part) for part in ("host", "model")},
    }


async def run(folder, model, mode, document, pages, documents, rounds):
    async with rivals.Rivals(folder, model, mode, document) as both:
        figures = {
            count: await at_once(both, pages, int(count), rounds) for count in documents.split(",")
        }
    return {
        "model": rivals.name_of(model),
        "machine": machine(),
        "mode": mode,
        "pages": pages,
        "pages_a_second_by_documents": figures,
        "passed": all(figure["ratio"] >= MARK for figure in figures.values()),
    }
