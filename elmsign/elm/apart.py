"""A small kernel ELM that is scored on folds, for any number of foldings from one inverse."""

import numpy as np
from scipy.linalg import solve
from scipy.linalg.lapack import dpotrf, dpotri

from elmsign.arrays import Array

RIDGE = 0.1


class Folded:
    """K = exp(−‖x − z‖ / σ) lets a row lean on its near copies, as any wide layer does."""

    def __init__(self, X: Array, T: Array) -> None:
        inner = (X @ X.T).astype(float)
        squares = inner.diagonal()
        distances = np.sqrt(np.maximum(squares[:, None] + squares - 2 * inner, 0))
        K = np.exp(distances / -(distances.mean() or 1))
        K.flat[:: len(K) + 1] += RIDGE
        lower = np.tril(dpotri(dpotrf(K.T, lower=True, overwrite_a=True)[0], lower=True)[0])
        self.G, self.T = lower + np.tril(lower, -1).T, T
        self.alpha = self.G @ (T - T.mean(axis=0))

    def outputs(self, folds: Array) -> Array:
        """Each row's outputs from a fit without its fold. Rows of a negative fold keep their T.

        With G = (K + ridge·I)⁻¹ and α = GT, the residuals of a fold f are G_ff⁻¹ α_f.
        """
        Y = self.T.copy()
        for fold in np.unique(folds[folds >= 0]):
            f = np.flatnonzero(folds == fold)
            Y[f] -= solve(self.G[np.ix_(f, f)], self.alpha[f], assume_a="pos", check_finite=False)
        return Y
