"""The ELM as a scikit-learn classifier."""

import warnings
from contextlib import suppress
from dataclasses import KW_ONLY, dataclass
from typing import Any, Self, cast

import numpy as np
from scipy import sparse
from scipy.special import softmax
from sklearn.base import ClassifierMixin
from sklearn.utils.class_weight import compute_sample_weight
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets, is_multilabel, unique_labels
from sklearn.utils.validation import column_or_1d

from elmsign.arrays import Array
from elmsign.datasets.classes import Classes
from elmsign.datasets.rows import Schema
from elmsign.elm.methods import class_weights
from elmsign.errors import UsageError
from elmsign.estimator.base import Learner, learns_online, method_of
from elmsign.estimator.regressor import numbers
from elmsign.estimator.rows import Sample, sample_of
from elmsign.fit import Settings
from elmsign.fit.unlabelled import UNLABELLED
from elmsign.progress import listed

UNCALIBRATED = 0.5
"""The temperature where no rows were held out."""
LEAST_PROBABILITY = 1e-4


@dataclass(eq=False, repr=False)
class ELMClassifier(ClassifierMixin, Learner):
    """An extreme learning machine for classes, or for a matrix of 0s and 1s with a label a column.

    X may be sparse, and NaN in it is a gap. After a fit, `parameters_` holds the penalty's values,
    with each "auto" settled, and `model_` is the `elmsign.Model`. A method ignores the parameters
    of the others.

    Parameters
    ----------
    method : str
        "elm", "weighted", "mcvelm", "gelm", "ielm", "ielm-projected", "raf", "kernel", "pruned",
        "semi-supervised", or a name that you added to `elmsign.METHODS`. With "semi-supervised",
        the label −1 marks a row without a label.
    ridge : float, "auto" or None
        Added to the diagonal in "mcvelm" and both IELM forms. None is 10⁻⁶ of its mean.
    weighting : "inverse", "golden" or "none"
        In "weighted" and "semi-supervised" a row counts 1 / its class's size. "golden" gives the
        classes above the mean size 0.618 of that, and "none" gives every row 1.
    neighbours : int
        How many nearest rows each row is joined to in the graph of "semi-supervised".
    laplacian : "plain" or "normalized"
        The second divides by the roots of the rows' degrees, which suits a `graph_power` above 1.
    graph_power : int
        The power of that graph's Laplacian. Higher ones spread the labels further.
    class_weight : dict, "balanced" or None
        A factor for each class's rows. "balanced" gives all classes the same total weight.
    calibrate : bool
        Whether to fit `predict_proba` to held-out rows. With a fixed C that takes one more solve,
        or five below 2,500 rows.
    """

    _: KW_ONLY
    ridge: float | str | None = None
    weighting: str = "inverse"
    neighbours: int = 10
    laplacian: str = "plain"
    graph_power: int = 1
    class_weight: Any = None
    calibrate: bool = True

    _marks = cast(Any, None)
    """Of a multi-label fit, the values for "no" and "yes"."""

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        with suppress(UsageError):  # a wrong method is for `fit` to name
            c = method_of(self)
            classless = not (c.weighted or c.formula.needs_classes)
            tags.classifier_tags.multi_label = classless and self.precision != "int8"
        return tags

    def fit(self, X: Any, y: Any, groups: Any = None, sample_weight: Any = None) -> Self:
        """Fit anew. Rows that share a value in `groups` stay together when "auto" holds out."""
        return self._add(X, y, sample_weight, groups, None, None)

    @available_if(learns_online)
    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Add rows, which may bring new classes.

        The first rows fix the hidden layer, the scaling and every "auto".
        """
        if self.class_weight == "balanced":
            raise UsageError('New rows would change "balanced". Give class_weight a dict.')
        return self._add(X, y, sample_weight, None, classes, hasattr(self, "model_"))

    def decision_function(self, X: Any) -> Array:
        """The raw outputs, (n, classes). For two classes, (n,): positive means the second."""
        Y = self._scores(X)
        return (Y[:, 1] - Y[:, 0]) / 2 if Y.shape[1] == 2 and self._marks is None else Y

    def predict(self, X: Any) -> Array:
        """The class with the largest output, or 0s and 1s for several labels a row."""
        Y = self._scores(X)
        return self.classes_[Y.argmax(axis=1)] if self._marks is None else self._marks[1 * (Y > 0)]

    def predict_proba(self, X: Any) -> Array:
        """(n, classes). With several labels a row, each column stands alone."""
        Y = self._scores(X)
        if self._marks is not None:  # Least squares on ±1 estimates 2p − 1.
            return np.clip((Y + 1) / 2, LEAST_PROBABILITY, 1 - LEAST_PROBABILITY)
        return softmax(Y / (self.model_.temperature or UNCALIBRATED), axis=1)

    def _scores(self, X: Any) -> Array:
        return self._outputs(X)[:, np.argsort(self._met)]

    def _add(self, X: Any, y: Any, weights: Any, groups: Any, classes: Any, more: Any) -> Self:
        X, y = self._checked(X, y, multi_output=True, reset=not more)
        several = is_multilabel(y := y.toarray() if sparse.issparse(y) else y)
        columns = len(self._met) if more and self._marks is not None else 0
        if more and columns != (y.shape[1] if several else 0):
            raise UsageError("y must have as many columns as it had for the earlier rows.")
        sample = sample_of(X, y if several else column_or_1d(y, warn=True), weights, groups)
        if several:
            marks = np.array([min(y.min(), 0), max(y.max(), 1)], y.dtype)
            met = self._learn_labels(sample, more)
        else:
            met, marks = self._learn_classes(sample, classes, more), None
        # The model's outputs are in the order in which the classes were met.
        self._met: Array = met
        self.classes_, self._marks = np.sort(met), marks
        return self

    def _learn_labels(self, sample: Sample, more: bool | None) -> Array:
        """Several a row: each is a number to learn, +1 or −1."""
        if not more and ((sample.y > 0).sum(axis=1) == 1).all():
            warnings.warn(
                "Each row of y has exactly one label, yet a matrix is fitted as several labels a "
                "row, so a prediction may have none or two. For one-hot classes, pass "
                "y.argmax(axis=1).",
                stacklevel=4,
            )
        if self.class_weight is not None:
            sample = sample.weighed(compute_sample_weight(self.class_weight, sample.y))
        count = sample.y.shape[1]
        self._learn(numbers(count), sample._replace(y=2.0 * (sample.y > 0) - 1), more, False)
        return np.arange(count)

    def _learn_classes(self, sample: Sample, classes: Any, more: bool | None) -> Array:
        known = self._labelled(sample.y)
        check_classification_targets(y := sample.y[known])
        met = unique_labels(y) if classes is None else unique_labels(y, classes)
        if more:
            met = np.concatenate(
                [self._met, np.setdiff1d(unique_labels(self._met, met), self._met)]
            )
        elif more is None and len(met := np.unique(y)) < 2:
            raise UsageError("y has one class only. A classifier needs two or more.")
        order, labels = np.argsort(met), np.full(len(known), UNLABELLED)
        labels[known] = order[np.searchsorted(met[order], y)]
        schema = Schema("table", Classes(tuple(range(len(met))), tuple(map(str, met))))
        numbered = sample._replace(y=labels)
        if self.class_weight is not None:
            self._check_class_weight(met.tolist(), more is None)
            numbered = numbered.weighed(self._factors(sample, known))
        self._learn(schema, numbered, more, self.calibrate)
        return met

    def _labelled(self, y: Array) -> Array:
        """−1 is a class like any other where it would leave just one, as with the labels ±1."""
        known = np.asarray((y != UNLABELLED) & (y != str(UNLABELLED)))
        hides = self._settings().unlabelled and len(np.unique(y[known])) > 1
        return known if hides else np.ones(len(y), bool)

    def _check_class_weight(self, met: list[Any], no_more_classes: bool) -> None:
        """As in scikit-learn, a spare key is a slip only while some class has no weight."""
        if self.class_weight == "balanced":
            return
        if not isinstance(self.class_weight, dict):
            raise UsageError('class_weight must be a dict, "balanced" or None.')
        spare = [key for key in self.class_weight if key not in met]
        if spare and any(label not in self.class_weight for label in met):
            text = f"class_weight has {spare[0]!r}, but the classes are {listed(map(repr, met))}."
            if no_more_classes:
                raise UsageError(f"{text} Spell it as y does.")
            warnings.warn(f"{text} If it is still to come, list it in `classes`.", stacklevel=5)

    def _factors(self, sample: Sample, known: Array) -> Array:
        c, factors = super()._settings(), np.ones(len(known))
        labels, places = np.unique(sample.y[known], return_inverse=True)
        totals = np.bincount(places, None if sample.weights is None else sample.weights[known])
        if self.class_weight == "balanced":
            given = totals.mean() / totals
        else:
            given = np.array([self.class_weight.get(label, 1) for label in labels.tolist()])
        own = class_weights(totals, c.weighting if c.weighted else "none")
        factors[known] = (given * own)[places]
        return factors

    def _settings(self, **fixed: Any) -> Settings:
        """A method's own weighting would undo `class_weight`, so `_factors` has both."""
        c = super()._settings(**fixed)
        return c.changed(weighting="none") if c.weighted and self.class_weight is not None else c
