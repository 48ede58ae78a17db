"""What every engine offers: running sums over the hidden layer's outputs, and a solve on them."""

from abc import ABC, abstractmethod
from typing import Any, Protocol

import numpy as np

from elmsign.arrays import Array, Arrays
from elmsign.engines.cholesky import product, solve_in_place
from elmsign.machine import MIB


def torch_bytes(device: str, width: int, inputs: int, item_bytes: int) -> int:
    """The host memory that PyTorch adds to a fit: itself and, on the CPU, its copies."""
    if device == "torch-cpu":
        return 250 * MIB + item_bytes * width * (2 * width + inputs)
    return 0 if device == "cpu" else 1500 * MIB  # A guess for CUDA's libraries, not measured.


class Layer(Protocol):
    """H = g(XW + b), as far as an engine needs to know it."""

    @property
    def W(self) -> Array | None:
        """(D, L) float32, or None where H is X itself."""

    @property
    def b(self) -> Array:
        """(L,) float32."""

    @property
    def nodes(self) -> Any:
        """The kind of its nodes: `g`, its table's `span` and `repeats`, and `on_tensors`."""

    @property
    def width(self) -> int:
        """L."""

    @property
    def bounds(self) -> tuple[float, float] | None:
        """The lowest and the highest value in H, or None where H is unbounded."""

    def __call__(self, X: Array) -> Array:
        """H, (n, L) in C order and in the type of X."""


class Sums(ABC):
    """Sums over rows. They add up across chunks, time and machines."""

    name: str
    """The engine, as train.json names it."""

    def __init__(self, layer: Layer, classes: int) -> None:
        self.layer = layer
        self.counts = np.zeros(classes)
        """(M,) the weight of each class's rows."""
        self.class_sums = np.zeros((classes, layer.width))
        """(M, L) the weighted sum of H for each class."""

    @abstractmethod
    def hidden(self, X: Array) -> Array:
        """H as this engine sees it, as floats."""

    @abstractmethod
    def add(self, X: Array, labels: Array, weights: Array | None = None) -> None:
        """Add the rows X, (n, D), with their weights and their class positions or (n, M) shares."""

    @abstractmethod
    def scatter(self) -> Array:
        """A Fortran-ordered (L, L) matrix whose lower triangle is Σ a (h − mean)(h − mean)ᵀ.

        The caller may overwrite that triangle and the diagonal, and nothing else: the engine may
        keep its sums in the other half. The matrix is valid until the next call of any method.
        """

    @abstractmethod
    def state(self) -> dict[str, Array]:
        """The sums as plain arrays, with one triangle of the Gram matrix."""

    @abstractmethod
    def merge(self, state: Arrays) -> None:
        """Add the `state` of sums over other rows. Into empty sums, this restores it exactly."""

    def kept(self, X: Array) -> Array:
        """H in the form that takes the least memory, for `times`."""
        return self.hidden(X)

    def times(self, kept: Array, beta: Array) -> Array:
        """Hβ."""
        return product(kept, beta.astype(kept.dtype))

    def mean_diagonal(self) -> float:
        """The mean of the scatter's diagonal: the scale against which a ridge is large or small."""
        return float(self.scatter().diagonal().mean(dtype=np.float64))

    def solve(self, ridge: float, B: Array) -> Array:
        """(scatter + ridge·I)⁻¹ B. Raises LinAlgError unless that is positive definite."""
        return solve_in_place(self.scatter(), ridge, B)

    def estimate(self, ridge: float, B: Array) -> Array:
        """`solve` for a trial on held-out rows, where an error of a percent does no harm."""
        return self.solve(ridge, B)
