"""Means with intervals, and tests of the differences between methods."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean, stdev

import numpy as np
from scipy.special import chdtrc, stdtr, stdtrit

from elmsign.arrays import Array


@dataclass(frozen=True)
class Estimate:
    """The mean of n values, their sample sd, and the mean's 95% t interval."""

    n: int
    mean: float | None = None
    sd: float | None = None
    low: float | None = None
    high: float | None = None
    p: float | None = None
    """Two-sided, for a true mean of 0. Values that do not vary allow no test."""


def estimate(
    values: Sequence[float], least: float = -math.inf, most: float = math.inf, overlap: float = 0
) -> Estimate:
    """The interval ends where the possible values do.

    Fits on splits of one data set share training rows, so their figures are not independent.
    Nadeau and Bengio (2003) correct the variance by `overlap`: the test rows a training row.
    """
    if (n := len(values)) < 2:
        return Estimate(n, values[0] if values else None)
    mean, sd = fmean(values), stdev(values)
    error = sd * math.sqrt(1 / n + overlap)
    half = float(stdtrit(n - 1, 0.975)) * error
    varies = sd > 1e-9 * abs(mean)
    p = 2 * float(stdtr(n - 1, -abs(mean) / error)) if varies else None
    return Estimate(n, mean, sd, max(least, mean - half), min(most, mean + half), p)


def holm(ps: Sequence[float | None]) -> list[float | None]:
    """The p-values of a family of tests, corrected for their number."""
    adjusted, highest = list(ps), 0.0
    tested = sorted((p, k) for k, p in enumerate(ps) if p is not None)
    for smaller, (p, k) in enumerate(tested):
        adjusted[k] = highest = min(1.0, max(highest, (len(tested) - smaller) * p))
    return adjusted


def ranks(losses: Array) -> Array:
    """Within each row, from 1 for the lowest. Ties share the mean of their ranks."""
    rounded = losses.astype(np.float32)  # so that the order of a sum breaks no tie
    own, others = rounded[:, :, None], rounded[:, None, :]
    return (others < own).sum(axis=2) + ((others == own).sum(axis=2) + 1) / 2


def friedman(R: Array) -> tuple[float, float]:
    """χ² and p for the ranks of k methods on N data sets (Demšar, 2006), corrected for ties."""
    k = R.shape[1]
    centred = R - (k + 1) / 2
    spread = (centred**2).sum()
    chi2 = float((k - 1) * (centred.sum(axis=0) ** 2).sum() / spread) if spread else 0.0
    return chi2, float(chdtrc(k - 1, chi2))
