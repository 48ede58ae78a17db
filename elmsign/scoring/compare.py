"""`compare`: results on the same rows side by side, each tested against the first."""

import textwrap
from abc import abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from elmsign.arrays import Array
from elmsign.config.schema import KEYS
from elmsign.errors import DataError, UsageError
from elmsign.files import PathLike
from elmsign.progress import printable
from elmsign.records import Stored
from elmsign.runs import folder as runs
from elmsign.runs.fingerprints import same_rows
from elmsign.scoring.records import ABSENT, RECOVERED, Metrics
from elmsign.scoring.results import FIX, Result, open_results

FORMAT_VERSION = 1
LEVEL = 0.05
Lines = list[list[str]]
_OF_RESULT = ("dataset", "origin", "note", "engine", "official_data", "group_interval", "seen_rows")
_OF_FIT = ("train_rows", "parameters", "fit_seconds", "peak_memory_mib", "cpu", "threads", "hidden")
_ROWS = "The test and any intervals assume independent rows."
_GROUPS = "The verdict takes the rows as {:,} groups{}."
_FRAMES = (
    " Frames of one sign, like any rows of one group, are near copies, so here p is too small and"
    " the intervals are too narrow."
)
_SEEDS = " The test is about these fitted models: another seed alone can give a small p."


class Difference(Stored):
    """Of a result from the first. Each task's module adds what it measures."""

    group_p: float | None

    @property
    @abstractmethod
    def gain(self) -> float:
        """Above 0 where the result is the better one."""

    @property
    @abstractmethod
    def change(self) -> str:
        """Of the headline, such as "+0.16 points"."""

    @property
    @abstractmethod
    def row_test(self) -> tuple[str, float]:
        """The name and the p of the test that takes the rows as independent."""

    @property
    def moved(self) -> Lines:
        """Where the results differ most: a name, both figures, and the change."""
        return []

    def verdict(self, name: str, first: str) -> tuple[str, str]:
        """Which of the two is better, and the figures behind that."""
        test, by_rows = self.row_test
        p, evidence = by_rows, f"{test} {_p(by_rows)}."
        if self.group_p is not None:
            p = self.group_p
            evidence = (
                f"{_p(p)} by groups, which is the one to believe. {test[0].upper()}{test[1:]} "
                f"{_p(by_rows)} takes the rows of a group as independent."
            )
        claim = f"{name} is {'better' if self.gain > 0 else 'worse'} than {first}."
        if p >= LEVEL:
            claim = f"No clear difference between {name} and {first}."
        return claim, f"{self.change} for {name}, {evidence}"


def _p(p: float) -> str:
    return "p < 1e-300" if p < 1e-300 else f"p = {p:.2g}"


def mcnemar(lost: int, gained: int) -> float:
    """The two-sided exact p: under equal accuracy, each row that only one model gets right is a
    toss of a fair coin."""
    from scipy.special import betainc

    few, many = sorted((lost, gained))
    return 1.0 if few == many else min(1.0, 2 * float(betainc(many, few + 1, 0.5)))


@dataclass(frozen=True)
class Comparison:
    results: Sequence[Result]
    differences: Sequence[Difference]
    """Of each result but the first."""
    differing: list[str]
    """The keys in which the runs' configs differ."""
    assumption: str

    @property
    def pairs(self) -> list[tuple[Result, Difference]]:
        return list(zip(self.results[1:], self.differences, strict=True))

    @property
    def verdicts(self) -> list[tuple[str, str]]:
        return [d.verdict(result.name, self.results[0].name) for result, d in self.pairs]

    @property
    def warning(self) -> str:
        return next(filter(None, (result.metrics.warning for result in self.results)), "")

    @property
    def mark(self) -> str:
        return "".join(dict.fromkeys(result.metrics.mark for result in self.results))

    def plain(self) -> dict[str, Any]:
        """What `compare --json` prints."""
        first, differences = self.results[0].metrics, [None, *(d.plain() for d in self.differences)]
        return {
            "format_version": FORMAT_VERSION,
            "test_rows": first.test_rows,
            "test_fingerprint": first.test_fingerprint,
            "independent_rows": all(result.metrics.independent_rows for result in self.results),
            "assumption": self.assumption,
            "differing_settings": self.differing,
            "runs": [
                self._entry(result) | {"against_first": difference}
                for result, difference in zip(self.results, differences, strict=True)
            ],
        }

    def _entry(self, result: Result) -> dict[str, Any]:
        m, settings = result.metrics, result.settings
        keys = [*(figure.key for figure in m.shown), *_OF_RESULT, "suspect_split"]
        return {
            "name": result.name,
            "folder": str(result.folder),
            **{key: getattr(m, key) for key in keys},
            **({f"{m.shown[0].key}_interval": m.row_interval} if m.row_interval else {}),
            **{key: getattr(result.training, key, None) for key in _OF_FIT},
            "settings": settings and {key: settings.get(key) for key in self.differing},
        }

    @property
    def table(self) -> dict[str, Lines]:
        """By section. A row is a title, and a cell for each result."""
        metrics = [result.metrics for result in self.results]
        fits = [result.training for result in self.results]
        sections = {
            "Settings that differ": [
                [key, *(shown((result.settings or {}).get(key)) for result in self.results)]
                for key in self.differing
            ],
            "Result": [["data", *(m.dataset + m.mark for m in metrics)], *result_lines(metrics)],
            "Fit": [
                _row(fits, "training rows", "train_rows", "{:,}".format),
                _row(fits, "hidden nodes", "hidden", "{:,}".format),
                _row(fits, "penalty", "parameters", lambda values: shown(values) or ABSENT),
                _row(fits, "time", "fit_seconds", "{:,.2f} s".format),
                _row(fits, "peak memory", "peak_memory_mib", "{:,.0f} MiB".format),
                _row(metrics, "engine", "engine", str),
                _row(fits, "CPU", "cpu", str),
                _row(fits, "threads", "threads", str),
            ],
        }
        return {title: rows for title, rows in sections.items() if rows}

    def __str__(self) -> str:
        first, lines = self.results[0], []
        for claim, figures in self.verdicts:
            lines += [claim, f"  {figures}", ""]
        lines += [*textwrap.wrap(self.warning, 96), ""] if self.warning else []
        table = [["", *(result.name for result in self.results)]]
        for rows in self.table.values():
            table += [[""] * len(table[0]), *rows]
        lines += [f"Scored on the same {first.metrics.test_rows:,} rows.", "", *_aligned(table)]
        for result, difference in self.pairs:
            if moved := [[f"  {c}", f"{a} to {b}", rows] for c, a, b, rows in difference.moved]:
                title = f"The classes that moved most from {first.name} to {result.name}, in rows:"
                lines += ["", title, *_aligned(moved)]
        return "\n".join(map(printable, [*lines, "", *textwrap.wrap(self.assumption, 96)]))


