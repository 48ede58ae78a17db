"""Intervals and tests for rows that come in groups of near copies, such as a sign's frames."""

import hashlib
import math
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from elmsign.arrays import Array
from elmsign.datasets import open_dataset
from elmsign.datasets.gtsrb import GTSRB
from elmsign.datasets.rows import Dataset, Rows
from elmsign.errors import DataError
from elmsign.features.tracks import looks, recover_tracks
from elmsign.files import read_arrays, write_arrays
from elmsign.machine import in_parallel, using_threads
from elmsign.scoring import published
from elmsign.scoring.metrics import wilson_interval
from elmsign.scoring.records import RECOVERED

RESAMPLES = 4000
TRACKS_VERSION = 1
_EXACT_STEPS = 10**8


@dataclass(frozen=True)
class Groups:
    """Of the scored rows. `numbers` is None where each row stands alone, or nobody can tell."""

    numbers: Array | None = None
    source: str = "given"


def groups_of(dataset: Dataset, rows: Rows, data_dir: Path) -> Groups:
    """The data's own groups, or the tracks of GTSRB's whole test set as its pictures show them."""
    if len(np.unique(rows.groups)) < len(rows):
        return Groups(np.unique(rows.groups, return_inverse=True)[1])
    if rows.schema.classes != GTSRB or len(rows) != published.TEST_ROWS:
        return Groups()
    if rows.schema.kind != "images":
        try:
            dataset = open_dataset("gtsrb-images", data_dir=data_dir)
            pictured = dataset.rows_to_score()
        except DataError:
            return Groups()
        if not np.array_equal(pictured.labels, rows.labels):
            return Groups()
        rows = pictured
    return Groups(_tracks(dataset, rows, data_dir), RECOVERED)


def _tracks(dataset: Dataset, rows: Rows, data_dir: Path) -> Array:
    digest = hashlib.sha256(repr(sorted(dataset.checksums.items())).encode()).hexdigest()
    path = data_dir / f"tracks-{digest[:12]}.npz"
    with suppress(DataError, KeyError):
        return read_arrays(path, TRACKS_VERSION, "")["tracks"]
    X = np.concatenate(in_parallel(lambda part: looks(rows.read(part)), len(rows), 256))
    with using_threads(1):
        tracks = recover_tracks(X, rows.labels)
    with suppress(OSError, DataError):  # a read-only data folder costs a few seconds each time
        write_arrays(path, {"tracks": tracks}, TRACKS_VERSION)
    return tracks


def group_interval(right: Array, groups: Array) -> tuple[float, float]:
    """The middle 95% of the accuracies of test sets drawn from whole groups, with replacement."""
    groups = np.unique(groups, return_inverse=True)[1]
    pairs, count = np.c_[np.bincount(groups, right), np.bincount(groups)], int(groups.max()) + 1
    if count == 1 or right.all() or not right.any():  # every resample would be the same
        return wilson_interval(round(right.mean() * count), count) if count > 1 else (0.0, 1.0)
    # Drawing how often each kind of group comes costs the same for any number of groups.
    kinds, often = np.unique(pairs, axis=0, return_counts=True)
    drawn = np.random.default_rng(0).multinomial(count, often / count, RESAMPLES) @ kinds
    low, high = np.quantile(drawn[:, 0] / drawn[:, 1], [0.025, 0.975]).tolist()
    # A few groups can agree by chance, and grouping never adds certainty.
    least, most = wilson_interval(int(right.sum()), len(right))
    return min(low, least), max(high, most)


def rmse_interval(errors: Array, groups: Array) -> tuple[float, float] | None:
    """The same for a regression's (n, targets) errors, with groups numbered from 0."""
    sums = np.column_stack([np.bincount(groups, w) for w in (None, *(errors**2).T)])
    rng, count = np.random.default_rng(0), len(sums)
    draws = (np.bincount(rng.integers(count, size=count), minlength=count) for _ in range(1000))
    drawn = np.array([often @ sums for often in draws])
    low, high = np.quantile(np.sqrt(drawn[:, 1:] / drawn[:, :1]).mean(1), [0.025, 0.975]).tolist()
    return (low, high) if count > 1 else None


def paired_p(changes: Array, groups: Array) -> float:
    """The two-sided p of the sum of `changes`, if each group's share could as well be reversed.

    Whole numbers get the exact p, which for groups of one row is McNemar's.
    """
    sums = np.bincount(np.unique(groups, return_inverse=True)[1], changes)
    sizes, seen = abs(sums[sums != 0]), abs(sums.sum())
    if not seen:
        return 1.0
    if changes.dtype.kind == "i" and len(sizes) * sizes.sum() < _EXACT_STEPS:
        chances = np.r_[1, np.zeros(int(sizes.sum()))]  # of each sum of the reversed groups
        for size in sizes.astype(int):
            chances[size:] += chances[:-size].copy()
            chances /= 2
        return min(1.0, 2 * float(chances[: int(sizes.sum() - seen) // 2 + 1].sum()))
    if len(sizes) <= 16:
        signs = 1 - 2 * (np.arange(2 ** len(sizes))[:, None] >> np.arange(len(sizes)) & 1)
        return float(np.mean(abs(signs @ sizes) >= seen * (1 - 1e-9)))
    return math.erfc(seen / math.sqrt(2 * sizes @ sizes))
