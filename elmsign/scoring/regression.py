"""Every figure of a regression, derived from the true and the predicted values."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from elmsign.arrays import Array
from elmsign.scoring.metrics import Table


@dataclass(frozen=True)
class Errors:
    """`true` and `predicted` are (n, targets), in the targets' own units."""

    true: Array
    predicted: Array
    targets: tuple[str, ...]

    def figures(self) -> dict[str, Any]:
        """The means over the targets, as in scikit-learn, and each target's own."""
        error, spread = self.predicted - self.true, self.true.var(axis=0)
        squares = (error**2).mean(axis=0)
        each = {
            "rmse": np.sqrt(squares),
            "mae": abs(error).mean(axis=0),
            # A constant target has no variance to explain.
            "r2": np.where(spread > 0, 1 - squares / np.where(spread > 0, spread, 1), squares == 0),
        }
        own = {
            name: {key: float(v[k]) for key, v in each.items()}
            for k, name in enumerate(self.targets)
        }
        return {key: float(values.mean()) for key, values in each.items()} | {"targets": own}

    def columns(self) -> dict[str, Array]:
        """Those of predictions.csv."""
        endings = [f"_{name}" for name in self.targets] if len(self.targets) > 1 else [""]
        sides = {"true": self.true, "predicted": self.predicted}
        return {side + end: v[:, k] for k, end in enumerate(endings) for side, v in sides.items()}

    def tables(self) -> dict[str, Table]:
        return {}
