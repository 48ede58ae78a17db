"""What the estimators share: their parameters, and the way from those to a fit.

They are dataclasses, so each parameter is declared once. Its default is a class attribute, which
also stands in where an estimator was pickled before the parameter existed.
"""

import inspect
from dataclasses import KW_ONLY, dataclass, field, make_dataclass, replace
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from elmsign.arrays import Array, Arrays
from elmsign.datasets.rows import Rows, Schema, rows_of
from elmsign.elm.methods import TUNABLES
from elmsign.elm.statistics import Statistics
from elmsign.engines.choice import Engine
from elmsign.errors import UsageError
from elmsign.estimator.rows import Dense, Sample
from elmsign.fit import Earlier, Settings, fit, rules
from elmsign.fit.feed import Feed
from elmsign.fit.plan import plan_fit
from elmsign.machine import using_threads
from elmsign.model import Model


@dataclass(eq=False, repr=False)
class Base(BaseEstimator):
    """
    hidden : int or "input"
        The number of hidden nodes. "input" means as many as the layer has inputs.
    activation : str
        "sigmoid", "sine", "hardlim", "tanh", "relu", "linear", "raf", "gaussian", "mixed", or a
        name that you added to `elmsign.ACTIVATIONS`. The classifier and the regressor also take
        "auto", their default: nodes of several kinds, weighed on held-out rows.
    draw : str or None
        How W and b are drawn: "uniform", "anchored", or a name that you added to `elmsign.DRAWS`.
    weight_scale : float
        The random weights lie between minus and plus this. It also narrows Gaussian nodes.
    scale : str
        "range" and "standard" centre each column, and divide it by its range or its deviation.
        "length" is "standard", shrunk so that a row is about 2 long. "contrast" is for pixels:
        it takes square roots, and standardizes each row. Or "center", or "none".
    layers : sequence of int
        The widths of ELM autoencoders below the hidden layer.
    layer_ridge : float
        Their penalty. A larger one leaves less of the inputs' weak directions.
    threads : int or None
        None uses as many as BLAS may.
    random_state : int, RandomState or None
        Draws the layers and the held-out rows. An int equals the config's `seed`.
    """

    hidden: int | str = 2000
    _: KW_ONLY
    activation: str = "sigmoid"
    draw: str | None = None
    weight_scale: float = 1.0
    scale: str = "range"
    layers: tuple[int, ...] = ()
    layer_ridge: float = 0.5
    threads: int | None = None
    random_state: Any = 0

    _parameter_docs: ClassVar[str] = inspect.cleandoc(__doc__ or "")

    def __init_subclass__(cls, **options: Any) -> None:
        """A docstring ends with the class's own parameters. The inherited ones are put in too."""
        super().__init_subclass__(**options)
        words, heading, own = inspect.cleandoc(cls.__doc__ or "").partition(_HEADING)
        if heading:
            cls._parameter_docs += f"\n{own}"
            cls.__doc__ = words + heading + cls._parameter_docs

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.allow_nan = True
        return tags

    def _settings(self, **fixed: Any) -> Settings:
        values = {k: v for k, v in self.get_params(False).items() if k in Settings.model_fields}
        if not isinstance(seed := self.random_state, int | np.integer):
            seed = check_random_state(seed).randint(2**31 - 1)
        settings = Settings.typed({**values, **fixed, "seed": seed}, type(self).__name__)
        # As in a sweep, so that a grid search can cross methods with each other's parameters.
        return rules.without_foreign_keys(settings)

    def _checked(self, X: Any, *y: Any, gaps: bool = True, **options: Any) -> Any:
        finite, floats = "allow-nan" if gaps else True, [np.float64, np.float32]
        return validate_data(
            self, X, *y, accept_sparse="csr", dtype=floats, ensure_all_finite=finite, **options
        )


_HEADING = "Parameters\n----------\n"


if TYPE_CHECKING:
    _Tuned = Base
else:
    _WORDS = [f'{name} : float or "auto"\n    {t.meaning}' for name, t in TUNABLES.items()]
    _Tuned = make_dataclass(
        "_Tuned",
        [(name, float | str, field(default=t.default)) for name, t in TUNABLES.items()],
        bases=(Base,),
        namespace={"__doc__": f"The penalties' parameters.\n\n{_HEADING}" + "\n".join(_WORDS)},
        eq=False,
        repr=False,
        kw_only=True,
    )


