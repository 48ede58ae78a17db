"""A sweep's plots: each data set's accuracy or RMSE, and the time where the grid changes it."""

import textwrap
from pathlib import Path
from typing import Any

import numpy as np

from elmsign.arrays import Array
from elmsign.scoring.plots import COLOURS, new_figure, save, shortened, styled
from elmsign.sweeps.folder import slug
from elmsign.sweeps.summary import TIME, Metric, Panel, Sample, number

MARKERS, DASHES = "os^Dv<>P", ("-", "--", ":")
MOST_LINES, MOST_DOTS = 14, 40
AXIS_NAMES = {
    "per_class": "Training rows a class",
    "hidden": "Hidden nodes",
    "subset": "Share of the training data",
    "augment": "Jittered rows",
}
COSTLY_KEYS = {
    *("hidden", "subset", "augment", "drawings", "banks", "backbone"),
    *("precision", "solver", "threads", "device"),
}


def plots_of(panels: list[Panel]) -> list[dict[str, Metric]]:
    """What each panel's plots show, by their file names without the endings."""
    slugs = [slug(Path(panel.about.name).stem) for panel in panels]
    plots = []
    for k, panel in enumerate(panels):
        label = slugs[k] if len(set(slugs)) == len(slugs) else f"{k + 1}-{slugs[k]}"
        shown = {panel.metrics[0].key: panel.metrics[0]}
        shown |= {"time": TIME} if COSTLY_KEYS.intersection(panel.varying) else {}
        plots.append({f"{word}-{label}": m for word, m in shown.items() if panel.leaders})
    return plots


def write_plots(folder: Path, panels: list[Panel]) -> list[list[str]]:
    """Write each plot as PNG and PDF, and return their names."""
    plots = plots_of(panels)
    with styled():
        for panel, each in zip(panels, plots, strict=True):
            for name, metric in each.items():
                save(draw(panel, metric), folder / name)
    return [list(each) for each in plots]


def draw(panel: Panel, metric: Metric) -> Any:
    """Curves where the panel has an x-axis, and else a dot for each series."""
    series = _best(panel, MOST_LINES if panel.x else MOST_DOTS)
    height = 4.2 if panel.x else 1.6 + 0.3 * len(series)
    figure = new_figure(7, height)
    axes = figure.subplots()
    name = metric.name + f" on {panel.scored_on} rows" * (metric in panel.metrics)
    name = panel.labels.get(metric.key, name + (metric.unit and f" ({metric.unit})"))
    if panel.x:
        _curves(axes, panel, series, metric)
        axes.set_ylabel(name)
    else:
        _dots(axes, panel, series, metric)
        axes.set_xlabel(name)
    several = any(len(sample.trials) > 1 for sample in panel.samples)
    note = f"Mean of {panel.extent}, with its 95% t interval" if several else "One repeat"
    if len(series) < len(panel.series):
        note += f"; the {len(series)} most accurate of {len(panel.series)}"
    suspect = "; suspect split" * any(sample.about.suspicion for sample in panel.samples)
    figure.suptitle(textwrap.fill(shortened(panel.name) + panel.marks, 70))
    figure.supxlabel(note + suspect, fontsize="small", color="#555555")
    return figure


def _best(panel: Panel, count: int) -> dict[str, dict[str, Sample]]:
    def loss(name: str) -> float:
        return min(sample.loss(panel.metrics[0]) for sample in panel.series[name].values())

    kept = set(sorted(panel.series, key=loss)[:count])
    return {name: samples for name, samples in panel.series.items() if name in kept}


def _figures(samples: list[Sample], metric: Metric) -> Array:
    """The means, lows and highs. NaN where there is none."""
    estimates = [sample.estimate(metric) for sample in samples]
    values = np.array([(e.mean, e.low, e.high) for e in estimates], float).T
    return metric.scale * values


def _curves(axes: Any, panel: Panel, series: dict[str, dict[str, Sample]], metric: Metric) -> None:
    columns = panel.columns
    numbers = np.array([number(word) for word in columns], float)
    places = np.arange(len(columns)) if np.isnan(numbers).any() else numbers
    lines = []
    for k, samples in enumerate(series.values()):
        present = [word in samples for word in columns]
        mean, low, high = _figures([samples[w] for w in columns if w in samples], metric)
        colour, dashes = COLOURS[k % len(COLOURS)], DASHES[k // len(COLOURS)]
        look = {"marker": MARKERS[k % len(MARKERS)], "markersize": 5, "linestyle": dashes}
        lines += axes.plot(places[present], mean, color=colour, **look)
        axes.fill_between(places[present], low, high, color=colour, alpha=0.14, linewidth=0)
    steps = np.diff(places)
    if places.min() > 0 and steps.max() >= 3 * steps.min():
        axes.set_xscale("log")
    every = -(-len(columns) // 10)
    axes.set_xticks(places[::every], columns[::every])
    axes.minorticks_off()
    axes.set_xlabel((AXIS_NAMES | dict(panel.labels)).get(str(panel.x), panel.x))
    if metric == TIME:
        axes.set_ylim(bottom=0)
    if len(series) > 1:
        labels = [textwrap.fill(shortened(panel.label(name)), 28) for name in series]
        axes.legend(lines, labels, loc="center left", bbox_to_anchor=(1, 0.5), fontsize="small")


def _dots(axes: Any, panel: Panel, series: dict[str, dict[str, Sample]], metric: Metric) -> None:
    mean, low, high = _figures([samples[""] for samples in series.values()], metric)
    rows = np.arange(len(series))
    axes.hlines(rows, low, high, color=COLOURS[0], alpha=0.35, linewidth=5)
    axes.plot(mean, rows, "o", color=COLOURS[0])
    labels = [textwrap.fill(shortened(panel.label(name)), 45) for name in series]
    axes.set_yticks(rows, labels, fontsize="small")
    axes.set_ylim(len(series) - 0.5, -0.5)
