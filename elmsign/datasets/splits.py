"""The one splitter: which rows go to which side.

Rows of one group never sit on both sides. Rows that have an order are not shuffled: the latest are
held out, and nothing later trains for something earlier.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from elmsign.arrays import Array
from elmsign.datasets.rows import Rows
from elmsign.errors import UsageError

NEVER_HELD = -1
# Each kind of draw has its own random stream, so that one does not shape another.
_SUBSET, _FOLD, _PER_CLASS, _TEST = range(1, 5)


def _shuffled_groups(rows: Rows, seed: int, purpose: int) -> Iterator[tuple[int, list[Array]]]:
    """Each class with its groups in random order, a group being the positions of its rows.

    A group that spans classes goes with its rarest one, and one without labels is left out.
    """
    rarity = np.where(rows.labels < 0, len(rows), np.bincount(rows.labels + 1)[rows.labels + 1])
    order = np.lexsort((rarity, rows.groups))
    by_class: dict[int, list[Array]] = {}
    for group in np.split(order, np.flatnonzero(np.diff(rows.groups[order])) + 1):
        by_class.setdefault(int(rows.labels[group[0]]), []).append(group)
    by_class.pop(-1, None)
    for label, groups in sorted(by_class.items()):
        # By first row, so that the draw does not depend on how a reader numbers its groups.
        groups.sort(key=lambda group: group[0])
        rng = np.random.default_rng([seed, purpose, label])
        yield label, [groups[i] for i in rng.permutation(len(groups))]


def _mask(rows: Rows, groups: Sequence[Array]) -> Array:
    mask = np.zeros(len(rows), bool)
    mask[np.concatenate([np.empty(0, int), *groups])] = True
    return mask


def subset(rows: Rows, which: str | float, seed: int) -> Rows:
    """All rows, the even frames, or a share of each class's groups. Smaller shares nest."""
    if which == "even-frames":
        if rows.frames is None:
            raise UsageError(
                "`subset: even-frames` needs tracks of frames, and this data set has none. "
                "Use `subset: all`, or a fraction such as 0.5."
            )
        return rows.take(rows.frames % 2 == 0)
    if isinstance(which, str):
        return rows
    kept: list[Array] = []
    for _, groups in _shuffled_groups(rows, seed, _SUBSET):
        kept += groups[: max(1, round(which * len(groups)))]
    return rows.take(_mask(rows, kept) | (rows.labels < 0))


def places_within(groups: Array) -> tuple[Array, Array]:
    """Each row's place among those of its group, from 0, and the size of that group."""
    _, numbers, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    rank = np.argsort(np.argsort(numbers, kind="stable"))
    return rank - (sizes.cumsum() - sizes)[numbers], sizes[numbers]


def some_frames(rows: Rows, count: int) -> Rows:
    """At most `count` evenly spaced rows of each group."""
    order = np.argsort(rows.index if rows.frames is None else rows.frames, kind="stable")
    place, size = places_within(rows.groups[order])
    before, after = ((2 * p * count + size) // (2 * size) for p in (place, place + 1))
    return rows.take(np.sort(order[after > before]))


def stretch(rows: Rows, start: float, end: float = 1) -> tuple[Array, Array]:
    """For rows in order: which ones train, and which lie between these shares of them all.

    Rows of one moment stay together, and the `gap` before the stretch is on neither side.
    """
    moments = np.unique(np.asarray(rows.order), return_inverse=True)[1]
    ranked = np.argsort(moments, kind="stable")

    def moment_at(share: float) -> int:
        return max(1, moments[ranked[min(round(share * len(rows)), len(rows) - 1)]])

    held = (moments >= moment_at(start)) & ((moments < moment_at(end)) | (end == 1))
    early = _mask(rows, [ranked[: max(0, (moments < moment_at(start)).sum() - rows.gap)]])
    # A group with rows on both sides keeps only those of one side.
    both = np.intersect1d(rows.groups[early], rows.groups[held])
    return early & ~np.isin(rows.groups, both[1::2]), held & ~np.isin(rows.groups, both[::2])


def fold_numbers(rows: Rows, folds: int, seed: int) -> Array:
    """Each row's fold, from 0. A class with a single group is in no fold.

    Rows in order have only fold 0: their last stretch, with all that may not train for it.
    """
    numbers, dealt = np.full(len(rows), NEVER_HELD), 0
    if rows.order is not None:
        early, held = stretch(rows, 1 - 1 / folds)
        return np.where(early, NEVER_HELD, 0) if early.any() and held.any() else numbers
    for _, groups in _shuffled_groups(rows, seed, _FOLD):
        for group in groups if len(groups) > 1 else ():
            numbers[group] = dealt % folds
            dealt += 1
    return numbers


def split_by_fold(rows: Rows, number: int, folds: int, seed: int) -> tuple[Rows, Rows]:
    """The other rows, and those of this fold, from 1. In order, the folds roll forward."""
    if rows.order is not None:
        early, held = stretch(rows, number / (folds + 1), (number + 1) / (folds + 1))
        return rows.take(early), rows.take(held)
    inside = fold_numbers(rows, folds, seed) == number - 1
    return rows.take(~inside), rows.take(inside)


def split_by_share(
    rows: Rows, share: float, seed: int, barred: Array | None = None
) -> tuple[Rows, Rows]:
    """Training and test rows: `share` of each class's groups, but never all, go to the test.

    Groups with a `barred` row never do. Of rows in order, the test takes the last share.
    """
    if rows.order is not None:
        early, late = stretch(rows, 1 - share)
        return rows.take(early), rows.take(late)
    held: list[Array] = []
    for _, groups in _shuffled_groups(rows, seed, _TEST):
        free = groups if barred is None else [group for group in groups if not barred[group].any()]
        held += free[: min(max(1, round(share * len(groups))), len(groups) - 1)]
    test = _mask(rows, held)
    return rows.take(~test), rows.take(test)


def split_per_class(rows: Rows, count: int, seed: int) -> tuple[Rows, Rows]:
    """`count` training rows a class, and the other groups as the test rows."""
    train: list[Array] = []
    test: list[Array] = []
    names = rows.schema.classes.names
    for label, groups in _shuffled_groups(rows, seed, _PER_CLASS):
        missing, rest = count, []
        for group in groups:
            if len(group) <= missing:
                train.append(group)
                missing -= len(group)
            else:
                rest.append(group)
        if missing and rest:
            # The remainder of this group may not be tested on, and is left out.
            train.append(rest.pop(0)[:missing])
        if not rest:
            raise UsageError(
                f"`per_class: {count}` leaves class {names[label]} without test rows: it has "
                f"{sum(map(len, groups))} rows in {len(groups)} groups. Lower `per_class`."
            )
        test += rest
    held = _mask(rows, test)
    return rows.take(_mask(rows, train) | (rows.labels < 0) & ~held), rows.take(held)
