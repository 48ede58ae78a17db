"""A script that copies a file's arrays into an .npz file: matlab|hdf5 SOURCE TARGET MAX_VALUES.

It has a process of its own, because these readers can crash the interpreter on a damaged file.
"""

import math
import sys
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import scipy.io
import scipy.sparse
from scipy.io.matlab import matfile_version, varmats_from_mat


def plain(value: Any) -> Any:
    """An array of numbers or text, or None for a structure."""
    if scipy.sparse.issparse(value):
        value.tocsc().check_format()
        return value.toarray()
    if value.dtype == object and all(getattr(cell, "size", 0) == 1 for cell in value.flat):
        value = np.array([cell.item() for cell in value.flat]).reshape(value.shape)
    return value if value.dtype.kind in "biufcU" else None


def check(values: int, limit: int) -> None:
    if values > limit:
        sys.exit(f"it is past the limit of {limit:,} values")


def matlab(source: str, limit: int) -> dict[str, Any]:
    if (version := matfile_version(source, appendmat=False)[0]) == 2:
        sys.exit("it has the header of -v7.3, without the content")
    files: list[Any] = [source]
    if version == 1:
        # SciPy cannot list a file with an object, such as a table or a date, and names those None.
        with Path(source).open("rb") as stream:
            files = [file for name, file in varmats_from_mat(stream) if name not in ("None", "")]
    listed = [(file, *about) for file in files for about in scipy.io.whosmat(file, False)]
    check(sum(math.prod(shape) for _, _, shape, _ in listed), limit)
    return {
        name: plain(scipy.io.loadmat(file, appendmat=False, variable_names=[name])[name])
        for file, name, _, kind in listed
        if kind not in ("struct", "object", "function") and not name.startswith("__")
    }


def hdf5(source: str, limit: int) -> dict[str, Any]:
    import h5py

    arrays, total = {}, 0

    def read(item: Any) -> Any:
        nonlocal total
        if "MATLAB_sparse" in item.attrs:
            shape = int(item.attrs["MATLAB_sparse"]), len(item["jc"]) - 1
            check(total := total + math.prod(shape), limit)
            parts = read(item["data"]), read(item["ir"]), read(item["jc"])
            return plain(scipy.sparse.csc_array(parts, shape))
        if item.external or item.is_virtual:
            sys.exit(f"{item.name} keeps its values in other files")
        check(total := total + (item.size or 0) * max(1, item.dtype.itemsize // 8), limit)
        if h5py.check_string_dtype(item.dtype):
            return np.array(item.asstr("utf-8")[()], str)
        values, kind = np.asarray(item[()]), item.attrs.get("MATLAB_class")
        if kind == b"char":
            return np.array(["".join(map(chr, line)) for line in values.T])
        if kind == b"cell":
            cells = [read(item.file[reference]) for reference in values.flat]
            return np.array([c.item() for c in cells]) if all(c.size == 1 for c in cells) else None
        if values.dtype.names and not values.dtype.hasobject:
            return values
        return plain(values.T if kind else values)  # MATLAB stores a matrix by columns

    def visit(name: str, item: Any) -> None:
        if "pandas_type" in item.attrs:
            sys.exit("it is a store of pandas, which pickles; save the frame with to_parquet")
        inside = name.startswith("#") or "MATLAB_class" in item.parent.attrs
        if not inside and (isinstance(item, h5py.Dataset) or "MATLAB_sparse" in item.attrs):
            arrays[name] = read(item)

    # This follows no link to another file.
    with h5py.File(source, "r") as file:
        file.visititems(visit)
    return arrays


if __name__ == "__main__":
    warnings.filterwarnings("error", "Unreadable variable")
    kind, source, target, limit = sys.argv[1:]
    try:
        found = {"matlab": matlab, "hdf5": hdf5}[kind](source, int(limit))
        # The suffix keeps a variable called `file` apart from savez's own argument.
        np.savez(target, **{f"{name}.npy": a for name, a in found.items() if a is not None})
    except Exception as error:  # the readers raise many kinds on a damaged file
        sys.exit(f"it is damaged: {error}")
