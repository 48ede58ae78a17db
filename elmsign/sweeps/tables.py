"""A sweep's CSV files."""

from collections.abc import Iterator, Sequence
from dataclasses import astuple
from pathlib import Path
from typing import Any

from elmsign.files import write_csv
from elmsign.fit.settings import PENALTY_KEYS
from elmsign.sweeps.fits import Outcomes
from elmsign.sweeps.plan import Study
from elmsign.sweeps.summary import OF_CLASSES, OF_VALUES, Estimate, Panel

RESULTS = "results.csv"
_STATISTICS = ("mean", "sd", "low", "high")
Lines = Iterator[Sequence[Any]]


def write_results(folder: Path, study: Study, outcomes: Outcomes) -> None:
    write_csv(folder / RESULTS, _results(study, outcomes))


def write_tables(folder: Path, study: Study, outcomes: Outcomes, panels: list[Panel]) -> None:
    write_results(folder, study, outcomes)
    write_csv(folder / "classes.csv", _classes(study, outcomes))
    metrics = _metrics(study, outcomes)
    write_csv(folder / "summary.csv", _summary(study.grid.keys, panels, metrics))
    write_csv(folder / "differences.csv", _differences(study.grid.keys, panels, metrics))


def _metrics(study: Study, outcomes: Outcomes) -> tuple[str, ...]:
    """The measures of quality of the tasks in the grid."""
    values = any(outcome.rmse is not None for outcome in outcomes.values())
    classes = any(outcome.accuracy is not None for outcome in outcomes.values())
    values |= not classes and study.grid.cells[0].config.task == "regression"
    return OF_CLASSES * (classes or not values) + OF_VALUES * values


def _results(study: Study, outcomes: Outcomes) -> Lines:
    keys, cells = study.grid.keys, study.grid.cells
    used = [key for key in PENALTY_KEYS if any(key in o.parameters for o in outcomes.values())]
    chosen = [f"chosen_{key}" if key in keys else key for key in used]
    figures = (*_metrics(study, outcomes), "fit_seconds", "test_rows", "pass_fits")
    yield [
        *keys,
        "seed",
        "train_rows",
        *chosen,
        *figures,
        "fit_threads",
        "origin",
        "error",
        "seen_rows",
    ]
    for number, o in sorted(outcomes.items()):
        yield [
            *cells[number].point,
            cells[number].config.seed,
            o.train_rows,
            *(o.parameters.get(key) for key in used),
            *(getattr(o, name) for name in figures),
            o.threads,
            study.sources[number].origin,
            o.error,
            study.sources[number].seen_rows,
        ]


def _classes(study: Study, outcomes: Outcomes) -> Lines:
    yield [*study.grid.keys, "seed", "class_id", "train_rows", "support", "correct", "origin"]
    for number, outcome in sorted(outcomes.items()):
        cell, origin = study.grid.cells[number], study.sources[number].origin
        yield from ([*cell.point, cell.config.seed, *line, origin] for line in outcome.classes)


def _header(metrics: Sequence[str]) -> list[str]:
    return [f"{metric}_{statistic}" for metric in metrics for statistic in _STATISTICS]


def _figures(estimates: list[Estimate]) -> tuple[int, list[float | None]]:
    return max(e.n for e in estimates), [x for e in estimates for x in astuple(e)[1:]]


def _summary(keys: Sequence[str], panels: list[Panel], metrics: Sequence[str]) -> Lines:
    metrics = (*metrics, "fit_seconds")
    yield [*keys, "repeats", "failed", *_header(metrics), "origin"]
    for sample in (sample for panel in panels for sample in panel.samples):
        estimates = [sample.estimate(metric) for metric in metrics]
        n, figures = _figures(estimates)
        yield [*sample.point.values(), n, len(sample.by_seed) - n, *figures, sample.origin]


def _differences(keys: Sequence[str], panels: list[Panel], metrics: Sequence[str]) -> Lines:
    yield [*keys, "minus", "pairs", *_header(metrics), "origin"]
    for sample, label, baseline in (pair for panel in panels for pair in panel.pairs()):
        estimates = [sample.minus(baseline, metric) for metric in metrics]
        n, figures = _figures(estimates)
        yield [*sample.point.values(), label, n, *figures, sample.origin]
