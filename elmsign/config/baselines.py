"""A sweep's rivals: scikit-learn's methods by name, and a user's own estimators."""

import re
from dataclasses import dataclass, field
from importlib import import_module
from os import PathLike
from typing import Any

from elmsign.elm.methods import METHODS
from elmsign.errors import UsageError

BASELINES = {
    "linear": {
        "classification": "linear_model.LogisticRegression",
        "regression": "linear_model.RidgeCV",
    },
    "lda": {"classification": "discriminant_analysis.LinearDiscriminantAnalysis"},
    "knn": {
        "classification": "neighbors.KNeighborsClassifier",
        "regression": "neighbors.KNeighborsRegressor",
    },
    "svm": {"classification": "svm.SVC", "regression": "svm.SVR"},
    "forest": {
        "classification": "ensemble.RandomForestClassifier",
        "regression": "ensemble.RandomForestRegressor",
    },
    "boosting": {
        "classification": "ensemble.HistGradientBoostingClassifier",
        "regression": "ensemble.HistGradientBoostingRegressor",
    },
}
"""For each task that a baseline can learn, its class in scikit-learn."""


@dataclass(frozen=True)
class Rival:
    name: str
    estimator: Any = field(default=None, hash=False)
    """A user's own, which is copied for each fit. None for one of `BASELINES`."""

    def __str__(self) -> str:
        return self.name

    def unfitted(self, task: str) -> Any:
        try:
            from sklearn.base import clone
        except ImportError:
            raise UsageError(
                f"`method: {self.name}` takes scikit-learn, which is not installed. "
                'Add the extra: pip install ".[sklearn]" in a clone.'
            ) from None
        if self.estimator is not None:
            return clone(self.estimator, safe=False)
        if task not in BASELINES[self.name]:
            able = ", ".join(name for name, tasks in BASELINES.items() if task in tasks)
            raise UsageError(f"`method: {self.name}` cannot learn a {task}. These can: {able}.")
        module, name = BASELINES[self.name][task].split(".")
        return getattr(import_module(f"sklearn.{module}"), name)()


def is_named(value: Any) -> bool:
    """Whether it is a pair such as ("my forest", estimator) or ("wine", frame)."""
    is_pair = isinstance(value, tuple) and len(value) == 2 and isinstance(value[0], str)
    return is_pair and not isinstance(value[1], str | int | float | PathLike | None)


def as_method(value: Any) -> Any:
    """A `Rival`, where the value of `method` stands for one, and else the value itself."""
    if isinstance(value, str):
        word = value.strip().lower()
        is_users = word in map(str.lower, METHODS)
        return Rival(word) if word in BASELINES and not is_users else value
    name, estimator = value if is_named(value) else (None, value)
    if not hasattr(estimator, "fit"):
        return value
    if isinstance(estimator, type) or not hasattr(estimator, "predict"):
        raise UsageError(
            f"`method` is {estimator}. Give an object with fit and predict, such as SVC(C=10)."
        )
    shown = repr(estimator) if hasattr(estimator, "get_params") else type(estimator).__name__
    # An address in memory would give the same sweep another name each time.
    shown = re.sub(r" at 0x\w+|\(\)$", "", " ".join(shown.split()))
    return Rival(str(name or shown), estimator)
