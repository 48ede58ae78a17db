"""What a sweep found, in sentences and tables: for summary.md, the page and LaTeX alike."""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from elmsign.config.grid import Written
from elmsign.elm.hidden import AUTO, TEXTBOOK
from elmsign.scoring.latex import Bold, Table
from elmsign.sweeps.ranking import Ranking, ranking_of
from elmsign.sweeps.records import Outcomes, Record
from elmsign.sweeps.statistics import Estimate, friedman
from elmsign.sweeps.summary import TIME, Metric, Panel, Sample

MOST_ERRORS = 20
LEVEL = 0.05
_LEGEND = (
    "Figures are the mean ± the sample standard deviation over the {trials}, with the best in "
    "bold. Within a repeat, all cells have the same seed for the split and the hidden weights, so "
    "differences are paired. Brackets hold the 95% interval of a difference, widened where splits "
    "share their training rows (Nadeau and Bengio). p is also corrected for the number of pairs "
    "in a data set (Holm), so go by p. A fit's time includes the whole pass over the data, also "
    "where several fits shared it."
)
Lines = list[list[str]]


@dataclass(frozen=True)
class Part:
    """What is said about one data set, or about all of them."""

    title: str
    tables: dict[str, Lines]
    """By their headings. The first may have none."""
    verdict: tuple[str, ...] = ()
    """A claim, and the figures behind it."""
    warnings: Sequence[str] = ()
    note: str = ""
    plots: Sequence[str] = ()
    leads: bool = False
    """Whether it is shown first. The LaTeX tables keep their numbers."""

    @property
    def latex(self) -> list[Table]:
        return [
            Table(lines, ". ".join(filter(None, [self.title, heading, " ".join(self.warnings)])))
            for heading, lines in self.tables.items()
        ]


@dataclass(frozen=True)
class Account:
    settings: str
    legend: str
    parts: list[Part]


def account_of(
    record: Record, outcomes: Outcomes, panels: list[Panel], plots: list[list[str]]
) -> Account:
    parts = [part_of(panel.tabular, names) for panel, names in zip(panels, plots, strict=True)]
    if ranking := ranking_of(panels):
        parts.append(overview(ranking))
    if published := record.design.published:
        lines = [["", "Published"], *map(list, published.items())]
        parts.append(Part("Published figures", {"": lines}, note="As the config gives them."))
    if errors := Counter(outcome.error for outcome in outcomes.values() if outcome.error):
        lines = [[text, str(count)] for text, count in errors.most_common(MOST_ERRORS)]
        parts.append(Part("Failed cells", {"": [["Error", "Cells"], *lines]}))
    words = [f"{k}={_word(v)}" for k, v in record.shared.items() if k not in record.grid_keys]
    settings = f"{record.size}{', with ' * bool(words)}{', '.join(words)}."
    trials = "folds of all repeats" if record.design.cross_validation else "repeats"
    return Account(settings, _LEGEND.format(trials=trials), parts)


def _word(value: Written) -> str:
    return value if isinstance(value, str) else ",".join(value) or "none"


def title(metric: Metric, panel: Panel) -> str:
    return panel.labels.get(metric.key) or ", ".join(filter(None, [metric.name, metric.unit]))


def part_of(panel: Panel, plots: list[str]) -> Part:
    abouts = [sample.about for sample in panel.samples]
    warnings = [*dict.fromkeys(about.suspicion for about in abouts if about.suspicion)]
    if seen := max(about.seen_rows for about in abouts):
        warnings.append(f"Up to {seen:,} of a fit's scored rows are training rows too.")
    note = f"{panel.extent}, scored on {panel.scored_on} rows."
    if panel.about.fixed_test and len(panel.samples[0].fits) > 1:
        note += " All repeats have the same test rows, so intervals say nothing of other rows."
    layers = {outcome.layer for sample in panel.samples for outcome in sample.fits.values()}
    if {AUTO, TEXTBOOK} <= layers and "activation" not in panel.varying:
        note += (
            f" Some of these ELMs cannot take `activation: {AUTO}`, and have the textbook layer. "
            f"Set `activation: {TEXTBOOK}` to compare them on one layer."
        )
    return Part(panel.name + panel.marks, _tables(panel), _verdict(panel), warnings, note, plots)


def _verdict(panel: Panel) -> tuple[str, ...]:
    if len(panel.leaders) < 2:
        return ()
    (best, second), main = panel.leaders, panel.metrics[0]
    lead, p = best.tested(second, main), panel.holm[frozenset(panel.leaders)]
    name, other = map(panel.full_label, panel.leaders)
    means = [mean_text(Estimate(1, s.estimate(main).mean), main) for s in panel.leaders]
    figures = f"{title(main, panel)}: {means[0]} against {means[1]}."
    if lead.mean is not None:
        figures += f" That is {difference_text(lead, main)}{_points(main)} for {name}"
        figures += "." if p is None else f", {p_text(p)}."
    if best.loss(main) == second.loss(main):
        return f"The best are {name} and {other}, which tie.", figures
    if p is None:
        claim = "A test of that lead takes repeats or folds in which it varies."
    else:
        claim = "That lead is clear." if p < LEVEL else "That lead may be chance."
    return f"The best is {name}, ahead of {other}. {claim}", figures


