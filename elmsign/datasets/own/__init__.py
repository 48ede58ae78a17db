"""Open a user's own data by what lies at its path."""

import difflib
import os
from dataclasses import replace
from pathlib import Path

from elmsign.datasets.catalog import KINDS
from elmsign.datasets.class_names import read_class_names, renamed
from elmsign.datasets.classes import Classes
from elmsign.datasets.own.files import frame_inputs, new_rows, open_file
from elmsign.datasets.rows import Dataset, Reading, Rows
from elmsign.errors import DataError, UsageError

__all__ = ["frame_inputs", "new_rows", "open_own"]


def _open_folder(folder: Path, reading: Reading) -> Dataset:
    from elmsign.datasets.gtsrb.unpacked import open_unpacked
    from elmsign.datasets.own.folders import open_folders

    if reading.categories or reading.by_column or reading.named:
        raise UsageError(
            f"{folder} is a folder, which has no columns. Name a table or a file of arrays, or "
            "for images leave out categories, ignore_columns and input_columns."
        )
    if reading.for_test:  # which must not make a folder of classes ask for a table
        reading = replace(reading, group_column=None, order_column=None)
    data = open_unpacked(folder, reading) or open_folders(folder, reading)
    if reading.in_file_order and data.train.order is None:
        return replace(data, train=replace(data.train, order=data.train.index))
    return data


def _with_names(data: Dataset, classes: Classes) -> Dataset:
    def named(rows: Rows) -> Rows:
        # Test rows may have new classes after the known ones.
        own, known = rows.schema.classes, len(classes)
        both = replace(
            classes, ids=classes.ids + own.ids[known:], names=classes.names + own.names[known:]
        )
        return replace(rows, schema=replace(rows.schema, classes=both))

    test, inferred = data.test, data.inferred
    return replace(
        data,
        train=named(data.train),
        test=test and (lambda: named(test())),
        inferred=inferred and (lambda index: _with_names(inferred(index), classes)),
    )


def open_own(reading: Reading) -> Dataset:
    """A folder of images, an unpacked GTSRB, a table or a file of arrays."""
    path = Path(reading.dataset)
    if os.path.isdir(path):  # noqa: PTH112  (unlike Path's method, it never raises)
        data = _open_folder(Path(os.path.abspath(path)), reading)  # noqa: PTH100  (keeps links)
    elif os.path.isfile(path):  # noqa: PTH113
        data = open_file(path, reading)
    else:
        near = difflib.get_close_matches(path.name.lower(), KINDS, n=1)
        fix = f"Did you mean {near[0]}?" if near and not path.suffix else "Check the path."
        raise DataError(f"{path} is no file or folder, and no built-in data set. {fix}")
    if not reading.class_names:
        return data
    names = read_class_names(reading.class_names)
    return _with_names(data, renamed(data.schema.classes, names, path))
