"""Gates for CI. Anything that could let one pass by a slip is a usage error."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Annotated

from pydantic import Field

from elmsign.errors import DataError, UsageError
from elmsign.files import read_json
from elmsign.records import Stored
from elmsign.runs.fingerprints import same_rows
from elmsign.runs.folder import METRICS
from elmsign.scoring.records import METRICS_VERSION, Gate, Metrics
from elmsign.task import Task

LARGEST_BARE_DROP = 0.05
MOST_SEEN = 0.05
"""The share of the test rows that may be training rows too."""
_ROUNDING = 1e-12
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


Share = Annotated[float, Field(ge=0, le=1, strict=True)]


class Baseline(Stored):
    """The part of an earlier metrics.json that a gate needs."""

    accuracy: Share
    class_accuracy: Mapping[str, Share] = {}
    test_fingerprint: str | None = None
    pixel_fingerprint: str | None = None


@dataclass(frozen=True)
class Gates:
    """Limits for `evaluate`, named as the options of `elmsign eval`. Shares are fractions, as 0.91.

    The result's `passed` says whether all of them hold.
    """

    min_accuracy: float | None = None
    min_class_accuracy: float | None = None
    baseline: Path | None = None
    max_drop: float | None = None
    max_class_drop: float | None = None
    max_rmse: float | None = None
    min_r2: float | None = None
    min_map: float | None = None
    allow_seen: bool = False
    min_map50: float | None = None
    strict: bool = False
    """Whether a suspect split fails."""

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
        limits = (field.name for field in fields(self) if field.default is None)
        return [gate for gate in limits if getattr(self, gate) is not None]

    def check_task(self, task: Task) -> None:
        for gate in (gate for gate in self.given if gate not in task.gates):
            theirs = ", ".join(map(flag, task.gates))
            raise UsageError(f"{flag(gate)} does not fit a {task.name}. Its gates are {theirs}.")

    def check_seen(self, seen: int | None, rows: int) -> None:
        if self.given and not self.allow_seen and (seen or 0) > MOST_SEEN * rows:
            raise UsageError(
                f"The model was trained on {seen:,} of the {rows:,} test rows, so a gate would "
                "mean little. Test on other rows, or add --allow-seen."
            )

    @property
    def _baseline_file(self) -> Path:
        path = Path(self.baseline or "")
        return path / METRICS if path.is_dir() else path

    def read_baseline(self) -> Baseline | None:
        if self.baseline is None:
            return None
        path = self._baseline_file
        try:
            baseline = Baseline.checked(read_json(path, METRICS_VERSION, _FIX), path, _FIX)
        except DataError as error:
            raise UsageError(str(error)) from None
        if self.max_class_drop is not None and not baseline.class_accuracy:
            raise UsageError(
                f"{path} holds no class_accuracy, which --max-class-drop needs. "
                "Run elmsign eval on the baseline's run again, and use the new file."
            )
        return baseline

    def check_baseline(self, out: Path, run: Path | None = None) -> None:
        """The baseline must be sound, and may not lie where this evaluation's own results do."""
        path = self._baseline_file.resolve()
        inside_run = run is not None and path.is_relative_to(run.resolve())
        if self.baseline and (inside_run or path.parent == out.resolve()):
            raise UsageError(
                f"The baseline {self._baseline_file} is this evaluation's own result, so the gate "
                "could never fail. Give another run, or a copy of an earlier metrics.json."
            )
        self.read_baseline()

    def judge(self, metrics: Metrics) -> list[Gate]:
        """One entry a gate that is set. Equality passes, and a figure that is missing fails."""
        if (baseline := self.read_baseline()) and not same_rows(baseline, metrics):
            raise UsageError(
                f"The baseline {self._baseline_file} was scored on other test rows. "
                "Use the same data and split for both, or renew the baseline."
            )
        gates: list[Gate] = []

        def gate(name: str, value: float | None, **details: str | float) -> None:
            limit, sign = getattr(self, name) or 0, 1 if name.startswith("min") else -1
            passed = value is not None and sign * (value - limit) >= -_ROUNDING
            entry = {"gate": name, "value": value, "limit": limit, "passed": passed} | details
            gates.append(Gate.model_validate(entry))

        figures = vars(metrics)
        by_class = figures.get("class_accuracy", {})
        for name in self.given:
            if name == "min_class_accuracy":
                weakest = min(by_class, key=by_class.get)
                gate(name, by_class[weakest], weakest_class=weakest)
            elif baseline and name == "baseline":
                drop = baseline.accuracy - figures["accuracy"]
                gate("max_drop", drop, baseline=baseline.accuracy)
            elif baseline and name == "max_class_drop":
                drops = {
                    c: then - by_class.get(c, 0) for c, then in baseline.class_accuracy.items()
                }
                weakest = max(drops, key=drops.__getitem__)
                gate(name, drops[weakest], weakest_class=weakest)
            elif name != "max_drop":
                gate(name, figures[name.partition("_")[2]])
        if self.strict:
            suspect = bool(metrics.suspect_split)
            gates.append(Gate(gate="strict", value=suspect, limit=0, passed=not suspect))
        return gates


def describe_gate(gate: Gate) -> str:
    name, verdict = gate.gate, "Gate passed" if gate.passed else "Gate FAILED"
    if name == "strict":
        return f"{verdict}: the split is {'not ' * gate.passed}suspect, and --strict is set."
    subject = {
        "min_class_accuracy": f"the accuracy of class {gate.weakest_class}",
        "max_drop": "the drop from the baseline",
        "max_class_drop": f"the drop of class {gate.weakest_class}",
    }.get(name, f"the {name.partition('_')[2]}")
    form = "{:.3%}" if name.endswith(("accuracy", "drop")) else "{:.6g}"
    value = "undefined" if gate.value is None else form.format(gate.value)
    return f"{verdict}: {subject} is {value}, and {flag(name)} is {form.format(gate.limit)}."
