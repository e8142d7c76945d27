"""The corpus's pages as scans, each laid four ways: how many come upright, and none may be blank.

Each is also skewed by up to 10 degrees. `--model FILE` adds a classifier.
"""

import json
import random
import statistics
import time
from collections import Counter
from pathlib import Path

import numpy as np
from PIL import Image

from pagestream_page.decode import files
from pagestream_page.decode.source import Raster
from pagestream_page.image import blank, upright
from pagestream_page.image.ink import Ink
from pagestream_page.inputs import InputFile
from tests.bench.corpus import DOCUMENTS, existing
from tests.support.limits import LIMITS

FLAGS = {"model": "", "most": 16}
# A letter's page at 200 dpi.
EDGE = 2200


def _sheets(most):
    manifest = existing(DOCUMENTS.parent / "manifest.json")
    for entry in json.loads(manifest.read_text()):
        if entry["path"].startswith("formats/"):
            continue
        for index in range(0, entry["pages"], -(-entry["pages"] // most)):
            with files.reading(InputFile(manifest.parent / entry["path"]), LIMITS) as source:
                drawn = source.page(index).draw(EDGE)
            yield f"{entry['path']} {index + 1}", Raster(drawn.image, drawn.dpi)


async def run(_, model, most):
    model = Path(model) if model else None
    slopes, errors = random.Random(0), []
    outcomes, others, empty, seconds = Counter(), {}, [], Counter()
    for name, sheet in _sheets(most):
        if blank.emptiness(sheet, Ink.of(np.asarray(sheet.image.convert("L")))):
            empty.append(name)
            continue
        for angle in 0, 90, 180, 270:
            slope, lay = slopes.uniform(-10, 10) if angle else 0, "turned" if angle else "upright"
            image = sheet.image.convert("L").rotate(
                angle + slope, Image.Resampling.BILINEAR, expand=True, fillcolor=255
            )
            started = time.process_time()
            ink = Ink.of(np.asarray(image))
            placement, *_ = upright.find(Raster(image, sheet.dpi), ink, None, True, model)
            found = placement.rotation
            errors.append(abs(placement.skew - slope))
            seconds[lay] += time.process_time() - started
            outcome = "right" if found == angle else "wrong" if found else "left alone"
            outcomes[lay, outcome] += 1
            if found != angle:
                others.setdefault(name, {})[angle] = found
    pages = sum(count for (lay, _), count in outcomes.items() if lay == "upright")
    return {
        "outcomes": {", ".join(key): count for key, count in outcomes.items()},
        "skew_error": {
            "median": round(statistics.median(errors), 2),
            "over_1_degree": sum(error > 1 for error in errors),
        },
        "not_right": others,
        "taken_for_blank": empty,
        "cpu_ms": {
            "upright": round(1000 * seconds["upright"] / pages),
            "turned": round(1000 * seconds["turned"] / (3 * pages)),
        },
        "passed": not outcomes["upright", "wrong"]
        and outcomes["turned", "right"] >= 0.9 * 3 * pages,
    }
