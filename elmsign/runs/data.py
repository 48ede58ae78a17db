"""From a config to its training rows and the rows that it is scored on, for every command."""

from collections.abc import Callable
from dataclasses import dataclass, field, fields, replace
from functools import cache
from pathlib import Path

import numpy as np

from elmsign.config.loading import for_data
from elmsign.config.schema import Config
from elmsign.datasets import open_dataset, splits
from elmsign.datasets.classes import Classes
from elmsign.datasets.rows import Dataset, Origin, Reading, Rows, Schema, origin_of
from elmsign.errors import DataError, UsageError


@dataclass(frozen=True, eq=False)
class Shelf:
    """Opens each data set once."""

    data_dir: Path
    opened: dict[Reading, Dataset] = field(default_factory=dict)

    def open(self, reading: Reading) -> Dataset:
        if reading not in self.opened:
            self.opened[reading] = open_dataset(**vars(reading), data_dir=self.data_dir)
        return self.opened[reading]


@dataclass(frozen=True)
class Scored:
    """The rows to score on, which count the classes of their own data set."""

    dataset: Dataset
    rows: Rows
    on: str

    def for_model(self, schema: Schema, inputs: int | None) -> Rows:
        """The rows with a model's classes, if that model can read them."""
        check_inputs(self.dataset.name, self.rows, inputs)
        return relabelled(self.rows, self.dataset.name, schema.classes)


@dataclass(frozen=True)
class Data:
    config: Config
    """With the defaults for this kind of data."""
    dataset: Dataset
    train: Rows
    scored: Callable[[], Scored]
    checksums: dict[str, str]
    origin: Origin
    """Of the training and the test rows together."""
    sources: dict[Reading, Dataset]


def reading_of(config: Config, name: str | None = None, like: Schema | None = None) -> Reading:
    """How to read the config's data set, or else `name` to test on, which needs no groups."""
    keys = {f.name: getattr(config, f.name) for f in fields(Reading) if hasattr(config, f.name)}
    reading = Reading(**keys, like=like)
    return replace(reading, dataset=name, group_column=None) if name else reading


def open_other(config: Config, shelf: Shelf, name: str, like: Schema | None = None) -> Scored:
    """A data set that is given for testing: its own test set, or else all of it."""
    dataset = shelf.open(reading_of(config, name, like))
    return Scored(dataset, dataset.rows_to_score(), name)


def open_data(config: Config, shelf: Shelf, like: Schema | None = None) -> Data:
    """Set the test rows aside, then the fold, and take the subset from what is left.

    `like` is the schema of a model that is to read these rows.
    """
    dataset = shelf.open(reading := reading_of(config, like=like))
    sources, train, held, on = {reading: dataset}, dataset.train, None, "test"
    config, other, checksums = for_data(config, train.schema.kind), dataset, {**dataset.checksums}
    if len(np.unique(train.labels)) < 2 and not config.continue_from:
        raise DataError(
            f"{dataset.name} has one class only, {train.schema.classes.names[train.labels[0]]}. "
            "A classifier needs two or more: check the labels."
        )
    if config.test_dataset and not config.fold:
        reading = reading_of(config, config.test_dataset, train.schema)
        other = sources[reading] = shelf.open(reading)
        checksums |= {f"test: {name}": digest for name, digest in other.checksums.items()}
    if config.per_class:
        train, held = splits.split_per_class(train, config.per_class, config.seed)
    elif not (config.test_dataset or dataset.test):
        train, held = splits.split_by_share(train, config.test_fraction, config.seed)
    if config.fold:
        number, folds = map(int, config.fold.split("/"))
        inside = splits.fold_numbers(train, folds, config.seed) == number - 1
        train, held, on = train.take(~inside), train.take(inside), f"fold {config.fold}"
    if held is not None and not len(held):
        raise UsageError(
            f"{dataset.name} has too few rows or groups a class to hold any out for {on}. "
            "Add rows, use fewer folds, or give `test_dataset`."
        )
    train = splits.subset(train, config.subset, config.seed)
    scored = cache(lambda: Scored(other, other.rows_to_score() if held is None else held, on))
    origin = origin_of(dataset.origin, other.origin)
    return Data(config, dataset, train, scored, checksums, origin, sources)


def check_inputs(name: str, rows: Rows, expected: int | None) -> None:
    """Refuse rows of another kind or width than the training rows."""
    if rows.inputs != expected:
        theirs, ours = (f"rows of {n:,} values" if n else "images" for n in (rows.inputs, expected))
        raise UsageError(
            f"{name} holds {theirs}, and the model reads {ours}. "
            "Give it data like its training data."
        )


def relabelled(rows: Rows, name: str, classes: Classes) -> Rows:
    """The rows, with labels that count a model's classes."""
    positions = rows.schema.classes.among(classes)
    for label in np.unique(rows.labels[positions[rows.labels] < 0]):
        known = ", ".join(classes.names[:8]) + (", …" if len(classes) > 8 else "")
        raise DataError(
            f"{name} has the label {rows.schema.classes.names[label]}, which training never saw "
            f"(it saw {known}). Correct or remove those rows, or train with that class."
        )
    return replace(
        rows, schema=replace(rows.schema, classes=classes), labels=positions[rows.labels]
    )
