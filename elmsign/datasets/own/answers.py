"""What a user's rows are to be learned to give, with their groups, weights and order."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

import numpy as np

from elmsign.arrays import Array
from elmsign.datasets import labels
from elmsign.datasets.numerals import MISSING
from elmsign.datasets.own import giveaways
from elmsign.datasets.own.columns import FIX, Column, word_column
from elmsign.datasets.own.order import order_of
from elmsign.datasets.rows import Kind, Reading, Rows, Schema, Source, row_numbers, rows_of
from elmsign.datasets.tables import examples, lacking
from elmsign.errors import DataError
from elmsign.progress import log

KEYS = ("group_column", "weight_column", "order_column")
_FILL = "Fill it in, or remove the row. `missing_values: [NA]` leaves all such rows out."


@dataclass(frozen=True)
class Roles:
    """The columns that are no inputs, since they say what to learn and how."""

    labels: Sequence[Column]
    keyed: Mapping[str, Column] = field(default_factory=dict)
    """By the one of `KEYS` that names each."""
    others: Sequence[Column] = ()
    """All other columns."""
    by_hand: bool = True
    """Whether people may have typed the labels, unlike those of an array."""


@dataclass(frozen=True)
class Answers:
    """Labels of classes. `Targets` has all that differs for a regression."""

    path: Path
    values: Array
    """(n,) labels as text, with "" for none."""
    names: tuple[str, ...] = ()
    """Of the columns that they are from."""
    groups: Array | None = None
    """Text, or numbers."""
    weights: Array | None = None
    order: Array | None = None
    group_names: Array | None = None
    dropped: Array | None = None
    """Whether each row is left out, since its label is among `missing_values`."""

    def __len__(self) -> int:
        return len(self.values)

    def take(self, which: Array) -> Self:
        each = {k: v[which] for k, v in vars(self).items() if isinstance(v, np.ndarray)}
        return replace(self, **each)  # type: ignore[arg-type]

    @staticmethod
    def spelled(columns: Sequence[int]) -> Sequence[int]:
        """Which of the labels' columns must keep their spelling."""
        return columns

    @classmethod
    def of(cls, roles: Roles, reading: Reading) -> Self:
        column = roles.labels[0]
        if len(roles.labels) > 1:
            names = [c.name for c in roles.labels]
            named = roles.by_hand and not re.fullmatch(r"column \d+", names[0])
            column = one_hot(roles.labels, names if named else range(len(names)))
        coded = column.among(reading.codes)
        cells = np.where(coded, "", column.texts())
        if not reading.unlabelled:
            column.refuse((cells == "") & ~coded, f"the label is missing. {_FILL}")
        if roles.by_hand:
            rows = np.asarray(column.rows)[~coded].tolist()
            cells[~coded] = labels.checked_labels(
                cells[~coded].tolist(), rows, column.path, column.name, reading.unlabelled
            )
        merged = labels.merge_numbers(cells.tolist(), reading.known_classes, column.path)
        dropped = None if reading.unlabelled else coded
        return cls(column.path, texts(merged), (column.name,), dropped=dropped)

    def schema(self, kind: Kind, reading: Reading) -> Schema:
        classes = labels.find_classes(self.values, self.path)
        # Folders have no column, and a model's classes are settled.
        if self.names and not (reading.like or reading.class_names):
            labels.check_discrete(self.values.tolist(), classes, self.path)
        return Schema(kind, classes)

    def positions(self, schema: Schema) -> Array:
        """Each label's position among the schema's classes."""
        known = {"": -1} | {name: k for k, name in enumerate(schema.classes.names)}
        names = {label: labels.class_name(label) for label in set(self.values)}
        if unseen := sorted(set(names.values()) - set(known)):
            raise DataError(
                f"{self.path} has test labels that no training row has: {examples(unseen)}. "
                "Add training rows for them, remove them, or set `new_classes: errors`."
            )
        return np.array([known[names[label]] for label in self.values], np.intp)

    def judge(self, columns: Sequence[Column], index: Array) -> giveaways.Findings:
        """What the labels of the rows with this `index` show of the columns."""
        y = labels.first_seen(known := self.values[index])
        return giveaways.of_classes(columns, index[known != ""], y[known != ""])

    def rows(self, schema: Schema, source: Source, names: Sequence[str] = ()) -> Rows:
        groups = self.groups
        if groups is not None:
            groups = labels.first_seen(map(labels.class_name, groups))
        rows = replace(
            rows_of(schema, source, self.positions(schema), groups),
            names=np.array(names) if names else row_numbers(len(self)),
            weights=self.weights,
            order=self.order,
            group_names=self.group_names,
        )
        return rows if self.dropped is None else rows.take(~self.dropped)


