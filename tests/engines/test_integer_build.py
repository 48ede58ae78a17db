"""The C kernels' builds: with sanitizers, for Arm, in part, and not at all."""

import ctypes
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from integer_checks import every_set_of_tiles

from elmsign.engines import native

ROOT = Path(__file__).parents[2]
KERNELS = Path("elmsign/engines/kernels")
SOURCES = [
    ROOT / KERNELS / "paths.c",
    ROOT / KERNELS / "products.c",
    *(ROOT / KERNELS / f"tiles_{path}.c" for path in {*native.available()[1:], "neon"}),
]
FLAGS = ["-Wall", "-Wextra", "-Werror", "-ffp-contract=off"]
SANITIZED = ["-O1", "-fsanitize=address,undefined", "-fno-sanitize-recover=all"]

needs_gcc_and_avx2 = pytest.mark.skipif(
    not (sys.platform == "linux" and shutil.which("gcc"))
    or "avx2" not in Path("/proc/cpuinfo").read_text(),
    reason="needs Linux, GCC and a CPU with AVX2",
)


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


@needs_gcc_and_avx2
def test_the_installation_has_the_kernel():
    assert "avx2" in native.available(), "install elmsign again, now that there is a compiler"


@needs_gcc_and_avx2
def test_all_tiles_pass_under_address_and_undefined_sanitizers(tmp_path):
    library = tmp_path / "kernels.so"
    run("gcc", *FLAGS, *SANITIZED, "-shared", "-fPIC", *SOURCES, "-o", library, "-lm")
    sanitized = {
        "LD_PRELOAD": run("gcc", "-print-file-name=libasan.so"),
        "ASAN_OPTIONS": "detect_leaks=0",
    }
    checks = ROOT / "tests/integer_checks.py"
    passed = run(sys.executable, checks, library, env=os.environ | sanitized)
    assert passed.split() == [products.tiles for products in every_set_of_tiles()]


@pytest.mark.skipif(
    not (shutil.which("aarch64-linux-gnu-gcc") and shutil.which("qemu-aarch64")),
    reason="needs aarch64-linux-gnu-gcc and qemu-aarch64",
)
@pytest.mark.parametrize("flags", [["-O3"], SANITIZED], ids=["optimized", "sanitized"])
def test_neon_under_qemu(flags, tmp_path):
    gcc, program = "aarch64-linux-gnu-gcc", tmp_path / "check"
    check = Path(__file__).with_name("check_neon.c")
    run(gcc, *FLAGS, *flags, "-I", ROOT / KERNELS, check, *SOURCES, "-o", program, "-lm")
    libraries = Path(run(gcc, "-print-file-name=libc.so.6")).resolve().parents[1]
    env = os.environ | {"QEMU_LD_PREFIX": str(libraries), "ASAN_OPTIONS": "detect_leaks=0"}
    assert run("qemu-aarch64", "-cpu", "neoverse-n1", program, env=env) == "exact"
    assert run("qemu-aarch64", "-cpu", "cortex-a53", program, env=env) == "no dot product"


@pytest.fixture
def project(tmp_path):
    """setup.py, with tiles that take no time to compile in place of the kernels."""
    (folder := tmp_path / KERNELS).mkdir(parents=True)
    shutil.copy(ROOT / "setup.py", tmp_path)
    for file in (ROOT / KERNELS).glob("paths.*"):
        shutil.copy(file, folder)
    for path in "avx2", "vnni":
        (folder / f"tiles_{path}.c").write_text(f"int elmsign_tiles_{path} = 1;")
    return tmp_path


@needs_gcc_and_avx2
def test_a_path_that_the_compiler_refuses_is_the_only_one_lost(project, monkeypatch):
    (project / KERNELS / "fields_vnni.c").write_text('__asm__("no_such_instruction");')
    run(sys.executable, "setup.py", "build_ext", "--inplace", cwd=project)
    built = ctypes.CDLL(str(project / KERNELS.parent / native.LIBRARY.name))
    monkeypatch.setattr(native, "library", lambda: built)
    assert not hasattr(built, "elmsign_tiles_vnni")
    assert native.available.__wrapped__() == ["blas", "avx2"]


@needs_gcc_and_avx2
@pytest.mark.parametrize(
    ("variables", "fetched"),
    [
        ({"CC": "gcc"}, False),
        ({"CC": "no-compiler"}, True),
        ({"CC": "no-compiler", "ELMSIGN_PLATFORM": "none"}, False),
        ({"ELMSIGN_PLATFORM": "win_amd64"}, True),
    ],
)
def test_zig_is_fetched_only_where_it_is_needed(project, variables, fetched):
    ask = "from setuptools.build_meta import *; print(get_requires_for_build_wheel())"
    needs = run(sys.executable, "-c", ask, cwd=project, env=os.environ | variables)
    assert ("ziglang" in needs.splitlines()[-1]) == fetched


@needs_gcc_and_avx2
def test_the_cpu_is_read_as_linux_reads_it():
    flags, bits = set(Path("/proc/cpuinfo").read_text().split()), native.call("paths")
    needs = {"avx2": "fma", "avx512": "avx512bw", "avxvnni": "avx_vnni", "vnni": "avx512_vnni"}
    assert {p: bool(bits & native.PATHS[p]) for p in needs} == {p: needs[p] in flags for p in needs}


def test_a_library_that_cannot_load_leaves_blas(tmp_path):
    (tmp_path / "_kernels.so").write_bytes(b"built for another machine")
    script = f"""
from elmsign.engines import native
native.LIBRARY = {str(tmp_path / "_kernels.so")!r}
from elmsign import ELMClassifier
from elmsign.engines.native import available, slow_path_notice
model = ELMClassifier(9, C=1, precision="int8").fit([[0], [1]] * 9, [0, 1] * 9)
assert "slow path" in slow_path_notice()
print(available(), model.predict([[1]]))
"""
    assert run(sys.executable, "-c", script) == "['blas'] [1]"


def test_train_says_once_that_it_is_on_the_slow_path(cli, monkeypatch):
    monkeypatch.setattr(native, "available", lambda: ["blas"])
    assert cli("train", "--config", "demo", "--set", "precision=int8").err.count("slow path") == 1


@pytest.mark.parametrize(
    ("loads", "paths", "forced", "cause"),
    [
        (False, ["blas"], "", "were not built"),
        (True, ["blas"], "", "need a CPU with AVX2"),
        (True, ["blas", "avx2"], "blas", "ELMSIGN_KERNEL"),
        (True, ["blas", "avx2"], "", None),
    ],
)
def test_the_notice_names_its_cause(loads, paths, forced, cause, monkeypatch):
    monkeypatch.setattr(native, "library", lambda: loads)
    monkeypatch.setattr(native, "available", lambda: paths)
    monkeypatch.setenv("ELMSIGN_KERNEL", forced)
    notice = native.slow_path_notice()
    assert cause in notice if cause else notice is None
