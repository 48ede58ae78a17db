"""All that differs between learning classes and learning numbers.

A fit's y is class positions, (n,), or else the standardized targets, (n, M).
"""

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np

from elmsign.arrays import Array


class Classes:
    scale = "range"
    """The usual `scale` of a table."""
    standardized = False
    """Whether y is scaled on its way into a fit, and the outputs on their way out."""
    in_shares = False
    """Whether the statistics take a row in shares, and not whole into its class."""
    calibrated = True

    def y(self, labels: Array, targets: Array | None) -> Array:
        return labels

    def T(self, y: Array, outputs: int) -> Array:
        """(n, M): +1 for the true class and −1 elsewhere."""
        return np.where(y[:, None] == np.arange(outputs), 1.0, -1.0)

    def error(self, Y: Array, y: Array, weights: Array) -> float | None:
        """The share of wrong answers among the outputs Y."""
        return float(np.average(Y.argmax(axis=1) != y, weights=weights))

    def answers(self, Y: Array, class_ids: Sequence[int]) -> Array:
        return np.array(class_ids)[Y.argmax(axis=1)]


class Numbers:
    scale = "length"
    standardized = True
    in_shares = True
    calibrated = False

    def y(self, labels: Array, targets: Array | None) -> Array:
        return np.asarray(targets)

    def T(self, y: Array, outputs: int) -> Array:
        return y

    def error(self, Y: Array, y: Array, weights: Array) -> float | None:
        return None

    def answers(self, Y: Array, class_ids: Sequence[int]) -> Array:
        return Y if Y.shape[1] > 1 else Y[:, 0]


Goal: TypeAlias = Classes | Numbers
CLASSES, NUMBERS = Classes(), Numbers()


def goal_for(targets: Sequence[str]) -> Goal:
    """From a schema's `targets`."""
    return NUMBERS if targets else CLASSES
