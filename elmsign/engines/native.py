"""The library built from kernels/*.c, and its paths: the instruction sets that it has code for."""

import ctypes
import os
from contextlib import suppress
from functools import cache
from importlib.util import find_spec

import numpy as np

from elmsign.arrays import Array
from elmsign.errors import UsageError

PATHS = {"blas": 0, "avx2": 1, "avxvnni": 2, "vnni": 4, "neon": 8}
"""Each path's bit in kernels/paths.c, the fastest last. `blas` is NumPy, and always runs."""


@cache
def library() -> ctypes.CDLL | None:
    """None where it was not built, or does not load."""
    built = find_spec("elmsign.engines._kernels")
    with suppress(OSError):
        return ctypes.CDLL(built.origin) if built else None
    return None


@cache
def available() -> list[str]:
    """The paths that this installation and this CPU can run."""
    bits = getattr(library(), "elmsign_paths", int)()
    return [path for path, bit in PATHS.items() if bits & bit == bit]


def chosen() -> str:
    """The path that ELMSIGN_KERNEL names, or else the fastest."""
    path = os.environ.get("ELMSIGN_KERNEL", "").strip().lower() or available()[-1]
    if path != "blas" and path not in available():
        raise UsageError(
            f"ELMSIGN_KERNEL is '{path}', but only {' and '.join(available())} can run here. The "
            "others need a CPU with their instructions, and GCC or Clang when elmsign is "
            "installed. Unset it to use the fastest path."
        )
    return path


def slow_path_notice() -> str | None:
    """What to tell a user whose installation has no kernels at all."""
    if library():
        return None
    return (
        "elmsign is on its slow path: its C kernels were not built, or do not load. For several "
        "times the speed, install GCC or Clang (on Windows, in WSL), then elmsign again."
    )


def call(function: str, *values: Array | int) -> int:
    """Call elmsign_`function` without the GIL. Arrays go as pointers, and integers as int64."""
    return getattr(library(), f"elmsign_{function}")(
        *(
            ctypes.c_void_p(v.ctypes.data) if isinstance(v, np.ndarray) else ctypes.c_int64(v)
            for v in values
        )
    )


def address(name: str) -> int:
    """Where the library keeps the variable elmsign_`name`."""
    return ctypes.cast(getattr(library(), f"elmsign_{name}"), ctypes.c_void_p).value or 0
