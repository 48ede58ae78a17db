import numpy as np
import pytest
from drawn_signs import textures, warp
from scipy.ndimage import gaussian_filter

from elmsign.features.crops import crop_whole
from elmsign.features.damage import damage

CROP = crop_whole(textures(1), warp(), 40)
GREY = np.full((1, 3, 40, 40), 50, np.float32)
BLOT = {"blot_x": 0.25, "blot_y": -0.25, "blot_length": 0.2, "blot_width": 0.1}


def test_zeros_and_a_bare_blot_change_nothing():
    for table in warp(), warp(**BLOT):
        np.testing.assert_array_equal(damage(CROP.copy(), table), CROP)


def test_blur_is_gaussian_along_each_axis():
    found = damage(CROP.copy(), warp(blur_x=2 / 40, blur_y=1 / 40))
    expected = gaussian_filter(CROP.astype(float), (0, 0, 1, 2))
    np.testing.assert_allclose(found[..., 8:-8, 8:-8], expected[..., 8:-8, 8:-8], atol=0.02)


def test_a_sticker_covers_its_ellipse():
    found = damage(GREY.copy(), warp(sticker=3, **BLOT))[0, 0]
    y, x = np.mgrid[:40, :40] + 0.5
    distance = ((x - 30) / 8) ** 2 + ((y - 10) / 4) ** 2
    np.testing.assert_allclose(found[distance < 0.66], 150, atol=0.01)
    np.testing.assert_array_equal(found[distance > 1], 50)


def test_glare_fades_from_the_blot():
    found = damage(GREY.copy(), warp(glare=2, **BLOT))[0, 0]
    assert (found[10, 30], found[39, 0]) == pytest.approx((150, 50), abs=1)


def test_a_shadow_divides_the_crop_at_the_blot():
    found = damage(GREY.copy(), warp(shadow=np.log(4), **BLOT))[0, 0]
    np.testing.assert_allclose(found[:9], 25, atol=0.01)
    np.testing.assert_allclose(found[11:], 100, atol=0.01)


def test_exposure_rounds_a_dark_crop_and_clips_a_bright_one():
    dark, bright = (damage(CROP.copy(), warp(exposure=level)) for level in (3, 300))
    assert dark.mean() == pytest.approx(9, abs=0.1) and len(np.unique(dark)) < 8
    assert bright.max() == np.median(bright) == 255
