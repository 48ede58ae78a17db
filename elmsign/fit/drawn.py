"""`drawings`: more rows, in which a drawn speed limit takes the place of a photographed one."""

import re
from dataclasses import dataclass, replace

import numpy as np

from elmsign.arrays import Array
from elmsign.datasets.rows import Rows, Source
from elmsign.features import plan_jitter
from elmsign.features.drawings import repainted, speed_limit
from elmsign.progress import log

_LIMIT = re.compile(r"speed[ _-]?limit[ _-]?(\d{1,3})", re.I)


@dataclass(frozen=True)
class Repainted:
    """A Source. Row k is row `origins[k]` of another, and shows `numbers[k]` unless that is 0."""

    source: Source
    origins: Array
    numbers: Array
    seed: int

    def __getitem__(self, index: Array, /) -> Array:
        pictures = self.source[self.origins[index]]
        for k in np.flatnonzero(self.numbers[index]):
            rng = np.random.default_rng([self.seed, 3, index[k]])
            pictures[k] = repainted(pictures[k], speed_limit(self.numbers[index[k]], rng), rng)
        return pictures


def with_drawings(rows: Rows, warps: Array, count: int, seed: int) -> tuple[Rows, Array, Array]:
    """The rows and warps with `count` more, and for each the position of the row that it repeats.

    A drawing keeps the group of the picture that it is painted into, whatever limit it shows.
    """
    found = map(_LIMIT.fullmatch, rows.schema.classes.names)
    limits = np.array([int(match[1]) if match else 0 for match in found])
    signs = np.flatnonzero(np.isin(rows.labels, np.flatnonzero(limits)) & ~warps.any(axis=1))
    if not len(signs):
        log.warning("No class here has a name such as 'speed limit 50', so nothing is drawn.")
        return rows, warps, np.arange(len(rows))
    chosen, labels, jitter = plan_jitter(rows.labels[signs], count, seed + 1)
    labels = np.random.default_rng([seed, 3]).permutation(labels)
    which = np.r_[np.arange(len(rows)), signs[chosen]]
    numbers = np.r_[np.zeros(len(rows), int), limits[labels]]
    more = replace(
        rows.take(which),
        source=Repainted(rows.source, rows.index[which], numbers, seed),
        index=np.arange(len(which)),
        labels=np.r_[rows.labels, labels],
    )
    return more, np.vstack([warps, jitter]), which
