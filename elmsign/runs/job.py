"""What `train` and `inspect` need of any task."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

from elmsign.arrays import Arrays
from elmsign.config.loading import ConfigSource, read_settings, task_of, with_files
from elmsign.config.schema import Config
from elmsign.datasets.rows import Origin, marks
from elmsign.fit.observer import Observer
from elmsign.fit.problems import Spread
from elmsign.fit.settings import NONE_WORDS
from elmsign.progress import listed, printable
from elmsign.records import Stored
from elmsign.runs import folder as runs
from elmsign.runs.record import Fitted
from elmsign.runs.seen import Seen
from elmsign.task import task_named


class Facts(Stored):
    """What `inspect --json` prints."""

    dataset: str
    origin: Origin
    note: str
    kind: str
    task: str
    classes: tuple[str, ...]
    class_rows: list[int]
    targets: tuple[str, ...]
    train_rows: int
    unlabelled_rows: int
    test_rows: int
    train_scenes: int | None = None
    test_scenes: int | None = None
    scored_on: str
    groups: int
    train_groups: int
    seen_rows: int | None
    inputs: tuple[str, ...] = ()
    missing: Mapping[str, int] = {}
    left_out: Mapping[str, str] = {}
    """Why each column that elmsign chose not to learn from is no input."""
    wild_cells: str = ""
    dropped_rows: int = 0
    order: str = ""
    features: str = ""

    def lines(self) -> list[str]:
        sizes = (f"{name} ({n:,})" for name, n in zip(self.classes, self.class_rows, strict=True))
        gaps = listed(f"{column} ({n:,})" for column, n in self.missing.items())
        unlabelled = f" ({self.unlabelled_rows:,} without a label)" if self.unlabelled_rows else ""
        held = "the test" if self.scored_on == "test" else self.scored_on
        lines = {
            "Data": self.dataset + marks(self.origin, self.note),
            "Classes": self.classes and f"{len(self.classes):,}: {listed(sizes)}",
            "Targets": listed(self.targets),
            "Inputs": self.inputs and f"{len(self.inputs):,}: {listed(self.inputs)}",
            "Features": self.features,
            "Missing": gaps and f"filled in from the training rows: {gaps}",
            "Left out": "; ".join(f"{name!r} {why}" for name, why in self.left_out.items()),
            "Wild cells": self.wild_cells
            and f"count as the nearest other value: {self.wild_cells}",
            "Dropped": self.dropped_rows
            and f"{self.dropped_rows:,} rows, whose label is among `missing_values`",
            "Order": self.order,
            "Rows": f"{self.train_rows:,} for training{unlabelled}, {self.test_rows:,} for {held}",
            "Groups": f"{self.train_groups:,} in training, each on one side of every split"
            if self.train_groups < self.train_rows
            else "none, so each row counts as independent",
            "Seen": self.seen_rows
            and f"{self.seen_rows:,} rows to score: copies of training rows, or in their groups",
        }
        return [printable(f"{title:12}{line}") for title, line in lines.items() if line]


@dataclass(frozen=True)
class Learned:
    fitted: Fitted
    settings: Mapping[str, Any]
    """The keys that the job read, for config.yaml."""
    save: Callable[[Path], str]
    """Writes the model, and returns its fingerprint."""
    seen: Seen
    state: Arrays | None = None
    """The statistics, if they are to be kept."""


class Job(Protocol):
    """A config with its data, read and split."""

    @property
    def config(self) -> Config: ...

    @property
    def checksums(self) -> dict[str, str]: ...

    def facts(self) -> Facts: ...

    def check(self, resume: bool, distributed: bool) -> None:
        """Refuse what this machine or these options cannot do, before a folder is made."""

    def learn(self, observer: Observer, spread: Spread | None) -> Learned: ...


@dataclass(frozen=True)
class Order:
    """What the user asked `train` or `inspect` for."""

    source: ConfigSource
    overrides: Mapping[str, Any]
    data_dir: Path
    earlier: runs.Run | None
    """The run to continue."""


def prepare(
    source: ConfigSource, overrides: Mapping[str, Any], data_dir: Path, runs_dir: Path
) -> Job:
    source, overrides = (with_files(values, data_dir) for values in (source, overrides))
    given = read_settings(source, overrides)
    before = given.get("continue_from")
    earlier = None if before in (None, *NONE_WORDS) else runs.open_run(before, runs_dir)
    task = task_named(earlier.task if earlier else task_of(given))
    return task.prepare(Order(source, overrides, data_dir, earlier))
