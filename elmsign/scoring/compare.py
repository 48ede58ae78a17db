"""`compare`: results on the same rows side by side, each tested against the first."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from elmsign.arrays import Array
from elmsign.config.schema import KEYS
from elmsign.datasets.rows import marks
from elmsign.errors import DataError, UsageError
from elmsign.runs import folder as runs
from elmsign.runs.fingerprints import same_rows
from elmsign.scoring.groups import RECOVERED, interval_text, paired_p
from elmsign.scoring.plots import significant
from elmsign.scoring.results import FIX, Result

FORMAT_VERSION = 1
MOVED_CLASSES = 5
LEVEL = 0.05
ABSENT = "–"
_ROWS = "The test and any intervals assume independent rows."
_GROUPS = "The verdict takes the rows as {:,} groups{}."
_FRAMES = (
    " Frames of one sign, like any rows of one group, are near copies, so here p is too small and"
    " the intervals are too narrow."
)
_SEEDS = " The test is about these fitted models: another seed alone can give a small p."


def mcnemar(lost: int, gained: int) -> float:
    """The two-sided exact p: under equal accuracy, each row that only one model gets right is a
    toss of a fair coin."""
    from scipy.special import betainc

    few, many = sorted((lost, gained))
    return 1.0 if few == many else min(1.0, 2 * float(betainc(many, few + 1, 0.5)))


def compare(results: Sequence[Result]) -> dict[str, Any]:
    """What `compare --json` prints."""
    first, *others = results
    for other in others:
        if not same_rows(vars(first.metrics), vars(other.metrics)):
            raise UsageError(
                f"{first.folder} and {other.folder} were scored on different test rows "
                f"({_rows(first)}; {_rows(other)}). Train both with the same data, split and "
                "seed, or score both with elmsign eval --data and compare those folders."
            )
    configs = [result.settings for result in results]
    known = [config for config in configs if config]
    differing = [k for k in KEYS if any(c.get(k) != known[0].get(k) for c in known)]
    groups = _groups(results)
    independent = all(result.metrics.independent_rows for result in results)
    assumption = _ROWS + ("" if independent else _FRAMES)
    if groups is not None:
        recovered = any(result.metrics.group_source == RECOVERED for result in results)
        assumption = _GROUPS.format(len(set(groups)), " (model-labelled tracks)" * recovered)
    return {
        "format_version": FORMAT_VERSION,
        "test_rows": first.metrics.test_rows,
        "test_fingerprint": first.metrics.test_fingerprint,
        "independent_rows": independent,
        "assumption": assumption + _SEEDS,
        "differing_settings": differing,
        "runs": [
            summary(result)
            | {
                "settings": config and {key: config.get(key) for key in differing},
                "against_first": _against(first, result, groups) if number else None,
            }
            for number, (result, config) in enumerate(zip(results, configs, strict=True))
        ],
    }


def _rows(result: Result) -> str:
    m = result.metrics
    fingerprint = m.pixel_fingerprint or m.test_fingerprint
    return f"{m.test_rows:,} of {m.dataset}, fingerprint {fingerprint[:8]}"


def summary(result: Result) -> dict[str, Any]:
    m, figures = result.metrics, result.figures
    kept = ("train_rows", "parameters", "fit_seconds", "peak_memory_mib", "cpu", "threads")
    shared = ("accuracy", "accuracy_interval", "balanced_accuracy", "macro_f1", "rmse", "mae", "r2")
    return {
        "name": result.name,
        "folder": str(result.folder),
        **m.model_dump(include={"dataset", "origin", "note", "engine"}),
        "official_data": m.origin == "official",
        **{key: figures[key] for key in shared if key in figures},
        **({"errors": m.test_rows - figures["correct"]} if "correct" in figures else {}),
        **{key: getattr(result.training, key, None) for key in (*kept, "hidden")},
        "group_interval": m.group_interval,
        "seen_rows": m.seen_rows,
    }


def _order(first: Result, other: Result) -> Array:
    """Where each of the first's rows stands in `other`."""
    places = {file: place for place, file in enumerate(other.files.tolist())}
    if lacking := [file for file in first.files.tolist() if file not in places]:
        raise DataError(
            f"{first.folder / runs.PREDICTIONS} has a row {lacking[0]!r} that "
            f"{other.folder / runs.PREDICTIONS} lacks, so one of them has been changed. {FIX}"
        )
    return np.array([places[file] for file in first.files.tolist()])


def _groups(results: Sequence[Result]) -> Array | None:
    """In the order of the first's rows, from any result that knows them."""
    return next((r.groups[_order(results[0], r)] for r in results if r.groups is not None), None)


def _against(first: Result, other: Result, groups: Array | None) -> dict[str, Any]:
    if first.metrics.task == "regression":
        return _against_errors(first, other, groups)
    scores, right = first.scores, other.right[_order(first, other)]
    lost, gained = int((first.right & ~right).sum()), int((~first.right & right).sum())
    # By the first run's classes, since another model may number its own differently.
    correct = np.bincount(scores.true[right], minlength=len(scores.class_ids))
    before, support = scores.correct, scores.support
    moved = sorted(np.flatnonzero(correct != before), key=lambda c: -abs(correct[c] - before[c]))
    return {
        "accuracy_change": (gained - lost) / len(right),
        "only_first_right": lost,
        "only_this_right": gained,
        "mcnemar_p": mcnemar(lost, gained),
        "group_p": None if groups is None else paired_p(right.astype(int) - first.right, groups),
        "moved_classes": [
            {
                "class_id": scores.class_ids[c],
                "name": scores.class_names[c],
                "support": int(support[c]),
                "first_accuracy": float(before[c] / support[c]),
                "accuracy": float(correct[c] / support[c]),
                "rows_gained": int(correct[c] - before[c]),
            }
            for c in moved[:MOVED_CLASSES]
        ],
    }


