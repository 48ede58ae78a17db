"""Solves from a rough Cholesky factor, whose products were rounded to 16 bits.

Refinement brings such a solution to float32's accuracy. One factor also serves nearby ridges.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial, reduce

import numpy as np
from numpy.typing import DTypeLike
from scipy.linalg.blas import ssymv
from scipy.linalg.lapack import strtri

from elmsign.arrays import Array
from elmsign.engines.cholesky import Cholesky, factor, substitute
from elmsign.engines.inplace import call
from elmsign.engines.integer_products import STRIP, KernelProducts, Products, row_stride
from elmsign.engines.native import aligned
from elmsign.machine import in_parallel, threads

WIDE = 2048
"""From this width on, a factorization costs enough to be worth rounding and sharing."""
UNROUNDED = 64
"""The factor's first columns are far the longest, and would cause most of the error."""
MOST_ERROR = 0.1
"""A rough factor that solves a known system worse than this is made again in float32. The error
lies where H varies least, so that of the outputs is about a tenth of it."""
REFINED = 5e-4
"""Refinement takes one step, and more until the error should be below this, as float32's is."""
SETTLED = 4e-3
"""Steps to another ridge end once one changes bᵀx by less. Outputs are then within about 1%."""
MOST_STEPS = 30


@dataclass(frozen=True)
class RoughCholesky(Cholesky):
    """The steps in kernels/products.c, for float32."""

    kernel: KernelProducts

    def panels(self, n: int, first: int = 0) -> list[slice]:
        return [slice(0, UNROUNDED), *super().panels(n, UNROUNDED)]

    def divider(self, corner: Array) -> Callable[[Array], object]:
        # Multiplying by the inverse is twice as fast, and loses less than the rounding does.
        inverse = strtri(corner, lower=True)[0]
        return lambda P: call("trmm", "RLTN", *P.shape, 1.0, inverse, P)

    def subtract_square(self, A: Array, panel: Array) -> None:
        (width, depth), kernel = panel.shape, self.kernel
        if depth <= UNROUNDED:
            return super().subtract_square(A, panel)
        left, right = (kernel.empty(2 * depth, width, right=side) for side in (False, True))
        words, scale = left.shape[1], np.empty(width, np.float32)

        def round_rows(strip: slice) -> None:
            P, rounded = panel[strip].T, (left[strip], right[strip], words, scale[strip])
            kernel.call("round", P, row_stride(P), *P.shape, *rounded)

        def subtract(strip: slice) -> None:
            target = A, row_stride(A.T), strip.start, strip.stop
            kernel.call("subtract", left, right, words, scale, *target)

        in_parallel(round_rows, width, STRIP)
        in_parallel(subtract, width, -STRIP)

    def subtract_product(self, out: Array, M: Array, X: Array) -> None:
        def subtract(rows: slice) -> None:
            strides = (stride // M.itemsize for stride in M.strides)
            self.kernel.call("thin", M[rows], *strides, *M[rows].shape, X, X.shape[1], out[rows])

        # A row's result does not depend on its slice.
        in_parallel(subtract, len(M), max(len(M) // threads() + 1, STRIP))

    def working_copy(self, B: Array, dtype: DTypeLike) -> Array:
        X = aligned((len(B), B.shape[1] + -B.shape[1] % 48), np.float32)
        X[:, : B.shape[1]], X[:, B.shape[1] :] = B, 0
        return X


@dataclass
class Factored:
    """M ≈ (A + ridge·I)⁻¹, for solving with one B."""

    times_M: Callable[[Array], Array]
    ridge: float
    B: Array
    solution: Array
    error: float = 0.0
    """The relative error of the solution, as far as rounding to 16 bits caused it."""
    _steps: list[tuple[Array, Array, Array]] = field(default_factory=list)
    """For each column of B: the Lanczos vectors v of M, each with Mv and its overlaps vᵢᵀMv."""

    def refined(self, times_A: Callable[[Array], Array]) -> Array:
        X, steps = self.solution, 0
        while self.error and (not steps or self.error ** (steps + 1) > REFINED):
            X = X + self.times_M(self.B - times_A(X) - self.ridge * X)
            steps += 1
        return X

    def at(self, ridge: float) -> Array:
        """The solution for a ridge δ higher: (I + δM)⁻¹ MB, within the span of the steps so far.

        Every δ has the same span, so steps are added only while they still change the result.
        """
        if ridge == self.ridge:
            return self.solution
        columns, before = self.B.shape[1], np.inf
        T = np.zeros((columns, MOST_STEPS, MOST_STEPS))
        for k in range(MOST_STEPS):
            if k == len(self._steps):
                self._step()
            T[:, k, : k + 1] = T[:, : k + 1, k] = self._steps[k][2]
            shifted = np.eye(k + 1) + (ridge - self.ridge) * T[:, : k + 1, : k + 1]
            shares = np.linalg.inv(shifted)[:, 0]
            explained = np.vecdot(T[:, 0, : k + 1], shares)
            if np.all(abs(explained - before) <= SETTLED * explained):
                break
            before = explained
        shares = (shares * np.linalg.norm(self.B, axis=0)[:, None]).astype(np.float32)
        return reduce(np.add, (self._steps[i][1] * share for i, share in enumerate(shares.T)))

    def _step(self) -> None:
        if self._steps:
            _, v, overlaps = self._steps[-1]
            for (earlier, *_), overlap in zip(self._steps[-2:], overlaps.T[-2:], strict=True):
                v = v - earlier * overlap
        else:
            v = self.B.astype(np.float32)
        length = np.sqrt(_dots(v, v)) + 1e-30
        v /= length
        Mv = (self.times_M(v) if self._steps else self.solution / length).astype(np.float32)
        overlaps = np.zeros((v.shape[1], len(self._steps) + 1), np.float32)
        overlaps[:, -1] = _dots(v, Mv)
        overlaps[:, -2:-1] = length[:, None]
        self._steps.append((v, Mv, overlaps))


def _dots(A: Array, B: Array) -> Array:
    return np.einsum("ij,ij->j", A, B)


def factored(scatter: Callable[[], Array], ridge: float, B: Array, products: Products) -> Factored:
    """Factor scatter() + ridge·I in place: roughly, where that is faster and accurate enough."""

    def system() -> Array:
        A = scatter()
        A[np.diag_indices_from(A)] += ridge
        return A

    # NEON multiplies shorts no faster than floats.
    if len(B) >= WIDE and isinstance(products, KernelProducts) and products.tiles != "neon":
        A, known = system(), np.random.default_rng(0).standard_normal(len(B), np.float32)
        with_probe = np.column_stack([B, ssymv(1, A, known, lower=True)])
        with suppress(np.linalg.LinAlgError):
            rough = RoughCholesky(products)
            times_M = partial(rough.substitute, rough.factor(A))
            X = times_M(with_probe)
            error = float(np.linalg.norm(X[:, -1] - known) / np.linalg.norm(known))
            if error < MOST_ERROR:
                return Factored(times_M, ridge, B, X[:, :-1], error)
    times_M = partial(substitute, factor(system()))
    return Factored(times_M, ridge, B, times_M(B))
