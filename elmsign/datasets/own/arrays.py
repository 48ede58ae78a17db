"""A user's file of arrays as a data set: values, labels, and perhaps a test set of each."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from elmsign.arrays import Array
from elmsign.datasets.labels import LABEL_NAMES, merge_numbers
from elmsign.datasets.own.answers import Answers, texts
from elmsign.datasets.own.giveaways import giveaways, hint_at_giveaways
from elmsign.datasets.own.headers import numbered, position
from elmsign.datasets.own.table import Labels, table_inputs, table_rows
from elmsign.datasets.own.table_files import table_of
from elmsign.datasets.rows import Reading, Rows, Schema
from elmsign.datasets.tables import Table, examples, find_names, key
from elmsign.errors import DataError, UsageError
from elmsign.progress import log

_VALUE_NAMES = ("x", "fea", "features", "data", "inputs", "images", "arr0")
_LABEL_NAMES = ("y", "gnd", "targets", "classes", "arr1", *LABEL_NAMES)


@dataclass(frozen=True)
class _Floats:
    """Rows as float64, so that bytes take an eighth of the memory until they are read."""

    values: Array

    def __getitem__(self, index: Array, /) -> Array:
        return self.values[index].astype(np.float64)


@dataclass(frozen=True)
class ArrayFile:
    path: Path
    arrays: Mapping[str, Array | None]

    @property
    def has(self) -> str:
        return f"It has {examples(self.arrays, 20) or 'no arrays'}."

    @property
    def bare(self) -> bool:
        """Whether it has one array, so that the labels are a column of it or lie elsewhere."""
        return len(self.arrays) == 1

    def called(self, stems: Sequence[str], part: str) -> list[str]:
        """The variables with one of these names, such as X_train or train/X for the part train."""
        wanted = {name for stem in stems for name in (stem + part, part + stem)}
        return [name for name in self.arrays if key(name).replace("/", "") in wanted]

    def usual(self, stems: Sequence[str]) -> list[str]:
        return self.called(stems, "train") or self.called(stems, "")

    def named(self, name: str | None) -> str | None:
        names = list(self.arrays)
        return names[find_names([name], names, self.path, "variable")[0]] if name else None

    def values_name(self, taken: Sequence[str | None]) -> str:
        others = [name for name in self.arrays if name not in taken]
        values = [name for name in self.usual(_VALUE_NAMES) if name in others] or others
        if len(values) != 1:
            raise DataError(f"{self.path} needs exactly one array of values. {self.has} Name it X.")
        return values[0]

    def labels_names(self, reading: Reading) -> list[str]:
        wanted = reading.label_columns
        if len(wanted) > 1:
            return [str(self.named(name)) for name in wanted]
        labels = self.usual(_stems(reading))
        if wanted and (wanted[0] in self.arrays or len(labels) != 1):
            return [str(self.named(wanted[0]))]
        if len(labels) != 1:
            raise UsageError(
                f"Set label_column to the variable of {self.path} with the labels, or name "
                f"their file with label_file. {self.has}"
            )
        return labels

    def array(self, name: str) -> Array:
        array = self.arrays[name]
        if array is None:
            raise DataError(
                f"{self.path}: {name!r} holds Python objects, which are never loaded, because they "
                "can run code. Save numpy.array(values, dtype=float), or dtype=str for text."
            )
        if not (array.size and array.ndim and (array.dtype.kind in "biufSU" or array.dtype.names)):
            raise DataError(f"{self.path}: {name!r} must hold rows of real numbers or of text.")
        if array.dtype.kind == "S":
            return np.char.decode(array, "utf-8", "backslashreplace")
        return array

    def texts(self, name: str, optional: bool = False) -> list[str]:
        """A vector of labels or groups. One-hot rows give the position of their 1."""
        array = self.array(name)
        if array.size != max(array.shape):
            if array.ndim == 2 and array.dtype.kind in "biuf" and np.isin(array, (-1, 0, 1)).all():
                for axis in (1, 0):
                    if ((array == 1).sum(axis) == 1).all():
                        return [str(position) for position in array.argmax(axis)]
            raise DataError(
                f"{self.path}: {name!r} has the shape {array.shape}. It must hold one value a row, "
                "unless it holds the targets of `task: regression`."
            )
        found = [str(value).strip() for value in array.ravel().tolist()]
        for row, text in enumerate(found, 1):
            if text in ("inf", "-inf") or (text in ("", "nan") and not optional):
                raise DataError(
                    f"{self.path}: row {row} of {name!r} is missing. Fill it in, or remove the row."
                )
        return ["" if text == "nan" else text for text in found]

    def matrix(self, name: str, count: int | None = None, gaps: bool = True) -> Array:
        """One row of numbers for each of `count` labels. With `gaps`, a number may be NaN."""
        array = self.array(name)
        if array.dtype.kind not in "biuf":
            raise DataError(f"{self.path}: {name!r} holds text. Save it as numbers.")
        if (count := count or len(array)) not in (len(array), array.shape[-1]):
            raise DataError(
                f"{self.path}: {name!r} has the shape {array.shape}, and there are {count:,} "
                "labels. It must have one row for each label."
            )
        if len(array) != count:  # MATLAB code often keeps one sample a column
            array = np.moveaxis(array, -1, 0)
        array = np.ascontiguousarray(array.reshape(count, -1))
        if (wrong := np.isinf(array) if gaps else ~np.isfinite(array)).any():
            row, column = divmod(int(wrong.argmax()), array.shape[1])
            raise DataError(
                f"{self.path}: {name!r} has {array[row, column]} in row {row + 1}, column "
                f"{column + 1}, counted from 1. Correct it, or remove the row."
            )
        return array

    def answers(self, labels: list[str], reading: Reading) -> Answers:
        if reading.regression:
            parts = [self.matrix(name, max(self.array(name).shape), False) for name in labels]
            if len({len(part) for part in parts}) > 1:
                raise DataError(f"{self.path}: {examples(labels)} must have the same length.")
            names = [
                f"{name} {k + 1}" if part.shape[1] > 1 else name
                for name, part in zip(labels, parts, strict=True)
                for k in range(part.shape[1])
            ]
            answers = Answers(self.path, np.hstack(parts).astype(np.float64), tuple(names))
        else:
            written = self.texts(labels[0], reading.unlabelled)
            found = merge_numbers(written, reading.known_classes, self.path)
            answers = Answers(self.path, texts(found), tuple(labels))
        if group := self.named(reading.group_column):
            answers = replace(answers, groups=texts(self.texts(group)))
        if weight := self.named(reading.weight_column):
            weights = self.matrix(weight, len(answers), False).astype(np.float64).ravel()
            if (weights < 0).any():
                raise DataError(f"{self.path}: {weight!r} has a negative weight. Correct it.")
            answers = replace(answers, weights=weights)
        for name, each in [(group, answers.groups), (weight, answers.weights)]:
            if each is not None and len(each) != len(answers):
                raise DataError(
                    f"{self.path}: {name!r} has {len(each):,} values, and there are "
                    f"{len(answers):,} labels. It must have one for each."
                )
        return answers

    def table(self, array: Array) -> Table:
        """For all that goes by columns."""
        array = array if array.dtype.names else array.reshape(len(array), -1)
        names = array.dtype.names or [""] * array.shape[1]
        return table_of(self.path, lambda: enumerate((row.tolist() for row in array), 1), names)

    def rows(
        self, name: str, answers: Answers, reading: Reading, schema: Schema | None = None
    ) -> Rows:
        """`schema` is that of the training rows, for a test set."""
        values, like = self.matrix(name, len(answers)), schema or reading.like
        plain = schema or answers.schema("table", reading)
        by_column = bool(like.columns) if like else reading.by_column
        if not (like or by_column) and self.array(name).ndim <= 2:
            judged = answers.positions(plain)
            if not (by_column := bool(giveaways(values, judged))):
                hint_at_giveaways(
                    values, judged, dict(enumerate(numbered(values.shape[1]))), self.path
                )
        if not by_column:
            return answers.rows(plain, _Floats(values))
        if schema:
            return answers.rows(schema, table_inputs(self.table(values), schema))
        return table_rows(self.table(values), reading, lambda _: answers)

    def inputs(self, like: Schema) -> Array:
        tested = self.called(_VALUE_NAMES, "test")
        name = tested[0] if tested else self.values_name(self.called(_LABEL_NAMES, ""))
        if len(self.arrays) > 2:
            log.info(f"{self.path}: the rows are those of {name!r}.")
        array = self.array(name)
        if array.dtype.kind not in "biuf":
            return table_inputs(self.table(array), like)
        # A bare vector is one row, unless the model has one input.
        values = self.matrix(name)
        if array.ndim == 1 and len(like.sources) != 1:
            values = values.T
        if like.columns and like.header != like.columns:
            return table_inputs(self.table(values), like)
        return values.astype(np.float64)


def _stems(reading: Reading) -> Sequence[str]:
    return [key(name).replace("train", "") for name in reading.label_columns] or _LABEL_NAMES


def array_rows(
    file: ArrayFile, reading: Reading, outside: Labels | None
) -> tuple[Rows, Callable[[], Rows] | None]:
    """The training rows, and how to open the test rows."""
    wanted, keys = reading.label_columns, set(map(key, file.arrays))
    placed = bool(wanted) and all(position(n) is not None and key(n) not in keys for n in wanted)
    test_values = file.called(_VALUE_NAMES, "test")
    if outside or file.bare or (placed and not file.usual(_LABEL_NAMES)):
        array = file.array(
            name := file.values_name([] if file.bare else file.called(_LABEL_NAMES, ""))
        )
        if outside and array.dtype.kind in "biuf":
            return file.rows(name, outside(len(array)), reading), None
        known = reading.like and reading.like.answers
        if not (outside or known or array.dtype.names or (array.ndim == 2 and placed)):
            raise UsageError(
                f"{file.path} has one array and no labels. Name their file with label_file, or "
                "their column with --set label_column=last, or first, or a position."
            )
        train = table_rows(file.table(array), reading, outside)

        def columns() -> Rows:
            table = file.table(file.array(test_values[0]))
            return table_rows(table, replace(reading, like=train.schema))

        return train, columns if test_values and not (outside or file.bare) else None
    labels = file.labels_names(reading)
    name = file.values_name(
        [*labels, *map(file.named, (reading.group_column, reading.weight_column))]
    )
    train = file.rows(name, file.answers(labels, reading), reading)
    test_labels = [
        n for stem in dict.fromkeys(_stems(reading)) for n in file.called([stem], "test")
    ]

    def test() -> Rows:
        if len(test_values) != 1 or len(test_labels) != len(labels):
            raise DataError(f"{file.path} needs both X_test and y_test for a test set. {file.has}")
        plain = replace(reading, group_column=None, weight_column=None, like=train.schema)
        rows = file.rows(test_values[0], file.answers(test_labels, plain), plain, train.schema)
        if train.inputs != rows.inputs:
            raise DataError(
                f"{file.path}: {name!r} has {train.inputs} columns, and {test_values[0]!r} has "
                f"{rows.inputs}. They must have the same."
            )
        return rows

    return train, test if test_values or test_labels else None
