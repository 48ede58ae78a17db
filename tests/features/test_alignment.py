import numpy as np
from drawn_signs import batch

from elmsign.arrays import Picture
from elmsign.features.alignment import fit_aligner
from elmsign.features.jitter import Warp
from elmsign.fit.fitting import regress


def ring(rng, right=0, down=0, radius=16):
    y, x = np.mgrid[:50, :50] - 24.5
    on = np.abs(np.hypot(x - right, y - down) / radius - 1) < 0.2
    pixels = rng.uniform(40, 70, (50, 50, 3)) + 150 * on[..., None]
    return Picture(pixels.astype(np.uint8), (5, 5, 44, 44))


def test_the_aligner_finds_a_sign_that_is_off_its_box():
    rng = np.random.default_rng(0)
    aligner = fit_aligner(batch(*(ring(rng) for _ in range(150))), rng, regress)
    warps = aligner(batch(ring(rng), ring(rng, right=4, down=-3), ring(rng, radius=14)))
    # The crop spans 48 pixels.
    expected = [(0, 0, 0), (4 / 48, -3 / 48, 0), (0, 0, np.log(14 / 16))]
    found = warps[:, [Warp.SHIFT_X, Warp.SHIFT_Y, Warp.SCALE]]
    np.testing.assert_allclose(found, expected, atol=0.035)
    assert not warps[:, Warp.BLUR_X :].any() and not warps[:, Warp.MIRROR].any()
