import numpy as np
import pytest

from elmsign import UsageError
from elmsign.datasets import splits
from elmsign.datasets.classes import Classes
from elmsign.datasets.rows import Rows, Schema

SCHEMA = Schema("table", Classes(tuple(range(5)), tuple("abcde")))


def tracks(seed, fewest=1):
    rng = np.random.default_rng(seed)
    classes = np.repeat(np.arange(5), rng.integers(fewest, 14, 5))
    groups = rng.permutation(np.repeat(np.arange(len(classes)), rng.integers(1, 5, len(classes))))
    index = np.arange(len(groups))
    return Rows(SCHEMA, index, index, index.astype(str), classes[groups], groups, index % 4)


def tracks_of(rows, label):
    return len(set(rows.groups[rows.labels == label]))


@pytest.mark.parametrize("seed", range(20))
def test_subsets_nest_and_take_whole_tracks_of_every_class(seed):
    rows, smaller = tracks(seed), set()
    for share in (0.01, 0.3, 0.5, 1.0):
        part = splits.subset(rows, share, seed)
        assert smaller <= set(part.index) == set(rows.index[np.isin(rows.groups, part.groups)])
        for label in range(5):
            assert 1 <= tracks_of(part, label) <= max(1, share * tracks_of(rows, label) + 0.5)
        smaller = set(part.index)
    assert len(smaller) == len(rows)


@pytest.mark.parametrize("seed", range(20))
def test_folds_are_even_and_keep_tracks_whole(seed):
    rows = tracks(seed)
    folds = splits.fold_numbers(rows, 5, seed)
    assert len(set(zip(rows.groups, folds, strict=True))) == len(set(rows.groups))
    for label in range(5):
        sizes = [tracks_of(rows.take(folds == k), label) for k in range(5)]
        assert max(sizes) - min(sizes) <= 1
        assert sum(sizes) == (tracks_of(rows, label) if tracks_of(rows, label) > 1 else 0)


@pytest.mark.parametrize("seed", range(20))
def test_no_track_is_on_both_sides(seed):
    rows = tracks(seed, fewest=7)
    by_count = splits.split_per_class(rows, 5, seed)
    assert list(np.bincount(by_count[0].labels)) == [5] * 5
    for train, test in (by_count, splits.split_by_share(rows, 0.99, seed)):
        assert not set(train.groups) & set(test.groups)
        assert set(train.labels) == set(test.labels) == set(range(5))


def test_the_seed_changes_the_split():
    assert len({splits.fold_numbers(tracks(0), 5, seed).tobytes() for seed in (0, 0, 1, 2)}) == 3


def test_per_class_must_leave_test_rows():
    with pytest.raises(UsageError, match="class a without test rows"):
        splits.split_per_class(tracks(0), 100, 0)