def _against_errors(first: Result, other: Result, groups: Array | None) -> dict[str, Any]:
    before, after = ((r.scores.predicted - r.scores.true) ** 2 for r in (first, other))
    # Weighted so, the rows' changes add up to that of the RMSE, for any number of targets.
    both = np.sqrt(before.mean(axis=0)) + np.sqrt(after.mean(axis=0))
    changes = ((after[_order(first, other)] - before) / np.where(both > 0, both, 1)).mean(axis=1)
    return {
        "rmse_change": float(changes.mean()),
        "row_p": paired_p(changes, np.arange(len(changes))),
        "group_p": None if groups is None else paired_p(changes, groups),
    }


def verdict(run: dict[str, Any], first: dict[str, Any]) -> tuple[str, str]:
    """Which of two runs is better, by name, and the figures behind that."""
    test, name, other = run["against_first"], run["name"], first["name"]
    if "rmse_change" in test:
        gain, tests = -test["rmse_change"], {"paired": test["row_p"]}
        change, rows = f"RMSE {'+' * (gain < 0)}{significant(0 - gain)}", ""
    else:
        lost, gained = test["only_first_right"], test["only_this_right"]
        if not lost + gained:
            return f"No difference between {name} and {other}.", "Both are right on the same rows."
        gain, tests = gained - lost, {"McNemar's exact": test["mcnemar_p"]}
        change = f"{100 * test['accuracy_change']:+.2f} points"
        rows = f" {name} gains {gained:,} of the rows and loses {lost:,}."
    tests = tests if test["group_p"] is None else {"by groups": test["group_p"]} | tests
    ps = (f"{kind} p {'< 1e-300' if p < 1e-300 else f'= {p:.2g}'}" for kind, p in tests.items())
    claim = f"{name} is {'better' if gain > 0 else 'worse'} than {other}."
    if next(iter(tests.values())) >= LEVEL:
        claim = f"No clear difference between {name} and {other}."
    return claim, f"{change}, {', '.join(ps)}.{rows}"


def shown(value: Any) -> str:
    """A setting as it is written in a config."""
    if isinstance(value, list):
        return ", ".join(map(shown, value))
    if isinstance(value, dict):
        return " ".join(f"{key}={shown(item)}" for key, item in value.items())
    if isinstance(value, bool):
        return str(value).lower()
    return ABSENT if value is None else f"{value:.10g}" if isinstance(value, float) else str(value)


def _row(entries: list[dict[str, Any]], title: str, key: str, form: Any) -> list[str]:
    """`form` is a format or a function."""
    text = form if callable(form) else form.format
    return [title, *(ABSENT if e.get(key) is None else text(e[key]) for e in entries)]


def result_lines(entries: list[dict[str, Any]]) -> list[list[str]]:
    """The figures that these summaries have."""
    span = partial(interval_text, figures=entries[0])
    lines = [
        ("accuracy", "accuracy", "{:.2%}"),
        ("RMSE", "rmse", significant),
        ("95% interval by groups", "group_interval", span),
        ("95% interval by rows", "accuracy_interval", span),
        ("balanced accuracy", "balanced_accuracy", "{:.2%}"),
        ("macro F1", "macro_f1", "{:.2%}"),
        ("errors", "errors", "{:,}"),
        ("MAE", "mae", significant),
        ("R²", "r2", "{:.4f}"),
        *[("rows seen in training", "seen_rows", "{:,}")] * any(e["seen_rows"] for e in entries),
    ]
    return [row for line in lines if {*(row := _row(entries, *line))[1:]} != {ABSENT}]


def side_by_side(comparison: dict[str, Any]) -> dict[str, list[list[str]]]:
    """The table for the terminal and the page, by section. A row is a title and a cell a run."""
    entries = comparison["runs"]
    row = partial(_row, entries)
    sections = {
        "Settings that differ": [
            [key, *(shown((e["settings"] or {}).get(key)) for e in entries)]
            for key in comparison["differing_settings"]
        ],
        "Result": [
            ["data", *(e["dataset"] + marks(e["origin"], e["note"]) for e in entries)],
            *result_lines(entries),
        ],
        "Fit": [
            row("training rows", "train_rows", "{:,}"),
            row("hidden nodes", "hidden", "{:,}"),
            ["penalty", *(shown(e["parameters"]) or ABSENT for e in entries)],
            row("time", "fit_seconds", "{:,.2f} s"),
            row("peak memory", "peak_memory_mib", "{:,.0f} MiB"),
            row("engine", "engine", "{}"),
            row("CPU", "cpu", "{}"),
            row("threads", "threads", "{}"),
        ],
    }
    return {title: rows for title, rows in sections.items() if rows}
