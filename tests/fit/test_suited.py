"""`activation: auto`, and a user's own way of drawing W and b."""

import pickle
from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from scipy.special import expit
from tables import write_table

import elmsign
from elmsign import ELMClassifier, ELMRegressor, UsageError
from elmsign.datasets.classes import Classes
from elmsign.datasets.rows import Schema, rows_of
from elmsign.elm import blend, hidden
from elmsign.elm.probes import Examples, slopes_of
from elmsign.fit import Earlier, Settings, fit, suited
from elmsign.fit.plan import plan_fit
from elmsign.model.member import load_member

NAMES = ("a", "b", "kind=x", "kind=y", "noise")
SCHEMA = Schema("table", columns=NAMES, targets=("t",), categories={"kind": ("x", "y")})


def table(count, seed=0):
    """A wave in one input, and a step in a skewed one that counts for one category only."""
    rng = np.random.default_rng(seed)
    a, b, x = rng.uniform(-3, 3, count), rng.lognormal(0, 2, count), rng.random(count) < 0.5
    t = np.sin(2 * a) + 2 * x * (b > 1) + rng.normal(0, 0.1, count)
    return np.c_[a, b, x, ~x, rng.normal(size=count)], t[:, None]


X, T = table(300)
NEW, TRUTH = table(300, seed=1)
KEYS = Settings(hidden=120, keep_statistics=True, wild_cells="keep")


@pytest.fixture(scope="module")
def fitted():
    return fit(rows_of(SCHEMA, X, T), KEYS)


def plain_H(layer, X):
    w, parts = layer.warp, []
    U = (np.arcsinh((X[:, w.order] - w.knee) / w.reach) - w.mean) / w.deviation
    for b in layer.blocks:
        if isinstance(b, blend.Sigmoids):
            parts.append(expit(X @ b.W + b.b))
        elif isinstance(b, blend.Cones):
            A = U @ (b.metric if b.metric.ndim == 2 else np.diag(b.metric))
            squares = cdist(A, b.centres) ** 2 + blend.TIP
            parts.append(np.exp(-(squares if isinstance(b, blend.Bells) else np.sqrt(squares))))
        else:
            steps = expit((b.steepness * (U[:, b.inputs] - b.edges)).clip(-15, 15))
            parts.append(np.transpose([steps[:, path].prod(axis=1) for path in b.paths.T]))
    return np.hstack(parts) * layer.b


def ridge_outputs(member, X, T, C):
    H, new = (plain_H(member.layer, member.encoder(Z)) for Z in (X, NEW))
    Z = H - H.mean(axis=0)
    beta = np.linalg.solve(Z.T @ Z + np.eye(H.shape[1]) / C, Z.T @ T)
    return (new - H.mean(axis=0)) @ beta + T.mean()


def test_it_learns_what_the_textbook_layer_cannot(fitted):
    textbook = fit(rows_of(SCHEMA, X, T), KEYS.changed(activation="sigmoid"))
    errors = [np.std(f.model.decision_function(NEW) - TRUTH) for f in (fitted, textbook)]
    assert errors[0] < 0.35 < 0.6 < errors[1]
    assert (fitted.engine, fitted.model.members[0].layer.width) == ("blas-float64", 120)


@pytest.mark.parametrize("solver", ["primal", "dual"])
def test_it_is_one_ridge_solve_on_its_stored_nodes(solver):
    c = KEYS.changed(solver=solver, keep_statistics=False, C=3.0)
    m = load_member(fit(rows_of(SCHEMA, X, T), c).model.members[0].arrays())
    kinds = {blend.Sigmoids, blend.Cones, blend.Bells, blend.Boxes}
    assert {type(block) for block in m.layer.blocks} == kinds
    expected = ridge_outputs(m, X, T, 3)
    np.testing.assert_allclose(m.outputs(NEW, np.zeros((1, 1))), expected, atol=1e-7)


def test_more_rows_add_to_its_statistics(fitted):
    more, t = table(50, seed=2)
    earlier = Earlier(fitted.model, fitted.state)
    model = fit(rows_of(SCHEMA, more, t), KEYS.changed(C=3.0), earlier=earlier).model
    expected = ridge_outputs(fitted.model.members[0], np.r_[X, more], np.r_[T, t], 3)
    np.testing.assert_allclose(model.decision_function(NEW), expected, atol=1e-7)


def test_its_sums_may_be_made_elsewhere(fitted):
    def elsewhere(empty, feed, chunks):
        for chunk in chunks:
            statistics = pickle.loads(pickle.dumps(empty))()
            statistics.add(
                *pickle.loads(pickle.dumps(feed.portable(chunk))).chunk(np.arange(len(chunk)))
            )
            yield 1, statistics.state()

    spread = fit(rows_of(SCHEMA, X, T), KEYS, spread=elsewhere).model
    np.testing.assert_allclose(spread.predict(NEW), fitted.model.predict(NEW), atol=1e-7)


def test_leave_one_out_gets_nodes_that_no_target_has_shaped():
    m = fit(rows_of(SCHEMA, X, T), Settings(hidden=60, validation="loo")).model.members[0]
    assert [type(block) for block in m.layer.blocks] == [blend.Bells, blend.Cones, blend.Sigmoids]
    assert not any(np.ptp(block.metric) for block in m.layer.blocks[:2])


def test_a_smooth_curve_is_followed_through_noise():
    rng = np.random.default_rng(0)
    x, new = rng.uniform(-10, 10, (5000, 1)), np.linspace(-10, 10, 200)[:, None]
    noisy = np.sinc(x / np.pi) + rng.uniform(-0.2, 0.2, x.shape)
    model = elmsign.ELMRegressor(hidden=300).fit(x, noisy[:, 0])
    assert np.std(model.predict(new) - np.sinc(new[:, 0] / np.pi)) < 0.01


