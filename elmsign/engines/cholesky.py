"""Squares and Cholesky solves of any size, which work in one triangle."""

import numpy as np
from scipy.linalg import get_blas_funcs, get_lapack_funcs

from elmsign.arrays import Array
from elmsign.machine import using_threads

# OpenBLAS's threaded syrk overruns its buffer from about n = 15,500 in float64, and ends the
# process. potrf and NumPy's `A.T @ A` call it too, so larger matrices go block by block.
_MOST_AT_ONCE = 10_000
_BLOCK = 1024


@using_threads(None)
def add_square(A: Array, H: Array) -> None:
    """Add HᵀH to the upper triangle of the Fortran-ordered A. The lower one may change too."""
    if len(A) <= _MOST_AT_ONCE:
        get_blas_funcs("syrk", (A,))(1.0, H.T, beta=1.0, c=A, overwrite_c=True)
        return
    for start in range(0, len(A), _BLOCK):
        stop = start + _BLOCK
        A.T[start:stop, :stop] += H[:, start:stop].T @ H[:, :stop]


def square(H: Array) -> Array:
    """HᵀH, in C order."""
    return H.T @ (H if H.shape[1] <= _MOST_AT_ONCE else H.copy("K"))


def workspace_bytes(n: int, item_bytes: int) -> int:
    """The memory that a solve takes beside its matrix."""
    return 0 if n <= _MOST_AT_ONCE else (n + 4 * _BLOCK) * _BLOCK * item_bytes


@using_threads(None)
def solve_in_place(A: Array, ridge: float | Array, B: Array) -> Array:
    """(A + diag(ridge))⁻¹ B in float64, from the lower triangle of A, which becomes its factor."""
    A[np.diag_indices_from(A)] += ridge
    potrs = get_lapack_funcs("potrs", (A,))
    return np.asarray(potrs(factor(A), B.astype(A.dtype), lower=True)[0], np.float64)


def _factor(A: Array) -> Array:
    factor, failed = get_lapack_funcs("potrf", (A,))(A, lower=True, overwrite_a=True, clean=False)
    if failed:
        raise np.linalg.LinAlgError("the matrix is not positive definite")
    return factor


def factor(A: Array) -> Array:
    """Turn the lower triangle of A into its Cholesky factor, or raise LinAlgError."""
    if len(A) <= _MOST_AT_ONCE:
        return _factor(A)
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
