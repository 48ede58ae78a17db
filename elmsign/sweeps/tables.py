"""A sweep's CSV files, and the table of all data sets as LaTeX."""

from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

from elmsign.files import write_csv, write_text
from elmsign.fit.settings import PENALTY_KEYS
from elmsign.scoring.latex import tabular
from elmsign.sweeps.account import overview
from elmsign.sweeps.ranking import Ranking, ranking_of
from elmsign.sweeps.records import Outcomes, Record
from elmsign.sweeps.statistics import Estimate
from elmsign.sweeps.summary import TIME, Metric, Panel, metrics_of

RESULTS = "results.csv"
_STATISTICS = ("mean", "sd", "low", "high")
_FIRST_METRICS = ("accuracy", "balanced_accuracy", "rmse", "mae", "r2")
Lines = Iterator[Sequence[Any]]


def write_results(folder: Path, record: Record, outcomes: Outcomes) -> None:
    write_csv(folder / RESULTS, _new_last(record, _results(record, outcomes)))


def write_tables(folder: Path, record: Record, outcomes: Outcomes, panels: list[Panel]) -> None:
    write_results(folder, record, outcomes)
    write_csv(folder / "classes.csv", _classes(record, outcomes))
    write_csv(folder / "summary.csv", _new_last(record, _summary(record, panels)))
    write_csv(folder / "differences.csv", _new_last(record, _differences(record, panels)))
    if ranking := ranking_of(panels):
        write_csv(folder / "ranks.csv", _ranks(ranking))
        write_text(folder / "ranks.tex", tabular(*overview(ranking).latex))


def _metrics(record: Record) -> list[Metric]:
    """The measures of quality of the tasks in the grid."""
    return [m for task in sorted({about.task for about in record.data}) for m in metrics_of(task)]


def _new_last(record: Record, lines: Lines) -> Lines:
    """Users' programs count columns, so those of any later metric go to the end."""
    new = [metric for metric in _metrics(record) if metric.key not in _FIRST_METRICS]
    names, header = {*_header(new), *(metric.key for metric in new)}, next(lines)
    order = sorted(range(len(header)), key=lambda k: header[k] in names)
    return ([line[k] for k in order] for line in chain([header], lines))


def _fold(record: Record, word: str) -> list[str]:
    """The column that only a cross-validation has."""
    return [word] if record.design.cross_validation else []


def _results(record: Record, outcomes: Outcomes) -> Lines:
    keys, figures = record.grid_keys, [metric.key for metric in (*_metrics(record), TIME)]
    used = [key for key in PENALTY_KEYS if any(key in o.parameters for o in outcomes.values())]
    yield [
        *(*keys, "seed", "train_rows"),
        *(f"chosen_{key}" if key in keys else key for key in used),
        *figures,
        *("test_rows", "pass_fits", "fit_threads", "origin", "error", "seen_rows"),
        *_fold(record, "fold"),
    ]
    for number, o in sorted(outcomes.items()):
        place, about = record.places[number], record.about(number)
        yield [
            *(*place.point, place.seed, o.train_rows),
            *map(o.parameters.get, used),
            *map(o.value, figures),
            *(o.test_rows, o.pass_fits, o.threads, about.origin, o.error, about.seen_rows),
            *_fold(record, place.fold),
        ]


def _classes(record: Record, outcomes: Outcomes) -> Lines:
    counts = ("class_id", "train_rows", "support", "correct")
    yield [*record.grid_keys, "seed", *counts, "origin", *_fold(record, "fold")]
    for number, outcome in sorted(outcomes.items()):
        place, origin = record.places[number], record.about(number).origin
        for line in outcome.classes:
            yield [*place.point, place.seed, *line, origin, *_fold(record, place.fold)]


def _header(metrics: Sequence[Metric]) -> list[str]:
    return [f"{metric.key}_{statistic}" for metric in metrics for statistic in _STATISTICS]


def _figures(estimates: list[Estimate]) -> tuple[int, list[float | None]]:
    figures = [getattr(e, statistic) for e in estimates for statistic in _STATISTICS]
    return max(e.n for e in estimates), figures


def _summary(record: Record, panels: list[Panel]) -> Lines:
    metrics = (*_metrics(record), TIME)
    yield [*record.grid_keys, "repeats", "failed", *_header(metrics), "origin"]
    for sample in (sample for panel in panels for sample in panel.samples):
        n, figures = _figures([sample.estimate(metric) for metric in metrics])
        yield [*sample.point.values(), n, len(sample.trials) - n, *figures, sample.about.origin]


def _differences(record: Record, panels: list[Panel]) -> Lines:
    metrics, test = _metrics(record), ("corrected_low", "corrected_high", "p", "p_holm")
    yield [*record.grid_keys, "minus", "pairs", *_header(metrics), "origin", *test]
    for panel in panels:
        for sample, label, baseline in panel.pairs():
            n, figures = _figures([sample.minus(baseline, metric) for metric in metrics])
            e = sample.tested(baseline, panel.metrics[0])
            tested = e.low, e.high, e.p, panel.holm[frozenset([sample, baseline])]
            yield [*sample.point.values(), label, n, *figures, sample.about.origin, *tested]


def _ranks(ranking: Ranking) -> Lines:
    yield ["dataset", "at", "setting", "metric", "mean", "rank", "mean_rank", "origin"]
    for line in ranking.lines:
        panel, main = line.panel, line.panel.metrics[0]
        where = panel.about.name, f"{panel.x}={line.x}" if panel.x else ""
        each = ranking.settings, line.samples, line.ranks, ranking.by_data_set.mean(axis=0)
        for setting, sample, rank, mean_rank in zip(*each, strict=True):
            mean = sample.estimate(main).mean
            yield [*where, setting, main.key, mean, rank, mean_rank, sample.about.origin]
