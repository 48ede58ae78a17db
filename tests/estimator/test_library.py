"""Weights, several labels, sparse rows, probabilities and the estimators that read no label."""

import numpy as np
import pytest
import scipy.linalg
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.linear_model import Ridge
from tables import blobs

from elmsign import METHODS, Method, UsageError
from elmsign.estimator import ELMClassifier, ELMEmbedding, ELMRegressor, ELMTransformer

X, y = blobs(120, 5, 3)
NEW = blobs(200, 5, 3, seed=1)[0]
close = np.testing.assert_allclose
PLAIN = {"activation": "sigmoid", "scale": "none"}


def test_class_weights_are_those_of_ridge_on_the_transformer():
    weights = np.linspace(0.5, 2, 120)
    elm = ELMClassifier(30, C=2, class_weight={0: 5}, **PLAIN).fit(X, y, None, weights)
    H = ELMTransformer(30, scale="none").fit(X).transform
    ridge = Ridge(0.5, fit_intercept=False)
    ridge.fit(H(X), 2 * np.eye(3)[y] - 1, weights * np.where(y == 0, 5, 1))
    close(elm.decision_function(NEW), ridge.predict(H(NEW)), atol=1e-8)


def test_balanced_is_the_weighted_method_at_another_C():
    balanced = ELMClassifier(30, C=2, class_weight="balanced", **PLAIN).fit(X, y)
    weighted = ELMClassifier(30, C=2 * 120 / 3, method="weighted", **PLAIN).fit(X, y)
    close(balanced.decision_function(NEW), weighted.decision_function(NEW), atol=1e-8)


def test_probabilities_match_the_share_that_is_right():
    rows, labels = blobs(1000, 5, 3, noise=2)
    new, truth = blobs(3000, 5, 3, seed=1, noise=2)
    P = ELMClassifier(40).fit(rows, labels).predict_proba(new)
    assert P.max(axis=1).mean() == pytest.approx((P.argmax(axis=1) == truth).mean(), abs=0.03)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_several_labels_a_row(form):
    elm = ELMClassifier(40).fit(X[:60], form(1 * (X[:60, :2] > 0)))
    elm.partial_fit(X[60:], 1 * (X[60:, :2] > 0))
    assert (elm.predict(NEW) == (NEW[:, :2] > 0)).mean() > 0.9
    assert ((elm.predict_proba(NEW) > 0.5) == elm.predict(NEW)).all()
    with pytest.raises(UsageError, match="as many columns"):
        elm.partial_fit(X, y)


@pytest.mark.parametrize("hidden", [20, 200])
def test_a_regressor_learns_online_from_sparse_rows(hidden):
    rows, T, weights = X * (X > 0), X[:, :2] ** 2, np.linspace(0.5, 2, 120)
    T[80:] += np.average(T[:80], 0, weights[:80]) - np.average(T[80:], 0, weights[80:])
    online = ELMRegressor(hidden, C=2, **PLAIN)
    online.fit(sparse.csc_array(rows[:80]), T[:80], sample_weight=weights[:80])
    online.partial_fit(sparse.coo_matrix(rows[80:]), T[80:], weights[80:])
    batch = ELMRegressor(hidden, C=2, **PLAIN).fit(rows, T, sample_weight=weights)
    close(online.predict(sparse.csr_array(NEW)), batch.predict(NEW), atol=1e-8)


def test_unlabelled_rows_lead_two_labels_round_two_rings():
    rng = np.random.default_rng(0)
    turn, ring = rng.uniform(0, 2 * np.pi, 300), np.arange(300) % 2
    rows = np.c_[np.cos(turn), np.sin(turn)] * (1 + 2 * ring[:, None])
    labels = np.where(np.arange(300) < 2, np.array(["in", "out"], object)[ring], -1)
    keys = {"activation": "gaussian", "weight_scale": 3, "C": 1e4}
    semi = ELMClassifier(100, method="semi-supervised", graph_weight=1e4, **keys).fit(rows, labels)
    plain = ELMClassifier(100, **keys).fit(rows[:2], labels[:2])
    truth = np.array(["in", "out"])[ring]
    assert plain.score(rows, truth) < 0.9 < 0.99 < semi.score(rows, truth)


def test_the_embedding_solves_its_eigenproblem():
    elm = ELMEmbedding(12, n_components=3, neighbours=5, graph_weight=0.5, scale="none").fit(X)
    near = cdist(X, X).argsort(axis=1).argsort(axis=1) <= 5
    A = (near | near.T) - np.eye(120)
    L, H = np.diag(A.sum(0)) - A, elm.layer_(X)
    V = scipy.linalg.eigh(np.eye(12) + 0.5 * H.T @ L @ H, H.T @ H)[1][:, 1:4]
    expected, got = elm.layer_(NEW) @ V, elm.transform(NEW)
    close(got, expected * np.sign(expected[0] * got[0]), atol=1e-8)


def test_the_transformer_gives_receptive_fields():
    pictures = np.random.default_rng(0).integers(0, 256, (12, 20, 20), np.uint8)
    fields = ELMTransformer(features="fields", banks="plain").fit(pictures)
    H = fields.transform(pictures)
    assert H.shape == (12, len(fields.get_feature_names_out())) == (12, 9 * 256)
    assert 0 <= H.min() < H.max() <= 1
    close(fields.transform([np.dstack([pictures[3]] * 3)]), H[3:4], atol=1e-6)


@pytest.mark.parametrize("estimator", [ELMClassifier, ELMRegressor])
def test_weights_in_the_place_of_groups_are_refused(estimator):
    with pytest.raises(UsageError, match="sample_weight"):
        estimator(10).fit(X, y, np.linspace(0.5, 2, 120))
    whole = estimator(10).fit(X, y, np.arange(120) // 2 * 1.0)
    close(whole.predict(NEW), estimator(10).fit(X, y, np.arange(120) // 2).predict(NEW))


def test_a_misspelt_class_weight_is_named():
    names = np.array(["stop", "yield", "limit"])[y]
    with pytest.raises(UsageError, match="'Stop'"):
        ELMClassifier(10, class_weight={"Stop": 5}).fit(X, names)
    with pytest.warns(UserWarning, match="'later'"):
        ELMClassifier(10, class_weight={"later": 5}).partial_fit(X, names)


def test_one_hot_classes_get_a_warning():
    with pytest.warns(UserWarning, match="argmax"):
        ELMClassifier(10).fit(X, np.eye(3, dtype=int)[y])


def test_a_users_weighted_method_fits_but_not_online(monkeypatch):
    monkeypatch.setitem(METHODS, "own", Method(lambda s, p: s.I / p.C, ("C", "weighting")))
    own, known = (ELMClassifier(20, C=50, method=m).fit(X, y) for m in ("own", "weighted"))
    close(own.decision_function(NEW), known.decision_function(NEW), atol=1e-8)
    assert not hasattr(own, "partial_fit")


@pytest.mark.parametrize("moment", ["within", "between", "counts"])
def test_a_users_method_that_reads_classes_refuses_a_regression(moment, monkeypatch):
    method = Method(lambda s, p: s.I * getattr(s.H, moment).max() / p.C)
    monkeypatch.setitem(METHODS, "own", method)
    with pytest.raises(UsageError, match="a regression has none"):
        ELMRegressor(20, method="own").fit(X, X[:, 0])
