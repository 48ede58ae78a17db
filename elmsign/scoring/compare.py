"""`compare`: results on the same rows side by side, each tested against the first."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from elmsign.arrays import Array
from elmsign.config.schema import KEYS
from elmsign.datasets.rows import marks
from elmsign.errors import DataError, UsageError
from elmsign.runs import folder as runs
from elmsign.runs.fingerprints import same_rows
from elmsign.scoring.metrics import wilson_interval
from elmsign.scoring.results import FIX, Result

FORMAT_VERSION = 1
MOVED_CLASSES = 5
LEVEL = 0.05
ABSENT = "–"
_ASSUMPTION = "McNemar's exact test and the intervals assume independent rows."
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
    independent = all(result.metrics.independent_rows for result in results)
    return {
        "format_version": FORMAT_VERSION,
        "test_rows": first.metrics.test_rows,
        "test_fingerprint": first.metrics.test_fingerprint,
        "independent_rows": independent,
        "assumption": _ASSUMPTION + ("" if independent else _FRAMES) + _SEEDS,
        "differing_settings": differing,
        "runs": [
            _summary(result)
            | {
                "settings": config and {key: config.get(key) for key in differing},
                "against_first": _against(first, result) if number else None,
            }
            for number, (result, config) in enumerate(zip(results, configs, strict=True))
        ],
    }


def _rows(result: Result) -> str:
    m = result.metrics
    fingerprint = m.pixel_fingerprint or m.test_fingerprint
    return f"{m.test_rows:,} of {m.dataset}, fingerprint {fingerprint[:8]}"


def _summary(result: Result) -> dict[str, Any]:
    m, training = result.metrics, result.training
    kept = ("train_rows", "parameters", "fit_seconds", "peak_memory_mib", "cpu", "threads")
    return {
        "name": result.name,
        "folder": str(result.folder),
        **m.model_dump(include={"dataset", "origin", "note", "engine"}),
        "official_data": m.origin == "official",
        "accuracy": result.scores.accuracy,
        "accuracy_interval": wilson_interval(m.correct, m.test_rows),
        "balanced_accuracy": result.scores.balanced_accuracy,
        "macro_f1": result.scores.macro_f1,
        "errors": m.test_rows - m.correct,
        **{key: getattr(training, key, None) for key in (*kept, "hidden")},
    }


def _paired(first: Result, other: Result) -> Array:
    """Whether `other` is right, in the order of the first's rows."""
    right = dict(zip(other.files.tolist(), other.right.tolist(), strict=True))
    if lacking := [file for file in first.files.tolist() if file not in right]:
        raise DataError(
            f"{first.folder / runs.PREDICTIONS} has a row {lacking[0]!r} that "
            f"{other.folder / runs.PREDICTIONS} lacks, so one of them has been changed. {FIX}"
        )
    return np.array([right[file] for file in first.files.tolist()])


def _against(first: Result, other: Result) -> dict[str, Any]:
    scores, right = first.scores, _paired(first, other)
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


def verdict(run: dict[str, Any], first: dict[str, Any]) -> tuple[str, str]:
    """Which of two runs is better, by name, and the figures behind that."""
    test, name, other = run["against_first"], run["name"], first["name"]
    lost, gained, p = test["only_first_right"], test["only_this_right"], test["mcnemar_p"]
    if not lost + gained:
        return f"No difference between {name} and {other}.", "Both are right on the same rows."
    clear = f"{name} is {'better' if gained > lost else 'worse'} than {other}."
    return clear if p < LEVEL else f"No clear difference between {name} and {other}.", (
        f"{100 * test['accuracy_change']:+.2f} points, McNemar's exact "
        f"{'p < 1e-300' if p < 1e-300 else f'p = {p:.2g}'}. "
        f"{name} gains {gained:,} of the rows and loses {lost:,}."
    )


def shown(value: Any) -> str:
    """A setting as it is written in a config."""
    if isinstance(value, list):
        return ", ".join(map(shown, value))
    if isinstance(value, dict):
        return " ".join(f"{key}={shown(item)}" for key, item in value.items())
    if isinstance(value, bool):
        return str(value).lower()
    return ABSENT if value is None else f"{value:.10g}" if isinstance(value, float) else str(value)


def side_by_side(comparison: dict[str, Any]) -> dict[str, list[list[str]]]:
    """The table for the terminal and the page, by section. A row is a title and a cell a run."""
    entries = comparison["runs"]

    def row(title: str, key: str, form: str) -> list[str]:
        return [title, *(ABSENT if e[key] is None else form.format(e[key]) for e in entries)]

    sections = {
        "Settings that differ": [
            [key, *(shown((e["settings"] or {}).get(key)) for e in entries)]
            for key in comparison["differing_settings"]
        ],
        "Result": [
            ["data", *(e["dataset"] + marks(e["origin"], e["note"]) for e in entries)],
            row("accuracy", "accuracy", "{:.2%}"),
            row("95% interval", "accuracy_interval", "{0[0]:.2%} to {0[1]:.2%}"),
            row("balanced accuracy", "balanced_accuracy", "{:.2%}"),
            row("macro F1", "macro_f1", "{:.2%}"),
            row("errors", "errors", "{:,}"),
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