def method_of(estimator: "Learner") -> Settings:
    """Its method and solver alone, whatever its other parameters are."""
    keys = {"method": estimator.method, "solver": estimator.solver}
    return Settings.typed(keys, type(estimator).__name__)


def learns_online(estimator: "Learner") -> bool:
    c = method_of(estimator)
    return not (c.formula.needs_all_rows or c.dual_only)


@dataclass(eq=False, repr=False)
class Learner(_Tuned):
    """What the classifier and the regressor share.

    Parameters
    ----------
    C : float or "auto"
        Larger means less penalty, and `inf` none. "auto" chooses it on held-out rows.
    validation : "holdout" or "loo"
        How "auto" chooses: on a fifth of the rows, or by leaving out each row or group.
    gamma : float or None
        The γ of `method="kernel"`. None is 1 / (columns · the variance of the scaled values).
    forget : float
        The share of the earlier rows' weight that each `partial_fit` drops.
    precision : "float64", "float32", "int8" or "auto"
        Of the sums. "int8" is the fastest, for classes without weights; "auto" takes it if it can.
    solver : "auto", "primal" or "dual"
        "auto" takes the dual where it applies and there are fewer rows than nodes.
    device : "cpu", "cuda" or "torch-cpu"
        The last two need PyTorch.
    """

    _: KW_ONLY
    activation: str = "auto"
    C: float | str = "auto"
    method: str = "elm"
    validation: str = "holdout"
    gamma: float | None = None
    forget: float = 0.0
    precision: str = "float64"
    solver: str = "auto"
    device: str = "cpu"

    def _learn(self, schema: Schema, sample: Sample, more: bool | None, calibrate: bool) -> None:
        """`more` is None for `fit`, and else whether `partial_fit` has earlier rows."""
        settings, earlier = self._settings(), None
        if more is None and settings.precision not in ("int8", "auto"):
            sample = sample.merged()
        if more is not None:
            settings = settings.changed(keep_statistics=True)
        if more:
            chosen = {k: v for k, v in self.parameters_.items() if getattr(settings, k) == "auto"}
            settings, earlier = settings.changed(**chosen), self._earlier()
        X, y, weights, groups = sample
        rows = _rows(schema, X, y, weights, groups)
        plan = plan_fit(rows, settings, calibrate=calibrate, earlier=earlier)
        plan.check_machine()
        keeps = learns_online(self) and plan.engine.precision != "int8"
        if keeps and not plan.dual:
            settings = settings.changed(keep_statistics=True)
        fitted = fit(rows, settings, earlier=earlier, calibrate=calibrate)
        self.model_ = fitted.model
        self.parameters_: dict[str, float] = fitted.parameters[0]
        if fitted.importance:
            by_place = sorted(fitted.importance.items(), key=lambda pair: int(pair[0]))
            self.feature_importances_ = np.array([share for _, share in by_place])
        elif not more and hasattr(self, "feature_importances_"):
            del self.feature_importances_
        self._state: Arrays | None = fitted.state
        # The dual solver forms no statistics. Its few rows stand in, until partial_fit needs them.
        engine = replace(plan.engine, precision=fitted.model.members[0].encoder.dtype)
        self._unsummed = (engine, X.copy(), y.copy(), weights) if keeps and plan.dual else None

    def _earlier(self) -> Earlier:
        if self._unsummed:
            self._state = _statistics(self.model_, *self._unsummed)
        if self._state is None:
            raise UsageError("An int8 fit keeps no statistics. Begin with partial_fit.")
        return Earlier(self.model_, self._state)

    def _outputs(self, X: Any) -> Array:
        check_is_fitted(self, "model_")
        X = self._checked(X, reset=False, gaps=bool(self.model_.members[0].encoder.gaussian))
        with using_threads(self.threads):
            return self.model_.outputs(Dense(X).__getitem__, X.shape[0])


def _rows(schema: Schema, X: Any, y: Array, weights: Any, groups: Any = None) -> Rows:
    return replace(rows_of(schema, Dense(X), y, groups), weights=weights)


def _statistics(model: Model, engine: Engine, X: Any, y: Array, weights: Any = None) -> Arrays:
    (m,), schema = model.members, model.schema
    feed = replace(Feed.plain(_rows(schema, X, y, weights), m.encoder), weights=weights)
    statistics = Statistics(m.layer, schema.outputs, engine, False, feed.goal.in_shares)
    statistics.add(*feed.chunk(np.arange(len(y))))
    return statistics.state()
