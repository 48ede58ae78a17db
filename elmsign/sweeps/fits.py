"""Fit and score one pass of a sweep, in this process or in another."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from elmsign import machine
from elmsign.arrays import Array
from elmsign.datasets.rows import Rows
from elmsign.elm.hidden import ACTIVATIONS
from elmsign.elm.methods import METHODS, Method
from elmsign.elm.readout import Readout
from elmsign.errors import ElmsignError
from elmsign.fit import Fit, fit_each
from elmsign.fit.plan import Plan
from elmsign.model import Model
from elmsign.runs.data import Data, open_data
from elmsign.runs.progress import Progress
from elmsign.scoring.metrics import Scores
from elmsign.sweeps.plan import Job
from elmsign.tasks.regression import TASK, Errors


@dataclass(frozen=True)
class Outcome:
    """What one fit gave: its figures, or an error."""

    train_rows: int | None = None
    test_rows: int | None = None
    parameters: dict[str, str] = field(default_factory=dict)
    accuracy: float | None = None
    balanced_accuracy: float | None = None
    fit_seconds: float | None = None
    pass_fits: int | None = None
    """How many fits shared the pass over the data."""
    threads: int | None = None
    classes: list[list[int]] = field(default_factory=list)
    """For each class, its id, its training rows, its test rows, and how many were right."""
    error: str = ""
    rmse: float | None = None
    mae: float | None = None
    r2: float | None = None


Outcomes = dict[int, Outcome]
"""By cell."""


@dataclass(frozen=True)
class Task:
    """A job with all that another process lacks: the user's own methods and activations."""

    job: Job
    methods: dict[str, Method]
    activations: dict[str, Callable[[Array], Array]]
    threads: int | None
    """None leaves it to the config."""


def task_for(job: Job, threads: int | None = None) -> Task:
    methods = {plan.settings.method: plan.settings.formula for plan in job.plans}
    names = {job.config.activation, *(method.layer for method in methods.values())}
    return Task(job, methods, {k: g for k, g in ACTIVATIONS.items() if k in names}, threads)


def run_task(task: Task) -> Outcomes:
    METHODS.update(task.methods)
    ACTIVATIONS.update(task.activations)
    job, threads = task.job, task.threads or task.job.config.threads
    plans = [replace(plan, settings=plan.settings.changed(threads=None)) for plan in job.plans]
    with machine.using_threads(threads):
        outcomes = _attempt(plans, open_data(job.config, job.shelf))
    pairs = zip(job.cells, outcomes, strict=True)
    return {number: outcome for numbers, outcome in pairs for number in numbers}


def failed(task: Task, error: Exception) -> Outcomes:
    return {number: Outcome(error=_text(error)) for cells in task.job.cells for number in cells}


def _text(error: Exception) -> str:
    known = isinstance(error, ElmsignError)
    return " ".join((str(error) if known else f"{type(error).__name__}: {error}").split())


def _attempt(plans: Sequence[Plan], data: Data) -> list[Outcome]:
    try:
        return _fit_and_score(plans, data)
    except Exception as error:  # a user's penalty may raise anything
        if len(plans) == 1:
            return [Outcome(len(data.train), error=_text(error))]
    # One fit has spoiled the pass. Halving finds it, and the others still get their results.
    half = len(plans) // 2
    return _attempt(plans[:half], data) + _attempt(plans[half:], data)


def _fit_and_score(plans: Sequence[Plan], data: Data) -> list[Outcome]:
    observer, classes = Progress(), data.train.schema.classes
    fits = fit_each(data.train, plans, observer)
    rows = data.scored().for_model(data.train.schema, data.train.inputs)
    models = [fit.model for fit in fits if isinstance(fit, Fit)]
    predictions = iter(predict_together(models, rows) if models else ())
    trained = np.bincount(data.train.labels + 1, minlength=len(classes) + 1)[1:]

    def outcome(number: int, fit: Fit | Exception) -> Outcome:
        if isinstance(fit, Exception):
            return Outcome(len(data.train), error=_text(fit))
        common = Outcome(
            train_rows=len(data.train),
            test_rows=len(rows),
            parameters={key: f"{value:.15g}" for key, value in fit.parameters[0].items()},
            fit_seconds=round(observer.seconds(number)[0], 6),
            pass_fits=len(plans),
            threads=machine.threads(),
        )
        if rows.targets is not None:
            figures = TASK.figures(Errors(rows.targets, next(predictions), rows.schema.targets))
            return replace(common, **{key: figures[key] for key in ("rmse", "mae", "r2")})
        scores = Scores(rows.labels, next(predictions), classes)
        return replace(
            common,
            accuracy=scores.accuracy,
            balanced_accuracy=scores.balanced_accuracy,
            classes=np.c_[classes.ids, trained, scores.support, scores.correct].tolist(),
        )

    return [outcome(*pair) for pair in enumerate(fits)]


def predict_together(models: Sequence[Model], rows: Rows) -> Array:
    """Each model's class positions or values. The models differ only in β: H is computed once."""
    stacked = []
    for members in zip(*(model.members for model in models), strict=True):
        betas = np.stack([member.readout.beta for member in members])
        biases = np.stack([member.readout.bias[None] for member in members])
        stacked.append(replace(members[0], readout=Readout(betas, biases)))
    batches = replace(models[0], members=tuple(stacked)).batches(rows.read, len(rows))
    return np.concatenate([Y if rows.schema.targets else Y.argmax(axis=2) for Y in batches], axis=1)
