"""Columns by which a table's rows may depend on each other, for the check of a split."""

import re
from collections.abc import Collection

import numpy as np

from elmsign.arrays import Array
from elmsign.datasets.own.answers import Roles
from elmsign.datasets.own.columns import Column
from elmsign.datasets.own.inference import ID_NAME
from elmsign.datasets.own.order import DATE, dates
from elmsign.datasets.rows import Clue

MOST_CLUES = 8
EDGE = 20
"""Of a wide table's numbers, only so many columns at each end may hold ids or times."""
FEWEST_VALUES = 5
_SUBJECTS = re.compile("subj|patient|person|participant|user|speaker|group|batch|session", re.I)
_TIMES = re.compile(r"(?i)(.*[\W_])?(date|datetime|timestamp)([\W_].*)?")


def find_clues(roles: Roles, inputs: Collection[str]) -> list[Clue]:
    """Dates first, and then the columns that look most like ids."""
    columns = [column for column in roles.others if column not in roles.keyed.values()]
    orders, ids = [], []
    for k, column in enumerate(columns):
        if not column.words and EDGE <= k < len(columns) - EDGE:
            continue
        values, groups, sizes = np.unique(column.values, return_inverse=True, return_counts=True)
        whole = not (values.astype(np.float64) % 1 > 0).any()
        if (times := _times(column, column.name in inputs and whole)) is not None:
            orders.append(Clue("order_column", column.name, times))
        # An id recurs, and none has most of the rows, as a count's zero may.
        elif whole and FEWEST_VALUES <= len(sizes) <= 0.8 * len(groups):
            named = bool(ID_NAME.fullmatch(column.name) or _SUBJECTS.search(column.name))
            # A measurement's values thin out towards its ends, and subjects have like counts.
            rank = named, column.name not in inputs, -sizes.std() / sizes.mean()
            if sizes.max() <= 0.4 * len(groups):
                ids.append((rank, Clue("group_column", column.name, groups)))
    ids.sort(key=lambda pair: pair[0], reverse=True)
    return [*orders[:2], *(clue for _, clue in ids)][:MOST_CLUES]


def _times(column: Column, may_count: bool) -> Array | None:
    """Dates, numbers that are called so, or an input that counts the rows."""
    if column.words is None:
        x = column.values.astype(np.float64)
        # The check takes any other input by which the file is sorted for a measurement.
        counts = may_count and (np.diff(x) == 1).all()
        return x if counts or (_TIMES.fullmatch(column.name) and np.ptp(x) > 0) else None
    first = column.words[:50]
    if len(first) < 2 or 2 * sum(bool(DATE.fullmatch(word)) for word in first) <= len(first):
        return None
    gaps = np.isnat(times := dates(column.words)[0][column.values])
    return np.where(gaps, times[~gaps].min(), times) if gaps.mean() < 0.5 else None
