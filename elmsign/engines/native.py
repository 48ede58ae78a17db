"""The library built from kernels/*.c, and its paths: the instruction sets that it has code for."""

import ctypes
import math
import os
import sys
from functools import cache
from pathlib import Path

import numpy as np

from elmsign.arrays import Array
from elmsign.errors import UsageError

PATHS = {"blas": 0, "avx2": 1, "avx512": 16, "avxvnni": 2, "vnni": 4, "neon": 8}
"""Each path's bit in kernels/paths.c, the fastest last. `blas` is NumPy, and always runs."""
LIBRARY = Path(__file__).with_name("_kernels.dll" if sys.platform == "win32" else "_kernels.so")


@cache
def library() -> ctypes.CDLL | None:
    """None where it was not built, or does not load."""
    try:
        return ctypes.CDLL(str(LIBRARY))
    except OSError:
        return None


@cache
def available() -> list[str]:
    """The paths that this installation and this CPU can run."""
    bits = getattr(library(), "elmsign_paths", int)()
    built = [path for path in PATHS if hasattr(library(), f"elmsign_tiles_{path}")]
    return ["blas", *(path for path in built if bits & PATHS[path])]


def chosen() -> str:
    """The path that ELMSIGN_KERNEL names, or else the fastest."""
    path = os.environ.get("ELMSIGN_KERNEL", "").strip().lower() or available()[-1]
    if path != "blas" and path not in available():
        raise UsageError(
            f"ELMSIGN_KERNEL is '{path}', but only {' and '.join(available())} can run here. The "
            "others need a CPU with their instructions, and a compiler that knew them when elmsign "
            "was installed. Unset it to use the fastest path."
        )
    return path


def slow_path_notice() -> str | None:
    """What to tell a user whose work NumPy does, with the cause."""
    if chosen() != "blas":
        return None
    if len(available()) > 1:
        cause = "ELMSIGN_KERNEL is 'blas'. Unset it for several times the speed."
    elif library():
        cause = "its C kernels need a CPU with AVX2 or Arm's dot product, and a compiler for it."
    else:
        cause = (
            "its C kernels were not built, or do not load. For several times the speed, install "
            "elmsign again. `pip install --verbose .` shows what the compiler says."
        )
    return f"elmsign is on its slow path, in NumPy: {cause}"


def call(function: str, *values: Array | int) -> int:
    """Call elmsign_`function` without the GIL. Arrays go as pointers, and integers as int64."""
    return getattr(library(), f"elmsign_{function}")(
        *(
            ctypes.c_void_p(v.ctypes.data) if isinstance(v, np.ndarray) else ctypes.c_int64(v)
            for v in values
        )
    )


def aligned(shape: tuple[int, ...], dtype: type) -> Array:
    """An empty array that begins on a cache line, since a vector that straddles two is slower."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    room = np.empty(size + 63, np.uint8)
    return room[-room.ctypes.data % 64 :][:size].view(dtype).reshape(shape)


def address(name: str) -> int:
    """Where the library keeps the variable elmsign_`name`."""
    return ctypes.cast(getattr(library(), f"elmsign_{name}"), ctypes.c_void_p).value or 0
