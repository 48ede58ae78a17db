"""A sweep's figures over its repeats and folds, laid out as one panel a data set."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from statistics import fmean
from typing import cast

from elmsign.config.grid import Point
from elmsign.sweeps.records import About, Outcome, Outcomes, Record
from elmsign.sweeps.statistics import Estimate, estimate, holm
from elmsign.task import RowTask, task_named

MOST_PAIRED = 20
"""Up to this many series, every pair is compared. Past it, each is compared with the first."""
_AMOUNTS = ("per_class", "hidden", "subset", "augment")


@dataclass(frozen=True)
class Metric:
    key: str
    name: str
    unit: str = ""
    more_is_better: bool = False
    least: float = 0
    most: float = math.inf

    @property
    def scale(self) -> int:
        return 100 if self.unit == "%" else 1


TIME = Metric("fit_seconds", "Fit time", "s")


def metrics_of(task_name: str) -> list[Metric]:
    """The task's stored figures, with the main one first."""
    task, metrics = cast(RowTask, task_named(task_name)), []
    for figure in (f for f in task.metrics.shown if f.key in task.metrics.model_fields):
        name = figure.title[0].upper() + figure.title[1:]
        metric = Metric(figure.key, name, more_is_better=figure.more_is_better)
        if figure.is_share:
            metric = replace(metric, unit="%", most=1)
        elif figure.key == task.unitless:
            metric = replace(metric, least=-math.inf, most=1)
        metrics.append(metric)
    return metrics


@dataclass(frozen=True, eq=False)
class Sample:
    """One point of the grid, over its repeats."""

    point: Mapping[str, str]
    about: About
    fits: Mapping[tuple[int, str], Outcome]
    """By seed and fold."""
    crossed: bool = False
    """Whether each fold counts by itself, as in a cross-validation, or a repeat's are averaged."""

    @cached_property
    def trials(self) -> dict[object, list[Outcome]]:
        trials: dict[object, list[Outcome]] = {}
        for (seed, fold), outcome in self.fits.items():
            trials.setdefault((seed, fold) if self.crossed else seed, []).append(outcome)
        return trials

    @cached_property
    def overlap(self) -> float:
        """See `estimate`. It does not apply where no split is drawn."""
        shares = [
            o.test_rows / o.train_rows for o in self.fits.values() if o.test_rows and o.train_rows
        ]
        return fmean(shares) if shares and not self.about.fixed_test else 0

    def values(self, metric: Metric) -> dict[object, float]:
        """For the trials without a failure."""
        values = {key: [o.value(metric.key) for o in each] for key, each in self.trials.items()}
        return {
            key: fmean(v or 0 for v in each) for key, each in values.items() if None not in each
        }

    def estimate(self, metric: Metric) -> Estimate:
        values = [*self.values(metric).values()]
        return estimate(values, metric.least, metric.most, self.overlap * self.crossed)

    def loss(self, metric: Metric) -> float:
        """Lower is better, and a failure is worst."""
        if not (values := self.values(metric).values()):
            return math.inf
        return -fmean(values) if metric.more_is_better else fmean(values)

    def minus(self, other: "Sample", metric: Metric) -> Estimate:
        """The paired difference, with the same kind of interval as the means have."""
        ours, theirs = self.values(metric), other.values(metric)
        differences = [value - theirs[key] for key, value in ours.items() if key in theirs]
        reach, overlap = metric.most - metric.least, (self.overlap + other.overlap) / 2
        return estimate(differences, -reach, reach, overlap * self.crossed)

    def tested(self, other: "Sample", metric: Metric) -> Estimate:
        """The paired difference, fit by fit, with the corrected interval."""
        return replace(self, crossed=True).minus(replace(other, crossed=True), metric)


