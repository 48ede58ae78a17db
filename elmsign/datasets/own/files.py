"""A user's file, which holds a table or arrays, and the file of its labels."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from elmsign.arrays import Array
from elmsign.datasets.digests import file_digest
from elmsign.datasets.numerals import is_number
from elmsign.datasets.own.answers import Roles
from elmsign.datasets.own.arrays import ArrayFile, array_examples
from elmsign.datasets.own.cells import text_sheet
from elmsign.datasets.own.columns import Sheet, one_hot_end, word_column
from elmsign.datasets.own.formats import Content, read_file
from elmsign.datasets.own.frames import frame_sheet
from elmsign.datasets.own.headers import find_header, name_columns
from elmsign.datasets.own.roles import keyed_columns, read_roles
from elmsign.datasets.own.table import Examples, as_dataset, read_examples
from elmsign.datasets.rows import Dataset, Reading, Schema, Source
from elmsign.datasets.tables import Table, clean, text_lines
from elmsign.errors import DataError, UsageError
from elmsign.progress import log

# From the name of a file of values to that of its labels.
_LABEL_FILES = {"images([-.])idx3": r"labels\1idx1", "X": "y", "x": "y", "images": "labels"}


def _typed(path: Path, content: Content, reading: Reading) -> ArrayFile | Sheet:
    if isinstance(content, Table):
        return text_sheet(content, find_header(content, reading))
    return content if isinstance(content, Sheet) else ArrayFile(path, content)


def _read_labels(path: Path, reading: Reading, sizes: Sequence[int]) -> Roles:
    """An array, a list with one label a line, or columns of a table."""
    content, plain = read_file(path), replace(reading, like=None)
    if isinstance(content, Table) and _is_list(content, reading):
        return _listed(path, sizes[0])
    file = _typed(path, content, plain)
    if isinstance(file, ArrayFile):
        labels = [*file.arrays] if file.bare else file.labels_names(reading)
        return file.roles(labels, file.keyed(reading), sizes)
    if len(file.names) == 1:
        plain = replace(plain, label_column="1")
    elif not reading.label_columns and (count := one_hot_end(file.columns())):
        plain = replace(plain, label_column=tuple(map(str, range(-count, 0))))
    sheet, columns = name_columns(file, plain, labelled=True)
    return read_roles(sheet, columns, keyed_columns(sheet, plain), reading)[1]


def _is_list(table: Table, reading: Reading) -> bool:
    # A label may hold spaces, but numbers with spaces between them are columns.
    spaced = table.separator == " " and not all(map(is_number, table.sample[-1].cells))
    single = all(len(row.cells) == 1 for row in table.sample)
    needs_columns = len(reading.label_columns) > 1 or reading.group_column
    return bool(table.separator) and (single or (spaced and not needs_columns))


def _listed(path: Path, count: int) -> Roles:
    lines = [clean(line).strip('"') for line in text_lines(path)]
    # An empty line is a row without a label, unless there are too many for that.
    rows = {number: line for number, line in enumerate(lines, 1) if line or len(lines) == count}
    number, top = next(iter(rows.items()))
    titled = len(rows) == count + 1 and not is_number(top) and lines.count(top) == 1
    name = rows.pop(number) if titled else "label"
    return Roles([replace(word_column(path, rows.values(), list(rows)), name=name)])


def _label_file(file: ArrayFile | Sheet, reading: Reading) -> Path | None:
    """The one that is named, or else y_test.npy beside X_test.npy, for values without labels."""
    if reading.label_file:
        return Path(reading.label_file)
    like = reading.like
    if isinstance(file, ArrayFile):
        bare = file.bare and (not reading.label_column or bool(like and not like.answers))
    else:
        bare = like is not None and bool(like.header) and set(like.header).isdisjoint(like.answers)
    for values, labels in _LABEL_FILES.items() if bare else ():
        name = re.sub(rf"(?<![A-Za-z]){values}(?![A-Za-z])", labels, file.path.name, count=1)
        if name != file.path.name and file.path.with_name(name).is_file():
            log.info(f"{file.path}: the labels are those in {name}.")
            return file.path.with_name(name)
    return None


def open_file(path: Path, reading: Reading) -> Dataset:
    if reading.group_pattern and not reading.like:
        raise UsageError(f"`group_pattern` is for pictures' names. For {path}, set group_column.")
    digests, reading = {path: file_digest(path)}, replace(reading, dataset=str(path))
    file, outside = _typed(path, read_file(path, reading.like), reading), None
    if labels := _label_file(file, reading):
        digests[labels], outside = file_digest(labels), partial(_read_labels, labels, reading)
    if isinstance(file, Sheet):
        train, test = read_examples(file, reading, outside), None
    else:
        train, test = array_examples(file, reading, outside)
    for read, digest in digests.items():
        if file_digest(read) != digest:
            raise DataError(f"{read} changed while it was read. Run the command again.")
    checksums = {p.name if p == path else f"labels: {p.name}": d for p, d in digests.items()}
    return as_dataset(train, test, partial(Dataset, path.name, "own", checksums=checksums))


@dataclass(frozen=True)
class NewRows:
    """What a model is to predict."""

    rows: Source
    count: int
    id_name: str = ""
    ids: Array | None = None
    """The text of the table's id column, if it has one."""

    @property
    def inputs(self) -> int | None:
        """D, or None for pictures."""
        return getattr(self.rows, "width", None)

    def read(self, which: Array | slice = slice(None)) -> Array:
        return self.rows[np.arange(self.count)[which]]


def _new_rows(examples: Examples) -> NewRows:
    count, ids = len(examples), examples.ids
    rows = examples.inputs(examples.inferred(np.arange(count))[0])
    if ids is None:
        return NewRows(rows, count)
    return NewRows(rows, count, "id" if ids.name == "column 1" else ids.name, ids.texts())


def new_rows(path: Path, like: Schema) -> NewRows:
    """The inputs of a model, with NaN for missing ones, from a file that needs no labels."""
    reading = Reading(str(path), like=like)
    file = _typed(path, read_file(path, like), reading)
    if isinstance(file, ArrayFile):
        return _new_rows(file.new_examples(reading))
    return _new_rows(read_examples(file, reading, labelled=False))


def frame_inputs(frame: Any, like: Schema) -> Array:
    """The same from a data frame, whose columns are found by name if the model's have names."""
    reading = Reading("The frame", like=like)
    try:
        sheet = frame_sheet(frame, Path(reading.dataset))
        return _new_rows(read_examples(sheet, reading, labelled=False)).read()
    except DataError as error:
        raise UsageError(str(error)) from None
