"""Squares and Cholesky solves of any size, which work in one triangle and leave the other alone.

They go strip by strip, each on one BLAS thread. OpenBLAS's threaded syrk, which potrf and NumPy's
`A.T @ A` call too, overruns its buffer from about n = 15,500 in float64, and ends the process.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import DTypeLike

from elmsign.arrays import Array
from elmsign.engines.inplace import call
from elmsign.machine import in_parallel, using_threads

PANEL = 384
"""The columns that are factored at a time."""


def _strip(n: int) -> int:
    """Wide enough for BLAS's full speed, where that leaves enough strips for the threads."""
    return min(max(n // 1024, 3), 12) * 64


def add_square(A: Array, P: Array, sign: float = 1.0, triangle: str = "U") -> None:
    """Add sign · PPᵀ to the upper or "L"ower triangle of A. Both are Fortran-ordered."""
    n, depth = P.shape

    def add(own: slice) -> None:
        rest = slice(own.start) if triangle == "U" else slice(own.stop, n)
        call("syrk", triangle + "N", len(P[own]), depth, sign, P[own], 1.0, A[own, own])
        call("gemm", "NT", *A[rest, own].shape, depth, sign, P[rest], P[own], 1.0, A[rest, own])

    # The tallest strips come first, so the threads finish together.
    in_parallel(add, n, -_strip(n) if triangle == "U" else _strip(n))


def mirror(A: Array) -> Array:
    """Copy the upper triangle to the lower one."""

    def copy(part: slice) -> None:
        A[part, part] = np.triu(A[part, part]) + np.triu(A[part, part], 1).T
        A[part, : part.start] = A[: part.start, part].T

    in_parallel(copy, len(A), -256)
    return A


def product(A: Array, B: Array) -> Array:
    """AB on all threads, for an A of many rows. A plain `@` has one thread within a fit."""
    return np.concatenate(in_parallel(lambda rows: A[rows] @ B, len(A), 256) or [A @ B])


def square(H: Array) -> Array:
    """HᵀH, in C order."""
    A = np.zeros((H.shape[1],) * 2, H.dtype, order="F")
    add_square(A, np.asfortranarray(H.T))
    return mirror(A).T


class Cholesky:
    """A factorization in panels, and its solve, made of steps that a kernel may take over."""

    def panels(self, n: int, first: int = 0) -> list[slice]:
        return [slice(start, start + PANEL) for start in range(first, n, PANEL)]

    def divider(self, corner: Array) -> Callable[[Array], object]:
        """What turns rows P of a panel into P · corner⁻ᵀ."""
        return lambda P: call("trsm", "RLTN", *P.shape, 1.0, corner, P)

    def subtract_square(self, A: Array, panel: Array) -> None:
        add_square(A, panel, -1.0, "L")

    def subtract_product(self, out: Array, M: Array, X: Array) -> None:
        in_parallel(lambda rows: np.subtract(out[rows], M[rows] @ X, out=out[rows]), len(M), 768)

    def working_copy(self, B: Array, dtype: DTypeLike) -> Array:
        return np.array(B, dtype, order="C")

    def factor(self, A: Array) -> Array:
        """Turn the lower triangle of A into its factor, or raise LinAlgError."""

        def eliminate(corner: Array, panel: Array, rest: Array) -> None:
            if call("potrf", "L", len(corner), corner):
                raise np.linalg.LinAlgError("the matrix is not positive definite")
            if len(panel):
                divide = self.divider(corner)
                in_parallel(lambda rows: divide(panel[rows]), len(panel), _strip(len(panel)))
                self.subtract_square(rest, panel)

        with using_threads(None):
            for own in self.panels(len(A)):
                eliminate(A[own, own], A[own.stop :, own], A[own.stop :, own.stop :])
        return A

    def substitute(self, L: Array, B: Array) -> Array:
        """(LLᵀ)⁻¹ B in float64, from a factor in the lower triangle of L."""
        X = self.working_copy(B, L.dtype)

        def eliminate(own: slice, transposed: str, M: Array, rest: Array) -> None:
            call("trsm", f"RL{transposed}N", *X[own].T.shape, 1.0, L[own, own], X[own].T)
            self.subtract_product(rest, M, X[own])

        with using_threads(None):
            for own in self.panels(len(L)):
                eliminate(own, "T", L[own.stop :, own], X[own.stop :])
            for own in self.panels(len(L))[::-1]:
                eliminate(own, "N", L[own, : own.start].T, X[: own.start])
        return X[:, : B.shape[1]].astype(np.float64)


factor, substitute = Cholesky().factor, Cholesky().substitute


def solve_in_place(A: Array, ridge: float | Array, B: Array) -> Array:
    """(A + diag(ridge))⁻¹ B in float64, from the lower triangle of A, which becomes its factor."""
    A = np.asfortranarray(A)
    A[np.diag_indices_from(A)] += ridge
    return substitute(factor(A), B)
