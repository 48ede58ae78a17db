"""The report's plots. Each function returns a figure, and must be called within `styled`."""

import base64
import io
import textwrap
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from elmsign.arrays import Array
from elmsign.scoring.compare import Comparison
from elmsign.scoring.metrics import Scores
from elmsign.scoring.plots import COLOURS, new_figure, shortened

MOST_POINTS, MOST_TARGETS, MOST_INPUTS = 5000, 9, 15


def png_address(content: bytes) -> str:
    return f"data:image/png;base64,{base64.b64encode(content).decode()}"


def embedded(figure: Any) -> str:
    figure.savefig(stream := io.BytesIO(), format="png")
    return png_address(stream.getvalue())


def _titled(width: float, height: float, title: str) -> Any:
    figure = new_figure(width, height)
    figure.suptitle(textwrap.fill(title, int(11 * width)), fontsize="medium")
    return figure


def run_curve(comparison: Comparison) -> tuple[Any, str] | None:
    """The result against the one setting that differs, or else the fit time, with a caption."""
    headline, keys = comparison.results[0].metrics.shown[0], comparison.differing
    fitted = [
        r for r in comparison.results if r.run and getattr(r.metrics, headline.key) is not None
    ]
    if len(fitted) < 2:
        return None
    values: list[Any] = [(run.settings or {}).get(key) for run in fitted for key in keys]
    # Seeds are numbers, but no line runs through them.
    is_curve = len(keys) == 1 and keys != ["seed"] and all(type(v) in (int, float) for v in values)
    label = keys[0] if is_curve else "fit time in seconds"
    along = values if is_curve else [run.training.fit_seconds for run in fitted if run.training]
    xs, runs = zip(*sorted(zip(along, fitted, strict=True), key=lambda p: p[0]), strict=True)

    axes, unit = (figure := new_figure(6, 3.9)).subplots(), 100 if headline.is_share else 1
    ys = [unit * getattr(run.metrics, headline.key) for run in runs]
    ends = [run.metrics.group_interval or run.metrics.row_interval for run in runs]
    if all(ends):
        axes.vlines(xs, *unit * np.transpose(ends), color=COLOURS[0], alpha=0.35, linewidth=5)
    axes.plot(xs, ys, "o-" if is_curve else "o", color=COLOURS[0])
    if 0 < 10 * xs[0] <= xs[-1]:
        axes.set_xscale("log")
        axes.xaxis.set_major_formatter("{x:,g}")
    for number, (x, y, run) in enumerate(zip(xs, ys, runs, strict=True)):
        side = 1 if number < len(xs) / 2 else -1
        place = {
            "xytext": (8 * side, side * (9 if ys[0] > ys[-1] else -9)),
            "ha": "left" if side > 0 else "right",
        }
        text = shortened(run.name, 24)
        axes.annotate(text, (x, y), textcoords="offset points", va="center", **place)
    name, note = headline.title[0].upper() + headline.title[1:], ", with 95% intervals" * all(ends)
    axes.set(xlabel=label, ylabel=name + " (%)" * headline.is_share)
    axes.margins(0.08, 0.15)
    return figure, f"{name} against {label}{note}{comparison.mark}."


def confusion_matrix(scores: Scores, classes: list[int], title: str) -> Any:
    from matplotlib.colors import PowerNorm

    counts, side = scores.confusion[np.ix_(classes, classes)], 2.5 + 0.17 * max(len(classes), 10)
    shares = counts / scores.support[classes, None].clip(min=1)
    axes = (figure := _titled(side + 2, side, title)).subplots()
    image = axes.pcolormesh(100 * shares, cmap="Blues", norm=PowerNorm(0.4, 0, 100))
    for row, column in np.argwhere(counts):
        count, ink = counts[row, column], "white" if shares[row, column] > 0.3 else "black"
        look = {"ha": "center", "va": "center", "fontsize": 5 if len(classes) > 12 else 8}
        axes.text(column + 0.5, row + 0.5, count, color=ink, **look)
    places = np.arange(len(classes)) + 0.5
    axes.set_xticks(places, [scores.class_ids[c] for c in classes], fontsize=7)
    axes.set_yticks(places, _labels(scores, classes), fontsize=7)
    axes.set(xlabel="Predicted class", ylabel="True class", aspect=1, ylim=(len(classes), 0))
    axes.grid(visible=False)
    ticks = [0, 1, 5, 20, 50, 100]
    figure.colorbar(image, shrink=0.6, ticks=ticks, label="Share of the true class (%)")
    return figure


def class_chart(scores: Scores, most: int, title: str) -> Any:
    """The weakest classes, from the weakest on."""
    shares = scores.class_accuracy
    classes = sorted(shares, key=shares.__getitem__)[:most]
    note = f", the {most} weakest classes" * (len(shares) > most)
    axes = (figure := _titled(6.5, 1.3 + 0.17 * len(classes), title + note)).subplots()
    bars = axes.barh(range(len(classes)), [100 * shares[c] for c in classes], color=COLOURS[0])
    counts = [f"{scores.correct[c]:,} of {scores.support[c]:,}" for c in classes]
    axes.bar_label(bars, counts, padding=3, fontsize=7)
    axes.set_yticks(range(len(classes)), _labels(scores, classes), fontsize=7)
    axes.set(xlabel="Accuracy (%)", xlim=(0, 100), ylim=(len(classes) - 0.4, -0.6))
    axes.grid(visible=False, axis="y")
    return figure


