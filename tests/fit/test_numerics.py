import logging

import numpy as np
import pytest
from sklearn import datasets
from sklearn.model_selection import train_test_split
from tables import blobs, read_csv, sets, write_table

from elmsign import ELMClassifier, SingularError
from elmsign.datasets.classes import Classes
from elmsign.datasets.rows import Schema, rows_of
from elmsign.elm.wild import tame_limits
from elmsign.fit import Settings, fit, plan, problems

TOYS = {
    "circles": lambda: datasets.make_circles(3000, noise=0.05, random_state=0),
    "moons": lambda: datasets.make_moons(3000, noise=0.2, random_state=0),
    "quantiles": lambda: datasets.make_gaussian_quantiles(n_samples=3000, random_state=0),
    "hastie": lambda: datasets.make_hastie_10_2(n_samples=3000, random_state=0),
    "iris": lambda: datasets.load_iris(return_X_y=True),
}


def score(name, precision):
    X, new, y, truth = train_test_split(*TOYS[name](), random_state=0)
    return ELMClassifier(500, activation="sigmoid", precision=precision).fit(X, y).score(new, truth)


@pytest.mark.parametrize("name", TOYS)
def test_auto_stays_with_float64_also_where_integers_would_save_time(name, monkeypatch):
    monkeypatch.setattr(plan, "SMALL_WORK", 0)
    assert score(name, "auto") == pytest.approx(score(name, "float64"), abs=0.005)


@pytest.mark.parametrize(("columns", "expected"), [(60, "float64"), (400, "int8")])
def test_auto_takes_integers_for_wide_tables_only(columns, expected):
    X, y = datasets.make_classification(16000, columns, random_state=0)
    rows = rows_of(Schema("table", Classes((0, 1), ("a", "b"))), X, y)
    assert (
        plan.plan_fit(rows, Settings(precision="auto", activation="sigmoid")).engine.precision
        == expected
    )


def test_a_forced_int8_says_when_it_cannot(caplog):
    with caplog.at_level(logging.WARNING, "elmsign"):
        ELMClassifier(50, precision="int8").fit(*datasets.make_classification(n_features=400))
        assert not caplog.text
        assert score("circles", "int8") < 0.9
    assert "precision: auto" in caplog.text


@pytest.mark.parametrize("wild", [999999, -999999, 1e30, 1e300])
@pytest.mark.parametrize("scale", ["range", "standard", "center"])
def test_a_wild_cell_is_named_and_costs_nothing(cli, wild, scale):
    X = np.random.default_rng(0).normal(size=(600, 2))
    y, scores = (X[:, 0] * X[:, 1] > 0).astype(int), []
    test = write_table("test.csv", X[400:], y[400:])
    for value in X[17, 1], wild:
        X[17, 1] = value
        files = sets(dataset=write_table("a.csv", X[:400], y[:400]), test_dataset=test)
        said = cli(
            "train",
            *files,
            *sets(hidden=60, activation="sigmoid", C=1e4, scale=scale, precision="float64"),
        ).err
        assert ("data row 18, column 'x1'" in said) == (value == wild)
        scores.append(cli("eval", "--json").json["accuracy"])
    assert scores[1] >= scores[0] - 0.02 > 0.8


@pytest.mark.parametrize("seed", range(10))
def test_only_values_past_a_wide_gap_are_wild(seed):
    rng = np.random.default_rng(seed)
    rows = int(rng.integers(100, 5000))
    X = np.c_[
        rng.lognormal(size=rows), rng.random(rows) < 0.01, np.ones(rows), rng.normal(size=rows)
    ]
    X[rng.random(X.shape) < 0.05] = np.nan
    assert tame_limits(np.array_split(X, 7), rows) is None
    X[:3, 0], X[5, 3] = [1e6, 1e6, 1e9], -1e4
    expected = np.array([[-np.inf] * 4, [np.inf] * 4])
    expected[1, 0], expected[0, 3] = np.nanmax(X[3:, 0]), np.nanmin(np.delete(X[:, 3], 5))
    np.testing.assert_array_equal(tame_limits(np.array_split(X, 7), rows), expected)


def test_a_table_gets_probabilities_with_a_fixed_C(cli):
    run = cli("train", *sets(dataset=write_table("a.csv", *blobs(900)), hidden=30, C=1)).path
    assert cli("eval", "--json").json["calibration_error"] < 0.08
    assert all(1 / 3 <= float(row["probability"]) <= 1 for row in read_csv(run / "predictions.csv"))


def test_border_pixels_are_not_wild():
    X = np.zeros((500, 2))
    X[:3] = [[1, 1], [2, 1], [255, 999999]]
    np.testing.assert_array_equal(tame_limits([X], 500), [[-np.inf] * 2, [np.inf, 1]])


@pytest.mark.parametrize(("wild", "code"), [(1e9, 0), (1e200, 3)])
def test_a_wild_target_is_named(cli, wild, code):
    X, y = blobs(100)[0], np.random.default_rng(0).normal(size=100)
    y[4] = wild
    table = write_table("a.csv", X, y)
    keys = sets(dataset=table, test_dataset=table, task="regression", hidden=9)
    assert "data row 5, column 'label'" in cli("train", *keys, code=code).err


def load_curve(count):
    """Half-hours and weekdays, whose few distinct rows soon make float32's sums singular."""
    rng = np.random.default_rng(0)
    X = np.c_[rng.integers(48, size=count), rng.integers(7, size=count)] * 1.0
    T = np.sin(X[:, :1] * np.pi / 12) + (X[:, 1:] > 4) + rng.normal(0, 0.1, (count, 1))
    return rows_of(Schema("table", targets=("load",)), X, T)


def test_auto_goes_on_in_float64_at_the_limit_of_float32():
    rows, keys = load_curve(3000), {"hidden": 100, "activation": "sigmoid"}
    moved, exact = (fit(rows, Settings(precision=p, **keys)) for p in ("float32", "float64"))
    assert (moved.engine, moved.parameters) == ("blas-float64", exact.parameters)
    np.testing.assert_array_equal(*(f.model.predict(rows.read()) for f in (moved, exact)))


def test_auto_says_why_it_cannot_take_float64(caplog, monkeypatch):
    monkeypatch.setattr(plan.Plan, "memory", lambda p: p.item_bytes * 2**27)
    fitted = fit(load_curve(3000), Settings(hidden=100, activation="sigmoid", memory="600MiB"))
    assert fitted.engine == "blas-float32"
    assert "limit of float32" in caplog.text and "`memory` is 600 MiB" in caplog.text


def test_auto_steps_back_where_all_rows_are_singular(monkeypatch):
    rows, c = load_curve(3000), Settings(hidden=30, activation="sigmoid", precision="float64")
    best, solve = fit(rows, c).parameters[0]["C"], problems.Primal.solve

    def fragile(self, request):
        if best <= request.given().C:
            raise SingularError("singular")
        return solve(self, request)

    monkeypatch.setattr(problems.Primal, "solve", fragile)
    assert fit(rows, c).parameters[0]["C"] == pytest.approx(best / 10)
