"""Columns by which a table's rows may depend on each other, for the check of a split."""

import re
from collections.abc import Collection

import numpy as np

from elmsign.datasets.own.answers import Roles
from elmsign.datasets.own.inference import ID_NAME
from elmsign.datasets.own.order import DATE, dates
from elmsign.datasets.rows import Clue

MOST_CLUES = 8
EDGE = 20
"""Of a wide table's numbers, only so many columns at each end may hold ids."""
FEWEST_IDS = 5
_SUBJECTS = re.compile("subj|patient|person|participant|user|speaker|group|batch|session", re.I)


def find_clues(roles: Roles, inputs: Collection[str]) -> list[Clue]:
    """Dates first, and then the columns that look most like ids."""
    columns = [column for column in roles.others if column not in roles.keyed.values()]
    found, ids = [], []
    for k, column in enumerate(columns):
        words = column.words or ()
        if words and 2 * sum(bool(DATE.fullmatch(w)) for w in words[:50]) > len(words[:50]):
            times = dates(words)[0][column.values]
            if len(words) > 1 and np.isnat(times).mean() < 0.5:
                times = np.where(np.isnat(times), np.nanmin(times), times)
                found.append(Clue("order_column", column.name, times))
        elif words or not EDGE <= k < len(columns) - EDGE:
            values, groups, sizes = np.unique(
                column.values, return_inverse=True, return_counts=True
            )
            whole = words or not (values.astype(np.float64) % 1 > 0).any()
            # An id recurs, and none has most of the rows, as a count's zero may.
            recurs = FEWEST_IDS <= len(sizes) <= 0.8 * len(groups)
            if whole and recurs and sizes.max() <= 0.4 * len(groups):
                named = bool(ID_NAME.fullmatch(column.name) or _SUBJECTS.search(column.name))
                # A measurement's values thin out towards its ends, and subjects have like counts.
                rank = named, column.name not in inputs, -sizes.std() / sizes.mean()
                ids.append((rank, Clue("group_column", column.name, groups)))
    ids.sort(key=lambda pair: pair[0], reverse=True)
    return [*found[:2], *(clue for _, clue in ids)][:MOST_CLUES]
