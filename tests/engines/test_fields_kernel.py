"""Every path of the fields kernel against the NumPy code, on sizes that fit no vector."""

import ctypes
import shutil
import subprocess
import sys
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from drawn_signs import batch, textures

from elmsign.arrays import Picture
from elmsign.engines import fields as kernel
from elmsign.engines import native
from elmsign.features import Extractor, plan_jitter
from elmsign.features.alignment import Aligner
from elmsign.features.banks import BANKS, Bank, FittedBank
from elmsign.features.crops import crop_signs
from elmsign.features.fields import Fields
from elmsign.features.jitter import Warp, no_warps

HERE = Path(__file__).parent
KERNELS = HERE.parents[1] / "elmsign/engines/kernels"
PATHS = [path for path in native.available() if path != "blas"]
each_path = pytest.mark.parametrize("path", PATHS)

ODD = (
    Bank((Fields(3, 7, 5, 0.2), Fields(2, 67, 2, 0.5, components=5, power=0.4)), 13, colour=True),
    Bank((Fields(4, 17, 9, 0), Fields(3, 33, 4, 0.5, components=19), Fields(4, 1, 1, -1)), 21, 1),
    Bank((Fields(1, 3, 1, -1),), side=2, colour=True),
)


def odd_pictures():
    rng = np.random.default_rng(0)
    shapes = (1, 1), (1, 300), (211, 2), (2, 3), (17, 19), (333, 257)
    noise = [rng.integers(256, size=(*shape, 3), dtype=np.uint8) for shape in shapes]
    scene = np.kron(textures(1)[0].pixels, np.ones((5, 5, 1), np.uint8))
    boxes = (20, 30, 50, 61), (-40, -25, 70, 90), (100, 90, 900, 700), (5000, 3, 5040, 40), (7,) * 4
    views = scene[::-2, ::3, ::-1], np.asfortranarray(scene), scene[10:60, 20:80]
    return batch(*map(Picture, [*noise, *views]), *(Picture(scene, box) for box in boxes))


PICTURES = np.r_[textures(26), odd_pictures()]
WARPS = plan_jitter(np.zeros(40, int), 40, 0, np.array([0]))[2]


@cache
def extractor(banks=ODD):
    rng, crops = np.random.default_rng(0), crop_signs(PICTURES[:26], no_warps(26), 48, 0.1)
    small = Bank((Fields(3, 5, 3, 0.3),), side=11, zoom=1)
    beta = no_warps(small.width + 1)
    beta[:, [Warp.SCALE, Warp.SHIFT_Y]] = rng.normal(0, 0.02, (len(beta), 2))
    aligner = Aligner(small.fit(crops, rng), beta)
    return Extractor("fields", tuple(bank.fit(crops, rng) for bank in banks), aligner)


@pytest.fixture
def on(monkeypatch):
    def call(path, function, *arguments, **options):
        monkeypatch.setenv("ELMSIGN_KERNEL", path)
        return function(*arguments, **options)

    return call


def assert_same_features(found, expected):
    # A crop's value that is rounded the other way shows in a few features.
    difference = np.abs(found - expected)
    assert expected.std() > 0.1 and difference.mean(1).max() < 2e-3
    assert np.median(difference[expected > 0]) < 2e-4


@each_path
@pytest.mark.parametrize("side", [1, 7, 24, 49])
@pytest.mark.parametrize("damaged", [False, True])
def test_crops_agree_with_the_reference(on, path, side, damaged):
    assert WARPS.any(0).all()
    found, expected = (
        on(p, crop_signs, PICTURES, WARPS, side, 0.1, damaged=damaged) for p in (path, "blas")
    )
    rounded = damaged & (WARPS[:, Warp.EXPOSURE] > 0)
    np.testing.assert_allclose(found[~rounded], expected[~rounded], atol=0.03)
    np.testing.assert_allclose(found, expected, atol=1)
    assert np.mean(np.abs(found - expected) > 0.03) < 1e-3


@each_path
def test_banks_agree_with_the_reference(on, path):
    crops = crop_signs(PICTURES, WARPS, 48, 0.1, damaged=True)
    for bank in (*extractor().banks, *extractor((BANKS["plain"],)).banks):
        found, expected = (on(p, bank, crops) for p in (path, "blas"))
        np.testing.assert_allclose(found, expected, atol=0.02)
        assert np.abs(found - expected).mean() < 2e-4


@each_path
def test_the_whole_way_agrees_with_the_reference(on, path):
    found, expected = (on(p, extractor(), PICTURES, WARPS) for p in (path, "blas"))
    assert_same_features(found, expected)
    np.testing.assert_array_equal(on(path, extractor(), PICTURES[[30]], WARPS[[30]])[0], found[30])


