"""A user's file of arrays: which are the values, the labels, and perhaps a test set of each."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from elmsign.arrays import Array
from elmsign.datasets.labels import LABEL_NAMES
from elmsign.datasets.own.answers import KEYS, Roles
from elmsign.datasets.own.columns import Column, Sheet, matrix_columns, sheet_of
from elmsign.datasets.own.headers import position
from elmsign.datasets.own.picture_arrays import as_pictures
from elmsign.datasets.own.table import Examples, Outside, read_examples
from elmsign.datasets.rows import Reading, Schema
from elmsign.datasets.tables import examples, find_names, key
from elmsign.errors import DataError, UsageError
from elmsign.progress import log

_VALUE_NAMES = ("x", "fea", "features", "data", "inputs", "images", "arr0")
_LABEL_NAMES = ("y", "gnd", "targets", "classes", "arr1", *LABEL_NAMES)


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
        bare = [key(stem).replace("train", "") for stem in stems]
        wanted = {name for stem in bare for name in (stem + part, part + stem)}
        return [name for name in self.arrays if key(name).replace("/", "") in wanted]

    def usual(self, stems: Sequence[str]) -> list[str]:
        return self.called(stems, "train") or self.called(stems, "")

    def named(self, wanted: Sequence[str]) -> list[str]:
        names = list(self.arrays)
        return [names[k] for k in find_names(wanted, names, self.path, "variable")]

    def keyed(self, reading: Reading, part: str = "") -> dict[str, str]:
        """The variables of groups, weights and order, as far as the file has them."""
        found = {}
        for role in KEYS:
            name = getattr(reading, role) or ""
            exact = [n for n in self.arrays if key(n) == key(name) and not part]
            if name and (names := exact or self.called([name], part or "train")):
                found[role] = name if name in names else names[0]
        return found

    def values_name(self, taken: Sequence[str]) -> str:
        others = [name for name in self.arrays if name not in taken]
        values = [name for name in self.usual(_VALUE_NAMES) if name in others] or others
        if len(values) != 1:
            raise DataError(f"{self.path} needs exactly one array of values. {self.has} Name it X.")
        return values[0]

    def labels_names(self, reading: Reading) -> list[str]:
        wanted = reading.label_columns
        labels = self.usual(wanted or _LABEL_NAMES)
        if wanted and (len(wanted) > 1 or wanted[0] in self.arrays or len(labels) != 1):
            return self.named(wanted)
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
        if not (array.size and array.ndim and (array.dtype.kind in "biufSUM" or array.dtype.names)):
            raise DataError(f"{self.path}: {name!r} must hold rows of real numbers or of text.")
        if array.dtype.kind == "S":
            return np.char.decode(array, "utf-8", "backslashreplace")
        return array.astype(str) if array.dtype.kind == "M" else array

    def by_rows(self, name: str, count: int) -> Array:
        """The array with one row for each of `count` labels."""
        array = self.array(name)
        if count not in (len(array), array.shape[-1]):
            raise DataError(
                f"{self.path}: {name!r} has the shape {array.shape}, and there are {count:,} "
                "labels. It must have one row for each label."
            )
        # MATLAB code often keeps one sample a column.
        return array if len(array) == count else np.moveaxis(array, -1, 0)

    def columns(self, name: str, count: int) -> list[Column]:
        found = matrix_columns(self.path, self.by_rows(name, count).reshape(count, -1))
        names = [f"{name} {k + 1}" for k in range(len(found))] if found[1:] else [name]
        return [replace(column, name=name) for column, name in zip(found, names, strict=True)]

    def roles(self, labels: Sequence[str], keyed: Mapping[str, str], sizes: Sequence[int]) -> Roles:
        """The rows lie along the labels' longest axis that has one of the values' `sizes`."""
        shape = self.array(labels[0]).shape
        count = max({shape[0], shape[-1]} & set(sizes) - {1} or shape)
        named = {}
        for role, name in keyed.items():
            named[role], *more = self.columns(name, count)
            if more:
                raise DataError(f"{self.path}: {name!r} must hold one value a row. Correct it.")
        vectors = [
            self.columns(name, count)[0]
            for name, array in self.arrays.items()
            if array is not None and array.dtype.kind in "iufSUM" and name not in labels
            if array.size == count == max(array.shape, default=0) and name not in keyed.values()
        ]
        columns = [column for name in labels for column in self.columns(name, count)]
        return Roles(columns, named, vectors, by_hand=False)

    def sheet(self, array: Array) -> Sheet:
        if fields := array.dtype.names:
            columns = [matrix_columns(self.path, array[f].reshape(-1, 1))[0] for f in fields]
            return sheet_of(self.path, fields, columns)
        matrix = np.ascontiguousarray(array.reshape(len(array), -1))
        sheet = sheet_of(self.path, [""] * matrix.shape[1], matrix_columns(self.path, matrix))
        return replace(sheet, plain=array.dtype.kind in "biuf")

    def examples(self, name: str, outside: Outside | None, reading: Reading) -> Examples:
        """Without labels from `outside`, those are a column of the array."""
        array = self.array(name)
        if not outside:
            return read_examples(self.sheet(array), reading)
        roles = outside([len(array), array.shape[-1]])
        array = self.by_rows(name, len(roles.labels[0]))
        if pictures := as_pictures(self.path, array, reading):
            return Examples(reading, roles, Schema("images"), pictures=pictures)
        # A pixel or a sample of a signal numbers no rows.
        reading = replace(reading, giveaways="keep") if array.ndim > 2 else reading
        return read_examples(self.sheet(array), reading, lambda _: roles)

    def new_examples(self, reading: Reading) -> Examples:
        """The rows to predict, which are the test rows if there are some."""
        tested, like = self.called(_VALUE_NAMES, "test"), reading.like or Schema("table")
        name = tested[0] if tested else self.values_name(self.called(_LABEL_NAMES, ""))
        if len(self.arrays) > 2:
            log.info(f"{self.path}: the rows are those of {name!r}.")
        array = self.array(name)
        if pictures := as_pictures(self.path, array, reading):
            return Examples(reading, Roles(()), like, pictures=pictures)
        # A bare vector is one row, unless the model has one input.
        row = array.ndim == 1 and len(like.sources) != 1 and not array.dtype.names
        return read_examples(self.sheet(array[None] if row else array), reading, labelled=False)


def array_examples(
    file: ArrayFile, reading: Reading, outside: Outside | None
) -> tuple[Examples, Callable[[Reading], Examples] | None]:
    """The training rows, and how to read the test rows."""
    wanted, keys = reading.label_columns, set(map(key, file.arrays))
    placed = bool(wanted) and all(position(n) is not None and key(n) not in keys for n in wanted)
    test_values = file.called(_VALUE_NAMES, "test")
    if outside or file.bare or (placed and not file.usual(_LABEL_NAMES)):
        array = file.array(
            name := file.values_name([] if file.bare else file.called(_LABEL_NAMES, ""))
        )
        known = reading.like and reading.like.answers
        if not (outside or known or array.dtype.names or (array.ndim == 2 and placed)):
            column = ", or their column with --set label_column=last, or first, or a position"
            raise UsageError(
                f"{file.path} has one array and no labels. Name their file with "
                f"{'test_' * reading.for_test}label_file{column * (array.ndim == 2)}."
            )
        has_test = test_values and not (outside or file.bare)
        test = partial(file.examples, test_values[0], None) if has_test else None
        return file.examples(name, outside, reading), test
    labels, keyed = file.labels_names(reading), file.keyed(reading)
    name = file.values_name([*labels, *keyed.values()])
    stems = dict.fromkeys(wanted or _LABEL_NAMES)
    test_labels = [found for stem in stems for found in file.called([stem], "test")]

    def own_test(how: Reading) -> Examples:
        if len(test_values) != 1 or len(test_labels) != len(labels):
            raise DataError(f"{file.path} needs both X_test and y_test for a test set. {file.has}")
        roles = partial(file.roles, test_labels, file.keyed(how, "test"))
        return file.examples(test_values[0], roles, how)

    train = file.examples(name, partial(file.roles, labels, keyed), reading)
    return train, own_test if test_values or test_labels else None
