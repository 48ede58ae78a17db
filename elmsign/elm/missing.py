"""Missing inputs, which are NaN: one Gaussian over the columns predicts each gap from its row."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from elmsign.arrays import Array

MOST_COLUMNS = 256
"""Wider tables get the column's mean, since each row with k gaps costs a k×k inverse."""
PRIOR_ROWS = 0.25
"""For each column, this many rows without correlation join the real ones, as a ridge would."""
MOST_ROUNDS = 100
TOLERANCE = 1e-3
VALUES_AT_ONCE = 2**20


@dataclass(frozen=True)
class Gaussian:
    mean: Array
    deviation: Array
    precision: Array | None = None
    """The inverse covariance of (x − mean) / deviation. None stands for independent columns."""

    def fill(self, X: Array) -> tuple[Array, Array]:
        """X with each gap's conditional mean, and each value's conditional variance."""
        gaps = np.isnan(X)
        Z, variance = np.where(gaps, 0, (X - self.mean) / self.deviation), gaps.astype(float)
        if self.precision is not None:
            for rows, columns, means, covariances in _conditionals(Z, gaps, self.precision):
                Z[rows, columns] = means
                variance[rows, columns] = covariances.diagonal(0, 1, 2)
        return np.where(gaps, self.mean + Z * self.deviation, X), variance * self.deviation**2


def _conditionals(Z: Array, gaps: Array, precision: Array) -> Iterator[tuple[Array, ...]]:
    """For batches of rows with equally many gaps: where those are, their means and covariances.

    Z is centred, and 0 in the gaps.
    """
    if not gaps.any():
        return
    pull, counts = Z @ precision, gaps.sum(axis=1)
    for k in np.unique(counts[counts > 0]):
        alike = np.flatnonzero(counts == k)
        for rows in np.array_split(alike, 1 + len(alike) * k * k // VALUES_AT_ONCE):
            columns = gaps[rows].nonzero()[1].reshape(-1, k)
            covariances = np.linalg.inv(precision[columns[:, :, None], columns[:, None]])
            means = -np.einsum("nij,nj->ni", covariances, pull[rows[:, None], columns])
            yield rows[:, None], columns, means, covariances


def fit_gaussian(X: Array) -> Gaussian:
    """By expectation maximization. A column without any value counts as 0."""
    X = np.array(X, float, order="F")  # in which a narrow table's columns add up fast
    X[:, np.isnan(X).all(axis=0)] = 0
    gaps, (N, D) = np.isnan(X), X.shape
    centre, deviation = X.mean(0, where=~gaps), X.std(0, where=~gaps)
    # A constant column must stay constant, and the rounding of its mean is no deviation.
    constant = np.fmin.reduce(X) == (highest := np.fmax.reduce(X))
    centre, deviation = np.where(constant, highest, centre), np.where(constant, 1, deviation)
    if D > MOST_COLUMNS:
        return Gaussian(centre, deviation)
    known, prior = (X - centre) / deviation, PRIOR_ROWS * D
    mean, covariance = np.zeros(D), np.eye(D)
    for _ in range(MOST_ROUNDS if gaps.any() else 1):
        Z, doubt = np.where(gaps, 0, known - mean), np.zeros(D * D)
        for rows, columns, means, covariances in _conditionals(Z, gaps, np.linalg.inv(covariance)):
            Z[rows, columns] = means
            places = D * columns[:, :, None] + columns[:, None]
            doubt += np.bincount(places.ravel(), covariances.ravel(), D * D)
        mean += (shift := Z.mean(axis=0))
        Z -= shift
        scatter = Z.T @ Z + doubt.reshape(D, D) + prior * np.eye(D)
        before, covariance = covariance, scatter / (N + prior)
        if abs(covariance - before).max() < TOLERANCE:
            break
    return Gaussian(centre + mean * deviation, deviation, np.linalg.inv(covariance))
