"""The layer of `activation: auto`: blocks of nodes side by side, each with its own gain.

A block's gain sets how much the one penalty holds it back. The export runs this code on tensors,
so it keeps to NumPy's plain arithmetic.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, TypeAlias

import numpy as np

from elmsign.arrays import Array, Arrays, prefixed, unprefixed
from elmsign.elm.hidden import AUTO, Layer, Nodes, sigmoid
from elmsign.machine import in_parallel

ROWS_AT_ONCE = 128
"""Their steps and distances stay in the processor's cache."""
TIP = 1e-6
"""Rounds off the tip of a cone, where a root would magnify the rounding of the squared distance."""


@dataclass(frozen=True)
class Warp:
    """Maps X to U: its leading columns, with long tails drawn in, and standardized."""

    order: Array
    """Of all columns."""
    knee: Array
    """Near it a column stays linear. Some `reach` away, it turns logarithmic."""
    reach: Array
    mean: Array
    deviation: Array

    def __call__(self, X: Array) -> Array:
        bent = np.arcsinh((X[:, self.order[: len(self.knee)]] - self.knee) / self.reach)
        return (bent - self.mean) / self.deviation


def in_batches(nodes: Callable[[slice], Array], rows: int) -> Array:
    """H, from a function that gives some of its rows."""
    H = np.empty((rows, nodes(slice(0)).shape[1]))
    in_parallel(lambda part: np.copyto(H[part], nodes(part)), rows, ROWS_AT_ONCE)
    return H


def step(Z: Array) -> Array:
    return sigmoid(Z.clip(-15, 15))  # Products of smaller heights would be slow denormals.


@dataclass(frozen=True)
class Sigmoids:
    """The textbook's nodes, which read X itself."""

    W: Array
    b: Array

    def __call__(self, X: Array, U: Array) -> Array:
        return sigmoid(X @ self.W + self.b)

    def weights(self, warp: Warp) -> Array:
        return self.W


@dataclass(frozen=True)
class Cones:
    """exp(−‖a − c‖), where a is a row of U in the block's metric, and c is a training row's a."""

    metric: Array
    """(D, D), or a factor for each input."""
    centres: Array
    power: ClassVar = 1

    def placed(self, U: Array) -> Array:
        return U @ self.metric if self.metric.ndim == 2 else U * self.metric

    def distances(self, A: Array) -> Array:
        squares = A @ (-2 * self.centres.T)
        squares += np.square(A) @ np.ones((self.centres.shape[1], 1))
        squares += np.square(self.centres).sum(axis=1) + TIP
        return np.sqrt(np.maximum(squares, TIP, out=squares), out=squares)

    def __call__(self, X: Array, U: Array) -> Array:
        Z = self.distances(self.placed(U))
        Z **= self.power
        return np.exp(np.negative(Z, out=Z), out=Z)

    def weights(self, warp: Warp) -> Array:
        W = np.zeros((len(warp.order), len(self.centres)), np.float32)
        W[warp.order[: len(warp.knee)]] = self.centres.T
        return W


class Bells(Cones):
    """exp(−‖a − c‖²). They have no tips, so a few of them follow a smooth curve through noise."""

    power = 2


@dataclass(frozen=True)
class Boxes:
    """Products of a few soft steps, each along one input."""

    inputs: Array
    edges: Array
    steepness: Array
    """Of each step. The first stands for no step at all."""
    paths: Array
    """(depth, L): the steps that each node multiplies."""

    def steps(self, U: Array) -> Array:
        return step((U[:, self.inputs] - self.edges) * self.steepness)

    def __call__(self, X: Array, U: Array) -> Array:
        S = self.steps(U)
        H = S[:, self.paths[0]]
        for path in self.paths[1:]:
            H *= S[:, path]
        return H

    def weights(self, warp: Warp) -> Array:
        """Of each node's last step."""
        last = self.paths[0]
        W = np.zeros((len(warp.order), len(last)), np.float32)
        W[warp.order[self.inputs[last]], np.arange(len(last))] = self.steepness[last]
        return W


Block: TypeAlias = Sigmoids | Cones | Boxes
_KINDS = {kind.__name__.lower(): kind for kind in (Sigmoids, Cones, Bells, Boxes)}


@dataclass(frozen=True, eq=False, kw_only=True)
class Blend(Layer):
    """Its `b` holds each node's gain, and its `W` only describes the nodes."""

    warp: Warp
    blocks: tuple[Block, ...]

    @classmethod
    def of(cls, warp: Warp, blocks: Sequence[Block], gains: Array) -> "Blend":
        W = np.hstack([block.weights(warp) for block in blocks], dtype=np.float32)
        return cls(W, gains, AUTO, warp=warp, blocks=tuple(blocks))

    @property
    def free_bias(self) -> bool:
        return True

    @property
    def nodes(self) -> Nodes:
        return Nodes(on_tensors=self._on_the_host)

    def _on_the_host(self, X: Any, W: Any, b: Any) -> Any:
        return X.new_tensor(self(X.cpu().numpy()))

    def formula(self, X: Array) -> Array:
        U = self.warp(X)
        return np.hstack([block(X, U) for block in self.blocks]) * self.b

    def __call__(self, X: Array) -> Array:
        return in_batches(lambda rows: self.formula(X[rows]), len(X)).astype(X.dtype, copy=False)

    def arrays(self) -> dict[str, Array]:
        arrays = {"b": self.b, "activation": np.array(AUTO), **prefixed("warp", vars(self.warp))}
        for number, block in enumerate(self.blocks):
            kind = np.array(type(block).__name__.lower())
            arrays |= prefixed(f"blocks.{number}", {"kind": kind, **vars(block)})
        return arrays


def load_blend(arrays: Arrays) -> Blend:
    blocks: list[Block] = []
    while block := unprefixed(f"blocks.{len(blocks)}", arrays):
        blocks.append(_KINDS[str(block.pop("kind"))](**block))
    return Blend.of(Warp(**unprefixed("warp", arrays)), blocks, arrays["b"])
