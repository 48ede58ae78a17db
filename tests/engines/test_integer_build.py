"""The C kernels' builds: with sanitizers, for Arm, and not at all."""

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
    *(ROOT / KERNELS).glob("tiles_*.c"),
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


def test_building_needs_no_compiler(tmp_path):
    shutil.copytree(ROOT / KERNELS, tmp_path / KERNELS)
    shutil.copy(ROOT / "setup.py", tmp_path)
    no_compiler = os.environ | {"CC": str(tmp_path / "no-compiler")}
    run(sys.executable, "setup.py", "build_ext", "--inplace", cwd=tmp_path, env=no_compiler)
    assert not list(tmp_path.rglob("_kernels*"))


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
    if native.library():
        assert "slow path" not in cli("train", "--config", "demo").err
    monkeypatch.setattr(native, "library", lambda: None)
    monkeypatch.setattr(native, "available", lambda: ["blas"])
    assert cli("train", "--config", "demo", "--set", "precision=int8").err.count("slow path") == 1
