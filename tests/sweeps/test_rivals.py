"""Baselines, users' estimators and cross-validation."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator
from sklearn.linear_model import LinearRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier, ExtraTreeClassifier

import elmsign

pytestmark = pytest.mark.usefixtures("no_plots")
SMALL = {"hidden": 10, "activation": "sigmoid", "C": 1, "threads": 1}
SEEN = []


class Spy(BaseEstimator):
    def fit(self, X, y, sample_weight=None):
        self.fitted_ = X, y, sample_weight
        return self

    def predict(self, X):
        SEEN.append((*self.fitted_, X))
        return np.full(len(X), self.fitted_[1][0])


@pytest.fixture
def seen():
    """What each Spy got: the training inputs, answers and weights, and the test inputs."""
    SEEN.clear()
    return SEEN


def table(name="rows.csv", rows=60, seed=0, **more):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({"a": rng.normal(size=rows), "b": 500 + 90 * rng.normal(size=rows)})
    frame["label"] = np.where(frame["a"] + rng.normal(0, 0.4, rows) > 0, "up", "down")
    frame = frame.assign(**more)
    frame.to_csv(name, index=False)
    return frame


def swept(**settings):
    settings = {"dataset": "./rows.csv", "label_column": "label"} | settings
    return pd.read_csv(elmsign.sweep(SMALL, **settings) / "results.csv")


def test_a_baseline_gives_what_scikit_learn_gives():
    train, test = table(), table("test.csv", 200, seed=1)
    rows = swept(test_dataset="./test.csv", grid={"method": ["SVM", "knn"]})
    for found, estimator in zip(rows["accuracy"], [SVC(), KNeighborsClassifier()], strict=True):
        fitted = make_pipeline(StandardScaler(), estimator).fit(train[["a", "b"]], train["label"])
        assert found == pytest.approx(fitted.score(test[["a", "b"]], test["label"]))
    assert list(rows["method"]) == ["svm", "knn"] and (rows["fit_seconds"] > 0).all()


def test_each_baseline_learns_its_tasks():
    table(rows=100, cost=lambda f: 1e4 * f["a"], size=lambda f: f["a"] + f["b"] / 90)
    both = ["linear", "knn", "svm", "forest", "boosting"]
    inputs = {"input_columns": ["a", "b"]}
    assert swept(grid={"method": [*both, "lda"]}, **inputs)["accuracy"].min() >= 0.7
    numbers = inputs | {"task": "regression", "label_column": ["cost", "size"]}
    assert swept(grid={"method": ["linear", "svm"]}, **numbers)["r2"].min() > 0.8
    with pytest.raises(elmsign.UsageError, match="lda` cannot learn a regression"):
        swept(grid={"method": [*both, "lda"]}, **numbers)


def test_gaps_and_scales_come_from_the_training_rows_alone(seen):
    gaps = {"b": lambda f: f["b"].mask(f.index % 7 == 0)}
    table(w=np.tile([1.0, 3.0], 30), **gaps)
    for shift in (0, 50):
        table("test.csv", seed=1, a=lambda f, shift=shift: f["a"] + shift, **gaps)
        swept(test_dataset="./test.csv", weight_column="w", method=Spy(), repeats=1)
    (X, _, weights, near), (again, _, _, far) = seen
    assert np.array_equal(X, again) and np.isfinite([X, near, far]).all()
    assert np.average(X, 0, weights) == pytest.approx([0, 0], abs=1e-9)
    assert np.average(X**2, 0, weights) == pytest.approx([1, 1])
    assert far[:, 0].min() > 30 and weights[1] == 3 * weights[0]


def test_a_rival_gets_the_elms_features_and_ignores_its_keys(seen, tiny_data):
    grid = {"method": ["elm", Spy()], "hidden": [5, 9]}
    folder = elmsign.sweep(SMALL, dataset="gtsrb-images", features="hog1", grid=grid)
    rows, ((X, _, _, tested),) = pd.read_csv(folder / "results.csv"), seen
    assert list(rows["method"]) == ["elm", "elm", "Spy", "Spy"]
    assert {(len(X), len(tested))} == set(zip(rows["train_rows"], rows["test_rows"], strict=True))
    assert X.shape[1] == 1568 and 0 <= X.min() < X.max() <= 1


def test_an_estimator_is_copied_seeded_and_told_by_its_parameters():
    table()
    tree = ExtraTreeClassifier(max_depth=2)
    first, again = (swept(method=tree, repeats=3, out=out) for out in "ab")
    assert list(first["accuracy"]) == list(again["accuracy"]) and not hasattr(tree, "tree_")
    swept(method=("tree", tree), repeats=1, out="c")
    with pytest.raises(elmsign.UsageError, match="the code of method tree has changed"):
        swept(method=("tree", ExtraTreeClassifier(max_depth=3)), repeats=1, out="c")


def test_a_users_method_keeps_a_baselines_name(monkeypatch):
    table()
    monkeypatch.setitem(elmsign.METHODS, "linear", elmsign.METHODS["gelm"])
    assert list(swept(grid={"method": ["linear"]})["C"]) == [1]


@pytest.mark.parametrize(
    ("method", "cause"),
    [
        ([SVC], "object with fit and predict"),
        ([StandardScaler()], "object with fit and predict"),
        ([("tree", SVC()), ("tree", DecisionTreeClassifier())], "two methods are called tree"),
        (["xgboost"], "A sweep also takes linear, lda"),
        (["elm", LinearRegression()], "1 of 2 cells failed.*do not suit a classification"),
    ],
)
def test_a_method_that_cannot_work_is_named(method, cause):
    table()
    with pytest.raises(elmsign.ElmsignError, match=cause):
        swept(grid={"method": method})


def folds_of(seen, **settings):
    """Each fold's training and test rows, which the input `a` tells."""
    swept(method=Spy(), scale="none", input_columns=["a"], **settings)
    return [(set(X[:, 0]), set(tested[:, 0])) for X, _, _, tested in seen]


