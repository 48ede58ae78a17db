import numpy as np
import pytest
from scipy import ndimage

from elmsign.arrays import Picture
from elmsign.features.corruptions import CORRUPTIONS, squares


def corrupted(name, pictures, severity):
    changed = CORRUPTIONS[name](pictures, severity, np.random.default_rng(0))
    return np.array([picture.pixels for picture in changed], float)


@pytest.fixture(scope="module")
def pictures():
    noise = np.random.default_rng(1).normal(size=(8, 64, 64, 3))
    values = 110 + 150 * ndimage.gaussian_filter(noise, (0, 1.5, 1.5, 0))
    return squares(np.array([Picture(x.clip(0, 255).astype(np.uint8)) for x in values]))


@pytest.mark.parametrize("name", CORRUPTIONS)
def test_each_kind_is_seeded_and_grows_with_its_severity(name, pictures):
    clean = np.array([picture.pixels for picture in pictures])
    mild, harsh = (abs(corrupted(name, pictures, s) - clean).mean() for s in (1, 5))
    # The elastic kind trades an affine map for a rough flow.
    assert mild > 0.3 and harsh > (0.3 if name == "elastic_transform" else mild)
    assert (corrupted(name, pictures, 3) == corrupted(name, pictures, 3)).all()
    blank = squares(np.array([Picture(np.zeros((1, 3, 3), np.uint8))]))
    assert corrupted(name, blank, 5).shape == (1, 64, 64, 3)


def test_the_quick_forms_equal_plain_ones(pictures):
    clean = np.array([picture.pixels for picture in pictures], float)
    disk = (3.5 - np.hypot(*np.mgrid[-4:5, -4:5])).clip(0, 1)
    blurred = ndimage.convolve(clean, disk[None, :, :, None] / disk.sum(), mode="nearest")
    assert abs(corrupted("defocus_blur", pictures, 5) - blurred).max() < 0.51
    halved = ndimage.affine_transform(
        clean, np.diag([1, 2, 2, 1]), (0, -31.5, -31.5, 0), order=1, mode="nearest"
    )
    assert abs(corrupted("loose_box", pictures, 5) - halved).max() < 0.51
    noise = corrupted("gaussian_noise", pictures, 2) - clean
    assert noise.std() == pytest.approx(0.08 * 255, rel=0.02)


def test_the_box_grows_with_the_picture():
    (square,) = squares(np.array([Picture(np.zeros((16, 32, 3), np.uint8), (4, 2, 27, 13))]))
    assert square.box == (8, 8, 55, 55)


def diamond_square(decay, rng):
    """The fractal of Tiny ImageNet-C's fog, on a map that wraps around."""
    heights, step, wibble = np.zeros((64, 64)), 64, 100.0
    while half := step // 2:
        squares, diamonds = [(half, half)], [(0, half), (half, 0)]
        for starts, moves in [(squares, [(1, 1), (1, -1)]), (diamonds, [(0, 1), (1, 0)])]:
            around = sum(
                np.roll(heights, s * half * np.array(m), (0, 1)) for m in moves for s in (1, -1)
            )
            new = around / 4 + wibble**2 * rng.uniform(-1, 1, heights.shape)
            for y, x in starts:
                heights[y::step, x::step] = new[y::step, x::step]
        step, wibble = half, wibble / decay
    return (heights - heights.min()) / np.ptp(heights)


@pytest.mark.parametrize("decay", [3, 2, 1.75])
def test_fog_is_as_rough_as_the_original(decay):
    rng = np.random.default_rng(0)
    fog = 2 * CORRUPTIONS["fog"].change(np.ones((100, 3, 64, 64)), rng, 1, decay)[:, 0] - 1
    original = np.array([diamond_square(decay, rng) for _ in range(100)])
    assert abs(np.diff(fog)).mean() == pytest.approx(abs(np.diff(original)).mean(), rel=0.08)
