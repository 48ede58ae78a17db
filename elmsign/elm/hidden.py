"""The fixed hidden layer: H = g(XW + b), and its radial variants."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from elmsign.arrays import Array
from elmsign.machine import in_parallel

NODES_AT_ONCE = 512


def sigmoid(Z: Array) -> Array:
    with np.errstate(over="ignore"):
        np.exp(np.negative(Z, out=Z), out=Z)
    Z += 1
    return np.reciprocal(Z, out=Z)


def hardlim(Z: Array) -> Array:
    return Z >= 0


def relu(Z: Array) -> Array:
    return np.maximum(Z, 0, out=Z)


ACTIVATIONS: dict[str, Callable[[Array], Array]] = {
    "sigmoid": sigmoid,
    "sine": np.sin,
    "hardlim": hardlim,
    "tanh": np.tanh,
    "relu": relu,
}
"""Elementwise functions by name. Each may overwrite its argument."""

BOUNDS = {
    "sigmoid": (0.0, 1.0),
    "sine": (-1.0, 1.0),
    "hardlim": (0.0, 1.0),
    "tanh": (-1.0, 1.0),
    "raf": (0.0, 1.0),
}
"""The range of each bounded activation, which the integer engine needs."""


@dataclass(frozen=True, eq=False)
class Layer:
    """Maps X, (n, D), to H, (n, L).

    Three names stand for layers that are not of the form g(XW + b):
    "raf" is exp(−b θ²), with θ the angle between x and w;
    "rbf" is exp(−b ‖x − w‖²), with the training rows as W;
    "none" has no W, and H is X.
    """

    W: Array | None
    b: Array
    activation: str
    bounds: tuple[float, float] | None = None
    g: Callable[[Array], Array] | None = None

    @property
    def width(self) -> int:
        return len(self.b)

    @cached_property
    def _lengths(self) -> Array:
        return _row_lengths(np.asarray(self.W).T)

    def __call__(self, X: Array) -> Array:
        if (W := self.W) is None:
            return X
        H = np.empty((len(X), self.width), X.dtype)
        lengths = None if self.g else _row_lengths(X)[:, None]

        def fill(nodes: slice) -> None:
            Z, b = X @ W[:, nodes].astype(X.dtype, copy=False), self.b[nodes]
            if self.g:
                H[:, nodes] = self.g(np.add(Z, b, out=Z))
                return
            x, w = np.asarray(lengths, X.dtype), self._lengths[nodes].astype(X.dtype)
            if self.activation == "raf":
                cosine = Z / np.maximum(x * w, np.finfo(X.dtype).tiny)
                H[:, nodes] = np.exp(-b * np.arccos(np.clip(cosine, -1, 1)) ** 2)
            else:
                H[:, nodes] = np.exp(-b * np.maximum(x**2 + w**2 - 2 * Z, 0))

        in_parallel(fill, self.width, NODES_AT_ONCE)
        return H


def _row_lengths(X: Array) -> Array:
    return np.sqrt(np.einsum("ij,ij->i", X, X, dtype=np.float64))


def named_layer(W: Array, b: Array, activation: str) -> Layer:
    g = None if activation in ("raf", "rbf") else ACTIVATIONS[activation]
    return Layer(W, b, activation, BOUNDS.get(activation), g)


def random_layer(inputs: int, width: int, activation: str, weight_scale: float, seed: int) -> Layer:
    """W ~ U(−1, 1) · weight_scale and b ~ U(0, 1), the same for every activation and precision."""
    rng = np.random.default_rng(seed)
    W = rng.random((inputs, width), np.float32)
    W -= 0.5
    W *= 2 * weight_scale
    return named_layer(W, rng.random(width, np.float32), activation)


def kernel_layer(X: Array, gamma: float | None) -> Layer:
    """k(·, X), by default with γ = 1 / (D · the variance of the values)."""
    gamma = gamma or 1 / (X.shape[1] * (float(X.var(dtype=np.float64)) or 1))
    return named_layer(X.T, np.full(len(X), gamma, X.dtype), "rbf")


def no_layer(width: int, bounds: tuple[float, float] | None = None) -> Layer:
    return Layer(None, np.zeros(width, np.float32), "none", bounds)
