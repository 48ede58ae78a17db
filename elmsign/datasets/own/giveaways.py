"""What the answers show of the inputs: row numbers, recodings, and codes for "unknown"."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cache, partial

import numpy as np

from elmsign.arrays import Array
from elmsign.datasets.own.columns import Column
from elmsign.datasets.own.inputs import Inputs

FEWEST_ROWS = 20
"""In fewer rows, an honest column may look like a giveaway by chance."""
COUNTER, RECODING = "numbers the rows", "repeats the label"
_NINES = re.compile(r"-1|-?9+(\.9+)?")


@dataclass(frozen=True)
class Findings:
    giveaways: dict[Column, str]
    decisive: list[Column]
    """Inputs that alone decide the answer. A batch does, but so may a measurement."""
    spikes: dict[str, float]
    """A value that looks like a code, by the name of its input or target."""


def of_classes(columns: Sequence[Column], index: Array, y: Array) -> Findings:
    """By the rows with this `index`, whose classes are `y`."""
    if len(index) < FEWEST_ROWS:
        return Findings({}, [], {})
    picked, X = _sample(columns, index)
    some = y[picked]
    changes = np.diff(some[np.argsort(X, axis=0, kind="stable")], axis=0) != 0
    by_chance, within = np.count_nonzero(np.diff(some)), np.diff(np.sort(some)) == 0
    # Only a few columns deserve a look at all rows.
    suspect = changes.sum(axis=0) <= max(_count(some), by_chance / 2)
    suspect |= ~(abs(np.diff(X[np.argsort(some)], axis=0)[within]) > 0).any(axis=0)
    steps = np.diff(Inputs.of(columns)[index[:11]], axis=0)
    suspect |= (steps == np.diff(index[:11])[:, None]).mean(axis=0) > 0.5
    found, flags, distinct = {}, {}, cache(partial(_distinct_rows, columns, index))
    for column in _where(columns, suspect & _varies(X)):
        known = ~np.isnan(x := column.values[index].astype(np.float64))
        x, labels, rows = x[known], y[known], index[known]
        if _recodes(x, labels):
            found[column] = RECODING
        elif _restarts(x, rows, labels) or (
            _sorts(x, labels) and _counts(x, rows, distinct, (~known).sum())
        ):
            found[column] = COUNTER
        elif _count(x) == 2 and _recodes(x, labels == labels[x.argmax()]):
            flags[column] = labels[x.argmax()]
    # One such column is a fact, as that birds have feathers. One for each class is the label.
    if len(set(flags.values())) >= _count(y) - 1:
        found |= dict.fromkeys(flags, RECODING)
    # Each class has a range of its own, or nearly every value has one class.
    tied, sizes = np.diff(np.sort(X, axis=0), axis=0) == 0, np.unique_counts(some).counts
    pure = (tied.mean(axis=0) > 0.6) & ((changes & tied).sum(axis=0) <= by_chance / 60)
    enough = len(some) >= 4 * len(sizes) and len(some) - sizes.max() >= FEWEST_ROWS / 2
    decisive = enough & (pure | (changes.sum(axis=0) < len(sizes)))
    return Findings(found, _where(columns, decisive), _input_spikes(columns, X))


def of_targets(columns: Sequence[Column], index: Array, T: Array, names: Sequence[str]) -> Findings:
    """The same for a regression's targets, which have these `names`."""
    if len(index) < FEWEST_ROWS:
        return Findings({}, [], {})
    picked, X = _sample(columns, index)
    found, decisive = {}, np.zeros(len(columns), bool)
    distinct = cache(partial(_distinct_rows, columns, index))
    for target, some in zip(T.T, T[picked].T, strict=True):
        steps = np.diff(X[np.argsort(some)], axis=0)[np.diff(np.sort(some)) != 0]
        follows = _one_way(steps) & _varies(X) & [c.words is None for c in columns]
        decisive |= follows & ((abs(steps) > 0).sum(axis=0) >= 4) & (len(steps) >= FEWEST_ROWS)
        for column in _where(columns, follows):
            known = ~np.isnan(x := column.values[index].astype(np.float64))
            x, y = x[known], target[known]
            if len(x) < FEWEST_ROWS or not _in_step(x, y):
                continue
            # Evenly spaced fractions are the axis of a curve.
            if not (x % 1).any() and _counts(x, index[known], distinct, (~known).sum()):
                found[column] = COUNTER
            elif 0.5 <= _count(x) / _count(y) <= 2:  # another unit or scale, perhaps rounded
                found[column] = RECODING
    spikes = _spikes(zip(names, T.T, strict=True)) | _input_spikes(columns, X)
    return Findings(found, _where(columns, decisive), spikes)


