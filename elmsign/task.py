"""What differs between classes, numbers and boxes. Each has its module in `tasks/`.

The rest of the package knows only this interface, and finds a task by the name in a config.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, cast

if TYPE_CHECKING:
    from elmsign.arrays import Array
    from elmsign.config.schema import Config
    from elmsign.datasets.rows import Rows
    from elmsign.pages.section import Section
    from elmsign.runs.job import Job, Order
    from elmsign.scoring.compare import Difference
    from elmsign.scoring.records import Evaluation, Metrics
    from elmsign.scoring.request import Request
    from elmsign.scoring.results import Predictions, Result

NAMES = ("classification", "regression", "detection")


class Task(ABC):
    name: ClassVar[str]
    metrics: ClassVar[type[Metrics]]
    """The record in metrics.json. It lists the task's figures, the headline first."""
    gates: ClassVar[tuple[str, ...]]

    @abstractmethod
    def checked(self, config: Config) -> Config:
        """Refuse what cannot work, as far as that shows without the data."""

    @abstractmethod
    def prepare(self, order: Order) -> Job:
        """Read and split the data, for `train` and `inspect`."""

    @abstractmethod
    def score_run(self, request: Request) -> Evaluation:
        """Score a run's model, and write the results."""

    def recognizes(self, file: Path, request: Request) -> bool:
        """Whether predictions that come without a run are for this task. The last one wins."""
        return False

    @abstractmethod
    def score_file(self, file: Path, request: Request) -> Evaluation:
        """The same for another model's predictions."""

    @abstractmethod
    def summary(self, metrics: Any, scores: Any) -> dict[str, list[str]]:
        """The lines of `eval`, by title."""

    @abstractmethod
    def read(self, folder: Path, metrics: Any) -> Predictions:
        """What `eval` wrote beside these metrics."""

    @abstractmethod
    def against(self, first: Result, other: Result, groups: Array | None) -> Difference:
        """How `other` differs from `first`, on the same rows."""

    @abstractmethod
    def section(self, result: Result, data_dir: Path, budget: int) -> Section:
        """A result's part of the report, whose images take at most `budget` bytes."""


class RowTask(Task):
    """A task with one answer a row. Sweeps and the check of a split take these."""

    unitless: ClassVar[str]
    """The key of the figure that is 1 for a perfect model, on any data."""

    @abstractmethod
    def truth(self, rows: Rows) -> Array:
        """Class positions, or (n, targets) values."""

    @abstractmethod
    def decided(self, outputs: Array) -> Array:
        """The same, as a model's raw outputs give them along their last axis."""

    @abstractmethod
    def scores(self, rows: Rows, predicted: Array) -> Any:
        """The true and the predicted answers together, from which all else is derived."""

    @abstractmethod
    def figures(self, scores: Any) -> dict[str, Any]:
        """The fields of `metrics` that follow from the scores."""

    @abstractmethod
    def encoded(self, rows: Rows) -> Array:
        """T for a least-squares fit."""

    @abstractmethod
    def losses(self, T: Array, outputs: Array) -> Array:
        """Each row's loss. Their mean is 1 less the `unitless` figure."""


def task_named(name: str) -> Task:
    return cast(Task, import_module(f"elmsign.tasks.{name}").TASK)


def row_task(config: Config) -> RowTask | None:
    task = task_named(config.task)
    return task if isinstance(task, RowTask) else None
