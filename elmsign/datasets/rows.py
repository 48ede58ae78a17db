"""A data set in memory: labels and names at hand, values read a chunk at a time."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import PureWindowsPath
from typing import Literal, Protocol, Self, TypeAlias

import numpy as np

from elmsign.arrays import Array
from elmsign.datasets.classes import Classes
from elmsign.datasets.numerals import either_number

Kind: TypeAlias = Literal["hog", "images", "pixels", "table"]
Origin: TypeAlias = Literal["official", "unofficial", "synthetic", "own"]


class Source(Protocol):
    """Values by row number, in any order and from any thread. A NumPy array is one."""

    def __getitem__(self, index: Array, /) -> Array:
        """(n, D) floats, or for images an object array of n Pictures."""


@dataclass(frozen=True)
class Schema:
    """What rows hold, and what is to be learned of them."""

    kind: Kind
    classes: Classes = field(default_factory=Classes)
    columns: tuple[str, ...] = ()
    """The names of a table's input columns, in the order of the values."""
    targets: tuple[str, ...] = ()
    """The names of a regression's targets. It has no classes."""
    categories: Mapping[str, tuple[str, ...]] = field(default_factory=dict, hash=False)
    """The words of each column that is encoded one-hot, as inputs with names such as sex=M."""
    header: tuple[str, ...] = ()
    """All columns of the training table, which give those of a table without a header."""
    label: str = ""
    """The one among them with the classes."""
    left_out: tuple[tuple[str, str], ...] = ()
    """Each column that elmsign chose not to learn from, and why, as "numbers the rows"."""
    missing_values: tuple[str, ...] = ()
    """The codes that mean "unknown" in a table's cells."""

    @property
    def answers(self) -> tuple[str, ...]:
        """The columns of the training table that held its labels or targets."""
        return tuple(name for name in (self.label, *self.targets) if name and name in self.header)

    @property
    def owners(self) -> dict[str, str]:
        """The column of words that each one-hot input comes from."""
        return {f"{name}={word}": name for name, words in self.categories.items() for word in words}

    @property
    def sources(self) -> tuple[str, ...]:
        """The columns of a table that the inputs are made from."""
        owners = self.owners
        return tuple(dict.fromkeys(owners.get(column, column) for column in self.columns))

    @property
    def outputs(self) -> int:
        return len(self.targets) + len(self.classes)

    @property
    def missing_numbers(self) -> tuple[float, ...]:
        return tuple(n for n in map(either_number, self.missing_values) if n is not None)

    def with_gaps(self, X: Array) -> Array:
        """Inputs with NaN for the codes of `missing_values`, which no one-hot input holds."""
        if not self.missing_numbers:
            return X
        owners = self.owners
        measured = np.array([name not in owners for name in self.columns] or [True])
        return np.where(np.isin(X, self.missing_numbers) & measured, np.nan, X)


@dataclass(frozen=True)
class Reading:
    """Which data set to open, and how. But for the last two, these are config keys."""

    dataset: str
    features: str | None = None
    backbone: str | None = None
    task: str = "classification"
    label_column: str | tuple[str, ...] | None = None
    label_file: str | None = None
    group_column: str | None = None
    group_pattern: str | None = None
    weight_column: str | None = None
    order_column: str | None = None
    categories: str | tuple[str, ...] | None = None
    ignore_columns: tuple[str, ...] | None = None
    input_columns: tuple[str, ...] | None = None
    giveaways: str = "drop"
    new_classes: str = "refuse"
    missing_values: tuple[str, ...] | None = None
    class_names: str | tuple[tuple[object, str], ...] | None = None
    unlabelled: bool = False
    """Whether a row may have an empty label."""
    like: Schema | None = None
    """The schema of a model or a training set, whose input columns a table must have."""
    for_test: bool = False
    """Whether the rows are only scored, so that they may lack the columns of groups and order."""

    @property
    def regression(self) -> bool:
        return self.task == "regression"

    @property
    def named(self) -> Schema | None:
        """`like`, if its inputs have names."""
        return self.like if self.like and self.like.columns else None

    @property
    def guesses(self) -> bool:
        """Whether columns that would give the answer away are left out."""
        return self.giveaways == "drop" and not self.input_columns

    @property
    def in_file_order(self) -> bool:
        return (self.order_column or "").lower() == "row"

    @property
    def codes(self) -> tuple[str, ...]:
        """The `missing_values`, with those that the model knows."""
        known = self.like.missing_values if self.like else ()
        return tuple(dict.fromkeys([*known, *(self.missing_values or ())]))

    @property
    def known_classes(self) -> tuple[str, ...]:
        return self.like.classes.names if self.like else ()

    @property
    def needs_table(self) -> bool:
        """Whether pictures need a table beside them, since a key asks for its columns."""
        labelled = self.label_column and not self.like
        return bool(self.regression or labelled or self.group_column or self.weight_column)

    @property
    def by_column(self) -> bool:
        """Whether a key names columns of the inputs."""
        return bool(isinstance(self.categories, tuple) or self.ignore_columns or self.input_columns)

    @property
    def label_columns(self) -> tuple[str, ...]:
        named = self.label_column or ()
        return (named,) if isinstance(named, str) else named


