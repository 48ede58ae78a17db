"""A Cholesky solve that works in one triangle and leaves the other alone."""

import numpy as np
from scipy.linalg import get_blas_funcs, get_lapack_funcs

from elmsign.arrays import Array

# OpenBLAS's potrf has crashed the process at n = 32,000, so larger matrices go block by block.
_MOST_AT_ONCE = 24_000
_BLOCK = 2048


def workspace_bytes(n: int, item_bytes: int) -> int:
    """The memory that a solve takes beside its matrix."""
    return 0 if n <= _MOST_AT_ONCE else (n + 4 * _BLOCK) * _BLOCK * item_bytes


def solve_in_place(A: Array, ridge: float | Array, B: Array) -> Array:
    """(A + diag(ridge))⁻¹ B in float64, from the lower triangle of A, which becomes its factor."""
    A[np.diag_indices_from(A)] += ridge
    factor = _factor(A) if len(A) <= _MOST_AT_ONCE else _factor_in_blocks(A)
    potrs = get_lapack_funcs("potrs", (A,))
    return np.asarray(potrs(factor, B.astype(A.dtype), lower=True)[0], np.float64)


def _factor(A: Array) -> Array:
    factor, failed = get_lapack_funcs("potrf", (A,))(A, lower=True, overwrite_a=True, clean=False)
    if failed:
        raise np.linalg.LinAlgError("the matrix is not positive definite")
    return factor


def _factor_in_blocks(A: Array) -> Array:
    """Factor a block of columns at a time, after taking off what the earlier ones explain."""
    trsm = get_blas_funcs("trsm", (A,))
    for start in range(0, len(A), _BLOCK):
        own, below = slice(start, start + _BLOCK), slice(start + _BLOCK, None)
        earlier = A[own, :start]
        corner = _factor(np.asfortranarray(np.tril(A[own, own]) - earlier @ earlier.T))
        np.copyto(A[own, own], corner, where=np.tri(len(corner), dtype=bool))
        if start + _BLOCK < len(A):
            panel = (earlier @ A[below, :start].T).T
            np.subtract(A[below, own], panel, out=panel)
            A[below, own] = trsm(1, corner, panel, side=1, lower=1, trans_a=1, overwrite_b=1)
    return A