def test_cross_validation_tests_each_row_once_a_repeat_and_keeps_groups(seen):
    frame = table(who=np.arange(60) // 3, a=lambda f: f["a"].round(6))
    group_of = dict(zip(frame["a"], np.arange(60) // 3, strict=True))
    folds = folds_of(seen, cross_validation=4, repeats=2, group_column="who")
    assert len(folds) == 8 and folds[:4] != folds[4:]
    for repeat in (folds[:4], folds[4:]):
        assert sorted(a for _, tested in repeat for a in tested) == sorted(group_of)
    for trained, tested in folds:
        assert trained | tested == set(group_of)
        assert not {*map(group_of.get, trained)} & {*map(group_of.get, tested)}


def test_cross_validation_is_summed_up_over_its_folds():
    table()
    rows = swept(grid={"method": ["elm", "knn"]}, cross_validation=3, repeats=2, out="out")
    assert list(rows.columns[-3:]) == ["seen_rows", "fold", "macro_f1"] and len(rows) == 12
    ours, theirs = rows["accuracy"].to_numpy().reshape(2, 6)
    (difference,) = pd.read_csv("out/differences.csv").itertuples()
    half = 2.570582 * (theirs - ours).std(ddof=1) * np.sqrt(1 / 6 + 1 / 2)
    assert difference.accuracy_high == pytest.approx((theirs - ours).mean() + half, rel=1e-2)
    assert difference.corrected_high == difference.accuracy_high
    assert pd.read_csv("out/summary.csv")["accuracy_sd"][0] == pytest.approx(ours.std(ddof=1))
    assert "2 repeats of 3 folds" in Path("out/summary.md").read_text(encoding="utf-8")


def test_ordered_folds_roll_forward(seen):
    frame = table(a=np.random.default_rng(1).permutation(60) / 7, day=lambda f: 7 * f["a"])
    folds = folds_of(seen, cross_validation=3, order_column="day")
    assert all(max(trained) < min(tested) for trained, tested in folds) and len(folds) == 3
    assert max(folds[-1][1]) == pytest.approx(frame["a"].max())
