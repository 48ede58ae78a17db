"""OP-ELM's two steps: rank the nodes, and score every number of leading ones."""

import numpy as np

from elmsign.arrays import Array
from elmsign.elm.leave_out import ROWS_AT_ONCE, left_out

DEPENDENT = 1e-9
"""A node is of no use where the earlier ones explain all but this share of its variance."""
GROUP_LENGTHS = 24


def ranked(scatter: Array, cross: Array) -> Array:
    """The nodes in the order of multiresponse sparse regression, which is LARS for one target.

    It is a Cholesky factorization whose next pivot is the first node to correlate with the
    residuals as strongly as the chosen ones, while the fit moves towards their least squares.
    """
    variances = scatter.diagonal()
    scale = np.where(variances > DEPENDENT**2 * variances.max(), variances, np.inf) ** -0.5
    factor, unexplained = np.empty_like(scatter), variances * scale**2
    # The correlations at the fit so far, scaled to keep `level`, and those at least squares.
    now, goal = cross * scale[:, None], cross * scale[:, None]
    j = int(np.vecdot(now, now).argmax())
    level, order = now[j] @ now[j], [j]
    with np.errstate(divide="ignore", invalid="ignore"):
        for k, row in enumerate(factor):
            root = unexplained[j] ** 0.5
            row[:] = (scatter[j] * (scale * scale[j]) - factor[:k, j] @ factor[:k]) / root
            goal -= row[:, None] * (goal[j] / root)
            unexplained -= row * row
            a, b, c = np.vecdot(goal, goal), np.vecdot(now, goal), np.vecdot(now, now) - level
            steps = (np.sqrt(np.maximum(b * b - a * c, 0)) - b) / a
            steps[(unexplained < DEPENDENT) | ~(a > 0)] = np.inf
            if steps[j := int(steps.argmin())] == np.inf:
                break
            now += steps[j] * goal
            order.append(j)
    return np.array(order)


def best_length(Q: Array, z: Array, T: Array, batches: list[Array]) -> int:
    """The k with the least PRESS, where Q[:, :k] @ z[:k] is the fit and QQᵀ its hat matrix.

    Single rows try every k from 2. Groups take a solve for each, so they try some.
    """
    lengths, press = np.arange(2, len(z) + 1), np.zeros(len(z))
    if all(rows.shape[1] == 1 for rows in batches):
        for start in range(0, len(Q), ROWS_AT_ONCE):
            q, targets = Q[start : start + ROWS_AT_ONCE], T[start : start + ROWS_AT_ONCE]
            room = np.maximum(1 - np.cumsum(q * q, axis=1), DEPENDENT)
            for t, weights in zip(targets.T, z.T, strict=True):
                e = (np.cumsum(q * weights, axis=1) - t[:, None]) / room
                press += np.einsum("ij,ij->j", e, e)
    else:
        lengths = np.unique(np.geomspace(2, len(z), GROUP_LENGTHS).round().astype(int))
        for k in lengths:
            press[k - 1] = np.sum(residuals(Q[:, :k], z[:k], T, batches) ** 2)
    return int(lengths[press[lengths - 1].argmin()])


def residuals(Q: Array, z: Array, T: Array, batches: list[Array]) -> Array:
    return left_out(Q, -np.ones(len(z)), T - Q @ z, batches)
