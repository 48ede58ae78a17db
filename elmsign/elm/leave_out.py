"""Leave-one-out without refitting.

A fit's residuals are r = RT, where R is the identity less the hat matrix. Had the fit not seen the
rows of group g, their residuals would be (R_gg)⁻¹ r_g. Here R = base·I + Z diag(d) Zᵀ, and only d
depends on C. Rows with weights come multiplied by the roots of those.
"""

import numpy as np

from elmsign.arrays import Array

ROWS_AT_ONCE = 1024


def batches_of(groups: Array) -> list[Array]:
    """The rows' positions as matrices, with one group a line."""
    order = np.argsort(groups, kind="stable")
    _, starts, sizes = np.unique(groups[order], return_index=True, return_counts=True)
    batches = []
    for size in np.unique(sizes):
        lines, step = order[starts[sizes == size, None] + np.arange(size)], -(-ROWS_AT_ONCE // size)
        batches += np.split(lines, range(step, len(lines), step))
    return batches


def left_out(Z: Array, d: Array, r: Array, batches: list[Array], base: float = 1) -> Array:
    """The residuals of each group in a fit without it, (n, M)."""
    e = np.empty_like(r)
    for rows in batches:
        Zg, size = Z[rows], rows.shape[1]
        if size == 1:
            e[rows] = r[rows] / (base + np.square(Zg[:, 0]) @ d)[:, None, None]
        elif size <= len(d):
            e[rows] = np.linalg.solve(base * np.eye(size) + Zg * d @ Zg.mT, r[rows])
        else:  # Woodbury's formula, since a group may have far more rows than there are nodes
            right = (Zg * d).mT
            inner = np.linalg.solve(base * np.eye(len(d)) + right @ Zg, right @ r[rows])
            e[rows] = (r[rows] - Zg @ inner) / base
    return e
