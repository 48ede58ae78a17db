import numpy as np
import pytest

from elmsign.datasets.gtsrb import GTSRB
from elmsign.errors import UsageError
from elmsign.features import MAX_VIEWS, plan_jitter, view_warps
from elmsign.features.jitter import Warp

LABELS = np.repeat([1, 13, 33, 38, 39], [200, 50, 10, 30, 3])


@pytest.mark.parametrize("count", [0, 3, 1001])
def test_classes_get_equal_shares_of_their_own_pictures(count):
    rows, labels, warps = plan_jitter(LABELS, count, 0, None)
    assert warps.shape == (count, len(Warp)) and warps.dtype == np.float32
    np.testing.assert_array_equal(labels, LABELS[rows])
    assert not warps[:, Warp.MIRROR].any()
    uses = np.bincount(rows, minlength=len(LABELS))
    assert np.ptp([uses[label == LABELS].sum() for label in set(LABELS)]) <= 1
    assert all(np.ptp(uses[label == LABELS]) <= 1 for label in set(LABELS))


def test_a_mirrored_row_gets_the_class_that_it_shows():
    rows, labels, warps = plan_jitter(LABELS, 600, 0, GTSRB.mirrored)
    found = set(zip(LABELS[rows], warps[:, Warp.MIRROR], labels, strict=True))
    mirrored = {(13, 1, 13), (33, 1, 34), (38, 1, 39), (39, 1, 38)}
    assert found == {(label, 0, label) for label in LABELS} | mirrored


def test_mirroring_twice_gives_the_class_back():
    twins = np.flatnonzero(GTSRB.mirrored >= 0)
    np.testing.assert_array_equal(GTSRB.mirrored[GTSRB.mirrored[twins]], twins)
    # Digits, text and the roundabout's arrows have no mirror image among the signs.
    assert (GTSRB.mirrored[[*range(9), 14, 40]] == -1).all()


def test_the_seed_alone_decides_the_plan():
    first, again, other = (plan_jitter(LABELS, 50, seed, GTSRB.mirrored) for seed in (1, 1, 2))
    np.testing.assert_equal(first, again)
    assert not np.array_equal(first[0], other[0]) and not np.array_equal(first[2], other[2])


def test_views_start_with_the_plain_picture_and_all_differ():
    assert not view_warps(1).any()
    assert len(np.unique(view_warps(MAX_VIEWS), axis=0)) == MAX_VIEWS
    for views in 0, MAX_VIEWS + 1:
        with pytest.raises(UsageError, match="between 1 and"):
            view_warps(views)
