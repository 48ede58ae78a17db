"""`auto`: choose the penalty's parameters on held-out rows, without another pass over the data."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
from scipy.optimize import minimize_scalar

from elmsign.arrays import Array
from elmsign.elm.goals import CLASSES, Goal
from elmsign.elm.methods import TUNABLES, Method, Parameters
from elmsign.elm.statistics import Statistics
from elmsign.errors import SingularError

DEFAULT_RIDGE = 1e-6
"""As a share of the mean diagonal of HᵀH."""
FIRST_PENALTY = 0.1
"""The walk starts where the penalty's diagonal is this share of the scatter's."""
MOST_DECADES = 16
MOST_ROUNDS = 3
NEAR = 100
"""As a factor between two values of C."""


@dataclass(frozen=True)
class Trial:
    """Values that `auto` tried, and how they did on the held-out rows."""

    values: Mapping[str, float]
    error: float | None
    """The share of wrong answers, where there are classes."""
    squared_error: float

    def flat(self) -> dict[str, float | None]:
        return {**self.values, "error": self.error, "squared_error": self.squared_error}


@dataclass(frozen=True)
class Request:
    """A method, and for each of its parameters a number, "auto", or None for the default."""

    method: Method
    values: Mapping[str, float | str | None]

    @property
    def free(self) -> list[str]:
        # The ridge goes first, since the others hardly matter while it is far too small.
        names = [name for name, value in self.values.items() if value == "auto"]
        return sorted(names, key=lambda name: (name != "ridge", bool(_ladder(name))))

    def given(self, s: Statistics | None = None) -> Parameters:
        fixed = {k: float(v) for k, v in self.values.items() if v not in (None, "auto")}
        if s and self.values.get("ridge", 0) is None:
            fixed["ridge"] = DEFAULT_RIDGE * float(s.H.gram.diagonal().mean())
        return Parameters(**fixed)

    def start(self, variation: float, s: Statistics | None = None) -> Parameters:
        """Where the walk begins, given the mean diagonal of the matrix that is penalized."""
        p, size = self.given(s), FIRST_PENALTY * (variation or 1)
        if "ridge" in self.free:
            p = replace(p, ridge=_decade(size))
        if "C" in self.free:
            unit = 1.0
            if s and not self.method.plain:
                at = [self.method.penalty(s, replace(p, C=C)) for C in (1, 2)]
                unit = 2 * abs(np.atleast_2d(at[0] - at[1]).diagonal()).mean() or 1.0
            p = replace(p, C=_decade(unit / size))
        return p


def _decade(value: float) -> float:
    return float(f"1e{round(math.log10(value))}")


def _ladder(name: str) -> tuple[float, ...]:
    return TUNABLES[name].steps if name in TUNABLES else ()


def _steps(name: str, value: float, direction: int) -> Iterator[float]:
    if ladder := _ladder(name):
        return (step for step in ladder[::direction] if (step - value) * direction > 0)
    return (_decade(value * 10.0 ** (direction * k)) for k in range(1, MOST_DECADES + 1))


def shortfall(Y: Array, T: Array) -> Array:
    """Y − T, but an output beyond its column's highest or lowest target has reached that one.

    With classes, an output past ±1 on the right side is as right as can be.
    """
    low, high = T.min(axis=0, initial=np.inf), T.max(axis=0, initial=-np.inf)
    beyond = np.where(Y > T, high == T, low == T) & (low < high)
    return np.where(beyond, 0, Y - T)


def choose(
    start: Parameters,
    free: Sequence[str],
    outputs: Callable[[Parameters], Array],
    y: Array,
    weights: Array,
    patience: int,
    note: Callable[[Trial], None] = lambda _: None,
    goal: Goal = CLASSES,
    by_errors: bool = True,
) -> tuple[Parameters, Array]:
    """Walk each free parameter while the held-out errors fall; squared error breaks ties.

    A direction is given up after `patience` steps without gain. Returns the best parameters and
    their `outputs`, (n, M), for the held-out rows with this y and these weights. Without
    `by_errors`, the squared `shortfall` alone leads.
    """
    leader: dict[tuple[float, float], Array] = {}

    @cache
    def trial(p: Parameters) -> tuple[float, float]:
        try:
            Y = outputs(p)
        except SingularError:
            return math.inf, math.inf
        error = goal.error(Y, y, weights)
        T = goal.T(y, Y.shape[1])
        squares = weights @ np.square(Y - T if by_errors else shortfall(Y, T)).sum(axis=1)
        # Rounded, so that noise in the last digits does not lead the walk along a plateau.
        loss = float(f"{(by_errors and error) or 0:.9g}"), float(f"{squares:.5g}")
        if free:
            values = {name: getattr(p, name) for name in free}
            note(Trial(values, error, float(squares / weights.sum() / Y.shape[1])))
        if not leader or loss < min(leader):  # with many classes, outputs are too large to keep all
            leader.clear()
            leader[loss] = Y
        return loss

    def walk(best: Parameters, name: str) -> Parameters:
        origin = best
        for direction in (1, -1):
            misses = 0
            for value in _steps(name, getattr(origin, name), direction):
                p = replace(origin, **{name: value})
                if trial(best) > trial(p):
                    best, misses = p, 0
                elif trial(best)[1] < math.inf and (misses := misses + 1) >= patience:
                    break
            if best != origin and patience == 1:
                break
        return best

    best = start
    trial(start)  # first, so that an engine can solve its neighbours with the same factor
    for _ in range(MOST_ROUNDS if len(free) > 1 else 1):
        for name in free:
            best = walk(best, name)
    Y = leader.get(trial(best))
    return best, outputs(best) if Y is None else Y


def lower_C(p: Parameters) -> Parameters:
    return replace(p, C=_decade(p.C / 10))


def near_singular(
    start: Parameters, best: Parameters, outputs: Callable[[Parameters], Array]
) -> bool:
    """Whether rounding may have ended the walk. It raises the error before it ruins the system."""
    if best.C < NEAR * start.C:  # the penalty is still far above any rounding
        return False
    try:
        outputs(replace(best, C=NEAR * best.C))
    except SingularError:
        return True
    return False


def temperature(Y: Array, labels: Array) -> float:
    """The τ for which softmax(Y / τ) fits the held-out labels best.

    The labels are smoothed by one pseudo-error, so that τ stays above 0 when no row is wrong.
    """
    doubt, below = 1 / (len(labels) + 2), Y - Y.max(axis=1, keepdims=True)

    def loss(log_tau: float) -> float:
        logs = below / math.exp(log_tau)
        logs -= np.log(np.exp(logs).sum(axis=1, keepdims=True))
        return float(-(1 - doubt) * logs[np.arange(len(Y)), labels].mean() - doubt * logs.mean())

    return math.exp(minimize_scalar(loss, bounds=(-10, 5), method="bounded").x)