def _sample(columns: Sequence[Column], index: Array) -> tuple[Array, Array]:
    """In random order, or else ties would keep the order of a file that is sorted by class."""
    count = min(4096, max(256, 2**20 // len(columns)))
    picked = np.random.default_rng(0).permutation(len(index))[:count]
    return picked, Inputs.of(columns)[index[picked]]


def _where(columns: Sequence[Column], mask: Array) -> list[Column]:
    return [columns[k] for k in np.flatnonzero(mask).tolist()]


def _count(values: Array) -> int:
    return len(np.unique(values))


def _varies(X: Array) -> Array:
    return np.asarray(np.fmax.reduce(X) > np.fmin.reduce(X))


def _one_way(steps: Array) -> Array:
    return np.asarray(~(steps < 0).any(axis=0) | ~(steps > 0).any(axis=0))


def _distinct_rows(columns: Sequence[Column], index: Array) -> int:
    inputs, parts = Inputs.of(columns), np.array_split(index, 1 + len(index) // 1024)
    return len({hash(row.tobytes()) for part in parts for row in inputs[part]})


def _recodes(x: Array, y: Array) -> bool:
    """Whether each class has a value of its own."""
    enough = len(x) >= max(FEWEST_ROWS, 2 * _count(y)) and _count(y) > 1
    return enough and _count(x) == _count(y) and _decides(x, y)


def _decides(x: Array, y: Array) -> bool:
    """Whether rows that agree in x agree in y."""
    order = np.argsort(x)
    return not np.diff(y[order])[np.diff(x[order]) == 0].any()


def _in_step(x: Array, y: Array) -> bool:
    """Whether x never falls as y rises, or never rises."""
    return any((np.diff((sign * x)[np.lexsort((sign * x, y))]) >= 0).all() for sign in (1, -1))


def _in_runs(y: Array) -> bool:
    """Whether the classes come in runs, as in a table that is sorted by class or by subject."""
    by_chance = len(y) - (np.bincount(y) ** 2).sum() / len(y)
    runs = np.diff(np.flatnonzero(np.diff(y, prepend=-1, append=-1)))
    # Where a class merely grows likelier along the rows, half of the runs are single rows.
    share = 0.5 if np.mean(runs == 1) < 0.2 else 0.1
    return bool(len(runs) <= max(_count(y), share * by_chance))


def _sorts(x: Array, y: Array) -> bool:
    """Whether the rows, put in the order of x, are sorted by class."""
    return _decides(x, y) and _in_runs(y[np.argsort(x)])


def _restarts(x: Array, rows: Array, y: Array) -> bool:
    """Whether x counts the rows of each class, in a table that is sorted by class."""
    within = np.diff(y) == 0
    return _count(x) >= 10 and _in_runs(y) and bool((np.diff(x) == np.diff(rows))[within].all())


def _counts(x: Array, rows: Array, distinct_rows: Callable[[], int], gaps: int) -> bool:
    """Whether x looks like a number for each row or subject, and unlike a measurement."""
    values, steps = np.unique(x), np.diff(x)
    if len(values) < 10:
        return False
    if (values % 1).any():  # a clock
        ticks = steps / np.diff(rows)
        return bool(np.allclose(ticks, ticks[0], rtol=0.01))
    if _one_way(steps):
        return True
    # It is shuffled. So many measurements in so small a range would repeat ten times over.
    spacing = np.diff(values)
    crowded = len(values) ** 2 >= 20 * (1 + (values[-1] - values[0]) / spacing.min())
    # Or it counts in blocks, such as from 1001 and from 2001, with holes for the test rows.
    blocks = len(values) >= FEWEST_ROWS and np.median(spacing) <= 2
    return bool(crowded or blocks) and len(values) >= distinct_rows() - gaps


def _input_spikes(columns: Sequence[Column], X: Array) -> dict[str, float]:
    ends = np.array([np.fmin.reduce(X), np.fmax.reduce(X)])[:, None]
    recurs = (((ends == X) & (ends != 0)).sum(axis=1) >= 3).any(axis=0)
    some = np.flatnonzero(recurs).tolist()
    return _spikes((columns[k].name, X[:, k]) for k in some if columns[k].words is None)


def _spikes(columns: Iterable[tuple[str, Array]]) -> dict[str, float]:
    """Each column's lowest or highest value, if it recurs and lies apart as a code would."""
    found = {}
    for name, x in columns:
        values, counts = np.unique_counts(x[~np.isnan(x)])
        for end, rest in ((0, values[1:]), (-1, values[-2::-1])) if len(values) > 4 else ():
            value, gap, extent = values[end], abs(values[end] - rest[0]), abs(rest[-1] - rest[0])
            nines = _NINES.fullmatch(f"{value:.10g}")
            often = counts[end] >= max(3, 3 * np.median(counts))
            far = gap > extent / 2 if nines else gap > 10 * extent and often
            signed = nines and often and value < 0 <= rest.min()
            if value and counts[end] >= 3 and (far or signed):
                found[name] = float(value)
    return found
