"""The statistics that add up, and the matrices that the formulas take from them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from elmsign.arrays import Array, Arrays, prefixed, unprefixed
from elmsign.elm.hidden import Layer, no_layer
from elmsign.engines.base import Sums
from elmsign.engines.choice import Engine
from elmsign.engines.cholesky import product, square
from elmsign.errors import UsageError


class Moments:
    """Float64 views of the sums over rows Z, which are H or X. Rows count with their weights.

    With `centred`, Z stands for the rows less their mean.
    """

    def __init__(self, sums: Sums, centred: bool = False, outputs: int | None = None) -> None:
        self.sums, self.centred, self._outputs = sums, centred, outputs
        self.rows = float(sums.counts.sum())

    @property
    def counts(self) -> Array:
        """The weight of each class. Every moment by class starts from it."""
        if self._outputs not in (None, len(self.sums.counts)):
            raise UsageError(
                "This `method` works with classes, and a regression has none. Use `method: elm`."
            )
        return self.sums.counts

    @cached_property
    def mean(self) -> Array:
        """u, the mean row before any centring."""
        return self.sums.class_sums.sum(axis=0) / self.rows

    @cached_property
    def offsets(self) -> Array:
        """u_c − u for each class, and zeros for a class without rows."""
        counts = self.counts[:, None]
        return (self.sums.class_sums - counts * self.mean) / np.where(counts > 0, counts, 1)

    @property
    def origin(self) -> Array:
        """The mean of Z."""
        return np.zeros_like(self.mean) if self.centred else self.mean

    @property
    def target_sums(self) -> Array:
        """1ᵀT, where T is +1 for the true class and −1 elsewhere."""
        return (2 * self.sums.counts - self.rows)[: self._outputs]

    @property
    def centred_cross(self) -> Array:
        """(Z − u)ᵀT."""
        centred = self.sums.class_sums - np.outer(self.sums.counts, self.mean)
        return 2 * centred[: self._outputs].T

    @property
    def cross(self) -> Array:
        """ZᵀT."""
        return self.centred_cross + np.outer(self.origin, self.target_sums)

    @cached_property
    def scatter(self) -> Array:
        """Σ (z − u)(z − u)ᵀ."""
        lower = np.tril(self.sums.scatter()).astype(np.float64, copy=False)
        return lower + np.tril(lower, -1).T

    @cached_property
    def variation(self) -> float:
        """The mean diagonal of `scatter`."""
        return self.sums.mean_diagonal()

    @cached_property
    def gram(self) -> Array:
        """ZᵀZ."""
        return self.scatter + np.outer(self.rows * self.origin, self.origin)

    @cached_property
    def within(self) -> Array:
        """Σ_c Σ_{i in c} (z_i − u_c)(z_i − u_c)ᵀ."""
        return self.scatter - (self.offsets.T * self.counts) @ self.offsets

    @cached_property
    def between(self) -> Array:
        """Σ_c (u_c − u)(u_c − u)ᵀ, not weighted by class size."""
        return square(self.offsets)


@dataclass
class Projected:
    """The scatter matrices of XW, from those of X."""

    X: Moments
    W: Array

    @cached_property
    def within(self) -> Array:
        return product(self.W.T, product(self.X.within, self.W))

    @cached_property
    def between(self) -> Array:
        return square(self.X.offsets @ self.W)


class Statistics:
    """All that a primal method may know of the rows: the moments of H, and on request of X.

    The sums keep H for each class, and a row of T is 2m − 1, where m marks the row's class. A
    regression needs nothing else: its rows belong to "class" k by the share m = (t_k + 1) / 2, and
    one more class takes the rest.
    """

    def __init__(
        self,
        layer: Layer,
        outputs: int,
        engine: Engine,
        with_inputs: bool,
        regression: bool = False,
        graph: Array | float = 0.0,
    ) -> None:
        self.graph = graph
        """HᵀLH, for a method that asks for it. It ties rows together, so it does not add up."""
        self.layer, self._outputs, self._in_shares = layer, outputs, regression
        classes = outputs + regression
        self._sums = {"H": engine.sums(layer, classes)}
        if with_inputs:
            self._sums["X"] = Engine().sums(no_layer(len(self.W)), classes)
        self._refresh()

    def _refresh(self) -> None:
        self.H = Moments(self._sums["H"], self.layer.free_bias, self._outputs)
        if "X" in self._sums:
            self.X = Moments(self._sums["X"], False, self._outputs)
            self.XW = Projected(self.X, self.W)

    @cached_property
    def W(self) -> Array:
        return np.eye(self.layer.width) if self.layer.W is None else self.layer.W.astype(np.float64)

    @property
    def I(self) -> Array:  # noqa: E743
        return np.eye(self.layer.width)

    def add(self, X: Array, y: Array, weights: Array | None = None) -> None:
        """Add rows with their class positions, or with a regression's T."""
        if self._in_shares:
            y = np.column_stack([shares := (y + 1) / 2, 1 - shares.sum(axis=1)])
        for sums in self._sums.values():
            sums.add(X, y, weights)
        self._refresh()

    def state(self) -> dict[str, Array]:
        parts = [prefixed(name, sums.state()) for name, sums in self._sums.items()]
        return {key: array for part in parts for key, array in part.items()}

    def merge(self, state: Arrays) -> None:
        for name, sums in self._sums.items():
            sums.merge(unprefixed(name, state))
        self._refresh()


def carried_over(state: Arrays, classes: int, forget: float) -> dict[str, Array]:
    """A state with room for new classes, less the share that is forgotten, which needs floats."""
    kept = {key: array * (1 - forget) if forget else array for key, array in state.items()}
    for key, array in kept.items():
        if not key.endswith(("scatter", "gram")) and classes > len(array):
            kept[key] = np.pad(array, [(0, classes - len(array)), (0, 0)][: array.ndim])
    return kept
