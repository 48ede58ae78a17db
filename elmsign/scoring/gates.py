"""Gates for CI. Anything that could let one pass by a slip is a usage error."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from elmsign.errors import DataError, UsageError
from elmsign.files import read_json
from elmsign.runs.fingerprints import same_rows
from elmsign.runs.folder import METRICS

METRICS_VERSION = 1
LARGEST_BARE_DROP = 0.05
MOST_SEEN = 0.05
"""The share of the test rows that may be training rows too."""
_ROUNDING = 1e-12
TASKS = {
    "classification": (
        "min_accuracy",
        "min_class_accuracy",
        "baseline",
        "max_drop",
        "max_class_drop",
    ),
    "regression": ("max_rmse", "min_r2"),
    "detection": ("min_map",),
}
"""The gates of each task."""
_FIX = "Give --baseline an evaluated run, or a metrics.json that elmsign eval wrote."


def flag(gate: str) -> str:
    return "--" + gate.replace("_", "-")


def parse_share(flag: str, text: str | float | None, largest_bare: float = 1) -> float | None:
    """Read 0.91 or 91%. A bare number above `largest_bare` was probably meant as a percentage."""
    if text is None:
        return None
    number, percent = str(text).strip().removesuffix("%"), str(text).strip().endswith("%")
    try:
        value = float(number) / (100 if percent else 1)
    except ValueError:
        value = math.nan
    if not percent and largest_bare < value <= 100:
        either = f" or {100 * value:g}%" if value <= 1 else ""
        raise UsageError(f"{flag} {text} is ambiguous. Write a percentage: {number}%{either}.")
    if not 0 <= value <= 1:
        raise UsageError(f"{flag} is {text!r}, but it must be a share such as 0.01 or 1%.")
    return value


@dataclass(frozen=True)
class Gates:
    min_accuracy: float | None = None
    min_class_accuracy: float | None = None
    baseline: Path | None = None
    max_drop: float | None = None
    max_class_drop: float | None = None
    max_rmse: float | None = None
    min_r2: float | None = None
    min_map: float | None = None
    allow_seen: bool = False

    def __post_init__(self) -> None:
        for gate in {"max_drop", "max_class_drop"}.intersection(self.given):
            if self.baseline is None:
                raise UsageError(f"{flag(gate)} needs --baseline, a run or its metrics.json.")
        if self.max_rmse is not None and not 0 <= self.max_rmse < math.inf:
            raise UsageError("--max-rmse must be a number from 0, in the target's units.")
        if self.min_r2 is not None and not -math.inf < self.min_r2 <= 1:
            raise UsageError("--min-r2 must be a number up to 1, such as 0.8.")

    @property
    def given(self) -> list[str]:
        return [g for gates in TASKS.values() for g in gates if getattr(self, g) is not None]

    def check_task(self, task: str) -> None:
        for gate in (gate for gate in self.given if gate not in TASKS[task]):
            theirs = ", ".join(map(flag, TASKS[task]))
            raise UsageError(f"{flag(gate)} does not fit a {task}. Its gates are {theirs}.")

    def check_seen(self, seen: int | None, rows: int) -> None:
        if self.given and not self.allow_seen and (seen or 0) > MOST_SEEN * rows:
            raise UsageError(
                f"The model was trained on {seen:,} of the {rows:,} test rows, so a gate would "
                "mean little. Test on other rows, or add --allow-seen."
            )

    @property
    def _baseline_file(self) -> Path:
        assert self.baseline
        return self.baseline / METRICS if self.baseline.is_dir() else self.baseline

    def read_baseline(self) -> dict[str, Any]:
        if self.baseline is None:
            return {}
        path = self._baseline_file
        try:
            metrics = read_json(path, METRICS_VERSION, _FIX)
        except DataError as error:
            raise UsageError(str(error)) from None
        if not _is_share(metrics.get("accuracy")):
            raise UsageError(f"{path} holds no accuracy from 0 to 1. {_FIX}")
        by_class = metrics.get("class_accuracy")
        sound = isinstance(by_class, dict) and by_class and all(map(_is_share, by_class.values()))
        if self.max_class_drop is not None and not sound:
            raise UsageError(
                f"{path} holds no class_accuracy, which --max-class-drop needs. "
                "Run elmsign eval on the baseline's run again, and use the new file."
            )
        return metrics

    def baseline_for(
        self, fingerprints: dict[str, Any], out: Path, run: Path | None = None
    ) -> dict[str, Any]:
        """Read the baseline, which may not lie where this evaluation's own results do."""
        if self.baseline is None:
            return {}
        path = self._baseline_file
        inside_run = run is not None and path.resolve().is_relative_to(run.resolve())
        if inside_run or path.resolve().parent == out.resolve():
            raise UsageError(
                f"The baseline {path} is this evaluation's own result, so the gate could never "
                "fail. Give another run, or a copy of an earlier metrics.json."
            )
        if not same_rows(metrics := self.read_baseline(), fingerprints):
            raise UsageError(
                f"The baseline {path} was scored on other test rows. "
                "Use the same data and split for both, or renew the baseline."
            )
        return metrics

    def judge(self, metrics: dict[str, Any], baseline: dict[str, Any]) -> list[dict[str, Any]]:
        """One entry a gate that is set. Equality passes, and a figure that is missing fails."""
        gates: list[dict[str, Any]] = []

        def gate(name: str, value: float | None, **details: Any) -> None:
            limit, sign = getattr(self, name) or 0, 1 if name.startswith("min") else -1
            passed = value is not None and sign * (value - limit) >= -_ROUNDING
            gates.append({"gate": name, "value": value, "limit": limit, "passed": passed} | details)

        by_class = metrics.get("class_accuracy", {})
        for name in self.given:
            if name == "min_class_accuracy":
                weakest = min(by_class, key=by_class.get)
                gate(name, by_class[weakest], weakest_class=weakest)
            elif name == "baseline":
                gate(
                    "max_drop",
                    baseline["accuracy"] - metrics["accuracy"],
                    baseline=baseline["accuracy"],
                )
            elif name == "max_class_drop":
                drops = {
                    c: then - by_class.get(c, 0) for c, then in baseline["class_accuracy"].items()
                }
                weakest = max(drops, key=drops.__getitem__)
                gate(name, drops[weakest], weakest_class=weakest)
            elif name != "max_drop":
                gate(name, metrics[name.partition("_")[2]])
        return gates


def _is_share(value: object) -> bool:
    return isinstance(value, int | float) and 0 <= value <= 1


def describe_gate(gate: dict[str, Any]) -> str:
    name, weakest = gate["gate"], gate.get("weakest_class")
    subject = {
        "min_class_accuracy": f"the accuracy of class {weakest}",
        "max_drop": "the drop from the baseline",
        "max_class_drop": f"the drop of class {weakest}",
    }.get(name, f"the {name.partition('_')[2]}")
    form = "{:.3%}" if name in TASKS["classification"] else "{:.6g}"
    value = "undefined" if gate["value"] is None else form.format(gate["value"])
    return (
        f"Gate {'passed' if gate['passed'] else 'FAILED'}: {subject} is {value}, "
        f"and {flag(name)} is {form.format(gate['limit'])}."
    )
