import numpy as np
import pytest
from scipy import stats

from elmsign.sweeps.statistics import estimate, friedman, holm, ranks


def test_the_corrected_test_follows_nadeau_and_bengio():
    d = np.random.default_rng(0).normal(0.01, 0.02, 15)
    error = np.sqrt(d.var(ddof=1) * (1 / 15 + 20 / 80))
    found = estimate(list(d), overlap=20 / 80)
    assert (found.low, found.high) == pytest.approx(stats.t.interval(0.95, 14, d.mean(), error))
    assert found.p == pytest.approx(2 * stats.t.sf(abs(d.mean()) / error, 14))
    assert estimate(list(d)).p == pytest.approx(stats.ttest_1samp(d, 0).pvalue)


@pytest.mark.parametrize("values", [[0.3], [0.0, 0.0], [0.3 - 0.2, 0.4 - 0.3, 0.1]])
def test_values_that_do_not_vary_allow_no_test(values):
    assert estimate(values).p is None


def test_holm_steps_down_and_never_falls():
    found = holm([0.04, None, 0.01, 0.03, 0.6, 0.005])
    assert found == pytest.approx([0.09, None, 0.04, 0.09, 0.6, 0.025])
    assert holm([0.7, 0.8]) == [1, 1]


def test_ranks_and_friedmans_test_equal_scipys():
    losses = np.random.default_rng(1).integers(0, 4, (9, 4)) + np.arange(4) // 2
    assert ranks(losses) == pytest.approx(stats.rankdata(losses, axis=1))
    assert friedman(ranks(losses)) == pytest.approx(tuple(stats.friedmanchisquare(*losses.T)))
    assert friedman(ranks(np.ones((3, 2)))) == (0, 1)


@pytest.mark.parametrize("scheme", ["folds", "splits"])
def test_two_equal_methods_are_seldom_told_apart(scheme):
    """Each fits a line to its own input, and the target is the sum of both inputs and noise."""
    rng, rejected = np.random.default_rng(0), []
    for _ in range(400):
        X = rng.normal(size=(100, 2))
        y = X.sum(axis=1, keepdims=True) + rng.normal(size=(100, 1))
        if scheme == "folds":
            tests = np.array([rng.permutation(100) // 20 == np.c_[:5] for _ in range(3)])
        else:
            tests = np.array([rng.permutation(100) < 20 for _ in range(15)])
        tests = tests.reshape(15, 100)
        slopes = (~tests @ (X * y)) / (~tests @ X**2)
        errors = np.einsum("fn,fnm->fm", tests, (y - slopes[:, None] * X) ** 2) / 20
        differences = list(np.sqrt(errors) @ [1, -1])
        rejected.append([estimate(differences, overlap=share).p < 0.05 for share in (0.25, 0)])
    corrected, plain = np.mean(rejected, axis=0)
    assert corrected <= 0.07 < plain
