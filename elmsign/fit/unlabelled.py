"""Which rows a fit learns from, and which of those have a label."""

from dataclasses import replace

import numpy as np

from elmsign.datasets.rows import Rows
from elmsign.errors import DataError
from elmsign.fit.settings import Settings

UNLABELLED = -1
_HIDING = 5
"""A random stream apart from those of the splits."""


def usable(rows: Rows, c: Settings) -> Rows:
    """The rows with `labelled` applied, less those that this method learns nothing from."""
    if rows.weights is not None:
        rows = rows.take(rows.weights > 0)
    if c.labelled:
        order = np.random.default_rng([c.seed, _HIDING]).permutation(len(rows))
        order = order[np.argsort(rows.labels[order], kind="stable")]
        ordered, labels = rows.labels[order], rows.labels.copy()
        places = np.arange(len(rows)) - np.searchsorted(ordered, ordered)
        labels[order[places >= c.labelled]] = UNLABELLED
        rows = replace(rows, labels=labels)
    if not len(known := with_labels(rows)):
        raise DataError("No training row has both a label and a weight above zero. Check those.")
    return rows if c.unlabelled else known


def with_labels(rows: Rows) -> Rows:
    known = rows.labels != UNLABELLED
    return rows if known.all() else rows.take(known)
