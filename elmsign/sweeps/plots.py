"""A sweep's plots: for each data set the accuracy, and the time where the grid changes it."""

import textwrap
import warnings
from pathlib import Path
from typing import Any

import numpy as np

from elmsign.arrays import Array
from elmsign.files import replacing
from elmsign.sweeps.folder import slug
from elmsign.sweeps.summary import Panel, Sample, number

# Okabe and Ito's colours without the yellow, which is faint on white. Markers tell lines apart too.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
MARKERS, DASHES = "os^Dv<>P", ("-", "--", ":")
MOST_LINES, MOST_DOTS = 14, 40
AXIS_NAMES = {
    "per_class": "Training rows a class",
    "hidden": "Hidden nodes",
    "subset": "Share of the training data",
    "augment": "Jittered rows",
}
COSTLY_KEYS = {"hidden", "subset", "augment", "banks", "precision", "solver", "threads", "device"}
_STYLE = {
    "text.parse_math": False,
    "pdf.fonttype": 42,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "grid.color": "#e6e6e6",
    "axes.axisbelow": True,
    "legend.frameon": False,
    "savefig.dpi": 150,
}


def write_plots(folder: Path, panels: list[Panel]) -> list[list[str]]:
    """Write each plot as PNG and PDF. Returns each panel's file names, without the endings."""
    from matplotlib import style

    slugs = [slug(Path(panel.name).stem) for panel in panels]
    names: list[list[str]] = [[] for _ in panels]
    with style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        for k, panel in enumerate(panels):
            label = slugs[k] if len(set(slugs)) == len(slugs) else f"{k + 1}-{slugs[k]}"
            timed = ["fit_seconds"] if COSTLY_KEYS.intersection(panel.varying) else []
            for metric in ("accuracy", *timed):
                if any(sample.values(metric) for sample in panel.samples):
                    names[k].append(f"{'time' if metric in timed else metric}-{label}")
                    _save(draw(panel, metric), folder / names[k][-1])
    return names


def _save(figure: Any, path: Path) -> None:
    for form in ("png", "pdf"):
        with replacing(path.with_suffix(f".{form}")) as scratch:
            figure.savefig(scratch, format=form)


def draw(panel: Panel, metric: str) -> Any:
    """Curves where the panel has an x-axis, and else a dot for each series."""
    from matplotlib.figure import Figure

    series = _best(panel.series, MOST_LINES if panel.x else MOST_DOTS)
    height = 4.2 if panel.x else 1.6 + 0.3 * len(series)
    figure = Figure((7, height), layout="constrained")
    axes = figure.subplots()
    name = "Fit time (s)" if metric == "fit_seconds" else f"Accuracy on {panel.scored_on} rows (%)"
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
    figure.suptitle(textwrap.fill(_shortened(panel.name) + panel.marks, 70))
    figure.supxlabel(note, fontsize="small", color="#555555")
    return figure


def _shortened(text: str) -> str:
    text = " ".join(text.encode(errors="replace").decode().split())
    return text if len(text) <= 70 else f"{text[:24]}…{text[-45:]}"


def _best(series: dict[str, dict[str, Sample]], count: int) -> dict[str, dict[str, Sample]]:
    def peak(label: str) -> float:
        return max(sample.estimate("accuracy").mean or 0 for sample in series[label].values())

    kept = set(sorted(series, key=peak, reverse=True)[:count])
    return {label: samples for label, samples in series.items() if label in kept}


def _figures(samples: list[Sample], metric: str) -> Array:
    """The means, lows and highs. NaN where there is none."""
    estimates = [sample.estimate(metric) for sample in samples]
    values = np.array([(e.mean, e.low, e.high) for e in estimates], float).T
    return values if metric == "fit_seconds" else 100 * values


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
        labels = [textwrap.fill(_shortened(label), 28) for label in series]
        axes.legend(lines, labels, loc="center left", bbox_to_anchor=(1, 0.5), fontsize="small")


def _dots(axes: Any, series: dict[str, dict[str, Sample]], metric: str) -> None:
    mean, low, high = _figures([samples[""] for samples in series.values()], metric)
    rows = np.arange(len(series))
    axes.hlines(rows, low, high, color=COLOURS[0], alpha=0.35, linewidth=5)
    axes.plot(mean, rows, "o", color=COLOURS[0])
    labels = [textwrap.fill(_shortened(label), 45) for label in series]
    axes.set_yticks(rows, labels, fontsize="small")
    axes.set_ylim(len(series) - 0.5, -0.5)
