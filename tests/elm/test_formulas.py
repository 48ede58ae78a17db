"""Each method against its formula, written out in plain float64 from the rows."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.linear_model import Ridge
from tables import blobs

from elmsign import ELMClassifier, SingularError

X, y = blobs(150, 12, 4)
NEW = blobs(40, 12, 4, seed=1)[0]
T = 2.0 * np.eye(4)[y] - 1
G = {
    "sigmoid": lambda z: 1 / (1 + np.exp(-z)),
    "sine": np.sin,
    "hardlim": lambda z: np.where(z >= 0, 1.0, 0.0),
    "tanh": np.tanh,
    "relu": lambda z: np.where(z > 0, z, 0.0),
}


def fitted(hidden=30, **settings):
    elm = ELMClassifier(hidden, scale="none", **{"activation": "sigmoid"} | settings).fit(X, y)
    layer = elm.model_.members[0].layer
    return elm.decision_function(NEW), layer.W.astype(float), layer.b.astype(float)


def sigmoid_layer(W, b):
    return G["sigmoid"](X @ W + b), G["sigmoid"](NEW @ W + b)


def within(Z):
    deviations = [z - Z[y == c].mean(axis=0) for z, c in zip(Z, y, strict=True)]
    return sum(np.outer(d, d) for d in deviations)


def between(Z):
    gaps = [Z[y == c].mean(axis=0) - Z.mean(axis=0) for c in range(4)]
    return sum(np.outer(gap, gap) for gap in gaps)


def close(got, expected, tolerance=1e-7):
    np.testing.assert_allclose(got, expected, atol=tolerance, rtol=0)


@pytest.mark.parametrize("activation", G)
@pytest.mark.parametrize("solver", ["primal", "dual"])
@pytest.mark.parametrize("hidden", [30, 600])
def test_elm_equals_ridge_on_the_same_layer(activation, solver, hidden):
    got, W, b = fitted(hidden, C=3, activation=activation, solver=solver)
    ridge = Ridge(alpha=1 / 3, fit_intercept=False).fit(G[activation](X @ W + b), T)
    close(got, ridge.predict(G[activation](NEW @ W + b)))


@pytest.mark.parametrize("solver", ["primal", "dual"])
@pytest.mark.parametrize("hidden", [30, 300])
def test_infinite_C_is_the_pseudo_inverse(solver, hidden):
    got, W, b = fitted(hidden, C=np.inf, solver=solver, precision="float32")
    H, new = sigmoid_layer(W, b)
    close(got, new @ np.linalg.pinv(H) @ T, 1e-5)


def test_float32_survives_a_large_mean_and_a_large_C():
    exact, W, b = fitted(100, C=1000, weight_scale=0.2)
    close(fitted(100, C=1000, weight_scale=0.2, precision="float32")[0], exact, 5e-3)
    H, new = (h.astype(np.float32) for h in sigmoid_layer(W, b))
    plain = np.linalg.solve(H.T @ H + np.eye(100, dtype="f4") / 1000, H.T @ T.astype("f4"))
    assert abs(new @ plain - exact).max() > 5e-3, "the case is too easy to show anything"


def test_the_weights_are_uniform_and_scaled():
    _, W, b = fitted(2000, C=1, weight_scale=0.5)
    close(np.quantile(W, [0, 0.25, 0.5, 1]), [-0.5, -0.25, 0, 0.5], 0.01)
    close(np.quantile(b, [0, 0.25, 0.5, 1]), [0, 0.25, 0.5, 1], 0.04)


@pytest.mark.parametrize("weighting", ["inverse", "golden"])
@pytest.mark.parametrize("solver", ["primal", "dual"])
def test_weighted(weighting, solver):
    got, W, b = fitted(C=50, method="weighted", weighting=weighting, solver=solver)
    H, new = sigmoid_layer(W, b)
    sizes = np.array([(y == c).sum() for c in y])
    A = np.diag(np.where((sizes > len(y) / 4) & (weighting == "golden"), 0.618, 1) / sizes)
    close(got, new @ np.linalg.solve(np.eye(30) / 50 + H.T @ A @ H, H.T @ A @ T))


@pytest.mark.parametrize("hidden", [30, 200])
def test_mcvelm_with_the_default_ridge(hidden):
    got, W, b = fitted(hidden, C=2, method="mcvelm")
    H, new = sigmoid_layer(W, b)
    ridge = 1e-6 * np.trace(H.T @ H) / hidden * np.eye(hidden)
    close(got, new @ np.linalg.solve(H.T @ H + within(H) / 2 + ridge, H.T @ T), 1e-6)


def test_gelm_from_the_graph_laplacian():
    got, W, b = fitted(C=4, method="gelm", graph_weight=0.7)
    H, new = sigmoid_layer(W, b)
    adjacency = (y[:, None] == y) / np.bincount(y)[y]
    laplacian = np.diag(adjacency.sum(axis=1)) - adjacency
    A = H.T @ H + 0.7 * H.T @ laplacian @ H + np.eye(30) / 4
    close(got, new @ np.linalg.solve(A, H.T @ T))


@pytest.mark.parametrize(("method", "hidden"), [("ielm", "input"), ("ielm-projected", 30)])
@pytest.mark.parametrize("eta", [0, 0.3, 1])
def test_ielm(method, hidden, eta):
    got, W, b = fitted(hidden, C=2, method=method, eta=eta, ridge=0.01)
    H, new = sigmoid_layer(W, b)
    S = within(X) - (1 - eta) * between(X)
    P = S if method == "ielm" else W.T @ S @ W
    close(got, new @ np.linalg.solve(H.T @ H + P / 2 + 0.01 * np.eye(len(P)), H.T @ T))


def test_ielm_solves_an_indefinite_system():
    tight, labels = blobs(150, 12, 4, noise=0.01)
    elm = ELMClassifier("input", method="ielm", C=1e-3, eta=0, ridge=0.1, scale="none")
    member = elm.fit(tight, labels).model_.members[0]
    H = G["sigmoid"](tight @ member.layer.W + member.layer.b)
    A = H.T @ H + (within(tight) - between(tight)) / 1e-3 + 0.1 * np.eye(12)
    assert np.linalg.eigvalsh(A)[0] < 0
    close(member.readout.beta, np.linalg.solve(A, H.T @ T))


def test_raf():
    got, W, b = fitted(C=5, method="raf")
    H, new = (np.exp(-b * np.arccos(1 - cdist(Z, W.T, "cosine")) ** 2) for Z in (X, NEW))
    close(got, new @ np.linalg.solve(H.T @ H + np.eye(30) / 5, H.T @ T))


@pytest.mark.parametrize("gamma", [None, 0.2])
def test_kernel(gamma):
    got = fitted(C=5, method="kernel", gamma=gamma)[0]
    K, new = (np.exp(-(gamma or 1 / (12 * X.var())) * cdist(Z, X) ** 2) for Z in (X, NEW))
    close(got, new @ np.linalg.solve(K + np.eye(len(X)) / 5, T))


def test_a_singular_system_names_the_ridge():
    with pytest.raises(SingularError, match="ridge"):
        fitted(400, C=1, method="mcvelm", ridge=0)


@pytest.mark.parametrize("scale", ["center", "range", "standard"])
def test_scaling(scale):
    rows, labels = blobs(5000, 4)
    rows = rows * [1, 1e6, 1e-6, 0] + [0, 1e9, 0, 7]
    encoder = ELMClassifier(5, C=1, scale=scale).fit(rows, labels).model_.members[0].encoder
    divisor = {"center": np.ones(4), "range": np.ptp(rows, axis=0), "standard": rows.std(axis=0)}
    expected = (rows - rows.mean(axis=0)) / [*divisor[scale][:3], 1]
    close(encoder(rows), expected, 1e-4)
