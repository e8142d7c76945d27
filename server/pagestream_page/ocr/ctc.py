"""Decodes a CTC network's output: a probability for each label at each step along a line."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Probabilities = NDArray[np.float32]
Labels = tuple[int, ...]

# The beam search keeps this many paths, and tries no label that is less likely than this.
_BEAM = 12
_UNLIKELY = 0.01


class Span(NamedTuple):
    """Holds the labels of one word on the best path."""

    labels: Labels
    # The steps of its first and its last label.
    first: int
    last: int
    # Its steps, which reach to the spaces on either side.
    steps: slice
    # The probability of its least sure label.
    confidence: float


def best_path(probabilities: Probabilities, blank: int, space: int) -> Iterator[Span]:
    """Yield the words of the path that takes the likeliest label at each step."""
    steps = np.arange(len(probabilities))
    best = probabilities.argmax(axis=1)
    starts = np.flatnonzero((best != blank) & (np.diff(best, prepend=-1) != 0))
    if not len(starts):
        return
    labels = best[starts]
    # A step agrees with the path if it is blank, or has the label before it or the one after it.
    index = (starts.searchsorted(steps, "right") - 1).clip(0)
    before, after = labels[index], labels[(index + 1).clip(max=len(labels) - 1)]
    agreement = probabilities[:, blank] + probabilities[steps, before]
    agreement += np.where(after == before, 0, probabilities[steps, after])
    # A rival label often spreads over several steps, so only the worst of them counts.
    peaks = np.maximum.reduceat(probabilities[steps, before], starts)
    certainty = np.minimum(peaks, np.minimum.reduceat(agreement, starts))

    spaces = [-1, *np.flatnonzero(labels == space).tolist(), len(labels)]
    edges = [-1, *starts[labels == space].tolist(), len(steps)]
    for at in range(len(spaces) - 1):
        own = slice(spaces[at] + 1, spaces[at + 1])
        if own.start < own.stop:
            yield Span(
                tuple(labels[own].tolist()),
                int(starts[own.start]),
                int(starts[own.stop - 1]),
                slice(edges[at] + 1, edges[at + 1]),
                float(certainty[own].min()),
            )


def rivals(probabilities: Probabilities) -> int:
    """Count the labels that a beam search would try beside the likeliest of each step."""
    return int(np.count_nonzero(probabilities > _UNLIKELY)) - len(probabilities)


def readings(
    probabilities: Probabilities, blank: int, may_begin: Callable[[Labels], object]
) -> dict[Labels, float]:
    """Return the likeliest runs of labels with their probabilities, by a prefix beam search.

    It follows only the runs that `may_begin` accepts.
    """
    likely: dict[int, list[tuple[int, float]]] = defaultdict(list)
    steps, labels = np.nonzero(probabilities > _UNLIKELY)
    chances = probabilities[steps, labels].tolist()
    for step, label, chance in zip(steps.tolist(), labels.tolist(), chances, strict=True):
        likely[step].append((label, chance))
    # Each path is known by its labels, and by the last step's, which a repeat would merge with.
    beam: dict[tuple[Labels, int], float] = {((), blank): 1}
    for choices in likely.values():
        grown: dict[tuple[Labels, int], float] = defaultdict(float)
        for (prefix, last), so_far in beam.items():
            for label, chance in choices:
                if label in (blank, last):
                    grown[prefix, label] += so_far * chance
                elif may_begin(longer := (*prefix, label)):
                    grown[longer, label] += so_far * chance
        beam = grown or beam
        if len(beam) > _BEAM:
            beam = dict(sorted(beam.items(), key=lambda path: -path[1])[:_BEAM])
    result: dict[Labels, float] = defaultdict(float)
    for (prefix, _), chance in beam.items():
        result[prefix] += chance
    return result
