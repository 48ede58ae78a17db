"""A sweep's plots: each data set's accuracy or RMSE, and the time where the grid changes it."""

import textwrap
from pathlib import Path
from typing import Any

import numpy as np

from elmsign.arrays import Array
from elmsign.scoring.plots import COLOURS, new_figure, save, shortened, styled
from elmsign.sweeps.folder import slug
from elmsign.sweeps.summary import METRICS, Panel, Sample, number

MARKERS, DASHES = "os^Dv<>P", ("-", "--", ":")
MOST_LINES, MOST_DOTS = 14, 40
AXIS_NAMES = {
    "per_class": "Training rows a class",
    "hidden": "Hidden nodes",
    "subset": "Share of the training data",
    "augment": "Jittered rows",
}
COSTLY_KEYS = {"hidden", "subset", "augment", "banks", "precision", "solver", "threads", "device"}


def write_plots(folder: Path, panels: list[Panel]) -> list[list[str]]:
    """Write each plot as PNG and PDF. Returns each panel's file names, without the endings."""
    slugs = [slug(Path(panel.name).stem) for panel in panels]
    names: list[list[str]] = [[] for _ in panels]
    with styled():
        for k, panel in enumerate(panels):
            label = slugs[k] if len(set(slugs)) == len(slugs) else f"{k + 1}-{slugs[k]}"
            timed = ["fit_seconds"] if COSTLY_KEYS.intersection(panel.varying) else []
            for metric in (panel.metrics[0], *timed):
                if any(sample.values(metric) for sample in panel.samples):
                    names[k].append(f"{'time' if metric in timed else metric}-{label}")
                    save(draw(panel, metric), folder / names[k][-1])
    return names


def draw(panel: Panel, metric: str) -> Any:
    """Curves where the panel has an x-axis, and else a dot for each series."""
    series = _best(panel, MOST_LINES if panel.x else MOST_DOTS)
    height = 4.2 if panel.x else 1.6 + 0.3 * len(series)
    figure = new_figure(7, height)
    axes = figure.subplots()
    name = METRICS[metric].name + f" on {panel.scored_on} rows" * (metric in panel.metrics)
    name += METRICS[metric].unit and f" ({METRICS[metric].unit})"
    if panel.x:
        _curves(axes, panel, series, metric)
        axes.set_ylabel(name)
    else:
        _dots(axes, series, metric)
        axes.set_xlabel(name)
    note = f"Mean of {panel.repeats} repeats, with its 95% t interval"
    note = note if panel.repeats > 1 else "One repeat"
    if len(series) < len(panel.series):
        note += f"; the {len(series)} most accurate of {len(panel.series)}"
    figure.suptitle(textwrap.fill(shortened(panel.name) + panel.marks, 70))
    figure.supxlabel(note, fontsize="small", color="#555555")
    return figure


def _best(panel: Panel, count: int) -> dict[str, dict[str, Sample]]:
    series, main = panel.series, panel.metrics[0]
    sign = 1 if METRICS[main].lower_is_better else -1

    def loss(label: str) -> float:
        means = (sample.estimate(main).mean for sample in series[label].values())
        return min((sign * mean for mean in means if mean is not None), default=np.inf)

    kept = set(sorted(series, key=loss)[:count])
    return {label: samples for label, samples in series.items() if label in kept}


def _figures(samples: list[Sample], metric: str) -> Array:
    """The means, lows and highs. NaN where there is none."""
    estimates = [sample.estimate(metric) for sample in samples]
    values = np.array([(e.mean, e.low, e.high) for e in estimates], float).T
    return METRICS[metric].scale * values


def _curves(axes: Any, panel: Panel, series: dict[str, dict[str, Sample]], metric: str) -> None:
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
    axes.set_xlabel(AXIS_NAMES.get(str(panel.x), panel.x))
    if metric == "fit_seconds":
        axes.set_ylim(bottom=0)
    if len(series) > 1:
        labels = [textwrap.fill(shortened(label), 28) for label in series]
        axes.legend(lines, labels, loc="center left", bbox_to_anchor=(1, 0.5), fontsize="small")


def _dots(axes: Any, series: dict[str, dict[str, Sample]], metric: str) -> None:
    mean, low, high = _figures([samples[""] for samples in series.values()], metric)
    rows = np.arange(len(series))
    axes.hlines(rows, low, high, color=COLOURS[0], alpha=0.35, linewidth=5)
    axes.plot(mean, rows, "o", color=COLOURS[0])
    labels = [textwrap.fill(shortened(label), 45) for label in series]
    axes.set_yticks(rows, labels, fontsize="small")
    axes.set_ylim(len(series) - 0.5, -0.5)
