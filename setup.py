"""Builds the kernels: a plain C library that ctypes loads, so it needs no Python headers.

This machine's compiler builds it. Where there is none, and on Windows, pip fetches Zig's.
ELMSIGN_PLATFORM builds for one of PLATFORMS instead, or with `none` leaves the work to NumPy.
"""

import os
import shlex
import subprocess
import sys
import sysconfig
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

from setuptools import Extension, setup
from setuptools.command.bdist_wheel import bdist_wheel
from setuptools.command.build_ext import build_ext
from setuptools.errors import CompileError

SOURCES = Path("elmsign/engines/kernels")
PATHS = "avx2", "avx512", "avxvnni", "vnni", "neon"
FLAGS = ["-O3", "-ffp-contract=off", "-fPIC"]
WITH_KERNELS = "linux-x86_64", "linux-aarch64", "macosx", "win-amd64"
PLATFORMS = {
    "manylinux_2_28_x86_64": "x86_64-linux-gnu.2.28",
    "manylinux_2_28_aarch64": "aarch64-linux-gnu.2.28",
    "win_amd64": "x86_64-windows-gnu",
    "macosx_11_0_arm64": "aarch64-macos.11.0",
    "macosx_11_0_x86_64": "x86_64-macos.11.0",
}
"""Each wheel's tag, with Zig's name for that platform."""
ZIG = [sys.executable, "-m", "ziglang", "cc", "-mcpu=baseline", "-s"]


def failure(*command: str | Path) -> str:
    """Why a command failed, or nothing if it succeeded."""
    try:
        done = subprocess.run(command, capture_output=True, text=True, errors="replace")
    except OSError as error:
        return str(error)
    return f"{command[0]} failed: {done.stderr}" if done.returncode else ""


def choose_compiler(platform: str | None) -> list[str]:
    """Its command, or nothing where no kernels are to be built."""
    if platform in PLATFORMS:
        return [*ZIG, "-target", PLATFORMS[platform]]
    if platform and platform != "none":
        sys.exit(f"ELMSIGN_PLATFORM is '{platform}'. Use none, or one of {', '.join(PLATFORMS)}.")
    if platform == "none" or not sysconfig.get_platform().startswith(WITH_KERNELS):
        return []
    if sys.platform == "win32":
        # Microsoft's compiler does not take GNU C, and MinGW's GCC misaligns vectors.
        return choose_compiler("win_amd64")
    own = shlex.split(os.environ.get("CC", "cc"))
    with TemporaryDirectory() as folder:
        if failure(*own, *FLAGS, "-shared", SOURCES / "paths.c", "-o", Path(folder, "trial.so")):
            return ZIG
    return [*own, *shlex.split(os.environ.get("CFLAGS", ""))]


PLATFORM = os.environ.get("ELMSIGN_PLATFORM")
COMPILER = choose_compiler(PLATFORM)


class BuildKernels(build_ext):
    def get_ext_filename(self, name: str) -> str:
        suffix = ".dll" if PLATFORMS["win_amd64"] in COMPILER else ".so"
        return str(Path(*name.split("."))) + suffix

    def build_extension(self, kernels: Extension) -> None:
        """An error here fails only a wheel for other machines: see `optional` below."""
        library = Path(self.get_ext_fullpath(kernels.name))
        library.parent.mkdir(parents=True, exist_ok=True)
        library.unlink(missing_ok=True)
        with TemporaryDirectory() as folder:
            # The linker writes more than the library, so it works in the scratch folder too.
            linked = Path(folder, library.name)
            objects = self.compiled([Path(source) for source in kernels.sources], Path(folder))
            if error := failure(*COMPILER, "-shared", *objects, "-lm", "-o", linked):
                raise CompileError(error)
            self.copy_file(str(linked), str(library))

    def compiled(self, sources: list[Path], folder: Path) -> list[Path]:
        """The object files, without those of any path that the compiler refuses."""

        def compile_one(source: Path) -> str:
            return failure(*COMPILER, *FLAGS, "-c", source, "-o", folder / f"{source.stem}.o")

        with ThreadPoolExecutor(os.cpu_count()) as pool:
            errors = dict(zip(sources, pool.map(compile_one, sources), strict=True))
        for source, error in errors.items():
            path = source.stem.rpartition("_")[2]
            if error and path in PATHS and not PLATFORM:
                self.warn(f"leaving out the path {path}:\n{error}")
                sources = [other for other in sources if not other.stem.endswith(f"_{path}")]
            elif error:
                raise CompileError(error)
        return [folder / f"{source.stem}.o" for source in sources]


class WheelForEveryPython(bdist_wheel):
    def get_tag(self) -> tuple[str, str, str]:
        return "py3", "none", PLATFORM if PLATFORM in PLATFORMS else super().get_tag()[2]


sources = sorted(source.as_posix() for source in SOURCES.glob("*.c"))
kernels = Extension("elmsign.engines._kernels", sources, optional=not PLATFORM)
setup(
    ext_modules=[kernels] if COMPILER else [],
    setup_requires=["ziglang==0.17.1"] if "ziglang" in COMPILER else [],
    cmdclass={"build_ext": BuildKernels, "bdist_wheel": WheelForEveryPython},
)