def _labels(scores: Scores, classes: list[int]) -> list[str]:
    pairs = ((shortened(scores.class_names[c], 36), str(scores.class_ids[c])) for c in classes)
    return [name if name == number else f"{name} [{number}]" for name, number in pairs]


def validation_curve(
    trials: Sequence[list[dict[str, float | None]]], chosen: Sequence[dict[str, Any]], title: str
) -> Any:
    """A row for each key that was searched, a line for each ELM. None if there was no search."""
    names = {"error": "Rows wrong (%)", "squared_error": "Mean squared error, scaled"}
    every = [trial for one in trials for trial in one]
    keys = [k for k in (every or [{}])[0] if k not in names and len({t[k] for t in every}) > 1]
    losses = [name for name in names if any(t.get(name) is not None for t in every)]
    if not keys or not losses:
        return None
    figure = _titled(4.2 * len(losses), 0.6 + 2.7 * len(keys), title)
    for key, row in zip(keys, figure.subplots(len(keys), len(losses), squeeze=False), strict=True):
        for loss, axes in zip(losses, row, strict=True):
            for number, (one, taken) in enumerate(zip(trials, chosen, strict=False)):
                points = np.array([(t[key], t[loss]) for t in one], float).reshape(-1, 2)
                xs, colour = np.unique(points[:, 0]), COLOURS[number % len(COLOURS)]
                ys = np.array([np.fmin.reduce(points[points[:, 0] == x, 1]) for x in xs])
                ys *= 100 if loss == "error" else 1
                at = np.isclose(xs, float(taken.get(key, "nan")), atol=0)
                axes.plot(xs, ys, ".-", color=colour, label=f"ELM {number + 1}")
                axes.plot(xs[at], ys[at], "o", color=colour, markersize=11, fillstyle="none")
            if len(above := xs[xs > 0]) and above[-1] > 20 * above[0]:
                axes.set_xscale(
                    **{"value": "log"} if xs[0] else {"value": "symlog", "linthresh": above[0]}
                )
                axes.xaxis.set_major_formatter("{x:g}")
            axes.set(xlabel=key, ylabel=names[loss])
            axes.set_ylim(bottom=max(axes.get_ylim()[0], 0))
    if len(trials) > 1:
        figure.axes[0].legend()
    return figure


def predicted_against_true(true: Array, predicted: Array, names: Sequence[str], title: str) -> Any:
    names = names[:MOST_TARGETS]
    rows, columns = -(-len(names) // 3), min(len(names), 3)
    shown = np.random.default_rng(0).permutation(len(true))[:MOST_POINTS]
    note = f", {MOST_POINTS:,} random rows" * (len(true) > MOST_POINTS)
    figure = _titled(1.5 + 3.5 * columns, 1 + 3.7 * rows, title + note)
    for k, name in enumerate(shortened(name, 30) for name in names):
        axes, pair = figure.add_subplot(rows, columns, k + 1), (true[shown, k], predicted[shown, k])
        alpha = 0.7 if len(shown) < 500 else 0.25
        axes.scatter(*pair, s=9, alpha=alpha, color=COLOURS[0], linewidths=0)
        axes.plot(*[[np.min(pair[0]), np.max(pair[0])]] * 2, color=COLOURS[1], linewidth=1)
        axes.set(xlabel=f"True {name}", ylabel=f"Predicted {name}")
    return figure


def against_time(
    order: Array, true: Array, predicted: Array, names: Sequence[str], title: str
) -> Any:
    names, rows = names[:3], np.argsort(order, kind="stable")[:MOST_POINTS]
    note = f", the first {MOST_POINTS:,} rows" * (len(true) > MOST_POINTS)
    figure = _titled(9, 0.8 + 2.6 * len(names), title + note)
    for k, (axes,) in enumerate(figure.subplots(len(names), 1, sharex=True, squeeze=False)):
        for label, values, colour in zip(
            ("True", "Predicted"), (true, predicted), COLOURS, strict=False
        ):
            axes.plot(order[rows], values[rows, k], color=colour, linewidth=0.9, label=label)
        axes.set_ylabel(shortened(names[k], 30))
    figure.axes[0].legend(ncols=2, loc="lower left", bbox_to_anchor=(0, 1), borderpad=0)
    figure.axes[-1].set_xlabel("Date" if order.dtype.kind == "M" else "Place in the order")
    figure.autofmt_xdate()
    return figure


def input_chart(shares: Mapping[str, float], title: str) -> Any:
    """The inputs that mattered most. None if that was not measured."""
    names = sorted(shares, key=lambda name: -shares[name])[:MOST_INPUTS]
    if len(names) < 2:
        return None
    note = f", {len(names)} of {len(shares):,} inputs" * (len(shares) > len(names))
    axes = (figure := _titled(6.5, 1.3 + 0.25 * len(names), title + note)).subplots()
    axes.barh(range(len(names)), [100 * shares[name] for name in names], color=COLOURS[0])
    axes.set_yticks(range(len(names)), [shortened(name, 36) for name in names])
    axes.set(xlabel="Share of the slopes (%)", ylim=(len(names) - 0.4, -0.6))
    axes.grid(visible=False, axis="y")
    return figure
