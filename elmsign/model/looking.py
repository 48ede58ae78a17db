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
LEAST_FOUND = 0.4
"""The outputs aim at ±1. However weak the model, a window below this has found no sign."""
LEAST_SIDE = 8
"""Fewer pixels show no sign, whatever they look like when they are stretched."""
GAIN = 0.2
"""By how much a window must beat the whole picture, since the best of several leans high."""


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

    def search(one: slice) -> None:
        assert aligner
        row = unsure[one.start]
        windows, off_centre = candidates(pictures[row], aligner)
        Z = outputs(windows)
        # Of two sure signs, as on one pole, the one nearer the middle is meant.
        best = Z[np.argmax(np.minimum(Z.max(axis=1), found) - off_centre / 4)]
        if best.max() > top[row] + GAIN and (best.max() >= found or not known[row]):
            Y[row], known[row] = best, best.max() >= found

    if aligner:
        in_parallel(search, len(unsure), 1)
    return known & [min(picture.pixels.shape[:2]) >= LEAST_SIDE for picture in pictures]
