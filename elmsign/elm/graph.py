"""The graph of nearest neighbours, along which unlabelled rows shape a fit."""

from typing import Any

import numpy as np
import scipy.linalg
from scipy import sparse

from elmsign.arrays import Array
from elmsign.engines.cholesky import square
from elmsign.machine import in_parallel, using_threads

AT_ONCE = 64
"""Rows or nodes. Each takes a few vectors of length N."""


def laplacian(X: Array, neighbours: int, normalized: bool, doubt: Array | float = 0) -> Any:
    """D − A, sparse, where A joins two rows if either is among the other's nearest.

    `normalized` is D^−½ (D − A) D^−½. `doubt` is what a row's gaps add to its squared distances.
    """
    N, k = len(X), min(neighbours, len(X) - 1)
    X = X - X.mean(axis=0)
    half = (np.vecdot(X, X) + doubt) / 2

    def nearest_to(rows: slice) -> Array:
        far = half - X[rows] @ X.T
        np.fill_diagonal(far[:, rows], np.inf)
        return np.argpartition(far, k, axis=1)[:, :k].copy()

    nearest = np.concatenate(in_parallel(nearest_to, N, AT_ONCE))
    A = sparse.csr_array((np.ones(N * k), nearest.ravel(), k * np.arange(N + 1)), (N, N))
    A = A.maximum(A.T)
    L = sparse.diags_array(degrees := A.sum(axis=1)) - A
    root = sparse.diags_array(np.maximum(degrees, 1) ** -0.5)
    return root @ L @ root if normalized else L


def roughness(H: Array, graph: Any, power: int) -> Array:
    """HᵀLᵖH: βᵀ(HᵀLH)β says how much the outputs differ between neighbours."""

    def band(nodes: slice) -> Array:
        part = H[:, nodes]
        for _ in range(power):
            part = graph @ part
        return part.T @ H

    G = np.concatenate(in_parallel(band, H.shape[1], AT_ONCE))
    return (G + G.T) / 2


def smoothest(H: Array, penalty: Array, count: int) -> Array:
    """The v of penalty·v = γ HᵀHv for the least γ but the first, each with ‖Hv‖ = 1."""
    # HᵀH may be singular and the penalty is not, so this looks for the largest 1 / γ.
    wanted = len(penalty) - count - 1, len(penalty) - 2
    gram = square(H)
    with using_threads(None, in_blas=len(gram) >= 2000):
        V = scipy.linalg.eigh(gram, penalty, subset_by_index=wanted)[1][:, ::-1]
    E = H @ V
    signs = np.sign(E[abs(E).argmax(axis=0), np.arange(count)])
    return V * signs / np.maximum(np.linalg.norm(E, axis=0), np.finfo(float).tiny)
