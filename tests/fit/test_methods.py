"""Regression, leave-one-out, pruning, layers and the graph, each against a plain version."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from scipy.special import expit
from sklearn.linear_model import lars_path
from tables import blobs

from elmsign import DataError, UsageError
from elmsign.datasets.classes import Classes
from elmsign.datasets.rows import Schema, rows_of
from elmsign.elm import pruning, search
from elmsign.elm.hidden import DIRECT
from elmsign.elm.methods import Parameters
from elmsign.fit import Earlier, Settings, fit, stacked
from elmsign.fit.plan import plan_fit
from elmsign.fit.unlabelled import usable
from elmsign.model.member import load_member

RNG = np.random.default_rng(0)
X, y = blobs(60, 4, 3)
NEW = blobs(20, 4, 3, seed=1)[0]
TARGETS = np.c_[np.sin(X[:, 0]) + X[:, 1], 100 * X[:, 2] + 5] + RNG.normal(size=(60, 2)) * [0.3, 30]
WEIGHTS = RNG.uniform(0.2, 3, 60)
GROUPS = {"rows": np.arange(60), "groups": np.r_[np.zeros(25, int), RNG.integers(1, 12, 35)]}
CLASSES = Schema("table", Classes((0, 1, 2), ("a", "b", "c")))
NUMBERS = Schema("table", targets=("s", "t"))
LABELLED, MEASURED = rows_of(CLASSES, X, y), rows_of(NUMBERS, X, TARGETS)


def settings(**keys):
    direct = {"activation": keys.pop("activation")} if keys.get("activation") == DIRECT else {}
    plain = {"hidden": 15, "activation": "sigmoid", "scale": "none", "precision": "float64"}
    return Settings(**plain | keys).changed(**direct)


def member(rows, **keys):
    """Through its stored form."""
    return load_member(fit(rows, settings(**keys)).model.members[0].arrays())


def outputs(m, Z=NEW):
    return m.outputs(Z, np.zeros((1, 1)))


def close(got, expected, tolerance=1e-7):
    np.testing.assert_allclose(got, expected, atol=tolerance, rtol=tolerance)


def ridge(H, T, C, weights, bias=False):
    """A function from H to the outputs."""
    u, t = (np.average(Z, 0, weights) * bias for Z in (H, T))
    A = (H - u).T * weights
    beta = np.linalg.solve(A @ (H - u) + np.eye(H.shape[1]) / C, A @ (T - t))
    return lambda H: (H - u) @ beta + t


def refitted(H, T, C, weights, groups, bias):
    Y = np.empty_like(T)
    for out in (groups == g for g in np.unique(groups)):
        Y[out] = ridge(H[~out], T[~out], C, weights[~out], bias)(H[out])
    return Y


def standard(T, weights):
    mean = np.average(T, 0, weights)
    deviation = np.average((T - mean) ** 2, 0, weights) ** 0.5
    return (T - mean) / deviation, mean, deviation


@pytest.fixture
def trials(monkeypatch):
    """The arguments of the last search."""
    seen, choose = [], search.choose
    monkeypatch.setattr(search, "choose", lambda *a: seen.append(a) or choose(*a))
    return lambda C: seen[-1][2](Parameters(C=C))


@pytest.mark.parametrize("solver", ["primal", "dual"])
def test_weighted_regression(solver):
    m = member(replace(MEASURED, weights=WEIGHTS), C=3, solver=solver)
    T, mean, deviation = standard(TARGETS, WEIGHTS)
    H, new = (expit(Z @ m.layer.W + m.layer.b) for Z in (X, NEW))
    close(outputs(m), ridge(H, T, 3, WEIGHTS)(new) * deviation + mean)


@pytest.mark.parametrize("keys", [{"scale": "length"}, {"method": "weighted"}], ids=str)
def test_a_weight_counts_as_so_many_rows(keys):
    counts = RNG.integers(0, 4, 60)
    weighted = member(replace(LABELLED, weights=1.0 * counts), C=3, **keys)
    close(
        outputs(weighted), outputs(member(LABELLED.take(np.repeat(range(60), counts)), C=3, **keys))
    )


def test_a_regression_goes_on_with_targets_far_below_the_first():
    c, later = settings(C=3, keep_statistics=True), replace(MEASURED, targets=TARGETS - [20, 0])
    first = fit(MEASURED, c)
    m = fit(later, c, earlier=Earlier(first.model, first.state)).model.members[0]
    mean, H = TARGETS.mean(axis=0), m.layer(np.r_[X, X])
    expected = ridge(H, np.r_[TARGETS, later.targets] - mean, 3, np.ones(120))
    close(outputs(m), expected(m.layer(NEW)) + mean)


@pytest.mark.parametrize("by", GROUPS)
@pytest.mark.parametrize("solver", ["primal", "dual"])
@pytest.mark.parametrize("activation", ["sigmoid", DIRECT])
@pytest.mark.parametrize("rows", [LABELLED, MEASURED], ids=["classes", "numbers"])
def test_leave_one_out_equals_refitting(rows, activation, solver, by, trials):
    rows = replace(rows, weights=WEIGHTS, groups=GROUPS[by])
    m = member(rows, validation="loo", solver=solver, activation=activation)
    T = standard(TARGETS, WEIGHTS)[0] if rows.schema.targets else 2 * np.eye(3)[y] - 1
    for C in 0.1, 1e4:
        close(trials(C), refitted(m.layer(X), T, C, WEIGHTS, rows.groups, activation == DIRECT))


def test_leave_one_out_of_a_kernel_finds_the_best_C(trials):
    fitted = fit(MEASURED, settings(method="kernel", gamma=0.1, validation="loo"))
    K, T = np.exp(-0.1 * cdist(X, X) ** 2), standard(TARGETS, None)[0]

    def left_out(C):
        rests = [np.arange(60) != i for i in range(60)]
        return [K[~r][0, r] @ np.linalg.solve(K[r][:, r] + np.eye(59) / C, T[r]) for r in rests]

    close(trials(10), left_out(10))
    best = min(10.0 ** np.arange(-2, 5), key=lambda C: np.sum((left_out(C) - T) ** 2))
    assert fitted.parameters == [{"C": best}]


def test_too_many_rows_leave_out_some_whole_groups(trials, monkeypatch):
    monkeypatch.setattr("elmsign.fit.plan.HELD_OUT_BYTES", 30 * 15 * 8)
    groups = np.arange(60) // 3
    m = member(replace(LABELLED, groups=groups), validation="loo")
    expected = refitted(m.layer(X), 2 * np.eye(3)[y] - 1, 5, np.ones(60), groups, False)
    close(trials(5), expected[groups % 2 == 0])


def test_one_target_is_ranked_as_lars_does():
    H, t = RNG.normal(size=(200, 12)), RNG.normal(size=200)
    H = H - H.mean(axis=0)
    t = t + H @ np.linspace(0.1, 1, 12)
    expected = lars_path(H / H.std(axis=0), t, method="lar")[1]
    assert list(pruning.ranked(H.T @ H, H.T @ t[:, None])) == expected


def test_several_targets_are_ranked_as_mrsr_does():
    H = RNG.normal(size=(60, 10)) @ RNG.normal(size=(10, 10))
    unit, Y = H / np.linalg.norm(H, axis=0), np.zeros_like(TARGETS)
    T = standard(TARGETS, None)[0]
    order = [np.linalg.norm(unit.T @ T, axis=1).argmax()]
    while len(order) < 10:
        goal = unit[:, order] @ np.linalg.lstsq(unit[:, order], T)[0]
        rest, low, high = np.setdiff1d(range(10), order), 0, 1
        for _ in range(50):
            step = (low + high) / 2
            c = np.linalg.norm(unit.T @ (T - Y - step * (goal - Y)), axis=1)
            low, high = (low, step) if c[rest].max() > c[order[0]] else (step, high)
        Y += step * (goal - Y)
        order.append(rest[c[rest].argmax()])
    assert list(pruning.ranked(H.T @ H, H.T @ T)) == order


def test_constant_and_repeated_nodes_are_not_ranked():
    H = np.c_[X - X.mean(axis=0), np.zeros(60), 2 * (X - X.mean(axis=0))]
    assert sorted(pruning.ranked(H.T @ H, H.T @ TARGETS) % 5) == [0, 1, 2, 3]


@pytest.mark.parametrize("by", GROUPS)
def test_pruning_keeps_the_length_that_refitting_likes(by, monkeypatch):
    monkeypatch.setattr(pruning, "GROUP_LENGTHS", 200)
    rows, keys = replace(MEASURED, weights=WEIGHTS, groups=GROUPS[by]), {"hidden": 24, "C": 100}
    whole = member(rows, activation="mixed", **keys).layer
    T, mean, deviation = standard(TARGETS, WEIGHTS)
    H = whole(X)
    Z = H - np.average(H, 0, WEIGHTS)
    order = pruning.ranked(Z.T * WEIGHTS @ Z, Z.T * WEIGHTS @ T)

    def press(k):
        return np.sum(
            WEIGHTS @ (refitted(H[:, order[:k]], T, 100, WEIGHTS, rows.groups, 1) - T) ** 2
        )

    kept = order[: min(range(1, 25), key=press)]
    m = member(rows, method="pruned", activation="mixed", **keys)
    assert m.layer.width == len(kept) < 24
    expected = ridge(H[:, kept], T, 100, WEIGHTS, bias=True)(whole(NEW)[:, kept])
    close(outputs(m), expected * deviation + mean)


def test_auto_chooses_C_for_the_nodes_that_are_kept(trials):
    m = member(replace(LABELLED, weights=WEIGHTS), method="pruned", hidden=100)
    assert m.layer.width < 50
    close(trials(3), refitted(m.layer(X), 2 * np.eye(3)[y] - 1, 3, WEIGHTS, GROUPS["rows"], True))


def test_linear_gaussian_and_mixed_nodes():
    linear, gaussian, mixed = (
        member(MEASURED, activation=name, hidden=30, C=1).layer
        for name in ("linear", "gaussian", "mixed")
    )
    close(linear(NEW), NEW @ linear.W + linear.b)
    close(gaussian(NEW), np.exp(-gaussian.b * cdist(NEW, gaussian.W.T) ** 2))
    close(cdist(gaussian.W.T, X).min(axis=1), 0)
    low, high = np.quantile(cdist(X, X), [0.1, 0.9])
    assert (low < gaussian.b**-0.5).all() and (gaussian.b**-0.5 < high).all()
    W, b = mixed.W, mixed.b
    bumps = np.exp(b[17:] * cdist(NEW, W.T[17:]) ** 2)
    close(mixed(NEW), np.c_[NEW, expit(NEW @ W[:, 4:17] + b[4:17]), bumps])


def test_contrast_scales_each_row_by_itself():
    encoder, Z = member(LABELLED, scale="contrast", C=1).encoder, np.sqrt(abs(NEW)) * np.sign(NEW)
    close(encoder(NEW), (Z - Z.mean(1, keepdims=True)) / Z.std(1, keepdims=True) / 2, 1e-5)
    close(encoder(np.full((1, 4), 0.1)), 0)


def test_layers_are_autoencoders_summed_in_chunks(monkeypatch):
    drawn, draw = [], stacked.orthogonal
    monkeypatch.setattr(stacked, "orthogonal", lambda *a: drawn.append(draw(*a)) or drawn[-1])
    monkeypatch.setattr("elmsign.fit.feed.CHUNK_ROWS", 25)
    m, Z = member(LABELLED, layers=[25, 3], layer_ridge=0.3, C=2), np.r_[X, NEW]
    for W, spread in zip(drawn, (0.4, 0.5), strict=True):
        close(np.linalg.svd(W)[1], 1)
        Z = Z - Z[:60].mean(axis=0)
        A = np.tanh(0.5 * Z[:60] @ W / np.std(Z[:60] @ W))
        A -= A.mean(axis=0)
        penalty = 0.3 * np.sum(A**2) / A.shape[1] * np.eye(A.shape[1])
        Z = Z @ np.linalg.solve(A.T @ A + penalty, A.T @ Z[:60]).T
        Z = np.tanh(spread * Z / Z[:60].std())
    H = m.layer(Z)
    assert m.inputs == 4
    close(outputs(m), ridge(H[:60], 2 * np.eye(3)[y] - 1, 2, np.ones(60))(H[60:]))


@pytest.mark.parametrize(("activation", "power"), [("sigmoid", 1), ("raf", 3)])
def test_semi_supervised(activation, power):
    labels = np.where(np.arange(60) < 14, y, -1)
    keys = {"C": 50, "graph_weight": 2, "neighbours": 4, "graph_power": power}
    keys["laplacian"] = "normalized" if power > 1 else "plain"
    m = member(rows_of(CLASSES, X, labels), method="semi-supervised", activation=activation, **keys)
    near = cdist(X, X).argsort(axis=1).argsort(axis=1) <= 4
    A = (near | near.T) - np.eye(60)
    L = np.linalg.matrix_power(np.eye(60) - A / np.sqrt(np.outer(A.sum(0), A.sum(0))), power)
    L = L if power > 1 else np.diag(A.sum(0)) - A
    H, C = m.layer(X), np.diag(np.where(labels < 0, 0, 50 / np.bincount(y[:14])[y]))
    T = 2 * np.eye(3)[y] - 1
    beta = np.linalg.solve(np.eye(15) + H.T @ C @ H + 2 * H.T @ L @ H, H.T @ C @ T)
    close(outputs(m), m.layer(NEW) @ beta)


def test_labelled_hides_the_same_labels_for_every_method():
    semi, plain = (
        usable(LABELLED, Settings(labelled=2, method=m)) for m in ("semi-supervised", "elm")
    )
    assert len(semi) == 60
    assert list(semi.index[semi.labels >= 0]) == list(plain.index)
    assert list(np.bincount(plain.labels)) == [2, 2, 2]
    assert (plain.labels == y[plain.index]).all()
    assert set(plain.index) < set(usable(LABELLED, Settings(labelled=3)).index)
    assert set(plain.index) != set(usable(LABELLED, Settings(labelled=2, seed=1)).index)


@pytest.mark.parametrize(
    ("rows", "keys", "words"),
    [
        *[(MEASURED, {"method": m}, "classes") for m in ("weighted", "gelm", "semi-supervised")],
        (MEASURED, {"precision": "int8"}, "regression"),
        (MEASURED, {"labelled": 2}, "subset"),
        (replace(LABELLED, weights=WEIGHTS), {"precision": "int8"}, "equal row weights"),
        (LABELLED, {"validation": "loo", "method": "gelm"}, "plain penalty"),
        (LABELLED, {"validation": "loo", "C": "inf"}, "finite C"),
        (replace(LABELLED, groups=0 * y), {"validation": "loo"}, "two rows or groups"),
        (LABELLED, {"method": "pruned", "keep_statistics": True}, "online"),
        (LABELLED, {"method": "pruned", "solver": "dual"}, "ranking"),
        (LABELLED, {"method": "ielm-projected", "activation": "mixed"}, "distances"),
        (LABELLED, {"neighbours": 3}, "semi-supervised"),
    ],
)
def test_what_cannot_apply_is_refused(rows, keys, words):
    with pytest.raises(UsageError, match=words):
        plan_fit(rows, settings(**keys))


@pytest.mark.parametrize("rows", [MEASURED, replace(LABELLED, weights=WEIGHTS)])
def test_auto_precision_takes_floats(rows):
    assert fit(rows, settings(precision="auto")).engine == "blas-float64"


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"method": "semi-supervised", "neighbours": 5000}, "The graph holds all 60,000 rows"),
        ({"method": "semi-supervised", "hidden": 3000}, "largest `hidden`"),
        ({"validation": "loo", "hidden": 6000}, "`validation: holdout` needs less"),
        ({"method": "pruned", "hidden": 6000}, "largest `hidden`"),
        ({"layers": [20_000]}, "narrower `layers`"),
    ],
)
def test_too_little_memory_shows_before_any_work(keys, words):
    rows = rows_of(CLASSES, np.tile(X, (1000, 1)), np.tile(y, 1000))
    plan_fit(rows, settings(hidden=6000, memory="1GiB")).check_machine()
    with pytest.raises(DataError, match=words):
        plan_fit(rows, settings(memory="1GiB", **keys)).check_machine()