class Targets(Answers):
    """A regression's answers, whose `values` are (n, K) numbers."""

    @staticmethod
    def spelled(columns: Sequence[int]) -> Sequence[int]:
        return ()

    @classmethod
    def of(cls, roles: Roles, reading: Reading) -> Self:
        dropped = np.any([column.among(reading.codes) for column in roles.labels], axis=0)
        columns = [column.without(reading.codes).numeric() for column in roles.labels]
        for column in columns:
            column.refuse(np.isnan(column.values) & ~dropped, f"the value is missing. {_FILL}")
        values = np.column_stack([column.values for column in columns]).astype(np.float64)
        return cls(columns[0].path, values, tuple(c.name for c in columns), dropped=dropped)

    def schema(self, kind: Kind, reading: Reading) -> Schema:
        return Schema(kind, targets=self.names)

    def positions(self, schema: Schema) -> Array:
        return self.values

    def judge(self, columns: Sequence[Column], index: Array) -> giveaways.Findings:
        return giveaways.of_targets(columns, index, self.values[index], self.names)


def answer_type(reading: Reading) -> type[Answers]:
    return Targets if reading.regression else Answers


def answers_of(roles: Roles, reading: Reading) -> Answers:
    for role in () if reading.for_test else KEYS:
        found = role in roles.keyed or (role == "order_column" and reading.in_file_order)
        if (name := getattr(reading, role)) and not found:
            names = [column.name for column in roles.others]
            raise DataError(lacking(name, names, roles.labels[0].path))
    answers = answer_type(reading).of(roles, reading)
    kept = np.ones(len(answers), bool) if answers.dropped is None else ~answers.dropped
    if not kept.any():
        raise DataError(f"Every label in {answers.path} is among `missing_values`. Check them.")
    if not kept.all():
        log.warning(
            f"{answers.path}: left out {(~kept).sum():,} of {len(kept):,} rows, whose label is "
            "among `missing_values`."
        )
    group, weight, order = map(roles.keyed.get, KEYS)
    if group is not None:
        groups = None if reading.for_test else group.texts()
        answers = replace(answers, groups=groups, group_names=_group_names(group, kept, reading))
    if weight is not None:
        weights = weight.without(reading.codes).numeric().values.astype(np.float64)
        weight.refuse(np.isnan(weights) & kept, f"the value is missing. {FIX}")
        weight.refuse((weights < 0) & kept, f"a weight cannot be negative. {FIX}")
        answers = replace(answers, weights=weights)
    if order is not None:
        return replace(answers, order=order_of(order.without(reading.codes), kept))
    return replace(answers, order=np.arange(len(kept))) if reading.in_file_order else answers


def _group_names(column: Column, kept: Array, reading: Reading) -> Array:
    """One spelling for each group, in whichever file it is."""
    words, codes = column.spelled()
    if not reading.for_test:
        blank = np.isin(words, ("", "?", "nan", "NaN"))[codes]
        column.refuse(blank & kept, f"the group is missing. {FIX}")
    names = [labels.class_name(word) for word in words]
    for one, other in labels.spelled_alike(name for name in names if name.lower() not in MISSING):
        problem = (
            f"the groups {examples([one])} and {examples([other])} differ only in case or "
            "spacing. Spell them alike if they are one, or else rename one."
        )
        error = column.error(int(np.argmax(codes == names.index(other))), problem)
        # The rows of a stored run must be read, and split, as they were.
        if not reading.like:
            raise error
        log.warning(str(error))
        break
    return texts(list(map(labels.plain, names)))[codes]


def one_hot(columns: Sequence[Column], names: Sequence[object], blank: bool = False) -> Column:
    """The labels that a 1 among zeros, or among −1, marks. A `blank` row may mark none."""
    first = columns[0]
    marks = np.column_stack([column.numeric().values for column in columns])
    count = (marks == 1).sum(axis=1)
    wrong = ~np.isin(marks, (-1, 0, 1)).all(axis=1) | (count > 1) | ((count == 0) & (not blank))
    if (marks % 1 > 0).any():
        fix = "If they are quantities to predict, set `task: regression`."
    elif marks.max() > 1:
        fix = (
            "If it is a map with a class for each pixel of a cube, make each pixel a row: save "
            "X.reshape(-1, X.shape[-1]) and y.ravel()."
        )
    else:
        fix = "Correct the row, or set label_column to one column."
    first.refuse(wrong, f"the labels must be one value a row, or a 1 among zeros. {fix}")
    words = texts([*map(str, names), ""])[np.where(count, marks.argmax(axis=1), -1)]
    return replace(word_column(first.path, words, first.rows), name=first.name)


def texts(cells: Sequence[str]) -> Array:
    """An array that does not pad each text to the longest."""
    return np.array(cells, object)
