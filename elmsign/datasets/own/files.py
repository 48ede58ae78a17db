"""A user's file, which holds a table or arrays, and the file of its labels."""

import re
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from elmsign.arrays import Array
from elmsign.datasets.array_files import read_arrays
from elmsign.datasets.digests import file_digest
from elmsign.datasets.numerals import MISSING, either_number, is_number
from elmsign.datasets.own.answers import Answers
from elmsign.datasets.own.arrays import ArrayFile, array_rows
from elmsign.datasets.own.cells import NOT_A_NUMBER, Roles, Sheet, read_cells
from elmsign.datasets.own.headers import by_position, find_header, name_columns, numbered
from elmsign.datasets.own.table import one_hot, table_inputs, table_rows
from elmsign.datasets.own.table_files import open_table, table_of
from elmsign.datasets.pictures import SUFFIXES
from elmsign.datasets.rows import Dataset, Reading, Schema
from elmsign.datasets.tables import (
    Row,
    Table,
    clean,
    examples,
    find_names,
    first_bytes,
    key,
    text_lines,
)
from elmsign.errors import DataError, UsageError
from elmsign.progress import log

_PICKLE = (
    "is a pickle, which is never loaded, because it can run code. If you trust it, load it in "
    "Python and save it with numpy.savez('data.npz', X=X, y=y) or DataFrame.to_csv."
)
_REFUSED = {
    **dict.fromkeys([".p", ".pkl", ".pickle", ".joblib", ".pt", ".pth"], _PICKLE),
    **dict.fromkeys([".zip", ".tgz", ".tar", ".7z", ".rar"], "is an archive. Unpack it first."),
    **dict.fromkeys([".json", ".jsonl", ".feather"], "is in another format. Save it as CSV."),
    **dict.fromkeys(SUFFIXES, "is one picture. Name a folder with a folder for each class."),
    **dict.fromkeys([".ods", ".numbers"], "is a workbook of another kind. Save it as CSV or xlsx."),
}
# From the name of a file of values to that of its labels.
_LABEL_FILES = {"images([-.])idx3": r"labels\1idx1", "X": "y", "x": "y", "images": "labels"}


def _open(path: Path, like: Schema | None = None) -> ArrayFile | Table:
    suffix = Path(re.sub(r"\.(gz|bz2|xz)$", "", path.name.lower())).suffix
    pickled = re.match(rb"\x80[\x02-\x05]", first_bytes(path))
    if fault := _PICKLE if pickled else _REFUSED.get(suffix):
        raise DataError(f"{path} {fault}")
    arrays = read_arrays(path)
    return open_table(path, like) if arrays is None else ArrayFile(path, arrays)


def _read_labels(file: ArrayFile | Table, reading: Reading, count: int) -> Answers:
    """Those of `count` rows: an array, a list with one a line, or a column of a table."""
    path = file.path
    if isinstance(file, ArrayFile):
        return file.answers([*file.arrays] if file.bare else file.labels_names(reading), reading)
    # A label may hold spaces, but numbers with spaces between them are columns.
    spaced = file.separator == " " and not all(map(is_number, file.sample[-1].cells))
    listed = spaced or all(len(row.cells) == 1 for row in file.sample)
    if file.separator and listed and len(reading.label_columns) < 2 and not reading.group_column:
        lines = [clean(line).strip('"') for line in text_lines(path)]
        # An empty line is a row without a label, unless there are too many for that.
        rows = [(n, [line]) for n, line in enumerate(lines, 1) if line or len(lines) == count]
        top = rows[0][1][0]
        titled = len(rows) == count + 1 and not is_number(top) and lines.count(top) == 1
        file = table_of(path, lambda: rows[titled:], [top if titled else "label"])
        reading = replace(reading, label_column="1")
    plain = replace(reading, like=None)
    header = find_header(file, plain)
    if len(header.cells) == 1:
        plain = replace(plain, label_column="1")
    names, labels = name_columns(file, header, plain, labelled=True)
    roles = Roles.of(sheet := Sheet(file, Row(header.number, names)), labels, reading)
    return roles.answers(read_cells(sheet, roles.numeric, roles.text), reading)


