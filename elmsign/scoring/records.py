"""What metrics.json holds for any task. Each task's module adds its own figures."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, ClassVar

from pydantic import Field

from elmsign.datasets.rows import Origin, marks
from elmsign.records import Stored
from elmsign.runs.record import SplitCheck, split_warning

METRICS_VERSION = 1
RECOVERED = "model-labelled"
ABSENT = "–"


def percent(share: float | None, digits: int = 2) -> str:
    return ABSENT if share is None else f"{share:.{digits}%}"


@dataclass(frozen=True)
class Figure:
    """A number of a result, as `compare`, the report and a sweep show it."""

    key: str
    title: str
    text: Callable[[float], str] = percent
    more_is_better: bool = True

    @property
    def is_share(self) -> bool:
        return self.text is percent


class Gate(Stored):
    gate: str
    value: float | None
    limit: float
    passed: bool
    weakest_class: str | None = None
    baseline: float | None = None


class Metrics(Stored):
    shown: ClassVar[tuple[Figure, ...]]
    """The headline comes first."""

    format_version: int
    task: str = "classification"
    test_rows: Annotated[int, Field(ge=1)]
    dataset: str
    scored_on: str
    origin: Origin
    official_data: bool
    note: str
    independent_rows: bool = True
    test_fingerprint: str
    pixel_fingerprint: str | None = None
    run: str
    engine: str | None
    model_fingerprint: str
    seen_rows: int | None = None
    group_interval: tuple[float, float] | None = None
    test_groups: int = 0
    group_source: str = ""
    suspect_split: bool | None = None
    split_checks: Sequence[SplitCheck] = []
    gates: Sequence[Gate] = []

    def plain(self) -> dict[str, Any]:
        """With the task's own figures first."""
        return dict(sorted(super().plain().items(), key=lambda i: i[0] in Metrics.model_fields))

    @property
    def mark(self) -> str:
        return marks(self.origin, self.note)

    @property
    def warning(self) -> str:
        return split_warning(self.split_checks)

    @property
    def own_rows(self) -> bool:
        """Whether these are the rows that the run's config holds out."""
        return self.scored_on == "test" or self.scored_on.startswith("fold ")

    @property
    def row_interval(self) -> tuple[float, float] | None:
        """Of the headline, if the rows are independent."""
        return None

    def span(self, ends: tuple[float, float]) -> str:
        return " to ".join(map(self.shown[0].text, ends))

    @property
    def intervals(self) -> str:
        """What the intervals say, and how far they can be trusted."""
        by_rows = self.span(self.row_interval) if self.row_interval else ""
        if self.group_interval:
            kind = "signs (model-labelled tracks)" if self.group_source == RECOVERED else "groups"
            ends = self.span(self.group_interval)
            other = by_rows and f" For independent rows it would be {by_rows}."
            return f"The 95% interval over {self.test_groups:,} {kind} is {ends}.{other}"
        caveat = (
            " Frames of one sign, like any rows of one group, are near copies, so the real "
            "uncertainty is larger."
        ) * (not self.independent_rows)
        return by_rows and f"The 95% interval, {by_rows}, assumes independent rows.{caveat}"


@dataclass(frozen=True)
class Evaluation:
    folder: Path
    record: Metrics
    scores: Any
    """What the figures were derived from: `Scores` for a classification."""
    robustness: Any = None

    @property
    def metrics(self) -> dict[str, Any]:
        """The content of metrics.json."""
        return self.record.plain()

    @property
    def passed(self) -> bool:
        return all(gate.passed for gate in self.record.gates)
