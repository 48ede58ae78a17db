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
