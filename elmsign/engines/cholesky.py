"""A Cholesky solve that works in one triangle and leaves the other alone."""

import numpy as np
from scipy.linalg import get_lapack_funcs

from elmsign.arrays import Array


def solve_in_place(A: Array, ridge: float | Array, B: Array) -> Array:
    """(A + diag(ridge))⁻¹ B in float64, from the lower triangle of A, which becomes its factor."""
    potrf, potrs = get_lapack_funcs(("potrf", "potrs"), (A,))
    A[np.diag_indices_from(A)] += ridge
    factor, failed = potrf(A, lower=True, overwrite_a=True, clean=False)
    if failed:
        raise np.linalg.LinAlgError("the matrix is not positive definite")
    return np.asarray(potrs(factor, B.astype(A.dtype), lower=True)[0], np.float64)
