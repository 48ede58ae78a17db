"""Named arrays from files of NumPy, MATLAB, HDF5 and IDX. Nothing is unpickled."""

import math
import struct
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path
from typing import IO, TypeAlias

import numpy as np

from elmsign.arrays import Array
from elmsign.datasets import tables
from elmsign.datasets.extras import library
from elmsign.datasets.tables import check_count, opened
from elmsign.errors import DataError
from elmsign.files import reading

Named: TypeAlias = dict[str, Array | None]
"""Every array by name, with None for one of Python objects."""

_IDX_TYPES = {8: "u1", 9: "i1", 11: ">i2", 12: ">i4", 13: ">f4", 14: ">f8"}


def _read_member(stream: IO[bytes], path: Path, before: int) -> Array | None:
    """An array in the .npy format, in a file that has `before` values so far."""
    if np.lib.format.read_magic(stream) == (1, 0):
        shape, _, dtype = np.lib.format.read_array_header_1_0(stream)
    else:
        shape, _, dtype = np.lib.format.read_array_header_2_0(stream)
    check_count(path, before + math.prod(shape) * max(1, dtype.itemsize // 8))
    if dtype.hasobject:
        return None
    stream.seek(0)
    array = np.lib.format.read_array(stream, allow_pickle=False)
    # Only a read at the end tests a packed file's checksum.
    if stream.read(1):
        raise ValueError("the size of an array does not fit its shape")
    return array


def read_npy(path: Path) -> Named:
    with reading(path, "Save it again with numpy.save."), opened(path) as stream:
        return {"X": _read_member(stream, path, 0)}


def read_npz(path: Path) -> Named:
    arrays: Named = {}
    with reading(path, "Save it again with numpy.savez."), zipfile.ZipFile(path) as archive:
        check_count(path, sum(member.file_size for member in archive.infolist()) // 8)
        for member in archive.infolist():
            before = sum(array.size for array in arrays.values() if array is not None)
            with archive.open(member) as stream:
                arrays[member.filename.partition(".npy")[0]] = _read_member(stream, path, before)
    return arrays


def read_idx(path: Path) -> Array:
    """An array in MNIST's format."""
    with reading(path, "Copy it again."), opened(path) as stream:
        zero, code, axes = struct.unpack(">HBB", stream.read(4))
        if zero or code not in _IDX_TYPES:
            raise ValueError("it is not in the IDX format")
        shape, dtype = struct.unpack(f">{axes}I", stream.read(4 * axes)), np.dtype(_IDX_TYPES[code])
        check_count(path, math.prod(shape))
        content = stream.read(size := math.prod(shape) * dtype.itemsize)
        if len(content) != size or stream.read(1):
            raise ValueError("its size does not fit its shape")
        return np.frombuffer(content, dtype).reshape(shape)


def _converted(path: Path, kind: str, fix: str) -> Named:
    script = Path(__file__).with_name("converter.py")
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder, "arrays.npz")
        command = [sys.executable, "-P", script, kind, path, copy, str(tables.MAX_VALUES)]
        done = subprocess.run(
            list(map(str, command)), capture_output=True, text=True, errors="replace"
        )
        if done.returncode:
            said = done.stderr.strip().splitlines() if done.returncode == 1 else []
            cause = said[-1][:200] if said else "it is damaged"
            raise DataError(f"{path} cannot be read: {cause}. {fix}")
        return read_npz(copy)


def read_mat(path: Path) -> Named:
    """Every matrix, sparse matrix and list of text in a MATLAB file up to -v7."""
    return _converted(path, "matlab", "Save the arrays again in MATLAB, with save -v7.")


def read_hdf5(path: Path) -> Named:
    """The same from HDF5, which MATLAB's -v7.3 is too."""
    library("h5py", "hdf5", path)
    return _converted(
        path, "hdf5", "Save the arrays again, as plain data sets or with numpy.savez."
    )
