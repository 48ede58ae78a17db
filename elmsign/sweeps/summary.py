"""A sweep's figures over its repeats, laid out as one panel a data set."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import fmean, stdev

from scipy.special import stdtrit

from elmsign.config.grid import Point
from elmsign.datasets.rows import Origin
from elmsign.sweeps.fits import Outcome, Outcomes
from elmsign.sweeps.plan import Study

MOST_PAIRED = 20
"""Up to this many series, every pair is compared. Past it, each is compared with the first."""
_AMOUNTS = ("per_class", "hidden", "subset", "augment")


@dataclass(frozen=True)
class Metric:
    name: str
    unit: str = ""
    least: float = 0
    most: float = math.inf
    lower_is_better: bool = True

    @property
    def scale(self) -> int:
        return 100 if self.unit == "%" else 1


METRICS = {
    "accuracy": Metric("Accuracy", "%", most=1, lower_is_better=False),
    "balanced_accuracy": Metric("Balanced accuracy", "%", most=1, lower_is_better=False),
    "rmse": Metric("RMSE"),
    "mae": Metric("MAE"),
    "r2": Metric("R²", least=-math.inf, most=1, lower_is_better=False),
    "fit_seconds": Metric("Fit time", "s"),
}
OF_CLASSES, OF_VALUES = ("accuracy", "balanced_accuracy"), ("rmse", "mae", "r2")


@dataclass(frozen=True)
class Estimate:
    """The mean of n values, their sample sd, and the mean's 95% t interval."""

    n: int
    mean: float | None = None
    sd: float | None = None
    low: float | None = None
    high: float | None = None


def estimate(values: Sequence[float], least: float = -math.inf, most: float = math.inf) -> Estimate:
    """The interval ends where the possible values do."""
    if (n := len(values)) < 2:
        return Estimate(n, values[0] if values else None)
    mean, sd = fmean(values), stdev(values)
    half = float(stdtrit(n - 1, 0.975)) * sd / math.sqrt(n)
    return Estimate(n, mean, sd, max(least, mean - half), min(most, mean + half))


@dataclass(frozen=True)
class Sample:
    """One point of the grid, over its repeats."""

    point: Mapping[str, str]
    origin: Origin
    by_seed: Mapping[int, Sequence[Outcome]]
    """A repeat has one outcome, or one a fold."""

    def values(self, metric: str) -> dict[int, float]:
        """By seed, for the repeats without a failure."""
        return {
            seed: fmean(getattr(outcome, metric) for outcome in outcomes)
            for seed, outcomes in self.by_seed.items()
            if all(not o.error and getattr(o, metric) is not None for o in outcomes)
        }

    def estimate(self, metric: str) -> Estimate:
        return estimate(
            [*self.values(metric).values()], METRICS[metric].least, METRICS[metric].most
        )

    def minus(self, other: "Sample", metric: str) -> Estimate:
        """The difference, paired by seed."""
        ours, theirs = self.values(metric), other.values(metric)
        reach = METRICS[metric].most - METRICS[metric].least
        return estimate([v - theirs[s] for s, v in ours.items() if s in theirs], -reach, reach)


@dataclass(frozen=True)
class Panel:
    """One data set's table and curve: a row or line for each series, against the key `x`."""

    name: str
    marks: str
    scored_on: str
    samples: Sequence[Sample]
    x: str | None = None
    seen_rows: int = 0
    """The most test rows that any cell was trained on."""

    @property
    def metrics(self) -> tuple[str, ...]:
        """The measures of quality, with the main one first."""
        return OF_VALUES if any(s.values("rmse") for s in self.samples) else OF_CLASSES

    @property
    def varying(self) -> list[str]:
        return [k for k in self.samples[0].point if len({s.point[k] for s in self.samples}) > 1]

    @property
    def repeats(self) -> int:
        return max(len(sample.by_seed) for sample in self.samples)

    @property
    def columns(self) -> list[str]:
        """The values of `x`: by size where all are numbers, else as written."""
        words = list(dict.fromkeys(s.point[self.x] if self.x else "" for s in self.samples))
        return words if None in map(number, words) else sorted(words, key=lambda w: number(w) or 0)

    @property
    def series(self) -> dict[str, dict[str, Sample]]:
        """The samples by their label, then by their value of `x`."""
        keys = sorted((key for key in self.varying if key != self.x), key="method".__ne__)
        series: dict[str, dict[str, Sample]] = {}
        for sample in self.samples:
            point = sample.point
            words = [point[k] if k == "method" else f"{k}={point[k]}" for k in keys if point[k]]
            series.setdefault(", ".join(words), {})[point[self.x] if self.x else ""] = sample
        return series

    @property
    def tabular(self) -> "Panel":
        """The layout for tables, in which a single curve runs down the rows."""
        return self if len(self.series) > 1 else replace(self, x=None)

    def pairs(self) -> Iterator[tuple[Sample, str, Sample]]:
        """Each sample with the label and the sample of an earlier series, at the same `x`."""
        series = list(self.tabular.series.items())
        for k, (label, baseline) in enumerate(series if len(series) <= MOST_PAIRED else series[:1]):
            for _, samples in series[k + 1 :]:
                yield from ((s, label, baseline[x]) for x, s in samples.items() if x in baseline)


def number(word: str) -> float | None:
    """Where a value stands on an axis, if anywhere."""
    try:
        value = 1.0 if word == "all" else float(word)
    except ValueError:
        return None
    return value if math.isfinite(value) else None


def panels_of(study: Study, outcomes: Outcomes) -> list[Panel]:
    grid, points = study.grid, _with_folds_pooled(study)
    gathered: dict[object, dict[Point, dict[int, list[Outcome]]]] = {}
    first: dict[str | Point, int] = {}
    for k, (cell, point) in enumerate(zip(grid.cells, points, strict=True)):
        by_seed = gathered.setdefault((cell.config.dataset, cell.config.task), {}).setdefault(
            point, {}
        )
        by_seed.setdefault(cell.config.seed, []).append(outcomes[k])
        first.setdefault(point, k)
    panels = []
    for by_point in gathered.values():
        sources = [study.sources[first[point]] for point in by_point]
        samples = [
            Sample(dict(zip(grid.keys, point, strict=True)), source.origin, by_seed)
            for (point, by_seed), source in zip(by_point.items(), sources, strict=True)
        ]
        folds = (grid.cells[first[point]].config.fold for point in by_point)
        scored_on = " or ".join(dict.fromkeys("held-out" if f else "test" for f in folds))
        marks = "".join(dict.fromkeys(source.marks for source in sources))
        seen = max(study.sources[k].seen_rows for k, p in enumerate(points) if p in by_point)
        panels.append(_with_axis(Panel(sources[0].name, marks, scored_on, samples, None, seen)))
    return panels


def _with_folds_pooled(study: Study) -> list[Point]:
    """Each cell's point. The folds of one split share theirs: they are not independent repeats."""
    points = [cell.point for cell in study.grid.cells]
    if "fold" not in study.grid.keys:
        return points
    at = study.grid.keys.index("fold")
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
