"""Open a user's own data by what lies at its path."""

import difflib
import os
from dataclasses import replace
from pathlib import Path

from elmsign.datasets.catalog import KINDS
from elmsign.datasets.class_names import read_class_names, renamed
from elmsign.datasets.own.files import frame_inputs, open_file, read_inputs
from elmsign.datasets.rows import Dataset, Reading, Rows
from elmsign.errors import DataError, UsageError

__all__ = ["frame_inputs", "open_own", "read_inputs"]


def _open_folder(folder: Path, reading: Reading) -> Dataset:
    from elmsign.datasets.gtsrb.unpacked import open_unpacked
    from elmsign.datasets.own.folders import open_folders

    if reading.categories or reading.by_column or reading.named:
        raise UsageError(
            f"{folder} is a folder, which has no columns. Name a table or a file of arrays, or "
            "for images leave out categories, ignore_columns and input_columns."
        )
    return open_unpacked(folder, reading) or open_folders(folder, reading)


def open_own(reading: Reading) -> Dataset:
    """A folder of images, an unpacked GTSRB, a table or a file of arrays."""
    path = Path(reading.dataset)
    if len(reading.label_columns) > 1 and not reading.regression:
        raise UsageError("Several label columns need `task: regression`. Set that, or name one.")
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
    classes = renamed(data.schema.classes, read_class_names(reading.class_names), path)

    def named(rows: Rows) -> Rows:
        return replace(rows, schema=replace(rows.schema, classes=classes))

    test = data.test
    return replace(data, train=named(data.train), test=(lambda: named(test())) if test else None)
