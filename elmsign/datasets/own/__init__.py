"""Open a user's own data by what lies at its path."""

import difflib
import os
from collections.abc import Sequence
from pathlib import Path

from elmsign.datasets.catalog import KINDS
from elmsign.datasets.own.arrays import open_arrays
from elmsign.datasets.own.folders import open_folders
from elmsign.datasets.own.table import open_table
from elmsign.datasets.own.unpacked_gtsrb import open_unpacked
from elmsign.datasets.own.unpacked_layout import find_layout
from elmsign.datasets.rows import Dataset
from elmsign.errors import DataError, UsageError

_READERS = {
    **dict.fromkeys([".csv", ".tsv", ".tab", ".txt", ".data", ".dat"], open_table),
    **dict.fromkeys([".npz", ".mat"], open_arrays),
}
_ADVICE = {
    **dict.fromkeys([".xlsx", ".xls", ".ods", ".numbers"], "Save the sheet as CSV."),
    **dict.fromkeys([".zip", ".gz", ".tgz", ".tar", ".7z"], "Unpack it first."),
    **dict.fromkeys([".npy", ".p", ".pkl", ".pickle"], "Save X and y with numpy.savez."),
}


def open_own(
    path: Path,
    *,
    label_column: str | None = None,
    group_column: str | None = None,
    columns: Sequence[str] = (),
) -> Dataset:
    """A folder of images, an unpacked GTSRB, a table or a file of arrays.

    `columns` are a model's input columns, which a table must have.
    """
    if os.path.isdir(path):  # noqa: PTH112  (unlike Path's method, it never raises)
        if label_column or group_column or columns:
            raise UsageError(
                f"{path} is a folder, which has no columns. Name a table or a file of arrays, "
                "or for images leave out label_column and group_column."
            )
        folder = Path(os.path.abspath(path))  # noqa: PTH100  (resolve() would follow links)
        layout = find_layout(folder)
        return open_unpacked(folder, layout) if layout else open_folders(folder)
    if not os.path.isfile(path):  # noqa: PTH113
        near = difflib.get_close_matches(path.name.lower(), KINDS, n=1)
        fix = f"Did you mean {near[0]}?" if near and not path.suffix else "Check the path."
        raise DataError(f"{path} is no file or folder, and no built-in data set. {fix}")
    suffix = path.suffix.lower()
    if suffix not in _READERS:
        raise DataError(
            f"{path} is not a .csv, .tsv, .npz or .mat file, or a folder of images. "
            + _ADVICE.get(suffix, "Name one of those.")
        )
    return _READERS[suffix](path, label_column, group_column, columns)