def compare(
    *folders: PathLike | Iterable[PathLike],
    data_dir: PathLike | None = None,
    runs_dir: PathLike | None = None,
) -> dict[str, Any]:
    """Test whether runs differ from the first. Returns what `elmsign compare --json` prints."""
    return comparison_of(open_results(runs.each_of(folders), data_dir, runs_dir)).plain()


def comparison_of(results: Sequence[Result]) -> Comparison:
    if len(results) < 2:
        raise UsageError("Give two or more runs. The first is the one to compare with.")
    first, *others = results
    for other in others:
        if not same_rows(first.metrics, other.metrics):
            raise UsageError(
                f"{first.folder} and {other.folder} were scored on different test rows "
                f"({_rows(first.metrics)}; {_rows(other.metrics)}). Train both with the same data, "
                "split and seed, or score both with elmsign eval --data and compare those folders."
            )
    known = [settings for result in results if (settings := result.settings)]
    differing = [k for k in KEYS if any(c.get(k) != known[0].get(k) for c in known)]
    # In the order of the first's rows, from any result that knows them.
    groups = next((r.groups[places(first, r)] for r in results if r.groups is not None), None)
    assumption = _ROWS + _FRAMES * (not all(r.metrics.independent_rows for r in results))
    if groups is not None:
        recovered = any(result.metrics.group_source == RECOVERED for result in results)
        assumption = _GROUPS.format(len(set(groups)), " (model-labelled tracks)" * recovered)
    differences = [first.task.against(first, other, groups) for other in others]
    return Comparison(results, differences, differing, assumption + _SEEDS)


def _rows(m: Metrics) -> str:
    fingerprint = m.pixel_fingerprint or m.test_fingerprint
    return f"{m.test_rows:,} of {m.dataset}, fingerprint {fingerprint[:8]}"


def places(first: Result, other: Result) -> Array:
    """Where each of the first's rows stands in `other`."""
    found = {file: place for place, file in enumerate(other.files.tolist())}
    if lacking := [file for file in first.files.tolist() if file not in found]:
        raise DataError(
            f"{first.folder / runs.PREDICTIONS} has a row {lacking[0]!r} that "
            f"{other.folder / runs.PREDICTIONS} lacks, so one of them has been changed. {FIX}"
        )
    return np.array([found[file] for file in first.files.tolist()])


def shown(value: Any) -> str:
    """A setting as it is written in a config."""
    if isinstance(value, list):
        return ", ".join(map(shown, value))
    if isinstance(value, dict):
        return " ".join(f"{key}={shown(item)}" for key, item in value.items())
    if isinstance(value, bool):
        return str(value).lower()
    return ABSENT if value is None else f"{value:.10g}" if isinstance(value, float) else str(value)


def _row(records: Sequence[object], title: str, key: str, text: Callable[[Any], str]) -> list[str]:
    values = (getattr(record, key, None) for record in records)
    return [title, *(ABSENT if value is None else text(value) for value in values)]


def result_lines(metrics: Sequence[Metrics]) -> Lines:
    """The figures that these results have."""
    headline, *others = (_row(metrics, f.title, f.key, f.text) for f in metrics[0].shown)
    lines = [
        headline,
        _row(metrics, "95% interval by groups", "group_interval", metrics[0].span),
        _row(metrics, "95% interval by rows", "row_interval", metrics[0].span),
        *others,
    ]
    if any(m.seen_rows for m in metrics):
        lines.append(_row(metrics, "rows seen in training", "seen_rows", "{:,}".format))
    return [line for line in lines if set(line[1:]) != {ABSENT}]


def _aligned(table: Lines) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    return ["   ".join(map(str.ljust, row, widths)).rstrip() for row in table]
