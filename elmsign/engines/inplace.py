"""BLAS and LAPACK on parts of a Fortran-ordered matrix, in place and without the GIL.

SciPy's Python wrappers would copy each part and keep the GIL, so this calls its Cython ones.
"""

import ctypes
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from scipy import LowLevelCallable
from scipy.linalg import cython_blas, cython_lapack

from elmsign.arrays import Array

_open = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


@cache
def _routine(name: str) -> Callable[..., None]:
    module = cython_blas if name in cython_blas.__pyx_capi__ else cython_lapack
    found = LowLevelCallable.from_cython(module, name)
    return ctypes.CFUNCTYPE(None)(_open(found.function, found.signature.encode()))


def call(name: str, options: str, *values: Array | int | float) -> int:
    """Call a routine such as "gemm" with Fortran's arguments, and return LAPACK's `info`.

    Each letter of `options` is an argument, and a matrix brings its leading dimension.
    """
    dtype = next(value.dtype for value in values if isinstance(value, np.ndarray))
    prefix, real = {"f": ("s", ctypes.c_float), "d": ("d", ctypes.c_double)}[dtype.char]
    arguments: list[Any] = [letter.encode() for letter in options]
    for value in values:
        if isinstance(value, np.ndarray):
            assert value.dtype == dtype and (len(value) < 2 or value.strides[0] == dtype.itemsize)
            arguments.append(value.ctypes)
            value = max(value.strides[1] // dtype.itemsize, len(value), 1)
        # On little-endian machines, 64 bits serve a library that reads 32 as well.
        number = real(value) if isinstance(value, float) else ctypes.c_int64(value)
        arguments.append(ctypes.byref(number))
    info = ctypes.c_int64()
    _routine(prefix + name)(*arguments, *[ctypes.byref(info)] * (name == "potrf"))
    return info.value
