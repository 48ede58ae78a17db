"""From a config to its training rows and the rows that it is scored on, for every command."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, fields, replace
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import numpy as np

from elmsign.arrays import Array
from elmsign.config.loading import for_data
from elmsign.config.schema import Config
from elmsign.datasets import splits
from elmsign.datasets.catalog import KINDS
from elmsign.datasets.classes import Classes
from elmsign.datasets.rows import Dataset, Origin, Reading, Rows, Schema, Source, origin_of
from elmsign.errors import DataError, ElmsignError, UsageError
from elmsign.migrations.rows import open_for_model
from elmsign.model import Model
from elmsign.runs import folder as runs
from elmsign.runs.seen import INPUTS, Seen, marks_of, row_digests

NOTHING_SEEN = Seen()
FILE_ORDER = "row"
_OF_TRAINING = ("weight_column", "label_file", "unlabelled")


@dataclass(frozen=True, eq=False)
class Shelf:
    """Opens each data set once."""

    data_dir: Path
    opened: dict[Reading, Dataset] = field(default_factory=dict)
    _digests: dict[int, tuple[Source, Array]] = field(default_factory=dict)

    def open(self, reading: Reading) -> Dataset:
        if reading not in self.opened:
            self.opened[reading] = open_for_model(reading, self.data_dir)
        return self.opened[reading]

    def digests(self, rows: Rows) -> Array:
        """The marks by which `Seen` knows these rows, with each row read once."""
        _, known = self._digests.get(id(rows.source), (None, np.zeros(0, np.uint64)))
        known = np.pad(known, (0, max(0, rows.index.max(initial=0) + 1 - len(known))))
        new = rows.take(known[rows.index] == 0)
        known[new.index] = row_digests(new)
        self._digests[id(rows.source)] = rows.source, known
        return marks_of(rows, known[rows.index])


@dataclass(frozen=True)
class Scored:
    """The rows to score on, which count the classes of their own data set."""

    dataset: Dataset
    rows: Rows
    on: str
    previous: Rows | None = None
    """For rows in order: the one that comes before them."""
    new_classes: str = "refuse"

    def for_model(self, schema: Schema, inputs: int | None) -> Rows:
        """The rows with a model's classes, if that model can read them."""
        if not len(self.rows):
            raise DataError(
                f"Earlier runs were trained on every row or group of {self.dataset.name} that "
                "could be held out. Score the run on new rows, with --data or `test_dataset`."
            )
        check_inputs(self.dataset.name, self.rows, inputs)
        classes = schema.classes
        if classes and self.new_classes == "errors":
            classes = classes.joined(self.rows.schema.classes)
        return relabelled(self.rows, self.dataset.name, classes)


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
    shuffled: bool
    """Whether the split was drawn at random from a user's rows, and so needs a check."""

    @cached_property
    def seen(self) -> Seen:
        """The rows that a model of this data has been trained on."""
        return self.remembered()


def reading_of(config: Config, name: str | None = None, like: Schema | None = None) -> Reading:
    """How to read the config's data set, or else `name` to test on."""
    keys = {f.name: getattr(config, f.name) for f in fields(Reading) if hasattr(config, f.name)}
    if name:
        keys = {k: v for k, v in keys.items() if k not in _OF_TRAINING}
        labels = config.test_label_file if name == config.test_dataset else None
        keys |= {"dataset": name, "label_file": labels, "for_test": True}
    return Reading(**keys, like=like)


def open_other(config: Config, shelf: Shelf, name: str, like: Schema | None = None) -> Scored:
    """A data set that is given for testing: its own test set, or else all of it."""
    dataset = shelf.open(reading_of(config, name, like))
    return Scored(dataset, dataset.rows_to_score(), name, new_classes=config.new_classes)


def open_data(
    config: Config,
    shelf: Shelf,
    like: Schema | None = None,
    before: Seen = NOTHING_SEEN,
    *,
    whole: bool = False,
) -> Data:
    """Set the test rows aside, then the fold, and take the subset from what is left.

    `like` is the schema of a model that is to read these rows. No split puts rows that it has
    seen `before` among the test rows, nor others of their groups. With `whole`, the fold is one of
    all rows, and none are set aside.
    """
    dataset = shelf.open(reading := reading_of(config, like=like))
    sources, config = {reading: dataset}, for_data(config, dataset.schema.kind)
    every = _in_order(dataset, config)
    names, labels = every.schema.classes.names, np.unique(every.labels[every.labels >= 0])
    if names and len(labels) < 2 and not config.continue_from:
        raise DataError(
            f"{dataset.name} has one class only, {names[every.labels.max()]}. "
            "A classifier needs two or more: check the labels."
        )
    barred = before.barred
    if barred is None:
        barred = (
            before.among(shelf.digests(every)) if len(before.all) else np.zeros(len(every), bool)
        )
    train, held = _sides(every, config, barred, whole or config.test_dataset or dataset.test)
    if held is not None and not (len(train) and (len(held) or barred.any())):
        raise UsageError(
            f"{dataset.name} has too few rows, groups or dates to hold any out. "
            "Add rows, use fewer folds or a smaller `order_gap`, or give `test_dataset`."
        )
    if dataset.inferred:
        dataset = dataset.inferred(train.index)
        read: dict[str, Any] = {"schema": dataset.schema, "source": dataset.train.source}
        every, train = replace(every, **read), replace(train, **read)
        held = None if held is None else replace(held, **read)
    shuffled = held is not None and every.order is None and config.dataset not in KINDS
    other, checksums = dataset, {**dataset.checksums}
    if config.test_dataset and not config.fold:
        reading = reading_of(config, config.test_dataset, train.schema)
        other = sources[reading] = shelf.open(reading)
        checksums |= {f"test: {name}": digest for name, digest in other.checksums.items()}
    if held is not None:
        held = held.take((held.labels >= 0) & ~np.isin(held.groups, every.groups[barred]))
    elif len(before.all) and train.schema.kind == "images" and not other.test:
        # The earlier run's own folders serve as the test set: what it held out of them.
        unseen = ~np.isin(shelf.digests(other.train)[:, INPUTS], before.all)
        held = other.train.take(unseen) if unseen.any() else None
    train = splits.subset(train, config.subset, config.seed)
    train = splits.some_frames(train, config.frames) if config.frames else train

    @cache
    def scored() -> Scored:
        rows = other.rows_to_score() if held is None else held
        on = f"fold {config.fold}" if config.fold else "test"
        return Scored(other, rows, on, _previous(every, rows), config.new_classes)

    def remembered() -> Seen:
        if train.schema.kind == "table":
            seen = before.then_table(every, shelf.digests(every), np.isin(every.index, train.index))
        else:
            seen = before.then(shelf.digests(train))
        return replace(seen, barred=barred) if config.continue_from else seen

    origin = origin_of(dataset.origin, other.origin)
    return Data(config, dataset, train, scored, checksums, origin, sources, remembered, shuffled)