@dataclass(frozen=True)
class Rows:
    schema: Schema
    source: Source
    index: Array
    """Each row's number in `source`."""
    names: Array
    """Text that identifies each row: the `file` column of predictions.csv."""
    labels: Array
    """Each row's position among the schema's classes, or -1 where it has no label."""
    groups: Array
    """Integers. Rows that share one, such as the frames of a track, stay on one side of a split."""
    frames: Array | None = None
    """Each row's frame number within its track, where there are tracks."""
    targets: Array | None = None
    """(n, K) for a regression, whose labels are all 0."""
    weights: Array | None = None
    order: Array | None = None
    """Each row's place in time: numbers, or datetime64. None for rows that have no order."""
    group_names: Array | None = None
    """Where a key names the groups: each row's, spelled alike in every file that has it."""
    gap: int = 0
    """For rows in order: how many are left out before each held-out stretch."""

    def __len__(self) -> int:
        return len(self.index)

    @property
    def inputs(self) -> int | None:
        """D, or None for images."""
        return None if self.schema.kind == "images" else self.read(slice(1)).shape[1]

    def read(self, which: Array | slice = slice(None)) -> Array:
        return self.source[self.index[which]]

    def answers(self, precision: type = np.float64) -> list[str]:
        """Each row's class or targets, as text that is the same in every file."""
        if self.targets is not None:
            return list(map(repr, self.targets.astype(precision).tolist()))
        return np.array([*self.schema.classes.names, ""], object)[self.labels].tolist()

    def take(self, which: Array | slice) -> Self:
        each = {
            key: value
            for key, value in vars(self).items()
            if key not in ("schema", "source", "gap")
        }
        return replace(self, **{k: v[which] for k, v in each.items() if v is not None})

    def in_memory(self) -> Self:
        """The same rows without their files, for a machine that has no access to those."""
        return replace(self, source=self.read(), index=np.arange(len(self)))


@dataclass(frozen=True)
class Clue:
    """A way in which rows may depend on each other, and the setting that would respect it."""

    key: Literal["group_column", "group_pattern", "order_column"]
    value: str
    of_rows: Array
    """By the rows' `index`: integers for groups, or else what `Rows.order` would hold."""


@dataclass(frozen=True)
class Dataset:
    name: str
    origin: Origin
    train: Rows
    """Every row outside the data set's own test set."""
    test: Callable[[], Rows] | None
    """Opens the data set's own test set, if it has one."""
    checksums: Mapping[str, str]
    """Digests that change whenever the data does, by file name."""
    note: str = ""
    """A few words that belong beside every result, such as "the older 26,640-image set"."""
    clues: Callable[[], Sequence[Clue]] = tuple
    """For the check of a split: a table's dates and ids, or the pictures' folders and names."""
    inferred: Callable[[Array], "Dataset"] | None = None
    """The same rows, with the inputs decided on those that have this `index` alone."""
    dropped_rows: int = 0
    """How many were left out, since their label is among `missing_values`."""

    @property
    def schema(self) -> Schema:
        return self.train.schema

    @property
    def kind(self) -> Kind:
        return self.schema.kind

    @property
    def class_ids(self) -> tuple[int, ...]:
        return self.schema.classes.ids

    @property
    def class_names(self) -> tuple[str, ...]:
        return self.schema.classes.names

    def rows_to_score(self) -> Rows:
        """Of a data set that is given for testing: its own test set, or else all of it."""
        return self.test() if self.test else self.train


def rows_of(schema: Schema, values: Source, y: Array, groups: Array | None = None) -> Rows:
    """Rows that are in memory already. `y` holds class positions, or (n, K) targets."""
    index = np.arange(len(y))
    labels, targets = (y, None) if y.ndim == 1 else (np.zeros_like(index), y)
    return Rows(
        schema, values, index, index, labels, index if groups is None else groups, None, targets
    )


def row_numbers(count: int) -> Array:
    """The names of the rows of a table or an array, from 1."""
    return np.arange(1, count + 1).astype(f"U{len(str(count))}")


def one_hot_names(sources: Sequence[str], words: Mapping[str, Sequence[str]]) -> tuple[str, ...]:
    each = ([f"{name}={w}" for w in words[name]] if name in words else [name] for name in sources)
    return tuple(column for columns in each for column in columns)


def origin_of(*origins: Origin) -> Origin:
    """The origin of a result: official only if all of its data is."""
    return min(origins, key=["synthetic", "unofficial", "own", "official"].index)


def with_outside(note: str, settings: Mapping[str, object]) -> str:
    """A data set's note, and what else a model with these settings has learned from."""
    network = PureWindowsPath(str(settings.get("backbone"))).name
    sources = {"backbone": f"the pretrained {network}", "drawings": "typefaces"}
    outside = " and ".join(source for key, source in sources.items() if settings.get(key))
    return "; ".join(filter(None, [note, outside and f"outside data: {outside}"]))


def marks(origin: str, note: str = "") -> str:
    """What goes after the name of a data set wherever a result appears."""
    words = [text for text in (origin != "official" and f"{origin} data", note) if text]
    return f" ({'; '.join(words)})" if words else ""
