"""The `scale` key: scaling of the inputs, measured on the training rows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from elmsign.arrays import Array

ROW_LENGTH = 2
"""With rows this long, random weights from −1 to 1 neither saturate a node nor leave it linear."""


@dataclass(frozen=True)
class Scaling:
    offset: Array
    divisor: Array

    def __call__(self, X: Array) -> Array:
        return (X - self.offset) / self.divisor


def scaling_of(
    kind: str, read: Callable[[Array], Array], chunks: Sequence[Array], weights: Array | None = None
) -> Scaling:
    """Centre each column, and divide it by its "range", or by its deviation."""

    def measure(rows: Array) -> tuple[Array, ...]:
        X, a = read(rows), None if weights is None else weights[rows]
        mean = X.mean(0, float) if a is None else a @ X / a.sum()
        variance = X.var(0, float) if a is None else a @ (X - mean) ** 2 / a.sum()
        share = np.full_like(mean, len(X) if a is None else a.sum())
        return share, mean, variance, X.min(0), X.max(0)

    shares, means, variances, lows, highs = np.array([*map(measure, chunks)], float).swapaxes(0, 1)
    mean, extent = np.average(means, 0, shares), highs.max(axis=0) - lows.min(axis=0)
    deviation = np.sqrt(np.average(variances + (means - mean) ** 2, 0, shares))
    divisor = {"center": 1, "range": extent}.get(kind, deviation)
    shrink = max(1, len(mean) ** 0.5 / ROW_LENGTH) if kind == "length" else 1
    return Scaling(mean, np.where(extent > 0, divisor, 1.0) * shrink)


def unit_contrast(X: Array) -> Array:
    """Signed square roots, less their row's mean, in rows of length 1. A flat row becomes 0."""
    Z = np.sign(X) * np.sqrt(np.abs(X, dtype=np.float64))
    Z -= Z.mean(axis=1, keepdims=True)
    return Z / (np.linalg.norm(Z, axis=1, keepdims=True) + 1e-6)