def _sides(rows: Rows, c: Config, barred: Array, has_test: object) -> tuple[Rows, Rows | None]:
    """The rows to train on, and any that are held out of them to score."""
    held = None
    if c.per_class:
        rows, held = splits.split_per_class(rows, c.per_class, c.seed)
    elif not has_test:
        rows, held = splits.split_by_share(rows, c.test_fraction, c.seed, barred)
    if c.fold and len(rows):
        number, folds = map(int, c.fold.split("/"))
        rows, held = splits.split_by_fold(rows, number, folds, c.seed)
    return rows, held


def _in_order(dataset: Dataset, c: Config) -> Rows:
    """The data set's rows, with the order that the config asks for."""
    rows = replace(dataset.train, gap=c.order_gap)
    if c.order_column and rows.order is None:
        raise UsageError(f"{dataset.name} has no order of its own. Remove `order_column`.")
    runs_of_classes = 1 + int(np.count_nonzero(np.diff(rows.labels)))
    by_file = (c.order_column or "").lower() == FILE_ORDER
    if by_file and 1 < runs_of_classes == len(np.unique(rows.labels)):
        # Each class is a series of its own, and the file's last rows would all be of one class.
        place, size = splits.places_within(rows.labels)
        return replace(rows, order=place / size, gap=c.order_gap * runs_of_classes)
    return rows


def _previous(known: Rows, scored: Rows) -> Rows | None:
    """The last of the known rows that comes before those to score."""
    if known.order is None or scored.order is None or not len(scored):
        return None
    if known.order.dtype.kind != scored.order.dtype.kind:
        return None
    earlier = np.flatnonzero(known.order < scored.order.min())
    last = earlier[np.argsort(known.order[earlier], kind="stable")[-1:]]
    return known.take(last) if len(last) else None


def reopen_data(run: runs.Run, model: Model, shelf: Shelf) -> Data:
    """A run's data, split as it was for training."""
    before = Seen(complete=not run.config.continue_from)
    if run.record.seen_fingerprint:
        stored = seen_by(run, model, shelf)
        before = Seen(stored.earlier, complete=stored.complete, barred=stored.barred)
    # The rows that were barred are known by their positions, so the data must be the same.
    if before.barred is not None:
        dataset = shelf.open(reading_of(run.config, like=model.schema))
        run.check_data(run.record.data_checksums | dict(dataset.checksums))
    data = open_data(run.config, shelf, model.schema, before)
    run.check_data(data.checksums)
    return data


def seen_by(run: runs.Run, model: Model, shelf: Shelf, anew: bool = False) -> Seen:
    """A run of version 1 kept no list of its rows, and one of version 2 none of its groups.

    Its data tells, if that is still there. With `anew`, it is asked for either.
    """
    if not run.record.seen_fingerprint or (anew and run.record.format_version < 3):
        with suppress(ElmsignError):
            return reopen_data(run, model, shelf).seen
    if not run.record.seen_fingerprint:
        return Seen(complete=False)
    return Seen.load(run.folder / runs.ROWS, run.record.seen_fingerprint)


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
    if bool(rows.schema.classes) != bool(classes):
        raise UsageError(f"{name} and the model are for different tasks. Check `task`.")
    if not classes:
        return rows
    positions = np.append(rows.schema.classes.among(classes), -1)  # the last is for no label
    for label in np.unique(rows.labels[(positions[rows.labels] < 0) & (rows.labels >= 0)]):
        known = ", ".join(classes.names[:8]) + (", …" if len(classes) > 8 else "")
        raise DataError(
            f"{name} has the label {rows.schema.classes.names[label]}, which training never saw "
            f"(it saw {known}). Correct or remove those rows, or train with that class. To count "
            "them as errors, set `new_classes: errors`, or give eval --allow-new-classes."
        )
    return replace(
        rows, schema=replace(rows.schema, classes=classes), labels=positions[rows.labels]
    )
