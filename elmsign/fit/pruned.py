"""`method: pruned` (OP-ELM): the leading nodes of a ranking, as many as leave-one-out likes."""

import numpy as np
from scipy.linalg import blas, block_diag, cholesky, lapack, solve_triangular

from elmsign.elm import pruning
from elmsign.elm.methods import Parameters
from elmsign.elm.readout import Readout
from elmsign.elm.search import DEFAULT_RIDGE, Request
from elmsign.errors import DataError
from elmsign.fit.leave_out import Groups, eigen, ridge_trials
from elmsign.fit.problems import ForFolds, Primal, Trials


class Pruned(Primal):
    """The sums are the usual ones. A few nodes cannot make up a constant, so the bias is free."""

    def prune(self, C: float | str) -> None:
        """Cut `layer` down. With `C: auto` that comes first, with hardly any penalty."""
        H, self.groups = self.advance().H, Groups(self.feed, self.most_held_out)
        if not H.scatter.diagonal().any():
            raise DataError("All training rows have the same inputs, so no node tells them apart.")
        order = pruning.ranked(H.scatter, H.centred_cross)
        Z = self.groups.nodes(self.layer.take(order), H.mean[order], bias=True, order="F")
        least = DEFAULT_RIDGE * H.scatter.diagonal().mean()
        ridge = np.eye(len(order)) * (least if isinstance(C, str) else max(1 / C, least))
        # In ranked order, one triangular factor holds that of every length in its corner.
        R = cholesky(block_diag(H.rows, H.scatter[np.ix_(order, order)] + ridge))
        z = solve_triangular(R, np.vstack([H.target_sums, H.centred_cross[order]]), trans="T")
        Q = blas.dtrmm(1.0, lapack.dtrtri(R)[0], Z, side=1, overwrite_b=True)
        k = pruning.best_length(Q, z, self.groups.root * self.groups.T, self.groups.batches)
        kept = order[: k - 1]
        self.layer, self.mean = self.layer.take(kept), H.mean[kept]
        self.values, self.V = eigen(H.scatter[np.ix_(kept, kept)])
        self.Z = Q[:, :k] @ (R[:k, :k] @ block_diag(1, self.V))
        self.z = self.V.T @ H.centred_cross[kept]

    def trials(self, layers: ForFolds) -> Trials:
        return ridge_trials(self.groups, self.Z, self.values, self.z, self.statistics.H)

    def solve(self, request: Request) -> tuple[Readout, Parameters]:
        p, H = request.given(), self.statistics.H
        beta = self.V @ (self.z / (self.values[:, None] + 1 / p.C))
        return Readout(beta, H.target_sums / H.rows - self.mean @ beta), p
