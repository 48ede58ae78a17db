"""`validation: loo`: each group is left out in turn, for every C, from one eigendecomposition."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy.linalg

from elmsign.arrays import Array
from elmsign.elm.leave_out import batches_of, left_out
from elmsign.elm.methods import Method, Parameters
from elmsign.elm.solvers import targets
from elmsign.fit.feed import Feed
from elmsign.fit.plan import FOLDS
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
        return targets(self.feed.y(self.rows), self.feed.rows.schema.outputs)

    @cached_property
    def scored(self) -> Array:
        """Those that a fold could hold. So jittered copies leave with their row, unscored."""
        held = np.concatenate([self.feed.held_out(fold) for fold in range(FOLDS)])
        return np.isin(self.rows, held)

    def outputs(self, weighted_residuals: Array) -> Array:
        return (self.T - weighted_residuals / self.root)[self.scored]


def leave_out(problem: Primal | Dual) -> Trials:
    return _primal(problem) if isinstance(problem, Primal) else _dual(problem)


def _eigen(A: Array) -> tuple[Array, Array]:
    with using_threads(None, in_blas=len(A) >= 2000):
        values, vectors = scipy.linalg.eigh(A, driver="evd")
    return values.clip(min=0), vectors


def _primal(problem: Primal) -> Trials:
    groups, H = Groups(problem.feed, problem.most_held_out), problem.advance().H
    values, V = _eigen(H.gram)
    z = V.T @ H.cross
    Z = np.ones((len(groups.rows), len(V) + H.centred))

    def rotate(part: slice) -> None:
        hidden = problem.layer(problem.feed.read(groups.rows[part]))
        Z[part, : len(V)] = (hidden - (H.mean - H.origin)) @ V

    in_parallel(rotate, len(Z), 256)
    Z *= groups.root
    if H.centred:  # The free bias is one more node, which has no penalty.
        z = np.vstack([z, H.target_sums])

    def outputs(method: Method, p: Parameters) -> Array:
        d = 1 / np.append(values + 1 / p.C, H.rows)[: len(z)]
        r = groups.root * groups.T - Z @ (d[:, None] * z)
        return groups.outputs(left_out(Z, -d, r, groups.batches))

    return Trials(groups.rows[groups.scored], outputs)


def _dual(problem: Dual) -> Trials:
    root = (groups := Groups(problem.feed, len(problem.feed))).root
    values, U = _eigen(root * problem.K * root.T)
    if problem.layer.W is None:  # The free bias takes up all that is constant.
        U -= root @ (root.T @ U) / np.sum(root**2)
    z = U.T @ (root * groups.T)

    def outputs(method: Method, p: Parameters) -> Array:
        d = 1 / (1 + p.C * values)
        return groups.outputs(left_out(U, d, U @ (d[:, None] * z), groups.batches, base=0))

    return Trials(groups.rows[groups.scored], outputs)
