"""The ELM as a scikit-learn classifier, over the same code as the command line."""

from typing import Any, Self

import numpy as np

from elmsign.arrays import Array, Arrays
from elmsign.datasets.classes import Classes
from elmsign.datasets.rows import Schema, rows_of
from elmsign.elm.statistics import Statistics
from elmsign.engines.choice import Engine
from elmsign.errors import UsageError
from elmsign.fit import Earlier, Settings, fit, rules
from elmsign.fit.plan import plan_fit
from elmsign.machine import using_threads
from elmsign.model.member import Member

try:
    from sklearn.base import BaseEstimator, ClassifierMixin
    from sklearn.utils import check_random_state
    from sklearn.utils.metaestimators import available_if
    from sklearn.utils.multiclass import check_classification_targets, unique_labels
    from sklearn.utils.validation import check_consistent_length, check_is_fitted, validate_data
except ImportError as error:
    raise ImportError(
        "ELMClassifier needs scikit-learn 1.6 or later. Install elmsign with its sklearn extra: "
        'pip install ".[sklearn]" in a clone.'
    ) from error

_FLOATS = [np.float64, np.float32]


def _learns_online(estimator: "ELMClassifier") -> bool:
    return estimator.method not in ("weighted", "kernel") and estimator.solver != "dual"


class ELMClassifier(ClassifierMixin, BaseEstimator):
    """An extreme learning machine. The parameters are the config keys of the same names.

    `random_state` is the config's `seed`. `precision` is float64 here, as in scikit-learn. After a
    fit, `parameters_` holds the penalty's values, with each "auto" settled.
    """

    _state: Arrays | None
    _unsummed: tuple[Engine, Array, Array] | None
    _met: Array
    """The classes in the order of the model's outputs, which is that of their arrival."""

    def __init__(
        self,
        hidden: int | str = 2000,
        *,
        activation: str = "sigmoid",
        C: float | str = "auto",
        method: str = "elm",
        weight_scale: float = 1.0,
        scale: str = "range",
        eta: float | str = 0.5,
        graph_weight: float | str = 1.0,
        ridge: float | str | None = None,
        gamma: float | None = None,
        weighting: str = "inverse",
        forget: float = 0.0,
        precision: str = "float64",
        solver: str = "auto",
        threads: int | None = None,
        device: str = "cpu",
        random_state: Any = 0,
    ) -> None:
        self.hidden = hidden
        self.activation = activation
        self.C = C
        self.method = method
        self.weight_scale = weight_scale
        self.scale = scale
        self.eta = eta
        self.graph_weight = graph_weight
        self.ridge = ridge
        self.gamma = gamma
        self.weighting = weighting
        self.forget = forget
        self.precision = precision
        self.solver = solver
        self.threads = threads
        self.device = device
        self.random_state = random_state

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Fit anew. Rows that share a value in `groups` stay together when "auto" holds out."""
        X, y = validate_data(self, X, y, dtype=_FLOATS)
        check_classification_targets(y)
        check_consistent_length(X, groups)
        if len(classes := np.unique(y)) < 2:
            raise UsageError("y has one class only. A classifier needs two or more.")
        return self._learn(self._settings(), X, y, classes, groups)

    @available_if(_learns_online)
    def partial_fit(self, X: Any, y: Any, classes: Any = None) -> Self:
        """Add rows, which may bring new classes.

        The first rows fix the hidden layer, the scaling and every "auto".
        """
        first = not hasattr(self, "model_")
        X, y = validate_data(self, X, y, dtype=_FLOATS, reset=first)
        check_classification_targets(y)
        given = unique_labels(y) if classes is None else unique_labels(y, classes)
        settings = self._settings().changed(keep_statistics=True)
        if first:
            return self._learn(settings, X, y, given)
        if self._unsummed:
            self._state = _statistics(self.model_.members[0], *self._unsummed)
        if self._state is None:
            raise UsageError("An int8 fit keeps no statistics. Use another precision.")
        known = np.concatenate(
            [self._met, np.setdiff1d(unique_labels(self._met, given), self._met)]
        )
        chosen = {k: v for k, v in self.parameters_.items() if getattr(settings, k) == "auto"}
        earlier = Earlier(self.model_, self._state)
        return self._learn(settings.changed(**chosen), X, y, known, earlier=earlier)

    def decision_function(self, X: Any) -> Array:
        """The raw outputs, (n, classes). For two classes, (n,): positive means the second."""
        Y = self._outputs(X)
        return (Y[:, 1] - Y[:, 0]) / 2 if Y.shape[1] == 2 else Y

    def predict(self, X: Any) -> Array:
        best = self._outputs(X).argmax(axis=1)
        return self.classes_[best]

    def _outputs(self, X: Any) -> Array:
        check_is_fitted(self, "model_")
        X = validate_data(self, X, dtype=_FLOATS, reset=False)
        with using_threads(self.threads):
            return self.model_.outputs(X.__getitem__, len(X))[:, np.argsort(self._met)]

    def _settings(self) -> Settings:
        values = self.get_params()
        seed = values.pop("random_state")
        if not isinstance(seed, int | np.integer):
            seed = check_random_state(seed).randint(2**31 - 1)
        # As in a sweep, so that a grid search can cross methods with each other's parameters.
        return rules.without_foreign_keys(
            Settings.typed({**values, "seed": seed}, type(self).__name__)
        )

    def _learn(
        self,
        settings: Settings,
        X: Array,
        y: Array,
        classes: Array,
        groups: Any = None,
        earlier: Earlier | None = None,
    ) -> Self:
        order = np.argsort(classes)
        labels = order[np.searchsorted(classes[order], y)]
        groups = None if groups is None else np.unique(groups, return_inverse=True)[1]
        schema = Schema("table", Classes(tuple(range(len(classes))), tuple(map(str, classes))))
        rows = rows_of(schema, X, labels, groups)
        plan = plan_fit(rows, settings)
        plan.check_machine()
        keeps = _learns_online(self) and plan.engine.precision != "int8"
        if keeps and not plan.dual:
            settings = settings.changed(keep_statistics=True)
        fitted = fit(rows, settings, earlier=earlier)
        self.model_, self.parameters_ = fitted.model, fitted.parameters[0]
        self.classes_, self._met, self._state = classes[order], classes, fitted.state
        # The dual solver forms no statistics. Its few rows stand in, until partial_fit needs them.
        self._unsummed = (plan.engine, X.copy(), labels) if keeps and plan.dual else None
        return self


def _statistics(member: Member, engine: Engine, X: Array, labels: Array) -> Arrays:
    statistics = Statistics(member.layer, len(member.readout.bias), engine, False)
    statistics.add(member.encoder(X), labels)
    return statistics.state()
