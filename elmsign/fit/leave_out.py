"""`validation: loo`: each group is left out in turn, for every C, from one eigendecomposition."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
import scipy.linalg

from elmsign.arrays import Array
from elmsign.elm.hidden import Layer
from elmsign.elm.leave_out import batches_of, left_out
from elmsign.elm.methods import Method, Parameters
from elmsign.elm.statistics import Moments
from elmsign.fit.feed import Feed
from elmsign.fit.problems import Dual, Primal, Trials
from elmsign.machine import in_parallel, using_threads


@dataclass(frozen=True)
class Groups:
    """Whole groups of a feed's rows: all of them, or evenly spaced ones with about `most` rows."""

    feed: Feed
    most: int

    @cached_property
    def rows(self) -> Array:
        numbers = np.unique(self.feed.rows.groups, return_inverse=True)[1]
        return np.flatnonzero(numbers % -(-len(numbers) // self.most) == 0)

    @cached_property
    def batches(self) -> list[Array]:
        return batches_of(self.feed.rows.groups[self.rows])

    @cached_property
    def root(self) -> Array:
        """The roots of the rows' weights, (n, 1)."""
        return np.sqrt(self.feed.weights_of(self.rows))[:, None]

    @cached_property
    def T(self) -> Array:
        return self.feed.T(self.rows)

    @cached_property
    def scored(self) -> Array:
        """A row's jittered copies leave with it, but are not scored."""
        return np.isin(self.rows, self.feed.held_out(0))

    def outputs(self, weighted_residuals: Array) -> Array:
        return (self.T - weighted_residuals / self.root)[self.scored]

    def nodes(
        self,
        layer: Layer,
        mean: Array,
        bias: bool,
        V: Array | None = None,
        order: Literal["C", "F"] = "C",
    ) -> Array:
        """The weighted rows of (H − mean)V, after a column of ones if there is a `bias`."""
        Z = np.empty((len(self.rows), bias + layer.width), order=order)
        Z[:, :bias] = self.root

        def fill(part: slice) -> None:
            H = layer(self.feed.read(self.rows[part])) - mean
            np.multiply(H if V is None else H @ V, self.root[part], out=Z[part, bias:])

        in_parallel(fill, len(Z), 512)
        return Z


def eigen(A: Array) -> tuple[Array, Array]:
    with using_threads(None, in_blas=len(A) >= 2000):
        values, vectors = scipy.linalg.eigh(A, driver="evd")
    return values.clip(min=0), vectors


def ridge_trials(groups: Groups, Z: Array, values: Array, z: Array, H: Moments) -> Trials:
    """For orthogonal nodes with these sums of squares, and z = ZᵀT.

    If Z has one more column in front, that is a free bias: a node without a penalty.
    """
    z = np.vstack([H.target_sums, z])[-Z.shape[1] :]

    def outputs(method: Method, p: Parameters) -> Array:
        d = 1 / np.append(H.rows, values + 1 / p.C)[-len(z) :]
        r = groups.root * groups.T - Z @ (d[:, None] * z)
        return groups.outputs(left_out(Z, -d, r, groups.batches))

    return Trials(groups.rows[groups.scored], outputs)


def leave_out(problem: Primal | Dual) -> Trials:
    if isinstance(problem, Dual):
        return _dual(problem)
    groups, H = Groups(problem.feed, problem.most_held_out), problem.advance().H
    values, V = eigen(H.gram)
    Z = groups.nodes(problem.layer, H.mean - H.origin, H.centred, V)
    return ridge_trials(groups, Z, values, V.T @ H.cross, H)


def _dual(problem: Dual) -> Trials:
    root = (groups := Groups(problem.feed, len(problem.feed))).root
    values, U = eigen(root * problem.K * root.T)
    if problem.layer.free_bias:  # The free bias takes up all that is constant.
        U -= root @ (root.T @ U) / np.sum(root**2)
    z = U.T @ (root * groups.T)

    def outputs(method: Method, p: Parameters) -> Array:
        d = 1 / (1 + p.C * values)
        return groups.outputs(left_out(U, d, U @ (d[:, None] * z), groups.batches, base=0))

    return Trials(groups.rows[groups.scored], outputs)
