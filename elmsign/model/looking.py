"""A second look at pictures that the model is unsure of, and whether it knows them at all."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from elmsign.arrays import Array
from elmsign.features.alignment import Aligner
from elmsign.features.framing import candidates
from elmsign.machine import in_parallel

KNOWN_SHARE, SURE_SHARE = 0.99, 0.95
WINDOWS_AT_ONCE = 256
LEAST_FOUND = 0.4
"""The outputs aim at ±1. However weak the model, a window below this has found no sign."""
LEAST_SIDE = 8
"""Fewer pixels show no sign, whatever they look like when they are stretched."""
GAIN = 0.2
"""By how much a window must beat the whole picture, since the best of several leans high."""
MOST_REMOTE = 0.4
"""The most that a window loses by its distance from the middle, so a far sign beats a near wall."""


@dataclass(frozen=True)
class Bars:
    """Levels of the top output, from held-out training tracks."""

    known: float
    sure: float

    @classmethod
    def from_held_out(cls, outputs: Array, labels: Array) -> Self:
        """By the signs that were named right, since a misread one had better be unknown."""
        right = outputs.argmax(axis=1) == labels
        top, shares = outputs[right | ~right.any()].max(axis=1), [1 - KNOWN_SHARE, 1 - SURE_SHARE]
        return cls(*np.quantile(top, shares, method="lower").tolist())


def _searched(
    pictures: Array, aligner: Aligner, outputs: Callable[[Array], Array]
) -> list[tuple[Array, Array]]:
    """For each picture, its candidates' outputs, and how far off centre they are."""
    places = in_parallel(lambda one: candidates(pictures[one.start], aligner), len(pictures), 1)
    windows, off_centres = zip(*places, strict=True)
    every = np.concatenate(windows)
    batches = np.array_split(every, len(every) // WINDOWS_AT_ONCE + 1)
    Z = np.vstack([outputs(batch) for batch in batches])
    ends = np.cumsum([len(some) for some in windows])
    return list(zip(np.split(Z, ends[:-1]), off_centres, strict=True))


def look_again(
    pictures: Array,
    Y: Array,
    bars: Bars,
    aligner: Aligner | None,
    outputs: Callable[[Array], Array],
) -> Array:
    """Search the unsure pictures without a box, and correct their outputs in `Y`.

    Returns which are known. A search gives any background several chances, so what it finds must
    reach the higher bar.
    """
    top, found = Y.max(axis=1), max(bars.sure, LEAST_FOUND)
    known = top >= bars.known
    unsure = [row for row in np.flatnonzero(top < bars.sure) if pictures[row].box is None]

    searched = _searched(pictures[unsure], aligner, outputs) if aligner and unsure else []
    for row, (Z, off_centre) in zip(unsure, searched, strict=False):
        # Of two sure signs, as on one pole, the one nearer the middle is meant.
        remoteness = MOST_REMOTE * np.tanh(off_centre / 4 / MOST_REMOTE)
        best = Z[np.argmax(np.minimum(Z.max(axis=1), found) - remoteness)]
        if best.max() > top[row] + GAIN and (best.max() >= found or not known[row]):
            Y[row], known[row] = best, best.max() >= found
    return known & [_shows_anything(picture.pixels) for picture in pictures]


def _shows_anything(pixels: Array) -> bool:
    return min(pixels.shape[:2]) >= LEAST_SIDE and bool((pixels != pixels[0, 0]).any())
