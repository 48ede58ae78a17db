"""The one solve: from the statistics (primal), or from a kernel matrix (dual)."""

import warnings
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager

import numpy as np
import scipy.linalg
from scipy.linalg import lapack

from elmsign.arrays import Array
from elmsign.elm.goals import CLASSES
from elmsign.elm.hidden import AUTO
from elmsign.elm.methods import Method, Parameters
from elmsign.elm.readout import Readout
from elmsign.elm.statistics import Moments, Statistics
from elmsign.engines.cholesky import factor, solve_in_place, square, substitute
from elmsign.errors import SingularError
from elmsign.machine import using_threads

EPSILON = np.finfo(np.float64).eps
COLLINEAR = 100 * EPSILON
"""The ridge of a method that has none, as a share of the trace: two boxes add up to a third."""
targets = CLASSES.T


@contextmanager
def _solvable(p: Parameters) -> Iterator[None]:
    try:
        yield
    except (np.linalg.LinAlgError, scipy.linalg.LinAlgWarning):
        raise SingularError(
            f"The system is singular at C = {p.C:g}. Lower `C`, set `precision: float64`, "
            "or raise `ridge` if the method takes one."
        ) from None


def _threaded(A: Array) -> AbstractContextManager[None]:
    """BLAS's own threads, for a LAPACK call that is long enough to gain by them."""
    return using_threads(None, in_blas=len(A) >= 2000)


def _finite(solution: Array) -> Array:
    if not np.isfinite(solution).all():
        raise np.linalg.LinAlgError("the solution is not finite")
    return solution


def primal(s: Statistics, method: Method, p: Parameters, *, trial: bool = False) -> Readout:
    """β = (HᵀH + P)⁻¹ HᵀT. For a `trial`, the engine may give up some accuracy."""
    H = s.H
    with _solvable(p):
        P = method.penalty(s, p)
        if isinstance(P, np.ndarray) or not method.plain:
            A = H.gram + (P if np.ndim(P) else P * s.I)
            floored = s.layer.activation == AUTO and "ridge" not in method.keys
            A[np.diag_indices_from(A)] += COLLINEAR * A.trace() if floored else p.ridge
            beta = _symmetric(_finite(A), H.cross)
        else:
            beta = _ridge(H, P, trial) if P else _pseudo_inverse(H.gram, H.cross)
        _finite(beta)
    bias = H.target_sums / H.rows - H.mean @ beta
    return Readout(beta, bias if H.centred else np.zeros_like(bias))


def trial_outputs(s: Statistics, method: Method, p: Parameters, kept: list[Array]) -> Array:
    """The outputs for held-out rows, whose H the sums have `kept` in chunks."""
    readout = primal(s, method, p, trial=True)
    return np.concatenate([s.H.sums.times(H, readout.beta) for H in kept]) + readout.bias


def _ridge(H: Moments, ridge: float, trial: bool) -> Array:
    """(HᵀH + ridge·I)⁻¹ HᵀT, where HᵀH = scatter + N·uuᵀ.

    Only the scatter is factored, in the engine's precision. The mean u would swamp it in
    float32, so the Sherman-Morrison formula puts u back in float64.
    """
    u = H.origin
    solved = (H.sums.estimate if trial else H.sums.solve)(
        ridge, np.column_stack([H.centred_cross, u])
    )
    beta, v = solved[:, :-1], solved[:, -1]
    return beta + np.outer(v, H.target_sums - H.rows * u @ beta) / (1 + H.rows * u @ v)


def _symmetric(A: Array, B: Array) -> Array:
    """A⁻¹B for a symmetric A that may be indefinite. Cholesky is the faster where it works."""
    try:
        lower = factor(A.T.copy("F"))
    except np.linalg.LinAlgError:
        with (
            _threaded(A),
            warnings.catch_warnings(action="error", category=scipy.linalg.LinAlgWarning),
        ):
            return scipy.linalg.solve(A.T, B, assume_a="sym", check_finite=False)
    if lapack.dpocon(lower, lapack.dlange("1", A.T), uplo="L")[0] < EPSILON:
        raise np.linalg.LinAlgError("the matrix is singular to working precision")
    return substitute(lower, B)


def _pseudo_inverse(A: Array, B: Array) -> Array:
    """A⁺B, where eigenvalues below (size · 2⁻⁵²) of the largest count as zero."""
    with _threaded(A):
        values, vectors = scipy.linalg.eigh(_finite(A), driver="evd", check_finite=False)
    kept = values > values[-1] * len(A) * EPSILON
    return vectors[:, kept] @ (vectors[:, kept].T @ B / values[kept, None])


def solve_small(A: Array, ridge: float, B: Array) -> Array:
    """(A + ridge·I)⁻¹ B from A's lower triangle, in one call. NaN where that is singular."""
    copy = np.array(A, np.float64).T
    copy[np.diag_indices_from(copy)] += ridge
    _, solution, failed = lapack.dposv(copy, B, overwrite_a=True)
    return np.full_like(solution, np.nan) if failed else solution


def linear_kernel(H: Array) -> Array:
    """K = HHᵀ in float64."""
    return square(H.astype(np.float64, copy=False).T)


def dual(K: Array, T: Array, weights: Array, p: Parameters) -> Array:
    """α = (A⁻¹/C + K)⁻¹ T, for a symmetric K, (N, N) in C order, which is overwritten."""
    with _solvable(p):
        if np.isfinite(p.C):
            return _finite(solve_in_place(K.T, 1 / (p.C * weights), T))
        root = np.sqrt(weights)[:, None]
        return _finite(root * _pseudo_inverse(root * K * root.T, root * T))
