"""Named arrays from .npz and .mat files. Nothing is unpickled."""

import math
import struct
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

import numpy as np

from elmsign.arrays import Array
from elmsign.datasets.tables import opened
from elmsign.errors import DataError
from elmsign.files import reading

MAX_VALUES = 500_000_000
MAX_BYTES = 8 * MAX_VALUES
_IDX_TYPES = {8: "u1", 9: "i1", 11: ">i2", 12: ">i4", 13: ">f4", 14: ">f8"}


def _check_count(path: Path, values: int) -> None:
    if values > MAX_VALUES:
        raise DataError(f"{path} is past the limit of {MAX_VALUES:,} values. Split it.")


def read_npz(path: Path) -> dict[str, Array | None]:
    """Every array by name, with None for one of Python objects."""
    arrays: dict[str, Array | None] = {}
    values = 0
    with reading(path, "Save it again with numpy.savez."), zipfile.ZipFile(path) as archive:
        if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
            raise DataError(f"{path} unpacks past the limit of {MAX_BYTES:,} bytes. Split it.")
        for member in archive.infolist():
            name = member.filename.partition(".npy")[0]
            with archive.open(member) as stream:
                if np.lib.format.read_magic(stream) == (1, 0):
                    shape, _, dtype = np.lib.format.read_array_header_1_0(stream)
                else:
                    shape, _, dtype = np.lib.format.read_array_header_2_0(stream)
                if (values := values + math.prod(shape)) > MAX_VALUES:
                    raise DataError(f"{path} is past the limit of {MAX_VALUES:,} values. Split it.")
                if dtype.hasobject:
                    arrays[name] = None
                    continue
                # This also makes the read end at the member's end, where its checksum is tested.
                if stream.tell() + math.prod(shape) * dtype.itemsize != member.file_size:
                    raise ValueError(f"the size of {name} does not fit its shape")
                stream.seek(0)
                arrays[name] = np.lib.format.read_array(stream, allow_pickle=False)
    return arrays


def read_idx(path: Path) -> Array:
    """An array in MNIST's format."""
    with reading(path, "Copy it again."), opened(path) as stream:
        zero, code, axes = struct.unpack(">HBB", stream.read(4))
        if zero or code not in _IDX_TYPES:
            raise ValueError("it is not in the IDX format")
        shape, dtype = struct.unpack(f">{axes}I", stream.read(4 * axes)), np.dtype(_IDX_TYPES[code])
        _check_count(path, math.prod(shape))
        content = stream.read(size := math.prod(shape) * dtype.itemsize)
        if len(content) != size or stream.read(1):
            raise ValueError("its size does not fit its shape")
        return np.frombuffer(content, dtype).reshape(shape)


def read_mat(path: Path) -> dict[str, Array | None]:
    """Every matrix, sparse matrix and list of text in a MATLAB file, by name."""
    script = Path(__file__).with_name("matlab_child.py")
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder, "arrays.npz")
        command = [sys.executable, "-P", str(script), str(path), str(copy), str(MAX_VALUES)]
        done = subprocess.run(command, capture_output=True, text=True, errors="replace")
        if done.returncode:
            said = done.stderr.strip().splitlines() if done.returncode == 1 else []
            raise DataError(
                f"{path} cannot be read: {said[-1][:200] if said else 'it is damaged'}. "
                "Save the arrays again in MATLAB, with save -v7."
            )
        return read_npz(copy)
