"""Columns that would give the answer away: counters, and recodings of the label."""

from collections.abc import Callable, Mapping
from functools import cache
from pathlib import Path

import numpy as np

from elmsign.arrays import Array
from elmsign.datasets.tables import examples
from elmsign.progress import log

FEWEST_ROWS = 20
"""In fewer rows, an honest column may look like either by chance."""
COUNTER, RECODING = "numbers the rows", "repeats the label"
_SAMPLE = 256


def giveaways(values: Array, answers: Array) -> dict[int, str]:
    """What each such column does. `answers` are class positions, -1 for none, or targets."""
    if len(values) < FEWEST_ROWS or not values.size:
        return {}
    distinct_rows = cache(lambda: len({hash(row.tobytes()) for row in values}))
    known, found, indicators = _known(answers), {}, {}
    for k in _suspects(values, answers, known):
        column = values[:, k].astype(np.float64)
        rows = known[~np.isnan(column[known])]
        x, y = column[rows], answers[rows]
        if recodes(x, y) if y.ndim == 1 else any(_rescales(x, target) for target in y.T):
            found[k] = RECODING
        elif _counts(column, answers, distinct_rows):
            found[k] = COUNTER
        elif y.ndim == 1 and _count(x) == 2 and recodes(x, y == y[x.argmax()]):
            indicators[k] = y[x.argmax()]
    # One such column is a fact, as that birds have feathers. One for each class is the label.
    if len(set(indicators.values())) >= _count(answers[known]) - 1:
        found |= dict.fromkeys(indicators, RECODING)
    return found


def hint_at_giveaways(values: Array, answers: Array, names: Mapping[int, str], path: Path) -> None:
    """Name the inputs that alone decide the answer. A batch does, but so may a measurement."""
    # In random order, or else ties would keep the order of a file that is sorted by class.
    rows = np.random.default_rng(0).permutation(_known(answers))
    rows = rows[: 2**20 // max(_SAMPLE, values.shape[1])]
    if len(rows) < FEWEST_ROWS or not names:
        return
    some, y = values[rows].astype(np.float64), answers[rows]
    decides = _separates(some, y) if y.ndim == 1 else np.any([_follows(some, t) for t in y.T], 0)
    if found := [names[k] for k in names if decides[k]]:
        log.warning(
            f"{path}: the answer follows from one column alone: {examples(found)}. If that is an "
            "id, a batch, a time or made from the answer, name it in `ignore_columns`."
        )


def _separates(values: Array, y: Array) -> Array:
    """By column, whether each class has a range of its own, or nearly every value one class."""
    counts = np.unique(y, return_counts=True)[1]
    if len(y) < 4 * len(counts) or len(y) - counts.max() < FEWEST_ROWS / 2:  # it may be chance
        return np.zeros(values.shape[1], bool)
    changes = np.diff(y[np.argsort(values, axis=0, kind="stable")], axis=0) != 0
    tied, by_chance = np.diff(np.sort(values, axis=0), axis=0) == 0, np.count_nonzero(np.diff(y))
    pure = (tied.mean(axis=0) > 0.6) & ((changes & tied).sum(axis=0) <= by_chance / 60)
    return pure | (changes.sum(axis=0) < len(counts))


def _follows(values: Array, y: Array) -> Array:
    """By column, whether it rises or falls with the target, in several steps."""
    steps = np.diff(values[np.argsort(y)], axis=0)[np.diff(np.sort(y)) != 0]
    return _one_way(steps) & ((abs(steps) > 0).sum(axis=0) >= 4) & (len(steps) >= FEWEST_ROWS)


def _known(answers: Array) -> Array:
    return np.flatnonzero(answers >= 0) if answers.ndim == 1 else np.arange(len(answers))


def _count(values: Array) -> int:
    return len(np.unique(values))


def _one_way(steps: Array) -> Array:
    return np.asarray(~(steps < 0).any(axis=0) | ~(steps > 0).any(axis=0))


def _suspects(values: Array, answers: Array, known: Array) -> list[int]:
    """The few columns that deserve a close look, by a sample of the rows."""
    some = values[:: 1 + len(values) // _SAMPLE].astype(np.float64)
    distinct = 1 + (np.diff(np.sort(some, axis=0), axis=0) > 0).sum(axis=0)
    ticking = (np.diff(values[:11].astype(np.float64), axis=0) == 1).mean(axis=0) > 0.5
    suspect = ticking | (~(some % 1 > 0).any(axis=0) & (distinct > len(some) / 4))
    suspect |= _one_way(np.diff(some, axis=0)) & (distinct > 1)
    known = known[:: 1 + len(known) // _SAMPLE]
    for y in answers[known].reshape(len(known), -1).T:
        steps = np.diff(values[known[np.argsort(y)]].astype(np.float64), axis=0)
        tied = np.diff(np.sort(y)) == 0
        follows = _one_way(steps[~tied]) if answers.ndim == 2 else ~(abs(steps[tied]) > 0).any(0)
        suspect |= follows & ((distinct > 1) | (_count(y) == 1))
    return np.flatnonzero(suspect).tolist()


def _decides(x: Array, y: Array) -> bool:
    """Whether rows that agree in x agree in y."""
    order = np.argsort(x)
    return bool((y[order][1:] == y[order][:-1])[np.diff(x[order].astype(float)) == 0].all())


def recodes(x: Array, y: Array) -> bool:
    """Whether each class has a value of its own."""
    enough = len(x) >= max(FEWEST_ROWS, 2 * _count(y)) and _count(y) > 1
    return enough and _decides(x, y) and _decides(y, x)


def _rescales(x: Array, y: Array) -> bool:
    """Whether x is the target in another unit or on another scale, perhaps rounded."""
    if len(x) < FEWEST_ROWS or _count(x) < 2 or not 0.5 <= _count(x) / _count(y) <= 2:
        return False
    return any((np.diff((sign * x)[np.lexsort((sign * x, y))]) >= 0).all() for sign in (1, -1))


def _counts(column: Array, answers: Array, distinct_rows: Callable[[], int]) -> bool:
    x, y = column[~np.isnan(column)], answers[~np.isnan(column)]
    values, steps = np.unique(x), np.diff(x)
    if len(values) < 10:
        return False
    gaps = np.diff(values)
    if (values % 1).any():
        # A clock. In a regression, it is the axis of a curve.
        return y.ndim == 1 and bool(_one_way(steps)) and np.allclose(gaps, gaps[0], rtol=0.01)
    # It runs through the file, a step for each row or for each subject.
    if _one_way(steps) and _decides(x, y):
        return True
    # It starts again with each class.
    within = steps[y[1:] == y[:-1]] if y.ndim == 1 else steps
    if len(within) >= len(x) / 2 and (within == 1).all():
        return True
    # It is shuffled. So many measurements in so small a range would repeat ten times over.
    crowded = len(values) ** 2 >= 20 * (1 + (values[-1] - values[0]) / gaps.min())
    # Or it counts in blocks, such as from 1001 and from 2001.
    blocks = len(values) >= FEWEST_ROWS and (gaps == 1).mean() > 0.9
    return bool(crowded or blocks) and len(values) >= distinct_rows() - (len(column) - len(x))
