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
MARGINS = {"tame": 1.0, "clip": 0.0}
"""How far beyond the tame values the wild ones are put, as a share of their extent.

Without a margin, a rare class that lies far out looks like the last tame rows.
"""
MOST_STRAYS = 3
"""So few wild cells at one end are slips and no class, so they get no margin."""


def tame_limits(chunks: Iterable[Array], rows: int, margin: float = 0.0) -> Array | None:
    """(2, D): the lowest and highest value to allow, or ±inf at an end that has no wild ones."""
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
        gap_at = np.where(wild.any(axis=0), wild.argmax(axis=0), k - 1)
        last_tame = np.take_along_axis(ends, gap_at[None], axis=0).reshape(2, -1)
        many = (k - 1 - gap_at > MOST_STRAYS).reshape(2, -1)
        limits = last_tame + np.where(many, margin * last_tame.sum(axis=0), 0)
    limits = np.where(wild.any(axis=0).reshape(2, -1), limits, np.inf) * [[-1], [1]]
    return limits if wild.any() else None
