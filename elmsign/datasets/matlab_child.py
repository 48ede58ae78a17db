"""A script that copies the arrays of a MATLAB file into an .npz file: SOURCE TARGET MAX_VALUES.

It has a process of its own, because SciPy's reader can crash the interpreter on a damaged file.
"""

import math
import sys
import warnings
from typing import Any

import numpy as np
import scipy.io
import scipy.sparse


def plain(value: Any) -> Any:
    """An array of numbers or text, or None for a structure."""
    if scipy.sparse.issparse(value):
        value.tocsc().check_format()
        return value.toarray()
    if value.dtype == object and all(getattr(cell, "size", 0) == 1 for cell in value.flat):
        value = np.array([cell.item() for cell in value.flat]).reshape(value.shape)
    return value if value.dtype.kind in "biufcU" else None


def convert(source: str, target: str, max_values: int) -> None:
    if scipy.io.matlab.matfile_version(source, appendmat=False)[0] == 2:
        sys.exit("it is in the HDF5 format of -v7.3")
    listed = scipy.io.whosmat(source, appendmat=False)
    if sum(math.prod(shape) for _, shape, _ in listed) > max_values:
        sys.exit(f"it is past the limit of {max_values:,} values")
    names = [name for name, _, kind in listed if kind not in ("struct", "object", "function")]
    loaded = scipy.io.loadmat(source, appendmat=False, variable_names=names)
    arrays = {name: plain(loaded[name]) for name in names if not name.startswith("__")}
    # The suffix keeps a variable called `file` apart from savez's own argument.
    np.savez(target, **{f"{name}.npy": a for name, a in arrays.items() if a is not None})


if __name__ == "__main__":
    warnings.filterwarnings("error", "Unreadable variable")
    try:
        convert(sys.argv[1], sys.argv[2], int(sys.argv[3]))
    except Exception as error:  # SciPy raises many kinds on a damaged file
        sys.exit(f"it is damaged: {error}")
