"""Sees in a row's blots what a recogniser does not report: superscripts, and even spacing."""

from collections.abc import Iterator

import numpy as np

from pagestream_page.ocr.rows import Row

# With fewer letters, any font can seem evenly spaced.
_ENOUGH = 8


def is_monospaced(row: Row) -> bool:
    """Return whether the middles of a row's letters fall on a grid."""
    letters = row.parts[row.parts[:, 3] - row.parts[:, 1] > 0.4 * row.box.height]
    if len(letters) < _ENOUGH:
        return False
    middles = np.sort(letters[:, 0] + letters[:, 2]) / 2
    pitches = max(float(np.median(np.diff(middles))), 1) * np.linspace(0.92, 1.08, 80)
    return bool(np.abs(np.exp(2j * np.pi * middles / pitches[:, None]).mean(axis=1)).max() > 0.85)


def superscripts(row: Row) -> Iterator[Row]:
    """Yield the runs of raised blots that follow a letter, and are too tall to be quotes."""
    order = row.parts[:, 0].argsort()
    left, top, right, bottom = row.parts[order].T
    height, baseline = bottom - top, np.median(bottom)
    capital = np.quantile(height, 0.85)
    is_raised = (bottom < baseline - 0.3 * capital) & (top < baseline - 0.7 * capital)
    is_figure = is_raised & (height > 0.52 * capital) & (right - left < 0.9 * height)
    is_figure &= height < 0.9 * capital
    is_minus = is_raised & (right - left > 3 * height) & np.r_[is_figure[1:], False]
    edges = np.flatnonzero(np.diff(np.r_[0, is_figure | is_minus, 0])).reshape(-1, 2)
    for start, end in edges[edges[:, 0] > 0]:
        gap, is_on_line = left[start] - right[start - 1], bottom[start - 1] > baseline - capital / 5
        if is_on_line and -capital / 10 < gap < capital / 2:
            yield Row(row.blots[order[start:end]], row.parts[order[start:end]])
