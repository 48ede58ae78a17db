"""The plot of several runs: accuracy against the one setting that differs, or else the fit time."""

import base64
import io
from typing import Any

BLUE = "#0b62a4"


def png_address(content: bytes) -> str:
    return f"data:image/png;base64,{base64.b64encode(content).decode()}"


def run_curve(comparison: dict[str, Any], mark: str) -> dict[str, str] | None:
    """An image and its caption, if two of the runs were fitted here."""
    fitted = [run for run in comparison["runs"] if run["settings"] is not None]
    if len(fitted) < 2:
        return None
    keys = comparison["differing_settings"]
    values = [run["settings"][key] for run in fitted for key in keys]
    # Seeds are numbers, but no line runs through them.
    is_curve = len(keys) == 1 and keys != ["seed"] and all(type(v) in (int, float) for v in values)
    label = keys[0] if is_curve else "fit time in seconds"
    along = values if is_curve else [run["fit_seconds"] for run in fitted]
    points = sorted(zip(along, fitted, strict=True), key=lambda point: point[0])
    return {
        "image": png_address(_plot(points, label, is_curve)),
        "caption": f"Accuracy against {label}, with 95% intervals{mark}.",
    }


def _plot(points: list[tuple[float, dict[str, Any]]], label: str, joined: bool) -> bytes:
    from matplotlib.figure import Figure
    from matplotlib.ticker import PercentFormatter

    figure = Figure(figsize=(5.2, 3.4), layout="constrained")
    axes = figure.subplots()
    xs, ys = [x for x, _ in points], [run["accuracy"] for _, run in points]
    below, above = (
        [abs(run["accuracy_interval"][end] - run["accuracy"]) for _, run in points]
        for end in (0, 1)
    )
    axes.errorbar(xs, ys, [below, above], fmt="o-" if joined else "o", color=BLUE, capsize=3)
    if 0 < 10 * xs[0] <= xs[-1]:
        axes.set_xscale("log")
        axes.xaxis.set_major_formatter("{x:,g}")
    for number, (x, run) in enumerate(points):
        name = run["name"] if len(run["name"]) <= 24 else f"…{run['name'][-23:]}"
        side = 1 if number < len(points) / 2 else -1
        axes.annotate(
            # The plot's font has few letters beyond these.
            "".join(c if c.isprintable() and (c < "\u0500" or c == "…") else "?" for c in name),
            (x, run["accuracy"]),
            xytext=(8 * side, -9 * side),
            textcoords="offset points",
            ha="left" if side > 0 else "right",
            va="center",
            parse_math=False,
        )
    axes.set(xlabel=label, ylabel="accuracy")
    axes.margins(0.08, 0.15)
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(axis="y", color="#e3e6ea")
    figure.savefig(stream := io.BytesIO(), format="png", dpi=200)
    return stream.getvalue()
