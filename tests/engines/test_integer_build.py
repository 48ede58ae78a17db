"""The C kernel's builds: with sanitizers, and not at all."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from elmsign.engines.native import available

ROOT = Path(__file__).parents[2]
KERNEL = Path("elmsign/engines/kernels/integer.c")

needs_gcc_and_avx2 = pytest.mark.skipif(
    not (sys.platform == "linux" and shutil.which("gcc"))
    or "avx2" not in Path("/proc/cpuinfo").read_text(),
    reason="needs Linux, GCC and a CPU with AVX2",
)

# What vpdpbusd does: each lane gains four products of an unsigned and a signed byte.
EMULATED_VNNI = """
__attribute__((noinline, no_sanitize("address", "undefined")))
static void add_fours(int *restrict sum, const unsigned char *u, const signed char *s) {
    for (int k = 0; k < 16; k++, u += 4, s += 4)
        sum[k] += u[0] * s[0] + u[1] * s[1] + u[2] * s[2] + u[3] * s[3];
}
#define ADD_FOURS(sum, u, s) { lanes16 r = s; add_fours((int *)&sum, (void *)&u, (void *)&r); }
"""


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


@needs_gcc_and_avx2
def test_the_installation_has_the_kernel():
    assert "avx2" in available(), "install elmsign again, now that there is a compiler"


@needs_gcc_and_avx2
def test_both_tiles_pass_under_address_and_undefined_sanitizers(tmp_path):
    header, library = tmp_path / "vnni.h", tmp_path / "kernel.so"
    header.write_text(EMULATED_VNNI)
    flags = "-O1 -shared -fPIC -Wall -Wextra -Werror -ffp-contract=off -fno-strict-aliasing"
    flags += " -fsanitize=address,undefined -fno-sanitize-recover=all"
    run("gcc", *flags.split(), "-include", header, ROOT / KERNEL, "-o", library)
    sanitized = {
        "LD_PRELOAD": run("gcc", "-print-file-name=libasan.so"),
        "ASAN_OPTIONS": "detect_leaks=0",
    }
    checks = ROOT / "tests/integer_checks.py"
    passed = run(sys.executable, checks, library, env=os.environ | sanitized)
    assert passed.split() == ["avx2", "vnni"]


def test_building_needs_no_compiler(tmp_path):
    shutil.copytree(ROOT / KERNEL.parent, tmp_path / KERNEL.parent)
    shutil.copy(ROOT / "setup.py", tmp_path)
    no_compiler = os.environ | {"CC": str(tmp_path / "no-compiler")}
    run(sys.executable, "setup.py", "build_ext", "--inplace", cwd=tmp_path, env=no_compiler)
    assert not list(tmp_path.rglob("_kernels*"))


def test_a_library_that_cannot_load_leaves_blas(tmp_path):
    (tmp_path / "_kernels.so").write_bytes(b"built for another machine")
    script = f"""
from elmsign import engines
engines.__path__.insert(0, {str(tmp_path)!r})
from elmsign import ELMClassifier
from elmsign.engines.native import available
model = ELMClassifier(9, C=1, precision="int8").fit([[0], [1]] * 9, [0, 1] * 9)
print(available(), model.predict([[1]]))
"""
    assert run(sys.executable, "-c", script) == "['blas'] [1]"
