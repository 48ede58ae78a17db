"""Small fits of one block of nodes, which tell how well it does and which inputs it leans on."""

from dataclasses import dataclass

import numpy as np

from elmsign.arrays import Array
from elmsign.elm.blend import Block, Boxes, Cones, Sigmoids, Warp, in_batches
from elmsign.elm.solvers import solve_small
from elmsign.engines.cholesky import square

SKEWED = 1
MOST_INPUTS = 1000
"""Of U. Past that, the columns that vary in the fewest rows are left to the textbook's nodes."""
MOST_TURNED = 300
"""With more inputs, a metric only stretches them: a full one would cost too much."""


@dataclass(frozen=True)
class Examples:
    """Rows in random order. Their weights' mean is about 1."""

    X: Array
    U: Array
    T: Array
    weights: Array

    def __len__(self) -> int:
        return len(self.X)

    def take(self, which: Array | slice) -> "Examples":
        return Examples(self.X[which], self.U[which], self.T[which], self.weights[which])

    def H(self, block: Block) -> Array:
        return in_batches(lambda rows: block(self.X[rows], self.U[rows]), len(self))

    def mean(self, Z: Array) -> Array:
        return self.weights @ Z / self.weights.sum()


def fit_warp(X: Array) -> Warp:
    ordered, rows = np.sort(X.T), len(X)
    standard = (X - X.mean(axis=0)) / np.where(
        ordered[:, 0] < ordered[:, -1], X.std(axis=0), np.inf
    )
    # An order by the values, so that neither the columns' names nor their places shape the model.
    marks = np.random.default_rng(0).normal(size=rows) @ standard
    order = np.lexsort((marks.round(6), (ordered[:, rows // 2] == X).sum(axis=0)))
    leading = order[:MOST_INPUTS]
    skews = np.einsum("ij,ij,ij->j", standard, standard, standard) / rows
    knee, reach = np.array([_bend(ordered[k], skews[k]) for k in leading]).T
    U = Warp(order, knee, reach, np.zeros(1), np.ones(1))(X)
    # By its deviation, a rare category would lie far from all other rows.
    two_values = np.count_nonzero(np.diff(ordered[leading]), axis=1) < 2
    deviation = np.where(two_values, np.ptp(U, axis=0) / 2, U.std(axis=0))
    return Warp(order, knee, reach, U.mean(axis=0), np.where(deviation > 0, deviation, 1))


def _bend(x: Array, skew: float) -> tuple[float, float]:
    """From sorted values. If they lean to one side, the knee is at the other end."""
    margin = len(x) // 100
    knee = x[margin if skew > SKEWED else -1 - margin if skew < -SKEWED else len(x) // 2]
    away = np.sort(abs(x[x != knee] - knee)) if x[0] < x[-1] else np.ones(1)
    return knee, away[len(away) // 4] if abs(skew) > SKEWED else 3 * away[len(away) // 2]


class Probe:
    """Ridge regression with a free bias on a block's nodes, from whichever side is smaller."""

    def __init__(self, block: Block, fitted: Examples, held: Examples) -> None:
        H, root = fitted.H(block), np.sqrt(fitted.weights)[:, None]
        mean, self.bias = fitted.mean(H), fitted.mean(fitted.T)
        H -= mean
        H *= root
        self.held, T = held.H(block) - mean, root * (fitted.T - self.bias)
        self.dual = H.T if len(H) < H.shape[1] else None
        self.gram, self.right = (square(H), H.T @ T) if self.dual is None else (H @ H.T, T)
        self.variance = float(self.gram.trace()) / len(H)

    def beta(self, ridge: float) -> Array:
        solved = solve_small(self.gram, ridge, self.right)
        return solved if self.dual is None else self.dual @ solved

    def outputs(self, ridge: float) -> Array:
        return self.held @ self.beta(ridge) + self.bias


@dataclass(frozen=True)
class Slopes:
    """What is kept of the rows of slopes J."""

    shares: Array
    """Of their squares, for each input."""
    products: Array | None
    """JᵀJ."""

    @classmethod
    def of(cls, J: Array) -> "Slopes":
        if not (squares := np.square(J).sum(axis=0)).any():
            return cls(np.full(len(squares), 1 / len(squares)), None)
        return cls(squares / squares.sum(), J.T @ J if len(squares) <= MOST_TURNED else None)

    def stretching(self, power: float) -> Array:
        return self.shares**power

    def turning(self, power: float) -> Array:
        """A power of JᵀJ: the metric of a recursive feature machine."""
        if self.products is None:
            return self.stretching(power)
        values, vectors = np.linalg.eigh(self.products)
        return vectors * (values / values[-1]).clip(min=0) ** power


def slopes_of(
    block: Block, beta: Array, e: Examples, warp: Warp, rng: np.random.Generator
) -> Array:
    """(n, D): how the outputs change with each input of U, for a random mix of them in each row."""
    pull = rng.choice([-1.0, 1.0], (len(e), beta.shape[1])) @ beta.T
    match block:
        case Sigmoids():
            H = block(e.X, e.U)
            return (((pull * H * (1 - H)) @ block.W.T) * e.X.std(axis=0))[:, warp.order]
        case Cones():
            distances = block.distances(A := block.placed(e.U))
            pull *= block.power * distances ** (block.power - 2) * np.exp(-(distances**block.power))
            J = pull @ block.centres - pull.sum(axis=1, keepdims=True) * A
            return J @ block.metric.T if block.metric.ndim == 2 else J * block.metric
        case Boxes():
            # A steep step has a slope in few rows, so this takes the change to its mean height.
            S, J = block.steps(e.U), np.zeros_like(e.U)
            factors, away = [S[:, path] for path in block.paths], S - S.mean(axis=0)
            for k, path in enumerate(block.paths):
                change = pull * away[:, path] * np.prod(factors[:k] + factors[k + 1 :], axis=0)
                J += change @ (block.inputs[path][:, None] == np.arange(J.shape[1]))
            return J
