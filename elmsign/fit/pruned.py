"""`method: pruned` (OP-ELM): the leading nodes of a ranking, as many as leave-one-out likes."""

from functools import cache, cached_property

import numpy as np
import scipy.linalg

from elmsign.arrays import Array
from elmsign.elm import pruning
from elmsign.elm.methods import Parameters
from elmsign.elm.readout import Readout
from elmsign.elm.search import Request
from elmsign.fit.feed import chunks_of
from elmsign.fit.leave_out import Groups
from elmsign.fit.problems import Primal, Trials
from elmsign.progress import log


class Pruned(Primal):
    """The sums are the usual ones. A few nodes cannot make up a constant, so the bias is free."""

    def __post_init__(self) -> None:
        super().__post_init__()
        self.groups = Groups(self.feed, self.most_held_out)
        self._best = cache(self._best_at)

    @cached_property
    def order(self) -> Array:
        H = self.advance().H
        return pruning.ranked(H.scatter, H.centred_cross)

    @cached_property
    def _nodes(self) -> Array:
        """A constant and then the ranked nodes less their means, for the rows to leave out."""
        layer, rows = self.layer.take(self.order), self.groups.rows
        Z, mean = np.ones((len(rows), 1 + layer.width)), self.statistics.H.mean[self.order]
        for part in chunks_of(np.arange(len(rows))):
            Z[part, 1:] = layer(self.feed.read(rows[part])) - mean
        Z *= self.groups.root
        return Z

    def _best_at(self, C: float) -> tuple[Array, Array]:
        """The bias and β for the best number of nodes, and the outputs for rows left out."""
        Z, H, order, groups = self._nodes, self.statistics.H, self.order, self.groups
        penalized = H.scatter[np.ix_(order, order)] + np.eye(len(order)) / C
        # In ranked order, one triangular factor holds that of every length in its corner.
        R = scipy.linalg.cholesky(scipy.linalg.block_diag(H.rows, penalized), check_finite=False)
        inverse = scipy.linalg.lapack.dtrtri(R)[0]
        Q, z = Z @ inverse, inverse.T @ np.vstack([H.target_sums, H.centred_cross[order]])
        T = groups.root * groups.T
        k = pruning.best_length(Q, z, T, groups.batches)
        residuals = pruning.residuals(Q[:, :k], z[:k], T, groups.batches)
        return inverse[:k, :k] @ z[:k], groups.outputs(residuals)

    def trials(self) -> Trials:
        self.advance()
        return Trials(self.groups.rows[self.groups.scored], lambda _, p: self._best(p.C)[1])

    def solve(self, request: Request) -> tuple[Readout, Parameters]:
        """Also cuts `layer` down to the nodes that the readout reads."""
        solution = self._best((p := request.given()).C)[0]
        bias, beta, kept = solution[0], solution[1:], self.order[: len(solution) - 1]
        log.info("Kept %s of %s nodes.", f"{len(kept):,}", f"{self.layer.width:,}")
        self.layer = self.layer.take(kept)
        return Readout(beta, bias - self.statistics.H.mean[kept] @ beta), p
