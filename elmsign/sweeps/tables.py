"""A sweep's CSV files."""

from collections.abc import Iterator, Sequence
from dataclasses import astuple
from pathlib import Path
from typing import Any

from elmsign.files import write_csv
from elmsign.fit.settings import PENALTY_KEYS
from elmsign.sweeps.fits import Outcomes
from elmsign.sweeps.plan import Study
from elmsign.sweeps.summary import METRICS, Panel

RESULTS = "results.csv"
_STATISTICS = ("mean", "sd", "low", "high")
_ACCURACIES = METRICS[:2]
Lines = Iterator[Sequence[Any]]


def write_results(folder: Path, study: Study, outcomes: Outcomes) -> None:
    write_csv(folder / RESULTS, _results(study, outcomes))


def write_tables(folder: Path, study: Study, outcomes: Outcomes, panels: list[Panel]) -> None:
    write_results(folder, study, outcomes)
    write_csv(folder / "classes.csv", _classes(study, outcomes))
    write_csv(folder / "summary.csv", _summary(study.grid.keys, panels))
    write_csv(folder / "differences.csv", _differences(study.grid.keys, panels))


def _results(study: Study, outcomes: Outcomes) -> Lines:
    keys, cells = study.grid.keys, study.grid.cells
    used = [key for key in PENALTY_KEYS if any(key in o.parameters for o in outcomes.values())]
    chosen = [f"chosen_{key}" if key in keys else key for key in used]
    figures = (*METRICS, "test_rows", "pass_fits")
    yield [*keys, "seed", "train_rows", *chosen, *figures, "fit_threads", "origin", "error"]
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
        ]


def _classes(study: Study, outcomes: Outcomes) -> Lines:
    yield [*study.grid.keys, "seed", "class_id", "train_rows", "support", "correct", "origin"]
    for number, outcome in sorted(outcomes.items()):
        cell, origin = study.grid.cells[number], study.sources[number].origin
        yield from ([*cell.point, cell.config.seed, *line, origin] for line in outcome.classes)


def _header(metrics: Sequence[str]) -> list[str]:
    return [f"{metric}_{statistic}" for metric in metrics for statistic in _STATISTICS]


def _summary(keys: Sequence[str], panels: list[Panel]) -> Lines:
    yield [*keys, "repeats", "failed", *_header(METRICS), "origin"]
    for sample in (sample for panel in panels for sample in panel.samples):
        estimates = [sample.estimate(metric) for metric in METRICS]
        n, figures = estimates[0].n, [x for e in estimates for x in astuple(e)[1:]]
        yield [*sample.point.values(), n, len(sample.by_seed) - n, *figures, sample.origin]


def _differences(keys: Sequence[str], panels: list[Panel]) -> Lines:
    yield [*keys, "minus", "pairs", *_header(_ACCURACIES), "origin"]
    for sample, label, baseline in (pair for panel in panels for pair in panel.pairs()):
        estimates = [sample.minus(baseline, metric) for metric in _ACCURACIES]
        figures = [x for e in estimates for x in astuple(e)[1:]]
        yield [*sample.point.values(), label, estimates[0].n, *figures, sample.origin]
