"""Scaling of the inputs, measured on the training rows."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from elmsign.arrays import Array


@dataclass(frozen=True)
class Scaling:
    offset: Array
    divisor: Array

    def __call__(self, X: Array) -> Array:
        return (X - self.offset) / self.divisor


def measure_scaling(kind: str, chunks: Iterable[Array]) -> Scaling:
    """Centre each column; "range" also divides by its range, and "standard" by its deviation."""
    parts = [
        (np.full(X.shape[1], len(X)), X.mean(0, float), X.var(0, float), X.min(0), X.max(0))
        for X in chunks
    ]
    rows, means, variances, lows, highs = np.array(parts, float).swapaxes(0, 1)
    mean = np.average(means, 0, rows)
    extent = highs.max(axis=0) - lows.min(axis=0)
    divisor = {
        "center": np.ones_like(mean),
        "range": extent,
        "standard": np.sqrt(np.average(variances + (means - mean) ** 2, 0, rows)),
    }[kind]
    return Scaling(mean, np.where(extent > 0, divisor, 1))