def _one_each(label_file: Path, reading: Reading, file: ArrayFile | Table, count: int) -> Answers:
    answers = _read_labels(labels := _open(label_file), reading, count)
    # An array may have its rows along its last axis, which its reader checks.
    if isinstance(file, Table) and len(answers) != count:
        raise DataError(
            f"{label_file} has {len(answers):,} labels, and {file.path} has {count:,} rows. "
            "It must have one for each."
        )
    if isinstance(file, Table) and isinstance(labels, Table):
        _check_order(file, labels, replace(reading, like=None))
    return answers


def _check_order(file: Table, labels: Table, reading: Reading) -> None:
    """Labels go by their order, so a column of both files, such as an id, must agree."""
    sheets = [Sheet(table, find_header(table, reading)) for table in (file, labels)]
    ours, theirs = ({key(n): k for k, n in enumerate(s.header.cells) if n} for s in sheets)
    for name in [name for name in theirs if name in ours][:1]:
        one, other = (
            read_cells(sheet, [], [at[name]]).text[at[name]]
            for sheet, at in zip(sheets, (ours, theirs), strict=True)
        )
        if one != other and sorted(one) == sorted(other):
            raise DataError(
                f"{labels.path} and {file.path} have their rows in different orders, by the "
                f"column {sheets[1].header.cells[theirs[name]]!r}. Sort them alike."
            )


def _label_file(file: ArrayFile | Table, reading: Reading) -> Path | None:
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
    digests = {path: file_digest(path)}
    file, outside = _open(path, reading.like), None
    if labels := _label_file(file, reading):
        digests[labels], outside = file_digest(labels), partial(_one_each, labels, reading, file)
    if isinstance(file, Table):
        train, test = table_rows(file, reading, outside), None
    else:
        train, test = array_rows(file, reading, outside)
    for read, digest in digests.items():
        if file_digest(read) != digest:
            raise DataError(f"{read} changed while it was read. Run the command again.")
    checksums = {p.name if p == path else f"labels: {p.name}": d for p, d in digests.items()}
    return Dataset(path.name, "own", train, test, checksums)


def read_inputs(path: Path, like: Schema) -> Array:
    """(n, D) inputs for a model, with NaN for missing ones, from a file that needs no labels."""
    file = _open(path, like)
    return table_inputs(file, like) if isinstance(file, Table) else file.inputs(like)


def frame_inputs(frame: Any, like: Schema) -> Array:
    """The same from a data frame, whose columns are found by name if the model's have names."""
    path, labels = Path("The frame"), list(frame.columns)
    names, sources = list(map(str, labels)), like.sources
    try:
        if not sources:
            sources = tuple(names := numbered(len(names)))
        elif by_position(like, names):
            return table_inputs(ArrayFile(path, {}).table(np.asarray(frame)), like)
        found = find_names(sources, names, path)
        columns = [
            np.asarray(frame.iloc[:, k] if hasattr(frame, "iloc") else frame[labels[k]])
            for k in found
        ]
        return np.column_stack([*map(partial(_frame_column, like, path), sources, columns)])
    except DataError as error:
        raise UsageError(str(error)) from None


def _frame_column(like: Schema, path: Path, name: str, values: Array) -> Array:
    if values.dtype.kind in "biuf" and name not in like.categories:
        return values.astype(np.float64)
    cells = ["" if value is None else clean(str(value)) for value in values.tolist()]
    if name in like.categories:
        return one_hot(cells, like.categories[name], name, path)
    numbers = {c: np.nan if c.lower() in MISSING else either_number(c) for c in set(cells)}
    if wrong := [cell for cell in numbers if numbers[cell] is None or "," in cell]:
        raise DataError(f"{path}, column {name!r}: {examples(wrong[:1])} {NOT_A_NUMBER}")
    return np.array([numbers[cell] for cell in cells], np.float64)
