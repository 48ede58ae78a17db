"""OP-ELM's two steps: rank the nodes, and score every number of leading ones."""

import numpy as np

from elmsign.arrays import Array
from elmsign.elm.leave_out import left_out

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
    press = np.full(len(z) + 1, np.inf)
    if all(rows.shape[1] == 1 for rows in batches):
        r, room = T.T.copy(), np.ones(len(T))
        for k, q in enumerate(Q.T, 1):
            r -= z[k - 1, :, None] * q
            room -= q * q
            press[k] = np.vdot(e := r / room, e)
    else:
        for k in np.unique(np.geomspace(2, len(z), GROUP_LENGTHS).round().astype(int)):
            press[k] = np.sum(left_out(Q[:, :k], -np.ones(k), T - Q[:, :k] @ z[:k], batches) ** 2)
    return 2 + int(press[2:].argmin())
