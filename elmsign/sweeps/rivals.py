"""Fit a scikit-learn estimator on the rows and inputs that an ELM would get."""

import time
from dataclasses import replace
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from elmsign import machine
from elmsign.arrays import Array
from elmsign.config.baselines import Rival
from elmsign.config.schema import Config
from elmsign.datasets.rows import Rows
from elmsign.errors import UsageError
from elmsign.fit.encoding import fit_encoder
from elmsign.fit.feed import Feed, chunks_of
from elmsign.fit.fitting import regress
from elmsign.fit.plan import Plan, plan_fit
from elmsign.fit.unlabelled import usable
from elmsign.task import RowTask

WORK_A_VALUE = 20_000
"""About what a forest spends on one input of one row, in an ELM's multiplications."""
COPIES = 3
"""Of the inputs, which a rival holds all at once."""


def plan_inputs(rival: Rival, config: Config, rows: Rows) -> Plan:
    """The plan of an ELM with one node, for all that lies below its layer."""
    from_table = rows.schema.kind == "table"
    estimator = rival.unfitted(config.task)
    if rows.weights is not None and rival.estimator is not None and not _takes_weights(estimator):
        raise UsageError(f"{rival} takes no `sample_weight`. Remove it, or `weight_column`.")
    c = config.changed(
        scale=config.scale or ("standard" if from_table else None),
        precision="float64" if from_table else "float32",
        activation="sigmoid",
        hidden=1,
        C=1.0,
    )
    plan = plan_fit(rows, c, calibrate=False)
    held = COPIES * plan.item_bytes * plan.rows * plan.inputs * len(c.banks)
    return replace(plan, data_bytes=plan.data_bytes + held)


def _takes_weights(estimator: Any) -> bool:
    from sklearn.utils.validation import has_fit_parameter

    return bool(has_fit_parameter(estimator, "sample_weight"))


def fit_and_predict(
    rival: Rival, plan: Plan, task: RowTask, train: Rows, test: Rows
) -> tuple[Array, float]:
    """The answers for the test rows, and the seconds of the fit with its inputs."""
    c, train = plan.settings, usable(train, plan.settings)
    y = task.truth(train)
    estimator = _prepared(rival, task, y, c.seed)
    weighted = train.weights is not None and _takes_weights(estimator)
    with threadpool_limits(machine.threads()):
        start = time.perf_counter()
        encoders = [fit_encoder(train, plan, number, regress) for number in range(len(c.banks))]

        def inputs(rows: Rows) -> Array:
            feeds = [Feed.plain(rows, encoder) for encoder in encoders]
            chunks = chunks_of(np.arange(len(rows)))
            return np.block([[feed.read(chunk) for feed in feeds] for chunk in chunks])

        weights = {"sample_weight": train.weights} if weighted else {}
        estimator.fit(inputs(train), y.ravel() if y.size == len(y) else y, **weights)
        seconds = time.perf_counter() - start
        predicted = np.reshape(estimator.predict(inputs(test)), (len(test), *y.shape[1:]))
    answers = predicted.astype(y.dtype)
    if not np.isfinite(answers).all() or (answers != predicted).any():
        raise UsageError(f"{rival} gave answers that do not suit a {task.name}. Check `task`.")
    return answers, seconds


def _prepared(rival: Rival, task: RowTask, y: Array, seed: int) -> Any:
    """The estimator with the cell's seed, and a baseline with what it needs to do its best."""
    from sklearn.compose import TransformedTargetRegressor
    from sklearn.multioutput import MultiOutputRegressor
    from sklearn.preprocessing import StandardScaler
    from sklearn.svm import SVR

    estimator = rival.unfitted(task.name)
    given = estimator.get_params() if hasattr(estimator, "get_params") else {}
    values = {k: seed % 2**32 for k, v in given.items() if k.endswith("random_state") and v is None}
    if rival.estimator is not None:
        return estimator.set_params(**values) if values else estimator
    own = {"linear": {"max_iter": 1000}, "forest": {"n_jobs": machine.threads()}}.get(rival.name)
    estimator.set_params(**values, **{k: v for k, v in (own or {}).items() if k in given})
    if isinstance(estimator, SVR):  # whose margin and C are in the units of the target
        estimator = TransformedTargetRegressor(estimator, transformer=StandardScaler())
    return MultiOutputRegressor(estimator) if y.size > len(y) else estimator
