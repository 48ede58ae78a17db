"""A user's .npz or .mat file as a data set: values, labels, and perhaps a test set of each."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from elmsign.arrays import Array
from elmsign.datasets.array_files import read_mat, read_npz
from elmsign.datasets.classes import Classes
from elmsign.datasets.digests import file_digest
from elmsign.datasets.labels import LABEL_NAMES, find_classes, labelled_rows
from elmsign.datasets.rows import Dataset, Reading, Rows, Schema
from elmsign.datasets.tables import examples, find_names, key
from elmsign.errors import DataError, UsageError

_VALUE_NAMES = ("x", "fea", "features", "data", "inputs", "images", "arr0")
_LABEL_NAMES = ("y", "gnd", "targets", "classes", "arr1", *LABEL_NAMES)


@dataclass(frozen=True)
class _Floats:
    """Rows as float64, so that bytes take an eighth of the memory until they are read."""

    values: Array

    def __getitem__(self, index: Array, /) -> Array:
        return self.values[index].astype(np.float64)


@dataclass(frozen=True)
class _File:
    path: Path
    arrays: Mapping[str, Array | None]

    def called(self, stems: Sequence[str], part: str) -> list[str]:
        """The variables with one of these names, such as X_train or trainX for the part train."""
        wanted = {name for stem in stems for name in (stem + part, part + stem)}
        return [name for name in self.arrays if key(name) in wanted]

    def named(self, name: str) -> str:
        names = list(self.arrays)
        return names[find_names([name], names, self.path, "variable")[0]]

    def array(self, name: str) -> Array:
        array = self.arrays[name]
        if array is None:
            raise DataError(
                f"{self.path}: {name!r} holds Python objects, which are never loaded, because they "
                "can run code. Save numpy.array(values, dtype=float), or dtype=str for text."
            )
        if not array.size or not array.ndim or array.dtype.kind not in "biufSU":
            raise DataError(f"{self.path}: {name!r} must hold rows of real numbers or of text.")
        return array

    def texts(self, name: str) -> list[str]:
        """A vector of labels or groups. One-hot rows give the position of their 1."""
        array = self.array(name)
        if array.size != max(array.shape):
            if array.ndim == 2 and array.dtype.kind in "biuf" and np.isin(array, (0, 1)).all():
                for axis in (1, 0):
                    if (array.sum(axis) == 1).all():
                        return [str(position) for position in array.argmax(axis)]
            raise DataError(
                f"{self.path}: {name!r} has the shape {array.shape}. It must hold one value a row."
            )
        array = array.ravel()
        if array.dtype.kind == "S":
            array = np.char.decode(array, "utf-8", "backslashreplace")
        texts = [str(value).strip() for value in array.tolist()]
        for row, text in enumerate(texts, 1):
            if text in ("", "nan", "inf", "-inf"):
                raise DataError(
                    f"{self.path}: row {row} of {name!r} is missing. Fill it in, or remove the row."
                )
        return texts

    def matrix(self, name: str, count: int) -> Array:
        """One row of numbers for each of `count` labels."""
        array = self.array(name)
        if array.dtype.kind in "SU":
            raise DataError(f"{self.path}: {name!r} holds text. Save it as numbers.")
        if count not in (len(array), array.shape[-1]):
            raise DataError(
                f"{self.path}: {name!r} has the shape {array.shape}, and there are {count:,} "
                "labels. It must have one row for each label."
            )
        if len(array) != count:  # MATLAB code often keeps one sample a column
            array = np.moveaxis(array, -1, 0)
        array = np.ascontiguousarray(array.reshape(count, -1))
        if not (finite := np.isfinite(array)).all():
            row, column = divmod(int(finite.argmin()), array.shape[1])
            raise DataError(
                f"{self.path}: {name!r} has {array[row, column]} in row {row + 1}, column "
                f"{column + 1}, counted from 1. Fill it in, or remove the row."
            )
        return array

    def rows(self, values: str, labels: list[str], classes: Classes, groups: str | None) -> Rows:
        texts = self.texts(groups) if groups else []
        if groups and len(texts) != len(labels):
            raise DataError(
                f"{self.path}: {groups!r} has {len(texts):,} values, and there are "
                f"{len(labels):,} labels. It must have one for each."
            )
        source = _Floats(self.matrix(values, len(labels)))
        return labelled_rows(self.path, Schema("table", classes), source, labels, texts)


def _usual(file: _File, stems: Sequence[str]) -> list[str]:
    return file.called(stems, "train") or file.called(stems, "")


def open_arrays(path: Path, reading: Reading) -> Dataset:
    label_column, group_column = next(iter(reading.label_columns), None), reading.group_column
    if reading.like and reading.like.columns:
        raise DataError(f"{path} has no column names to match with the model's. Use a CSV table.")
    checksums = {path.name: file_digest(path)}
    file = _File(path, read_mat(path) if path.suffix.lower() == ".mat" else read_npz(path))
    has = f"It has {examples(file.arrays, 20) or 'no arrays'}."
    groups = file.named(group_column) if group_column else None

    stems = [key(label_column).replace("train", "")] if label_column else _LABEL_NAMES
    labels = _usual(file, stems)
    if label_column and (label_column in file.arrays or len(labels) != 1):
        labels = [file.named(label_column)]
    if len(labels) != 1:
        raise UsageError(f"Set label_column to the variable of {path} with the classes. {has}")
    others = [name for name in file.arrays if name not in (labels[0], groups)]
    values = [name for name in _usual(file, _VALUE_NAMES) if name in others] or others
    if len(values) != 1:
        raise DataError(f"{path} needs exactly one array of values. {has} Name that one X.")

    texts = file.texts(labels[0])
    classes = find_classes(texts, path)
    train = file.rows(values[0], texts, classes, groups)
    test_values, test_labels = file.called(_VALUE_NAMES, "test"), file.called(stems, "test")

    def test() -> Rows:
        if len(test_values) != 1 or len(test_labels) != 1:
            raise DataError(f"{path} needs both X_test and y_test for a test set. {has}")
        rows = file.rows(test_values[0], file.texts(test_labels[0]), classes, None)
        if train.inputs != rows.inputs:
            raise DataError(
                f"{path}: {values[0]!r} has {train.inputs} columns, and {test_values[0]!r} has "
                f"{rows.inputs}. They must have the same."
            )
        return rows

    has_test = bool(test_values or test_labels)
    return Dataset(path.name, "own", train, test if has_test else None, checksums)
