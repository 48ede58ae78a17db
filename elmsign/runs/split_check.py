"""The check of a split: do the training rows depend on each other?

A small model is scored by five folds twice, once with shuffled rows and once with some rows kept
apart. If that raises its error by half, and by more than chance would, a shuffled split flatters.
"""

import shlex
from dataclasses import dataclass, field, replace

import numpy as np
from PIL import Image

from elmsign.arrays import Array
from elmsign.datasets.rows import Clue, Rows
from elmsign.datasets.splits import fold_numbers, places_within
from elmsign.elm.apart import Folded
from elmsign.machine import in_parallel, using_threads
from elmsign.runs.data import Data
from elmsign.runs.record import SplitCheck
from elmsign.task import RowTask, row_task

FOLDS = 5
FEWEST_ROWS, MOST_ROWS, MOST_PICTURES, MOST_VALUES = 30, 800, 400, 2_000_000
BLOCK = 25
"""A sample of a large data set takes this many neighbours, or rows of a group, at a time."""
MOST_CLUES, FEWEST_GROUPS = 3, 8
LEAST_LIKENESS = 0.2
"""The share of the other inputs' variance that a column must explain to pass for an id."""
GROWTH, LEAST_DROP, DEVIATIONS = 1.5, 0.02, 3.0
"""How far the error must grow: as a factor, in the score, and in standard errors."""
SIDE = 16


def check_split(data: Data) -> list[SplitCheck]:
    """The checks, with the one to act on first. There are none where elmsign drew no split."""
    task, rows = row_task(data.config), data.train.take(data.train.labels >= 0)
    if not (task and data.shuffled) or len(rows) < FEWEST_ROWS:
        return []
    checker = _Checker(rows, task, data.config.seed)
    named = data.config.categories if isinstance(data.config.categories, tuple) else ()
    clues = [clue for clue in data.dataset.clues() if clue.value not in named]
    with using_threads(data.config.threads):
        found = [checker.by_clue(clue) for clue in checker.likeliest(clues)]
        by_clues = sorted(filter(None, found), key=lambda check: check.apart - check.shuffled)
        checks = [*by_clues, *filter(None, [checker.by_file()])]
    return sorted(checks, key=lambda check: not check.suspect)


