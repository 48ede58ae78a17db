"""Drawing boxes: many random steps are offered, and those that explain the residuals are kept.

As in the incremental ELMs, nodes come in rounds, and a solve after each gives new residuals. A
step splits an earlier node in two, so one product of matrices scores every pair of both.
"""

import numpy as np

from elmsign.arrays import Array
from elmsign.elm.blend import Boxes, step
from elmsign.elm.solvers import solve_small

DEPTH = 4
OFFERED_STEPS, OFFERED_NODES, SCORED_ROWS, SCORED_OUTPUTS = 160, 80, 3000, 3
"""In each round."""
MOST_SPLITS, LEAST_ROUNDS = 10, 6
LOG_STEEPNESS = np.log(3), np.log(100)
"""Log-uniform between these, for an input whose deviation is 1."""
RIDGES = 300, 20
"""Of the first round and the last. An early residual keeps much of what was found already."""
IMAGINED_ROWS = 10
"""So many rows without a residual join each side of a split, which keeps it off single rows."""
SAME_NODE, SAME_INPUT = 0.7, 0.5
"""What is left of a split's score, once the round has taken another one like it."""


def draw_boxes(U: Array, T: Array, weights: Array, width: int, rng: np.random.Generator) -> Boxes:
    """`width` is even. T is centred, and the weights' mean is 1."""
    columns, root = np.ascontiguousarray(U.T, np.float32), np.sqrt(weights, dtype=np.float32)
    edges, taken = _edges(columns), np.zeros(len(columns))
    # Node 0 is the constant, and node k has step k as its last. A node's H is a row here.
    steps, paths = np.zeros((3, 1 + width)), np.zeros((1 + width, DEPTH), int)
    steps[:, 0] = 0, -1e30, 1
    H, gram = np.tile(root, (1 + width, 1)), np.zeros((1 + width, 1 + width))
    gram[0, 0] = weights.sum()
    residuals = T = (root[:, None] * T).astype(np.float32)
    splits = np.clip(width // 2 // LEAST_ROUNDS, 1, MOST_SPLITS)
    starts = range(1, width, 2 * splits)
    for start, ridge in zip(starts, np.geomspace(*RIDGES, len(starts)), strict=True):
        stop = min(start + 2 * splits, 1 + width)
        offered = _random_steps(edges, taken, rng)
        nodes = np.r_[0, rng.permutation(np.flatnonzero(paths[1:start, -1] == 0) + 1)][
            :OFFERED_NODES
        ]
        rows = rng.permutation(len(U))[:SCORED_ROWS]
        R = _leading(residuals[rows], rng)
        scores = _scores(H[nodes][:, rows], _heights(columns[:, rows], offered), R, root[rows])
        rank, best = np.array([_take_best(scores, offered[0]) for _ in range(start, stop, 2)]).T
        parents, above, below = nodes[rank], slice(start, stop, 2), slice(start + 1, stop, 2)
        steps[:, above], steps[:, below] = offered[:, best], offered[:, best] * [[1], [1], [-1]]
        paths[start:stop] = np.c_[start:stop, paths[parents.repeat(2), :-1]]
        H[above] = H[parents] * _heights(columns, offered[:, best])
        H[below] = H[parents] - H[above]
        taken += np.bincount(offered[0, best].astype(int), minlength=len(taken))
        gram[start:stop, :stop] = H[start:stop] @ H[:stop].T
        beta = solve_small(gram[:stop, :stop], ridge, H[:stop] @ T)
        residuals = T - H[:stop].T @ beta.astype(np.float32)
    return Boxes(steps[0].astype(int), steps[1], steps[2], paths[1:].T.copy())


def _edges(columns: Array) -> Array:
    """For each value, in order: halfway to the next larger one, or else to the next smaller."""
    ordered = np.sort(columns, axis=1)
    middles = np.where(np.diff(ordered) > 0, (ordered[:, :-1] + ordered[:, 1:]) / 2, np.nan)
    middles = np.hstack([middles, np.fmax.reduce(middles, axis=1, initial=ordered.min())[:, None]])
    return np.fmin.accumulate(middles[:, ::-1], axis=1)


def _random_steps(edges: Array, taken: Array, rng: np.random.Generator) -> Array:
    """(3, n): input, edge and steepness. Half go to the inputs that have served so far."""
    D, N = edges.shape
    shares = (1 / D + (taken + 1 / D) / (taken.sum() + 1)) / 2
    inputs, rows = rng.choice(D, OFFERED_STEPS, p=shares), rng.integers(N, size=OFFERED_STEPS)
    steepness = np.exp(rng.uniform(*LOG_STEEPNESS, size=OFFERED_STEPS))
    return np.array([inputs, edges[inputs, rows], steepness])


def _heights(columns: Array, steps: Array) -> Array:
    inputs, edges, steepness = steps.astype(np.float32)
    return step((columns[inputs.astype(int)] - edges[:, None]) * steepness[:, None])


def _leading(R: Array, rng: np.random.Generator) -> Array:
    """The residuals of many outputs, in a few random directions that lean to the largest."""
    if R.shape[1] <= SCORED_OUTPUTS:
        return R
    directions = R.T @ (R @ rng.standard_normal((R.shape[1], SCORED_OUTPUTS), np.float32))
    return R @ np.linalg.qr(directions)[0]


def _scores(H: Array, S: Array, R: Array, root: Array) -> Array:
    """(nodes, steps): the squared error that a split takes away. H and R are weighted."""

    def explained(total: Array, weight: Array) -> Array:
        return np.square(total) / (weight + IMAGINED_ROWS)

    weighted = H * root
    whole, above = weighted.sum(axis=1, keepdims=True), weighted @ S.T
    scores = np.zeros_like(above)
    for r in R.T:
        total, part = (H @ r)[:, None], (H * r) @ S.T
        scores += explained(part, above) + explained(total - part, whole - above)
        scores -= explained(total, whole)
    return scores.clip(min=0)


def _take_best(scores: Array, inputs: Array) -> tuple[int, int]:
    node, best = divmod(int(scores.argmax()), scores.shape[1])
    alike = inputs == inputs[best]
    scores[:, alike] *= SAME_INPUT
    scores[node] *= SAME_NODE
    scores[node, alike] = 0
    return node, best