def _points(metric: Metric) -> str:
    return " points" * (metric.unit == "%")


def _tables(panel: Panel) -> dict[str, Lines]:
    main, metrics = panel.metrics[0], (*panel.metrics, TIME)
    best = {(x, m): panel.best(x, m) for x in panel.columns for m in metrics}

    def mean(sample: Sample, x: str, metric: Metric) -> str:
        leads = len(panel.series) > 1 and sample.loss(metric) == best[x, metric].loss(metric)
        return _mean_cell(sample, metric, leads)

    def difference(sample: Sample, x: str, metric: Metric) -> str:
        if sample is (leader := best[x, main]):
            return "the best" * (metric == main)
        text = difference_text(sample.tested(leader, metric), metric)
        p = panel.holm[frozenset([sample, leader])] if metric == main else None
        return text if p is None else f"{text}, {p_text(p)}"

    def table(metrics: Sequence[Metric], text: Callable[[Sample, str, Metric], str]) -> Lines:
        columns = [(x, metric) for x in panel.columns for metric in metrics]
        header = [_column(panel, x) or title(metric, panel) for x, metric in columns]
        return [["", *header]] + [
            [panel.label(name) or "all repeats"]
            + [text(samples[x], x, m) if x in samples else "" for x, m in columns]
            for name, samples in panel.series.items()
        ]

    heading = f"Paired difference from the best{', in' * bool(_points(main))}{_points(main)}"
    if not panel.x:
        behind = {heading: table(panel.metrics, difference)} if len(panel.series) > 1 else {}
        return {"": table(metrics, mean)} | behind
    means = [(title(metric, panel), table([metric], mean)) for metric in metrics]
    return dict([means[0], (heading, table([main], difference)), *means[1:]])


def _column(panel: Panel, x: str) -> str:
    return f"{panel.labels.get(panel.x, panel.x)}={x}" if panel.x else ""


def overview(ranking: Ranking) -> Part:
    """The table of data sets by methods."""
    names = [ranking.lines[0].panel.label(setting) for setting in ranking.settings]
    lines, warnings = [["", *names]], []
    for line in ranking.lines:
        panel, ranks, main = line.panel, line.ranks, line.panel.metrics[0]
        suspect = any(sample.about.suspicion for sample in line.samples)
        warnings += [f"The split of {panel.name} is suspect: see its own table."] * suspect
        label = ", ".join(filter(None, [panel.name + panel.marks, _column(panel, line.x)]))
        pairs = zip(line.samples, ranks, strict=True)
        cells = [_mean_cell(sample, main, rank == ranks.min()) for sample, rank in pairs]
        lines.append([f"{label}: {title(main, panel)}", *cells])
    means = ranking.by_data_set.mean(axis=0)
    lines.append(["Mean rank", *((Bold if m == means.min() else str)(f"{m:.2f}") for m in means)])
    (first, second), (chi2, p) = means.argsort(kind="stable")[:2], friedman(ranking.by_data_set)
    relation = "level with" if means[first] == means[second] else "ahead of"
    claim = f"{names[first]} has the best mean rank, {relation} {names[second]}."
    count = len(ranking.by_data_set)
    test = f"Friedman's test over {count} data sets: χ² = {chi2:.2f}, {p_text(p)}"
    meaning = "The ranks differ by more than chance" if p < LEVEL else "That may be chance"
    figures = f"{means[first]:.2f} against {means[second]:.2f}. {meaning}."
    return Part(
        "All data sets", {test: lines}, (claim, figures), [*dict.fromkeys(warnings)], leads=True
    )


def _mean_cell(sample: Sample, metric: Metric, leads: bool) -> str:
    e, total = sample.estimate(metric), len(sample.trials)
    text = mean_text(e, metric) + f" ({e.n} of {total})" * (0 < e.n < total)
    return Bold(text) if leads and e.n else text


def _digits(e: Estimate, metric: Metric) -> int:
    size = abs(e.mean or 0)
    if metric.unit:
        return 3 if metric == TIME and size < 1 else 2
    return 4 if metric.most == 1 or not size else max(0, 3 - math.floor(math.log10(size)))


def mean_text(e: Estimate, metric: Metric) -> str:
    if e.mean is None:
        return "failed"
    digits = _digits(e, metric)
    return " ± ".join(f"{metric.scale * x:.{digits}f}" for x in (e.mean, e.sd) if x is not None)


def difference_text(e: Estimate, metric: Metric) -> str:
    if e.mean is None:
        return "failed"
    form = f"+z.{_digits(e, metric)}f"
    mean, low, high = (format(metric.scale * (x or 0), form) for x in (e.mean, e.low, e.high))
    return (mean if e.p is None else f"{mean} [{low}, {high}]").replace("-", "−")


def p_text(p: float) -> str:
    return "p < 0.001" if p < 0.001 else f"p = {p:.3f}"