@dataclass
class _Checker:
    rows: Rows
    task: RowTask
    seed: int
    _thumbnails: dict[int, Array] = field(default_factory=dict)

    @property
    def most(self) -> int:
        inputs = self.rows.inputs
        return min(MOST_ROWS, max(200, MOST_VALUES // inputs)) if inputs else MOST_PICTURES

    def _sample(self, blocks: Array) -> Rows:
        """Whole blocks, since a row that has lost its neighbours cannot lean on them."""
        if len(self.rows) <= self.most:
            return self.rows
        blocks = np.unique(blocks, return_inverse=True)[1]
        rng = np.random.default_rng(self.seed)
        turn, (place, size) = rng.permutation(blocks.max() + 1)[blocks], places_within(blocks)
        # Of a large block, a random part comes first, and more of it only if rows are left to take.
        part = (place + rng.integers(len(blocks), size=blocks.max() + 1)[blocks]) % size // BLOCK
        return self.rows.take(np.sort(np.lexsort((turn, part))[: self.most]))

    def _in_stretches(self, order: Array) -> Rows:
        rank = np.argsort(np.lexsort((order, self.rows.labels)))
        return self._sample(rank // BLOCK)

    def _values(self, rows: Rows) -> Array:
        if rows.inputs:
            return rows.read()

        def shrink(part: slice) -> None:
            for number, picture in zip(new.index[part], new.read(part), strict=True):
                small = Image.fromarray(picture.pixels).resize((SIDE, SIDE), Image.Resampling.BOX)
                self._thumbnails[number] = np.asarray(small).ravel()

        new = rows.take(~np.isin(rows.index, list(self._thumbnails)))
        in_parallel(shrink, len(new), 8)
        return np.array([self._thumbnails[number] for number in rows.index], float)

    def likeliest(self, clues: list[Clue]) -> list[Clue]:
        """Orders and patterns first, and then the columns that most look like a subject's id."""
        ids = [clue for clue in clues if clue.key == "group_column"]
        others = [clue for clue in clues if clue.key != "group_column"]
        if ids:
            rows = self._sample(np.arange(len(self.rows)))
            X = _standard(self._values(rows))
            alike = [_likeness(_without(X, rows, c.value), c.of_rows[rows.index]) for c in ids]
            ids = [ids[k] for k in np.argsort(alike)[::-1] if alike[k] > LEAST_LIKENESS]
        return (others[: MOST_CLUES - bool(ids)] + ids)[:MOST_CLUES]

    def by_clue(self, clue: Clue) -> SplitCheck | None:
        fix, values = shlex.quote(f"{clue.key}={clue.value}"), clue.of_rows[self.rows.index]
        if clue.key == "order_column":
            rows = self._in_stretches(values)
            folds = _stretches(rows, rows.labels, clue.of_rows[rows.index])
        else:
            rows = self._sample(values)
            folds = fold_numbers(replace(rows, groups=clue.of_rows[rows.index]), FOLDS, self.seed)
        # The column itself may be a true input, such as a state. It is the others that tell.
        X = _without(_standard(self._values(rows)), rows, clue.value)
        by = f"the pattern {clue.value}" if clue.key == "group_pattern" else clue.value
        return self._compare(rows, X, folds, by, fix)

    def by_file(self) -> SplitCheck | None:
        rows = self._in_stretches(self.rows.index)
        values = self._values(rows)
        sorters = np.column_stack([self.task.truth(rows), *([values] if rows.inputs else [])])
        folds = _stretches(rows, _sorted_runs(rows.labels, sorters), rows.index)
        return self._compare(rows, _standard(values), folds, "file order", "order_column=row")

    def _compare(self, rows: Rows, X: Array, folds: Array, by: str, fix: str) -> SplitCheck | None:
        shuffled = fold_numbers(rows, FOLDS, self.seed)
        held = (folds >= 0) & (shuffled >= 0)
        if held.sum() < FEWEST_ROWS or not X.size:
            return None
        model = Folded(X, T := self.task.encoded(rows))
        before, after = (self.task.losses(T, model.outputs(f))[held] for f in (shuffled, folds))
        rise = (after - before).mean()
        # The rows of a known group rise and fall together, so each group counts once.
        noise = np.linalg.norm(np.bincount(rows.groups[held], after - before - rise)) / held.sum()
        return SplitCheck(
            by=by,
            shuffled=1 - before.mean(),
            apart=1 - after.mean(),
            score=next(f.title for f in self.task.metrics.shown if f.key == self.task.unitless),
            suspect=rise > max((GROWTH - 1) * before.mean(), LEAST_DROP, DEVIATIONS * noise),
            fix=fix,
        )


def _standard(values: Array) -> Array:
    """Columns of like spread, in which no gap, wild cell or rare category stands out."""
    gaps = np.isnan(values)
    X = np.where(gaps, np.nansum(values, axis=0) / (~gaps).sum(axis=0).clip(1), values)
    X = X.clip(*np.quantile(X, [0.005, 0.995], axis=0))
    spread = np.maximum(X.std(axis=0), np.ptp(X, axis=0) / 4)
    return ((X - X.mean(axis=0)) / np.where(spread > 0, spread, 1)).astype(np.float32)


def _without(X: Array, rows: Rows, column: str) -> Array:
    owners = rows.schema.owners
    own = [k for k, name in enumerate(rows.schema.columns) if owners.get(name, name) == column]
    return np.delete(X, own, axis=1)


def _likeness(X: Array, groups: Array) -> float:
    """The share of the variance that lies between the groups, beyond chance.

    It is 0 for a few large groups, which are kinds of row and not subjects.
    """
    _, groups, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    if not FEWEST_GROUPS <= len(sizes) < len(X) or sizes.max() > len(X) / 3 or not X.any():
        return 0
    sums = np.zeros((len(sizes), X.shape[1]))
    np.add.at(sums, groups, X)
    within = ((X - (sums / sizes[:, None])[groups]) ** 2).sum() / (len(X) - len(sizes))
    return 1 - within / X.var(axis=0).sum()


def _sorted_runs(runs: Array, columns: Array) -> Array:
    """Split the runs further, by every column that the file is sorted by within each of them.

    A file that is sorted by its target or by an input is in no order of time. Only among rows
    that tie in those columns can its order mean anything.
    """
    while True:
        order = np.argsort(runs, kind="stable")
        inside = np.diff(runs[order]) == 0
        steps = np.nan_to_num(np.diff(columns[order], axis=0)) * inside[:, None]
        one_way = (steps >= 0).all(axis=0) | (steps <= 0).all(axis=0)
        if not (breaks := steps[:, one_way].any(axis=1)).any():
            return runs
        runs = np.cumsum(np.r_[0, breaks | ~inside])[np.argsort(order)]


def _stretches(rows: Rows, runs: Array, order: Array) -> Array:
    """Cut each run into folds. The rows of a group follow its first one."""
    by_order = np.argsort(order, kind="stable")
    place, size = (v[np.argsort(by_order)] for v in places_within(runs[by_order]))
    # A random offset for each run spreads the short ones over all folds.
    offsets = np.random.default_rng(0).random(runs.max() + 1)[runs]
    folds = (FOLDS * (place + offsets) / size).astype(int)
    _, first, groups = np.unique(rows.groups, return_index=True, return_inverse=True)
    return folds[first[groups]]
