"""Fit and score one pass of a sweep, in this process or in another."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np

from elmsign import machine
from elmsign.arrays import Array
from elmsign.datasets.rows import Rows
from elmsign.elm.hidden import ACTIVATIONS, DRAWS
from elmsign.elm.methods import METHODS, Method
from elmsign.elm.readout import Readout
from elmsign.errors import ElmsignError
from elmsign.fit import Fit, fit_each
from elmsign.fit.plan import Plan
from elmsign.model import Model
from elmsign.runs.data import Data, open_data
from elmsign.runs.progress import Progress
from elmsign.sweeps import rivals
from elmsign.sweeps.plan import Job
from elmsign.sweeps.records import Outcome, Outcomes
from elmsign.sweeps.summary import metrics_of
from elmsign.task import RowTask, task_named


@dataclass(frozen=True)
class Parcel:
    """A job with all that another process lacks: the user's own methods, activations and draws."""

    job: Job
    methods: dict[str, Method]
    activations: dict[str, Callable[[Array], Array]]
    draws: dict[str, Callable[..., Any]]
    threads: int | None
    """None leaves it to the config."""


def parcel_of(job: Job, threads: int | None = None) -> Parcel:
    methods = {plan.settings.method: plan.settings.formula for plan in job.plans}
    names = {job.config.activation, *(method.layer for method in methods.values())}
    activations = {name: g for name, g in ACTIVATIONS.items() if name in names}
    draws = {name: draw for name, draw in DRAWS.items() if name == job.config.draw}
    return Parcel(job, methods, activations, draws, threads)


def run_parcel(parcel: Parcel) -> Outcomes:
    METHODS.update(parcel.methods)
    ACTIVATIONS.update(parcel.activations)
    DRAWS.update(parcel.draws)
    job = parcel.job
    plans = [replace(plan, settings=plan.settings.changed(threads=None)) for plan in job.plans]
    with machine.using_threads(parcel.threads or job.config.threads):
        outcomes = _attempt(job, plans, open_data(job.config, job.shelf, whole=job.whole))
    pairs = zip(job.cells, outcomes, strict=True)
    return {number: outcome for numbers, outcome in pairs for number in numbers}


def failed(parcel: Parcel, error: Exception) -> Outcomes:
    return {number: Outcome(error=_text(error)) for cells in parcel.job.cells for number in cells}


def _text(error: Exception) -> str:
    known = isinstance(error, ElmsignError)
    return " ".join((str(error) if known else f"{type(error).__name__}: {error}").split())


def _attempt(job: Job, plans: Sequence[Plan], data: Data) -> list[Outcome]:
    try:
        return _fit_and_score(job, plans, data)
    except Exception as error:  # a user's penalty or estimator may raise anything
        if len(plans) == 1:
            return [Outcome(train_rows=len(data.train), error=_text(error))]
    # One fit has spoiled the pass. Halving finds it, and the others still get their results.
    half = len(plans) // 2
    return _attempt(job, plans[:half], data) + _attempt(job, plans[half:], data)


def _fit_and_score(job: Job, plans: Sequence[Plan], data: Data) -> list[Outcome]:
    task, train = cast(RowTask, task_named(data.config.task)), data.train
    rows = data.scored().for_model(train.schema, train.inputs)

    def scored(predicted: Array, seconds: float, parameters: dict[str, float]) -> Outcome:
        figures = task.figures(task.scores(rows, predicted))
        return Outcome(
            train_rows=len(train),
            test_rows=len(rows),
            parameters={key: f"{value:.15g}" for key, value in parameters.items()},
            figures={metric.key: figures[metric.key] for metric in metrics_of(task.name)},
            fit_seconds=round(seconds, 6),
            layer="" if job.rival else plans[0].settings.layer,
            pass_fits=len(plans),
            threads=machine.threads(),
            classes=_by_class(train, rows, predicted),
        )

    if job.rival:
        return [scored(*rivals.fit_and_predict(job.rival, plans[0], task, train, rows), {})]
    fits = fit_each(train, plans, observer := Progress())
    # `C: auto` may take one fit of a pass on to float64, which then needs its own H.
    by_type: dict[str, dict[int, Model]] = {}
    for number, fit in enumerate(fits):
        if isinstance(fit, Fit):
            by_type.setdefault(fit.model.members[0].encoder.dtype, {})[number] = fit.model
    predicted: dict[int, Array] = {}
    for models in by_type.values():
        predicted.update(zip(models, predict_together([*models.values()], rows, task), strict=True))
    return [
        scored(predicted[number], observer.seconds(number)[0], fit.parameters[0])
        if isinstance(fit, Fit)
        else Outcome(train_rows=len(train), error=_text(fit))
        for number, fit in enumerate(fits)
    ]


def _by_class(train: Rows, test: Rows, predicted: Array) -> list[tuple[int, int, int, int]]:
    """See `Outcome.classes`."""
    lines = []
    for position, class_id in enumerate(train.schema.classes.ids):
        trained, own = train.labels == position, test.labels == position
        lines.append((class_id, trained.sum(), own.sum(), (predicted[own] == position).sum()))
    return lines


def predict_together(models: Sequence[Model], rows: Rows, task: RowTask) -> Array:
    """Each model's class positions or values. The models differ only in β: H is computed once."""
    stacked = []
    for members in zip(*(model.members for model in models), strict=True):
        betas = np.stack([member.readout.beta for member in members])
        biases = np.stack([member.readout.bias[None] for member in members])
        stacked.append(replace(members[0], readout=Readout(betas, biases)))
    batches = replace(models[0], members=tuple(stacked)).batches(rows.read, len(rows))
    return np.concatenate([task.decided(Y) for Y in batches], axis=1)
