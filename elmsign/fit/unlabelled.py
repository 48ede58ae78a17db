"""Rows without a label: which they are, and what the graph of all rows makes of them."""

from dataclasses import replace

import numpy as np

from elmsign.arrays import Array
from elmsign.datasets.rows import Rows
from elmsign.elm import graph
from elmsign.elm.hidden import Layer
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


def graph_term(X: Array, layer: Layer, c: Settings) -> tuple[Array, Array]:
    """HᵀLH and H, for the X of all rows."""
    D = layer.width if layer.W is None else len(layer.W)
    X = X.astype(np.float64, copy=False)
    L = graph.laplacian(X[:, :D], c.neighbours, c.laplacian == "normalized", X[:, D:].sum(axis=1))
    H = X - X.mean(axis=0) if layer.W is None else layer(X)
    return graph.roughness(H, L, c.graph_power), H
