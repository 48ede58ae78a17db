"""Builds the kernels where they can be built. Without them, NumPy does their work."""

import sys
from pathlib import Path

from setuptools import Extension, setup

SOURCES = Path("elmsign/engines/kernels")

# A plain shared library, loaded with ctypes, so that it needs no Python headers either.
kernel = Extension(
    "elmsign.engines._kernels",
    sorted(map(str, SOURCES.glob("*.c"))),
    depends=sorted(map(str, SOURCES.glob("*.h"))),
    extra_compile_args=["-O3", "-ffp-contract=off"],
    libraries=["m"],
    optional=True,
)

# The kernel is GNU C, which Microsoft's compiler does not take.
setup(ext_modules=[] if sys.platform == "win32" else [kernel])