@dataclass(frozen=True)
class Panel:
    """One data set's table and curve: a row or line for each series, against the key `x`."""

    samples: Sequence[Sample]
    x: str | None = None
    labels: Mapping[str, str] = field(default_factory=dict)
    """What the user wants to read in place of a word."""

    @property
    def about(self) -> About:
        return self.samples[0].about

    @property
    def name(self) -> str:
        name = self.about.name
        return self.labels.get(name) or self.labels.get(name.rpartition(".")[0]) or name

    @property
    def marks(self) -> str:
        """Those of all samples, less any that a longer one begins with."""
        each = dict.fromkeys(sample.about.marks for sample in self.samples)
        return "".join(m for m in each if not any(o.startswith(f"{m[:-1]};") for o in each))

    @property
    def scored_on(self) -> str:
        folds = (fold for sample in self.samples for _, fold in sample.fits)
        return " or ".join(dict.fromkeys("held-out" if fold else "test" for fold in folds))

    @cached_property
    def metrics(self) -> list[Metric]:
        """The task's, less those that an earlier release did not store."""
        scored = [o.figures for s in self.samples for o in s.fits.values() if o.figures]
        return [m for m in metrics_of(self.about.task) if all(m.key in f for f in scored)]

    @cached_property
    def varying(self) -> list[str]:
        keys = (k for k in self.samples[0].point if len({s.point[k] for s in self.samples}) > 1)
        return sorted(keys, key="method".__ne__)

    @property
    def extent(self) -> str:
        """Such as "3 repeats of 5 folds"."""
        fits = max((sample.fits for sample in self.samples), key=len)
        repeats = len({seed for seed, _ in fits})
        folds = f" of {len(fits) // repeats} folds" * self.samples[0].crossed
        return f"{repeats} repeat{'s' * (repeats > 1)}{folds}"

    @cached_property
    def columns(self) -> list[str]:
        """The values of `x`: by size where all are numbers, else as written."""
        words = list(dict.fromkeys(s.point[self.x] if self.x else "" for s in self.samples))
        return words if None in map(number, words) else sorted(words, key=lambda w: number(w) or 0)

    @cached_property
    def series(self) -> dict[str, dict[str, Sample]]:
        """The samples by their setting, then by their value of `x`."""
        keys, series = [k for k in self.varying if k != self.x], dict[str, dict[str, Sample]]()
        for sample in self.samples:
            x = sample.point[self.x] if self.x else ""
            series.setdefault(_setting(sample.point, keys, {}), {})[x] = sample
        return series

    @cached_property
    def tabular(self) -> "Panel":
        """The layout for tables, in which a single curve runs down the rows."""
        return self if len(self.series) > 1 else replace(self, x=None)

    def label(self, series: str) -> str:
        """How a series is shown."""
        point = next(iter(self.series[series].values())).point
        return _setting(point, [key for key in self.varying if key != self.x], self.labels)

    def full_label(self, sample: Sample) -> str:
        """With `x`, but without the keys that its method ignores."""
        twins = [other.point for other in self.samples if other.fits == sample.fits]
        keys = [key for key in self.varying if len({point[key] for point in twins}) == 1]
        return _setting(sample.point, keys, self.labels)

    def best(self, x: str, metric: Metric) -> Sample:
        column = (samples[x] for samples in self.series.values() if x in samples)
        return min(column, key=lambda sample: sample.loss(metric))

    @cached_property
    def leaders(self) -> list[Sample]:
        """The best setting and the runner-up, as far as there are any."""
        losses = {sample: sample.loss(self.metrics[0]) for sample in self.samples}
        ranked = sorted((s for s in losses if losses[s] < math.inf), key=losses.__getitem__)
        return ranked[:1] + [s for s in ranked if s.fits != ranked[0].fits][:1]

    def pairs(self) -> Iterator[tuple[Sample, str, Sample]]:
        """Each sample with the setting and the sample of an earlier series, at the same `x`."""
        series = list(self.tabular.series.items())
        for k, (label, baseline) in enumerate(series if len(series) <= MOST_PAIRED else series[:1]):
            for _, samples in series[k + 1 :]:
                yield from ((s, label, baseline[x]) for x, s in samples.items() if x in baseline)

    @cached_property
    def holm(self) -> dict[frozenset[Sample], float | None]:
        """For each pair that is shown anywhere, its p-value of the main figure, corrected."""
        table, main = self.tabular, self.metrics[0]
        best = {x: table.best(x, main) for x in table.columns}
        shown = [(sample, baseline) for sample, _, baseline in self.pairs()]
        shown += [(s, best[x]) for samples in table.series.values() for x, s in samples.items()]
        pairs = [pair for pair in {*map(frozenset, [*shown, self.leaders])} if len(pair) == 2]
        return dict(zip(pairs, holm([a.tested(b, main).p for a, b in pairs]), strict=True))


def _setting(point: Mapping[str, str], keys: Sequence[str], labels: Mapping[str, str]) -> str:
    def word(key: str, value: str) -> str:
        shown = labels.get(value, value)
        usual = shown if key == "method" else f"{labels.get(key, key)}={shown}"
        return labels.get(f"{key}={value}", usual)

    return ", ".join(word(key, point[key]) for key in keys if point[key])


def number(word: str) -> float | None:
    """Where a value stands on an axis, if anywhere."""
    try:
        value = 1.0 if word == "all" else float(word)
    except ValueError:
        return None
    return value if math.isfinite(value) else None


def panels_of(record: Record, outcomes: Outcomes) -> list[Panel]:
    gathered: dict[object, dict[Point, list[int]]] = {}
    for k, point in enumerate(_with_folds_pooled(record)):
        about = record.about(k)
        gathered.setdefault((about.dataset, about.task), {}).setdefault(point, []).append(k)

    def sample(point: Point, cells: list[int]) -> Sample:
        about = max(map(record.about, cells), key=lambda about: about.seen_rows)
        fits = {(record.places[k].seed, record.places[k].fold): outcomes[k] for k in cells}
        crossed = bool(record.design.cross_validation)
        return Sample(dict(zip(record.grid_keys, point, strict=True)), about, fits, crossed)

    each = ([sample(*pair) for pair in by_point.items()] for by_point in gathered.values())
    return [_with_axis(Panel(samples, None, record.design.labels)) for samples in each]


def _with_folds_pooled(record: Record) -> list[Point]:
    """Each cell's point. The folds of one split share theirs: they are not independent repeats."""
    points = [place.point for place in record.places]
    if "fold" not in record.grid_keys:
        return points
    at = record.grid_keys.index("fold")
    members: dict[Point, set[int]] = {}
    families = [(*p[:at], p[at].rpartition("/")[2], *p[at + 1 :]) for p in points]
    for point, family in zip(points, families, strict=True):
        if "/" in point[at]:
            members.setdefault(family, set()).add(int(point[at].partition("/")[0]))

    def pooled(family: Point) -> Point:
        folds, count = sorted(members[family]), int(family[at])
        word = f"all {count}" if len(folds) == count else f"{'+'.join(map(str, folds))}/{count}"
        return (*family[:at], word, *family[at + 1 :])

    return [pooled(family) if family in members else family for family in families]


def _with_axis(panel: Panel) -> Panel:
    """Put a numeric key on the x-axis, if one leaves the table mostly full."""
    options = []
    for key in panel.varying:
        option = replace(panel, x=key)
        columns = option.columns
        numeric = sum(number(word) is not None for word in columns) > 1 and all(columns)
        if numeric and len(panel.samples) >= 0.75 * len(columns) * len(option.series):
            options.append(option)
    return max(options, key=lambda p: (len(p.columns), p.x in _AMOUNTS), default=panel)
