"""summary.md: for each data set, mean ± sd tables and paired differences."""

import math
import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence

from elmsign.config.grid import as_word
from elmsign.config.schema import DEFAULTS, KEYS, MACHINE_KEYS
from elmsign.sweeps.fits import Outcomes
from elmsign.sweeps.plan import Study
from elmsign.sweeps.summary import METRICS, Estimate, Panel, Sample

TITLES = {key: ", ".join(filter(None, [m.name, m.unit])) for key, m in METRICS.items()}
MOST_ERRORS = 20
_NOTES = (
    "Figures are the mean ± the sample standard deviation over the repeats. Within a repeat, all "
    "cells have the same seed for the split and the hidden weights, so differences are paired. "
    "Brackets hold the 95% t interval of a difference, in bold where it excludes 0, with no "
    "correction for the number of comparisons. A fit's time includes the whole pass over the "
    "data, also where several fits shared it."
)


def escaped(text: str) -> str:
    """Text that Markdown shows as it is. An underscore inside a word means nothing to it."""
    special = r"[\\`*\[\]<>|&$~#!]|(?<![^\W_])_|_(?![^\W_])"
    return re.sub(special, r"\\\g<0>", " ".join(text.split()))


def summary_text(
    study: Study, outcomes: Outcomes, panels: list[Panel], plots: list[list[str]]
) -> str:
    blocks = ["# Sweep", _settings(study), _NOTES]
    for panel, names in zip(panels, plots, strict=True):
        blocks += [f"## {escaped(panel.name + panel.marks)}", *_tables(panel.tabular)]
        blocks += [f"![{name}]({name}.png)" for name in names]
    if errors := Counter(outcome.error for outcome in outcomes.values() if outcome.error):
        lines = ([str(count), escaped(text)] for text, count in errors.most_common(MOST_ERRORS))
        blocks += ["## Failed cells", _table(["cells", "error"], lines, "---")]
    return "\n\n".join(blocks) + "\n"


def _settings(study: Study) -> str:
    """What all cells share, where it is not the default."""
    words = []
    for key in (k for k in KEYS if k not in (*study.grid.keys, *MACHINE_KEYS, "seed")):
        values = {getattr(cell.config, key) for cell in study.grid.cells}
        values -= set() if key == "C" or values >= {None, "none"} else {getattr(DEFAULTS, key)}
        words += [f"{key}={as_word(value)}" for value in values if len(values) == 1]
    return escaped(f"{len(study.grid.cells):,} cells{', with ' * bool(words)}{', '.join(words)}.")


def _table(header: Sequence[str], lines: Iterable[Sequence[str]], rule: str = "--:") -> str:
    rules = ["---", *[rule] * (len(header) - 1)]
    return "\n".join(f"| {' | '.join(line)} |" for line in (header, rules, *lines))


def _tables(panel: Panel) -> list[str]:
    series, repeats = panel.series, panel.repeats
    first, baseline = next(iter(series.items()))
    blocks = [f"{repeats} repeat{'s' * (repeats > 1)}, scored on {panel.scored_on} rows."]
    if panel.seen_rows:
        blocks.append(
            f"**Up to {panel.seen_rows:,} of a fit's scored rows are training rows too.**"
        )

    def mean(sample: Sample, x: str, metric: str) -> str:
        return mean_text(sample.estimate(metric), metric) + _count(sample, metric)

    def difference(sample: Sample, x: str, metric: str) -> str:
        return difference_text(sample.minus(baseline[x], metric), metric) if x in baseline else ""

    def table(
        labels: Iterable[str], metrics: Sequence[str], text: Callable[[Sample, str, str], str]
    ) -> str:
        columns = [(x, metric) for x in panel.columns for metric in metrics]
        header = [escaped(f"{panel.x}={x}") if panel.x else TITLES[m] for x, m in columns]
        lines = (
            [escaped(label) or "all repeats"]
            + [text(series[label][x], x, m) if x in series[label] else "" for x, m in columns]
            for label in labels
        )
        return _table(["", *header], lines)

    main, metrics = panel.metrics[0], (*panel.metrics, "fit_seconds")
    others, unit = list(series)[1:], "points" if METRICS[main].unit else "the same units"
    heading = f"### Paired difference from {escaped(first)}, in {unit}"
    if not panel.x:
        blocks.append(table(series, metrics, mean))
        return blocks + ([heading, table(others, panel.metrics, difference)] if others else [])
    for metric in metrics:
        blocks += [f"### {TITLES[metric]}", table(series, [metric], mean)]
        if metric == main:
            blocks += [heading, table(others, [metric], difference)]
    return blocks


def _count(sample: Sample, metric: str) -> str:
    n = len(sample.values(metric))
    return f" ({n} of {len(sample.by_seed)})" if 0 < n < len(sample.by_seed) else ""


def _digits(e: Estimate, metric: str) -> int:
    size = abs(e.mean or 0)
    if METRICS[metric].unit:
        return 3 if metric == "fit_seconds" and size < 1 else 2
    return 4 if metric == "r2" or not size else max(0, 3 - math.floor(math.log10(size)))


def mean_text(e: Estimate, metric: str = "accuracy") -> str:
    if e.mean is None:
        return "failed"
    scale, digits = METRICS[metric].scale, _digits(e, metric)
    return " ± ".join(f"{scale * x:.{digits}f}" for x in (e.mean, e.sd) if x is not None)


def difference_text(e: Estimate, metric: str = "accuracy") -> str:
    if e.mean is None:
        return "failed"
    scale, form = METRICS[metric].scale, f"+z.{_digits(e, metric)}f"
    text = f"{scale * e.mean:{form}}"
    if e.low is not None and e.high is not None:
        text += f" [{scale * e.low:{form}}, {scale * e.high:{form}}]"
        text = f"**{text}**" if e.low > 0 or e.high < 0 else text
    return text.replace("-", "−")
