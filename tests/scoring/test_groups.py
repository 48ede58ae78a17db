import shutil
from itertools import product
from pathlib import Path

import numpy as np
import pytest

from elmsign.datasets import open_dataset
from elmsign.scoring import groups, published
from elmsign.scoring.compare import mcnemar
from elmsign.scoring.groups import group_interval, groups_of, paired_p
from elmsign.scoring.metrics import wilson_interval


def tracks(rng, count=150):
    """Rows whose chance of being right is their group's, which is 0.9 on average."""
    numbers = np.repeat(np.arange(count), rng.integers(5, 40, count))
    return rng.random(len(numbers)) < rng.beta(1.8, 0.2, count)[numbers], numbers


def test_the_interval_equals_a_plain_bootstrap():
    rng = np.random.default_rng(0)
    right, numbers = tracks(rng, 60)
    each = [right[numbers == k] for k in range(60)]
    means = [np.concatenate([each[k] for k in rng.choice(60, 60)]).mean() for _ in range(4000)]
    expected = np.quantile(means, [0.025, 0.975])
    assert group_interval(right, 7 * numbers) == pytest.approx(expected, abs=0.004)


def test_the_interval_covers_the_truth_where_wilsons_does_not(monkeypatch):
    monkeypatch.setattr(groups, "RESAMPLES", 400)
    draws = [tracks(np.random.default_rng(seed)) for seed in range(150)]
    ours = [group_interval(*draw) for draw in draws]
    by_rows = [wilson_interval(right.sum(), len(right)) for right, _ in draws]
    covered = [np.mean([low < 0.9 < high for low, high in found]) for found in (ours, by_rows)]
    assert covered[0] > 0.9 and covered[1] < 0.65


def test_groups_that_all_agree_give_no_certainty():
    assert group_interval(np.ones(300, bool), np.arange(300) // 30) == wilson_interval(10, 10)
    assert group_interval(np.arange(30) < 20, np.zeros(30, int)) == (0, 1)


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize("unit", [1, 0.37])
def test_p_is_the_share_of_reversals_that_are_as_uneven(seed, unit):
    rng = np.random.default_rng(seed)
    changes, numbers = rng.choice([-1, 0, 1, 1], 40), rng.integers(9, size=40)
    sums = [changes[numbers == k].sum() for k in range(9)]
    uneven = [abs(np.dot(signs, sums)) >= abs(sum(sums)) for signs in product((1, -1), repeat=9)]
    assert paired_p(unit * changes, numbers) == pytest.approx(np.mean(uneven))


def test_single_rows_give_mcnemars_p():
    changes, numbers = np.repeat([-1, 0, 1], [500, 9, 560]), np.arange(1069)
    assert paired_p(changes, numbers) == pytest.approx(mcnemar(500, 560))
    assert paired_p(changes / 2, numbers) == pytest.approx(mcnemar(500, 560), abs=0.01)


def test_gtsrbs_test_tracks_are_cached_and_serve_hog_too(tiny_data, monkeypatch):
    data = Path(shutil.copytree(tiny_data, "data"))

    def found(name, folder=data):
        dataset = open_dataset(name, features="hog1" if "hog" in name else None, data_dir=data)
        return groups_of(dataset, dataset.test(), folder)

    assert found("gtsrb-images").numbers is None  # a part of the test set has no whole tracks
    monkeypatch.setattr(published, "TEST_ROWS", 129)
    first = found("gtsrb-images")
    assert first.source == "model-labelled" and len(set(first.numbers)) == 43
    (cache,) = data.glob("tracks-*")
    cache.write_bytes(b"damaged")
    assert (found("gtsrb-images").numbers == first.numbers).all()
    monkeypatch.setattr(groups, "recover_tracks", None)
    assert (found("gtsrb-hog").numbers == first.numbers).all()
    assert found("gtsrb-hog", Path("empty")).numbers is None
