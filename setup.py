"""Builds the integer kernel where it can be built. Without it, BLAS gives the same sums."""

import sys

from setuptools import Extension, setup

# A plain shared library, loaded with ctypes, so that it needs no Python headers either.
kernel = Extension(
    "elmsign.engines._integer_kernel",
    ["elmsign/engines/integer_kernel.c"],
    extra_compile_args=["-O3", "-ffp-contract=off"],
    optional=True,
)

# The kernel is GNU C, which Microsoft's compiler does not take.
setup(ext_modules=[] if sys.platform == "win32" else [kernel])
