"""Gaps in the inputs, against EM and conditional means written out row by row."""

import numpy as np
import pytest

from elmsign.datasets.classes import Classes
from elmsign.datasets.rows import Schema, rows_of
from elmsign.elm import missing
from elmsign.fit import Settings, encoding, fit
from elmsign.model.member import load_member

SCHEMA = Schema("table", targets=("t",))


def table(rows=200, columns=5, share=0.2, seed=0):
    rng = np.random.default_rng(seed)
    mixing = np.random.default_rng(9).normal(size=(2, columns))
    X = rng.normal(size=(rows, 2)) @ mixing + 0.2 * rng.normal(size=(rows, columns))
    X = X * 10.0 ** (np.arange(columns) % 3) + 5
    return np.where(rng.random(X.shape) < share, np.nan, X), X, X[:, :1] + X[:, 1:2] / 10


def conditional(x, mean, S):
    gap, x, doubt = np.isnan(x), x.copy(), np.zeros_like(S)
    B = np.linalg.solve(S[np.ix_(~gap, ~gap)], S[np.ix_(~gap, gap)])
    x[gap] = mean[gap] + (x - mean)[~gap] @ B
    doubt[np.ix_(gap, gap)] = S[np.ix_(gap, gap)] - S[np.ix_(gap, ~gap)] @ B
    return x, doubt


def plain_fill(X, new):
    mean, S = np.nanmean(X, 0), np.diag(np.nanvar(X, 0))
    prior = missing.PRIOR_ROWS * X.shape[1]
    for _ in range(60):
        filled, doubts = zip(*(conditional(x, mean, S) for x in X), strict=True)
        mean = np.mean(filled, 0)
        scatter = (filled - mean).T @ (filled - mean) + sum(doubts)
        S = (scatter + prior * np.diag(np.nanvar(X, 0))) / (len(X) + prior)
    filled, doubts = zip(*(conditional(x, mean, S) for x in new), strict=True)
    return np.array(filled), np.array(doubts).diagonal(0, 1, 2)


def member(X, T, **settings):
    c = Settings(precision="float64", activation="sigmoid", **settings)
    return fit(rows_of(SCHEMA, X, T), c).model.members[0]


@pytest.fixture
def exact(monkeypatch):
    monkeypatch.setattr(missing, "TOLERANCE", 1e-12)


@pytest.mark.parametrize("share", [0, 0.2])
def test_gaps_get_their_conditional_means(share, exact, monkeypatch):
    monkeypatch.setattr(missing, "VALUES_AT_ONCE", 20)
    X, new = table(60, share=share)[0], table(40, share=0.4, seed=1)[0]
    new[0] = np.nan
    for got, expected in zip(missing.fit_gaussian(X).fill(new), plain_fill(X, new), strict=True):
        np.testing.assert_allclose(got, expected, rtol=1e-6, atol=1e-6)


def test_the_kernel_uses_expected_distances(exact):
    (X, _, T), new = table(60), table(20, seed=1)[0]
    (A, a), (B, b) = plain_fill(X, X), plain_fill(X, new)
    K, k = (
        np.exp(-1e-3 * (((Z[:, None] - A) ** 2).sum(2) + z.sum(1)[:, None] + a.sum(1)))
        for Z, z in ((A, a), (B, b))
    )
    np.fill_diagonal(K, 1)
    expected = k @ np.linalg.solve(K + np.eye(60) / 5, T - T.mean()) + T.mean()
    fitted = member(X, T, method="kernel", gamma=1e-3, C=5, scale="none")
    for m in fitted, load_member(fitted.arrays()):
        np.testing.assert_allclose(m.outputs(new, np.zeros((1, 1))), expected, atol=1e-5)


def test_a_wide_table_gets_the_means_and_is_stored():
    X, _, T = table(30, missing.MOST_COLUMNS + 1)
    encoder = load_member(member(X, T, hidden=5, C=1, scale="none").arrays()).encoder
    np.testing.assert_allclose(encoder(X), np.where(np.isnan(X), np.nanmean(X, 0), X))


def test_a_wild_cell_spoils_no_other_row():
    X, whole, T = table()
    X[3, 0] = 1e12
    errors = (member(X, T, hidden=5, C=1, scale="none").encoder(X) - whole)[4:, 0]
    assert errors.std() < 0.3 * whole[:, 0].std()


def test_empty_constant_and_rare_columns(monkeypatch):
    monkeypatch.setattr(encoding, "SAMPLE_VALUES", 0)
    X, _, T = table(30_000, share=0)
    X[:, 2:], X[::2, 3], X[17, 4] = np.nan, 0.1, 7
    filled = member(X, T, hidden=5, C=1, scale="none").encoder(X)
    assert (filled[:, 2:] == [0, 0.1, 7]).all()


def test_it_beats_the_mean():
    (X, _, T), (new, _, truth) = table(400), table(400, seed=1)
    means = [np.where(np.isnan(Z), np.nanmean(X, 0), Z) for Z in (X, new)]
    errors = [
        np.std(member(a, T, hidden=50).outputs(b, np.zeros((1, 1))) - truth)
        for a, b in ((X, new), means)
    ]
    assert errors[0] < 0.85 * errors[1]


@pytest.mark.parametrize("activation", ["sigmoid", "raf"])
def test_the_graph_uses_expected_distances_whatever_the_nodes(activation, exact):
    X, y = table(60, share=0.3)[0], np.arange(60) % 2
    rows = rows_of(Schema("table", Classes((0, 1), ("a", "b"))), X, y)
    keys = {"method": "semi-supervised", "weighting": "none", "neighbours": 3, "scale": "standard"}
    c = Settings(hidden=8, C=2, precision="float64", activation=activation, **keys)
    m = fit(rows, c).model.members[0]
    filled, variance = plain_fill(X, X)
    Z, doubt = m.encoder.scaling(filled), (variance / m.encoder.scaling.divisor**2).sum(1)
    far = ((Z[:, None] - Z) ** 2).sum(2) + doubt + np.diag(np.full(60, np.inf))
    near = far.argsort(axis=1).argsort(axis=1) < 3
    A, H, T = 1.0 * (near | near.T), m.layer(Z), 2 * np.eye(2)[y] - 1
    penalty = (np.eye(8) + H.T @ (np.diag(A.sum(0)) - A) @ H) / 2
    np.testing.assert_allclose(m.readout.beta, np.linalg.solve(H.T @ H + penalty, H.T @ T), 1e-4)
