"""Open a user's own data by what lies at its path."""

import difflib
import os
from pathlib import Path

from elmsign.datasets.catalog import KINDS
from elmsign.datasets.gtsrb.layout import find_layout
from elmsign.datasets.gtsrb.unpacked import open_unpacked
from elmsign.datasets.own.arrays import open_arrays
from elmsign.datasets.own.folders import open_folders
from elmsign.datasets.own.table import open_table
from elmsign.datasets.rows import Dataset, Reading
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


def open_own(reading: Reading) -> Dataset:
    """A folder of images, an unpacked GTSRB, a table or a file of arrays."""
    path = Path(reading.dataset)
    if os.path.isdir(path):  # noqa: PTH112  (unlike Path's method, it never raises)
        if reading.label_column or reading.group_column or (reading.like and reading.like.columns):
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
    return _READERS[suffix](path, reading)
