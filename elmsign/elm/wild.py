"""Wild cells, such as 999999 for "unknown": scaling by one would flatten its whole column."""

from collections.abc import Iterable

import numpy as np

from elmsign.arrays import Array

GAP, SPARSE_GAP = 25, 1000
"""Values are wild beyond a gap of this many times the extent of all the tamer ones.

A column that is nearly all one value, such as a digit's border pixel, needs the wider gap.
"""
MOST_WILD = 256
"""At each end of a column, and at most a twentieth of the rows."""


def tame_limits(chunks: Iterable[Array], rows: int) -> Array | None:
    """(2, D): the lowest and highest tame value, or ±inf at an end that has no wild ones."""
    k, ends = 1 + min(max(rows // 20, 1), MOST_WILD), None
    if rows < 10:
        return None
    for X in chunks:
        both = np.nan_to_num(np.hstack([-X, X], dtype=float), copy=False, nan=-np.inf)
        both = both if ends is None else np.vstack([ends, both])
        ends = np.partition(both, -k, axis=0)[-k:] if len(both) > k else both
    ends = np.sort(np.asarray(ends), axis=0)
    with np.errstate(invalid="ignore", over="ignore"):
        extent = ends[:-1] + np.roll(ends[0], ends.shape[1] // 2)
        gap = np.where(extent[0] > 0, GAP, SPARSE_GAP) * extent
        wild = (extent > 0) & (np.diff(ends, axis=0) > gap)
    last_tame = np.take_along_axis(ends, wild.argmax(axis=0)[None], axis=0)[0]
    limits = np.where(wild.any(axis=0), last_tame, np.inf).reshape(2, -1) * [[-1], [1]]
    return limits if wild.any() else None
