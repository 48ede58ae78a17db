import numpy as np
import pytest
from scipy import ndimage

from elmsign.features.drawings import FAMILIES, nameless, speed_limit


@pytest.mark.parametrize("number", [5, 40, 130])
def test_a_speed_limit_shows_its_digits_in_ever_new_forms(number):
    rng = np.random.default_rng(0)
    signs = np.array([speed_limit(number, rng) for _ in range(12)])
    assert len({sign.tobytes() for sign in signs}) == 12
    for sign in signs:
        assert ndimage.label(sign[..., :3].max(axis=2)[14:-14, 8:-8] < 130)[1] == len(str(number))
    assert (signs[0] == speed_limit(number, np.random.default_rng(0))).all()


@pytest.mark.parametrize("family", FAMILIES)
def test_a_sign_is_cut_tight_and_clear_around(family):
    alpha = np.array(nameless(family, np.random.default_rng(0)))[..., 3]
    assert alpha[0, 0] < 128 and alpha[32, 32] == 255
    assert all(edge.any() for edge in (alpha[0], alpha[-1], alpha[:, 0], alpha[:, -1]))
