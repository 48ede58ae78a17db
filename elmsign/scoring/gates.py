"""Accuracy gates for CI. Anything that could let one pass by a slip is a usage error."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from elmsign.errors import DataError, UsageError
from elmsign.files import read_json
from elmsign.runs.fingerprints import same_rows
from elmsign.runs.folder import METRICS
from elmsign.scoring.metrics import Scores

METRICS_VERSION = 1
LARGEST_BARE_DROP = 0.05
_ROUNDING = 1e-12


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

    def __post_init__(self) -> None:
        if self.max_drop is not None and self.baseline is None:
            raise UsageError("--max-drop needs --baseline, a run or its metrics.json.")

    def baseline_accuracy(
        self, fingerprints: dict[str, Any], out: Path, run: Path | None = None
    ) -> float | None:
        """Read the baseline, which may not lie where this evaluation's own results do."""
        if self.baseline is None:
            return None
        path = self.baseline / METRICS if self.baseline.is_dir() else self.baseline
        inside_run = run is not None and path.resolve().is_relative_to(run.resolve())
        if inside_run or path.resolve().parent == out.resolve():
            raise UsageError(
                f"The baseline {path} is this evaluation's own result, so the gate could never "
                "fail. Give another run, or a copy of an earlier metrics.json."
            )
        fix = "Give --baseline an evaluated run, or a metrics.json that elmsign eval wrote."
        try:
            metrics = read_json(path, METRICS_VERSION, fix)
        except DataError as error:
            raise UsageError(str(error)) from None
        accuracy = metrics.get("accuracy")
        if not isinstance(accuracy, int | float) or not 0 <= accuracy <= 1:
            raise UsageError(f"{path} holds no accuracy from 0 to 1. {fix}")
        if not same_rows(metrics, fingerprints):
            raise UsageError(
                f"The baseline {path} was scored on other test rows. "
                "Use the same data and split for both, or renew the baseline."
            )
        return accuracy

    def judge(self, scores: Scores, baseline: float | None) -> list[dict[str, Any]]:
        """One entry a gate that is set. Equality passes."""
        gates: list[dict[str, Any]] = []

        def gate(name: str, value: float, limit: float, sign: int, **details: Any) -> None:
            passed = sign * (value - limit) >= -_ROUNDING
            gates.append({"gate": name, "value": value, "limit": limit, "passed": passed} | details)

        if self.min_accuracy is not None:
            gate("min_accuracy", scores.accuracy, self.min_accuracy, 1)
        if self.min_class_accuracy is not None:
            weakest, value = min(scores.class_accuracy.items(), key=lambda item: item[1])
            name = scores.class_names[weakest]
            gate("min_class_accuracy", value, self.min_class_accuracy, 1, weakest_class=name)
        if baseline is not None:
            gate("max_drop", baseline - scores.accuracy, self.max_drop or 0, -1, baseline=baseline)
        return gates