@pytest.mark.parametrize("kind", [blend.Cones, blend.Bells])
def test_slopes_equal_differences(kind):
    rng = np.random.default_rng(0)
    U, beta = rng.normal(size=(5, 3)), rng.normal(size=(4, 1))
    block = kind(rng.normal(size=(3, 3)) / 2, rng.normal(size=(4, 3)))
    J = slopes_of(block, beta, Examples(U, U, U, np.ones(5)), None, rng)
    steps = [(block(U, U + h) - block(U, U - h)) @ beta / 2e-6 for h in 1e-6 * np.eye(3)]
    np.testing.assert_allclose(abs(J), abs(np.hstack(steps)), atol=1e-7)  # the signs are random


def test_importance_is_by_source_column(fitted):
    assert {*list(fitted.importance)[:3]} == {"a", "b", "kind"}
    assert fitted.importance["noise"] < 0.03
    assert sum(fitted.importance.values()) == pytest.approx(1)


def test_neither_names_nor_places_of_columns_shape_the_model(fitted):
    estimator = ELMRegressor(120).fit(X[:, ::-1], T)
    named = fit(rows_of(SCHEMA, X, T), Settings(hidden=120))
    np.testing.assert_allclose(
        estimator.predict(NEW[:, ::-1]), named.model.decision_function(NEW), atol=1e-6
    )
    assert estimator.feature_importances_[-1] == pytest.approx(named.importance["a"])


@pytest.mark.parametrize("count", [150, 2600])
def test_noise_is_not_taken_for_skill(count):
    rng = np.random.default_rng(0)
    noise = rows_of(SCHEMA, rng.normal(size=(count, 5)), rng.normal(size=(count, 1)))
    (trials,) = fit(noise, Settings(hidden=200)).trials
    assert min(trial.squared_error for trial in trials) > 0.9


def test_rows_in_order_are_scored_later_than_they_are_fitted(monkeypatch):
    made, Suiting = [], suited.Suiting
    monkeypatch.setattr(
        suited, "Suiting", lambda *a, **k: made.append(Suiting(*a, **k)) or made[-1]
    )
    order = np.random.default_rng(0).permutation(len(X))
    fit(replace(rows_of(SCHEMA, X, T), order=order), Settings(hidden=20))
    (scored,) = (split for split in made[0].splits if len(split.held))
    assert order[scored.fitted].max() < order[scored.held].min()


def test_a_gap_can_be_the_answer():
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=200)
    rows = np.c_[np.where(y, np.nan, rng.integers(3, size=200)), rng.normal(size=200)]
    model = ELMClassifier(30).fit(rows[:150], y[:150]).model_
    stored = replace(model, members=(load_member(model.members[0].arrays()),))
    assert (stored.predict(rows[150:]) == y[150:]).all()


@pytest.mark.parametrize("hidden", [1, 2, 5])
@pytest.mark.parametrize(
    "rows", [X[:2], X[:12] * 0, X[:12, :1] * 1e150], ids=["two", "flat", "big"]
)
def test_hardly_any_rows_or_nodes(rows, hidden):
    estimator = ELMRegressor(hidden).fit(rows, T[: len(rows)])
    assert estimator.model_.members[0].layer.width == hidden
    assert np.isfinite(estimator.predict(rows)).all()


@pytest.mark.parametrize(
    "keys",
    [{"method": "ielm-projected"}, {"method": "pruned"}, {"C": "inf"}, {"draw": "anchored"}],
    ids=str,
)
def test_where_it_cannot_apply_it_is_the_textbook_layer(keys):
    rows = rows_of(Schema("table", Classes((0,), ("a",))), X, np.zeros(300, int))
    for activation in None, "auto":
        assert plan_fit(rows, Settings(activation=activation, **keys)).settings.layer == "sigmoid"


def test_train_and_the_estimator_give_one_model():
    files = {"dataset": write_table("a.csv", X, T[:, 0]), "task": "regression"}
    files["test_dataset"] = write_table("b.csv", NEW, TRUTH[:, 0])
    model = elmsign.load(elmsign.train(hidden=40, seed=3, **files))
    expected = ELMRegressor(40, random_state=3).fit(X, T[:, 0]).predict(NEW)
    np.testing.assert_allclose(model.predict(NEW), expected, atol=1e-6)


def test_a_users_draw_gets_rows_with_their_targets(monkeypatch):
    def towards_the_target(d):
        slope = np.linalg.lstsq(d.sample(100), d.targets(100))[0]
        return np.tile(slope, d.width), np.linspace(-1, 1, d.width)

    monkeypatch.setitem(hidden.DRAWS, "own", towards_the_target)
    layer = ELMRegressor(7, draw="own", activation="tanh").fit(X, X[:, 0]).model_.members[0].layer
    assert layer.activation == "tanh"
    assert abs(layer.W[0]).min() > 10 * abs(layer.W[1:]).max()
    monkeypatch.setitem(hidden.DRAWS, "own", lambda d: (np.ones((d.width, d.inputs)), [0]))
    with pytest.raises(UsageError, match=r"shapes \(5, 7\) and \(7,\)"):
        ELMRegressor(7, draw="own").fit(X, T)


def test_anchored_steps_pass_through_rows():
    m = ELMRegressor(30, draw="anchored").fit(X, T).model_.members[0]
    Z = m.encoder(X) @ m.layer.W + m.layer.b
    assert abs(Z).min(axis=0).max() < 1e-4
    assert 0.4 < Z.std(axis=0).min() < 1.5 < 10 < Z.std(axis=0).max() < 45
