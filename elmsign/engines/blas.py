"""The float engine: streamed `syrk` in float32 or float64."""

from abc import abstractmethod

import numpy as np
from numpy.typing import DTypeLike

from elmsign.arrays import Array, Arrays
from elmsign.engines.base import Layer, Sums
from elmsign.engines.cholesky import add_square, mirror, product


class FloatSums(Sums):
    """Sums whose Gram matrix is always centred on the mean of the rows so far.

    Activations have a large mean, and in float32 it would drown the rest of a plain HᵀH.
    """

    def mean(self) -> Array:
        return self.class_sums.sum(axis=0) / (self.counts.sum() or 1)

    def gap(self, mean: Array, weight: float) -> Array:
        """The row whose square a group adds to the scatter, beyond its own (Chan's formula)."""
        before = self.counts.sum()
        return np.sqrt(before * weight / (before + weight)) * (mean - self.mean())

    def centre_for(self, mean: Array, weight: float) -> Array:
        """The point about which a chunk's scatter includes its `gap`, so one product does both."""
        return mean - self.gap(mean, weight) / np.sqrt(weight)

    def membership(self, labels: Array, weights: Array | None) -> Array:
        """(M, n): each row's weight, in its class's line."""
        shares = labels.T if labels.ndim == 2 else labels == np.arange(len(self.counts))[:, None]
        return shares * (1.0 if weights is None else weights)

    @abstractmethod
    def _add_square(self, H: Array) -> None:
        """Add HᵀH to the scatter."""

    @abstractmethod
    def _triangle(self) -> Array:
        """The scatter's lower triangle, row by row."""

    @abstractmethod
    def _add_triangle(self, triangle: Array) -> None: ...

    def state(self) -> dict[str, Array]:
        counts, class_sums = self.counts.copy(), self.class_sums.copy()
        return {"counts": counts, "class_sums": class_sums, "scatter": self._triangle()}

    def merge(self, state: Arrays) -> None:
        self._add_triangle(state["scatter"])
        if weight := state["counts"].sum():
            self._add_square(self.gap(state["class_sums"].sum(axis=0) / weight, weight)[None])
        self.counts += state["counts"]
        self.class_sums += state["class_sums"]


class BlasSums(FloatSums):
    """Keeps the scatter in the upper triangle of one matrix, and lends out the lower one."""

    def __init__(self, layer: Layer, classes: int, dtype: DTypeLike) -> None:
        super().__init__(layer, classes)
        self.matrix = np.zeros((layer.width, layer.width), dtype, order="F")
        self.diagonal = np.zeros(layer.width, dtype)
        self.name = f"blas-{self.matrix.dtype}"

    def hidden(self, X: Array) -> Array:
        return self.layer(X.astype(self.matrix.dtype, copy=self.layer.W is None))

    def add(self, X: Array, labels: Array, weights: Array | None = None) -> None:
        H, members = self.hidden(X), self.membership(labels, weights)
        counts, a = members.sum(axis=1), members.sum(axis=0).astype(H.dtype)
        centre = self.centre_for(a @ H / counts.sum(), counts.sum()).astype(H.dtype)
        H -= centre
        self.class_sums += product(H.T, members.T.astype(H.dtype)).T + np.outer(counts, centre)
        self.counts += counts
        if weights is not None:
            H *= np.sqrt(a)[:, None]
        self._add_square(H)

    def _add_square(self, H: Array) -> None:
        np.fill_diagonal(self.matrix, self.diagonal)
        add_square(self.matrix, np.asfortranarray(H.T, self.matrix.dtype))
        self.diagonal = self.matrix.diagonal().copy()

    def scatter(self) -> Array:
        np.fill_diagonal(self.matrix, self.diagonal)
        return mirror(self.matrix)

    def _triangle(self) -> Array:
        np.fill_diagonal(self.matrix, self.diagonal)
        return np.concatenate([column[: j + 1] for j, column in enumerate(self.matrix.T)])

    def _add_triangle(self, triangle: Array) -> None:
        np.fill_diagonal(self.matrix, self.diagonal)
        for j, column in enumerate(self.matrix.T):
            column[: j + 1] += triangle[j * (j + 1) // 2 : (j + 1) * (j + 2) // 2]
        self.diagonal = self.matrix.diagonal().copy()
