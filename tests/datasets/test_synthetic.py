import numpy as np

from elmsign.datasets import open_dataset


def test_it_needs_no_files_and_is_always_the_same(tmp_path):
    first, second = (open_dataset("synthetic", data_dir=tmp_path / "none") for _ in range(2))
    assert first.origin == "synthetic"
    assert first.checksums == second.checksums
    np.testing.assert_array_equal(first.train.read(), second.train.read())
    assert len(set(first.train.names)) == len(first.train) == 3600
    assert len(set(zip(first.train.groups, first.train.labels, strict=True))) == 600
    assert not (tmp_path / "none").exists()


def test_it_can_be_learned_but_not_by_a_linear_rule(tmp_path):
    dataset = open_dataset("synthetic", data_dir=tmp_path)
    train, test = dataset.train, dataset.test()
    X, Z = train.read(), test.read()
    linear = np.linalg.lstsq(X, np.eye(10)[train.labels])[0]
    nearest = (Z @ X.T - (X**2).sum(axis=1) / 2).argmax(axis=1)
    assert ((Z @ linear).argmax(axis=1) == test.labels).mean() < 0.3
    assert (train.labels[nearest] == test.labels).mean() > 0.85