@pytest.mark.parametrize("path", native.available())
def test_levels_are_the_rounded_features(on, path):
    levels = on(path, extractor().levels, PICTURES, WARPS, 63)
    assert levels.dtype == np.uint8 and levels.max() > 50
    np.testing.assert_allclose(levels, 63 * extractor()(PICTURES, WARPS), atol=0.5001)


@each_path
def test_only_the_window_of_a_picture_is_read(on, path):
    """A million by a million pixels, which all lie in the same three bytes."""
    pixels = np.broadcast_to(np.array([9, 99, 199], np.uint8), (10**6, 10**6, 3))
    crop = on(path, crop_signs, batch(Picture(pixels, (500, 700, 799, 999))), WARPS[:1], 16, 0.1)
    np.testing.assert_array_equal(crop[0].T, pixels[:16, :16])


@each_path
def test_what_the_kernel_would_misread_is_refused(on, path):
    for pixels in np.zeros((9, 9, 3)), np.zeros((9, 9), np.uint8), np.zeros((0, 9, 3), np.uint8):
        with pytest.raises(ValueError, match="not RGB bytes"):
            on(path, extractor(), batch(Picture(pixels, (0, 0, 5, 5))))
    bank = extractor().banks[0]
    for damaged in (
        FittedBank(bank.bank, bank.weights[::-1]),
        FittedBank(replace(bank.bank, colour=False), bank.weights),
    ):
        with pytest.raises(ValueError, match="do not fit"):
            damaged(np.zeros((1, 3, 48, 48), np.float32))


def blocks_under(value):
    """The address and size of each array and structure that the kernel can reach from `value`."""
    if isinstance(value, np.ndarray):
        low, high = np.lib.array_utils.byte_bounds(value)
        yield low, high - low
    elif isinstance(value, ctypes.Structure):
        yield ctypes.addressof(value), ctypes.sizeof(value)
        yield from blocks_under(getattr(value, "held", ()))
    elif isinstance(value, ctypes.Array):
        yield ctypes.addressof(value), ctypes.sizeof(value)
    elif isinstance(value, tuple | list):
        for item in value:
            yield from blocks_under(item)


def job(monkeypatch, warps):
    """The kernel's arguments for all pictures, in the form that fields_driver.c reads."""
    seen, features, fitted = [], kernel.features, extractor()
    with monkeypatch.context() as patch:
        patch.setattr("elmsign.features.extractor.BLOCK", len(PICTURES))
        patch.setattr(kernel, "runs", lambda: True)
        patch.setattr(kernel, "features", lambda *values: seen.append(values) or features(*values))
        patch.setattr(kernel, "_call", lambda _, *values: seen.append(values))
        fitted(PICTURES, warps)
    held, values = seen
    words = np.array([v if isinstance(v, int) else next(blocks_under(v))[0] for v in values])
    blocks = list(dict.fromkeys(blocks_under([words, values[-1], values, held])))
    blocks[2:] = sorted(blocks[2:], key=lambda block: -block[1])  # a view comes after its array
    table = np.array([len(blocks), *np.ravel(blocks)])
    return table.tobytes() + b"".join(ctypes.string_at(*block) for block in blocks)


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")
@pytest.mark.parametrize("path", [*(p for p in PATHS if p != "neon"), "neon"])
def test_each_path_passes_under_sanitizers(on, path, tmp_path, monkeypatch):
    flags = "-Wall -Wextra -Werror -ffp-contract=off -fno-sanitize-recover=all"
    compiler, runner = "gcc", []
    if path not in PATHS:
        compiler = "aarch64-linux-gnu-gcc"
        runner = ["qemu-aarch64", "-L", "/usr/aarch64-linux-gnu"]
    if not all(map(shutil.which, [compiler, *runner[:1]])):
        pytest.skip(f"needs {' and '.join([compiler, *runner[:1]])}")
    flags += " -fsanitize=address,undefined,float-cast-overflow"
    source = f'-DKERNEL="{KERNELS}/fields_{path}.c"'
    command = [compiler, *flags.split(), source, HERE / "fields_driver.c", "-lm"]
    subprocess.run([*command, "-o", tmp_path / "driver"], check=True)

    wild = WARPS.copy()
    wild[[0, 1, 2, 3], [Warp.SCALE, Warp.SHIFT_X, Warp.TURN, Warp.SCALE]] = 9, 1e30, np.nan, np.inf
    # The search for leaks cannot run under the emulator.
    options = {"ASAN_OPTIONS": f"detect_leaks={int(not runner)}"}
    command = [*map(shutil.which, runner[:1]), *runner[1:], tmp_path / "driver"]
    done = subprocess.run(command, input=job(monkeypatch, wild), capture_output=True, env=options)
    assert done.returncode == 0, done.stderr.decode()
    found = np.frombuffer(done.stdout, np.float32).reshape(len(PICTURES), -1)
    assert np.isfinite(found).all()
    assert_same_features(found[4:], on("blas", extractor(), PICTURES, WARPS)[4:])
