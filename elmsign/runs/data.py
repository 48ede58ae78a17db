"""From a config to its training rows and the rows that it is scored on, for every command."""

from collections.abc import Callable
from dataclasses import dataclass, field, fields, replace
from functools import cache, cached_property
from pathlib import Path

import numpy as np

from elmsign.arrays import Array
from elmsign.config.loading import for_data
from elmsign.config.schema import Config
from elmsign.datasets import open_dataset, splits
from elmsign.datasets.classes import Classes
from elmsign.datasets.rows import Dataset, Origin, Reading, Rows, Schema, Source, origin_of
from elmsign.errors import DataError, ElmsignError, UsageError
from elmsign.model import Model
from elmsign.runs import folder as runs
from elmsign.runs.seen import Seen, row_digests

NOTHING_SEEN = Seen()
_OF_TRAINING = ("group_column", "group_pattern", "weight_column", "label_file", "unlabelled")


@dataclass(frozen=True, eq=False)
class Shelf:
    """Opens each data set once."""

    data_dir: Path
    opened: dict[Reading, Dataset] = field(default_factory=dict)
    _digests: dict[int, tuple[Source, Array]] = field(default_factory=dict)

    def open(self, reading: Reading) -> Dataset:
        if reading not in self.opened:
            self.opened[reading] = open_dataset(**vars(reading), data_dir=self.data_dir)
        return self.opened[reading]

    def digests(self, rows: Rows) -> Array:
        """`row_digests`, with each row read once."""
        _, known = self._digests.get(id(rows.source), (None, np.zeros(0, np.uint64)))
        known = np.pad(known, (0, max(0, rows.index.max(initial=0) + 1 - len(known))))
        new = rows.take(known[rows.index] == 0)
        known[new.index] = row_digests(new)
        self._digests[id(rows.source)] = rows.source, known
        return known[rows.index]


@dataclass(frozen=True)
class Scored:
    """The rows to score on, which count the classes of their own data set."""

    dataset: Dataset
    rows: Rows
    on: str
    previous: Rows | None = None
    """For rows in order: the one that comes before them."""

    def for_model(self, schema: Schema, inputs: int | None) -> Rows:
        """The rows with a model's classes, if that model can read them."""
        if not len(self.rows):
            raise DataError(
                f"Earlier runs were trained on every row or group of {self.dataset.name} that "
                "could be held out. Score the run on new rows, with --data or `test_dataset`."
            )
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
    remembered: Callable[[], Seen]

    @cached_property
    def seen(self) -> Seen:
        """The rows that a model of this data has been trained on."""
        return self.remembered()


def reading_of(config: Config, name: str | None = None, like: Schema | None = None) -> Reading:
    """How to read the config's data set, or else `name` to test on, which needs no groups."""
    keys = {f.name: getattr(config, f.name) for f in fields(Reading) if hasattr(config, f.name)}
    if name:
        keys = {k: v for k, v in keys.items() if k not in _OF_TRAINING} | {"dataset": name}
    return Reading(**keys, like=like)


def open_other(config: Config, shelf: Shelf, name: str, like: Schema | None = None) -> Scored:
    """A data set that is given for testing: its own test set, or else all of it."""
    dataset = shelf.open(reading_of(config, name, like))
    return Scored(dataset, dataset.rows_to_score(), name)


def open_data(
    config: Config, shelf: Shelf, like: Schema | None = None, before: Seen = NOTHING_SEEN
) -> Data:
    """Set the test rows aside, then the fold, and take the subset from what is left.

    `like` is the schema of a model that is to read these rows. No split puts rows that it has
    seen `before` among the test rows, nor others of their groups.
    """
    dataset = shelf.open(reading := reading_of(config, like=like))
    sources, train, held, on = {reading: dataset}, dataset.train, None, "test"
    config, other, checksums = for_data(config, train.schema.kind), dataset, {**dataset.checksums}
    if (
        not train.schema.targets
        and len(np.unique(train.labels[train.labels >= 0])) < 2
        and not config.continue_from
    ):
        raise DataError(
            f"{dataset.name} has one class only, {train.schema.classes.names[train.labels.max()]}. "
            "A classifier needs two or more: check the labels."
        )
    if config.test_dataset and not config.fold:
        reading = reading_of(config, config.test_dataset, train.schema)
        other = sources[reading] = shelf.open(reading)
        checksums |= {f"test: {name}": digest for name, digest in other.checksums.items()}
    barred = (
        np.isin(shelf.digests(train), before.all) if len(before.all) else np.zeros(len(train), bool)
    )
    if config.per_class:
        train, held = splits.split_per_class(train, config.per_class, config.seed)
    elif not (config.test_dataset or dataset.test):
        train, held = splits.split_by_share(train, config.test_fraction, config.seed, barred)
    if config.fold:
        number, folds = map(int, config.fold.split("/"))
        inside = splits.fold_numbers(train, folds, config.seed) == number - 1
        train, held, on = train.take(~inside), train.take(inside), f"fold {config.fold}"
    if held is not None and not len(held) and not barred.any():
        raise UsageError(
            f"{dataset.name} has too few rows or groups a class to hold any out for {on}. "
            "Add rows, use fewer folds, or give `test_dataset`."
        )
    if held is not None:
        held = held.take((held.labels >= 0) & ~np.isin(held.groups, dataset.train.groups[barred]))
    elif len(before.all) and train.schema.kind == "images" and not other.test:
        # The earlier run's own folders serve as the test set: what it held out of them.
        unseen = ~np.isin(shelf.digests(other.train), before.all)
        held = other.train.take(unseen) if unseen.any() else None
    train = splits.subset(train, config.subset, config.seed)
    train = splits.some_frames(train, config.frames) if config.frames else train
    scored = cache(lambda: Scored(other, other.rows_to_score() if held is None else held, on))
    origin = origin_of(dataset.origin, other.origin)
    return Data(
        config,
        dataset,
        train,
        scored,
        checksums,
        origin,
        sources,
        lambda: before.then(shelf.digests(train)),
    )


def reopen_data(run: runs.Run, model: Model, shelf: Shelf) -> Data:
    """A run's data, split as it was for training."""
    config, before = run.config, NOTHING_SEEN
    if run.record.seen_fingerprint:
        stored = seen_by(run, model, shelf)
        before = Seen(stored.earlier, complete=stored.complete)
    elif config.continue_from:
        before = Seen(complete=False)
    data = open_data(config, shelf, model.schema, before)
    run.check_data(data.checksums)
    return data


def seen_by(run: runs.Run, model: Model, shelf: Shelf) -> Seen:
    """A run of version 1 kept no list of its rows. Its data tells, if that is still there."""
    if run.record.seen_fingerprint:
        return Seen.load(run.folder / runs.ROWS, run.record.seen_fingerprint)
    try:
        return reopen_data(run, model, shelf).seen
    except ElmsignError:
        return Seen(complete=False)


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
    if bool(rows.schema.targets) == bool(classes):
        raise UsageError(f"{name} and the model are for different tasks. Check `task`.")
    if rows.schema.targets:
        return rows
    positions = np.append(rows.schema.classes.among(classes), -1)  # the last is for no label
    for label in np.unique(rows.labels[(positions[rows.labels] < 0) & (rows.labels >= 0)]):
        known = ", ".join(classes.names[:8]) + (", …" if len(classes) > 8 else "")
        raise DataError(
            f"{name} has the label {rows.schema.classes.names[label]}, which training never saw "
            f"(it saw {known}). Correct or remove those rows, or train with that class."
        )
    return replace(
        rows, schema=replace(rows.schema, classes=classes), labels=positions[rows.labels]
    )
