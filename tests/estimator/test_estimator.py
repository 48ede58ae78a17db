import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_digits, load_wine
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator
from tables import blobs, write_table

import elmsign
from elmsign.estimator import ELMClassifier, ELMEmbedding, ELMRegressor, ELMTransformer


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize(
    "estimator",
    [
        ELMClassifier(60),
        ELMClassifier(method="kernel"),
        ELMClassifier(60, method="semi-supervised"),
        ELMRegressor(150, activation="sigmoid"),
        ELMRegressor(40, method="pruned", activation="mixed"),
        ELMTransformer(30, layers=(5,)),
        ELMEmbedding(30),
    ],
    ids=str,
)
def test_scikit_learn_accepts_it(estimator):
    results = check_estimator(estimator)
    assert sum(result["status"] == "passed" for result in results) > 40
    for name in estimator.get_params():
        assert f"\n{name} : " in type(estimator).__doc__


def test_in_a_pipeline_and_a_grid_search():
    X, y = blobs(200, noise=0.5)
    grid = {"elmclassifier__hidden": [1, 40], "elmclassifier__method": ["elm", "gelm"]}
    pipeline = make_pipeline(StandardScaler(), ELMClassifier(graph_weight=2))
    search = GridSearchCV(pipeline, grid, cv=3, error_score="raise")
    search.fit(X, np.array(["c", "a", "b"])[y])
    assert search.best_params_["elmclassifier__hidden"] == 40
    assert search.best_score_ > 0.9


@pytest.mark.parametrize("start", ["fit", "partial_fit"])
@pytest.mark.parametrize("hidden", [20, 200])
def test_partial_fit_equals_one_fit_and_takes_new_classes(start, hidden):
    X, y = blobs(150)
    names = np.array(["b", "c", "a"])[y]
    early = (y < 2) & (np.arange(150) < 80)
    online = getattr(ELMClassifier(hidden, C=2, activation="sigmoid", scale="none"), start)(
        X[early], names[early]
    )
    online.partial_fit(X[~early][:1], names[~early][:1])
    online.partial_fit(X[~early][1:], names[~early][1:])
    batch = ELMClassifier(hidden, C=2, activation="sigmoid", scale="none").fit(X, names)
    assert list(online.classes_) == ["a", "b", "c"]
    np.testing.assert_allclose(online.decision_function(X), batch.decision_function(X), atol=1e-8)


def test_it_equals_the_command_line_and_load():
    (X, y), (new, labels) = blobs(), blobs(30, seed=1)
    files = {
        "dataset": write_table("a.csv", X, y),
        "test_dataset": write_table("b.csv", new, labels),
    }
    model = elmsign.load(elmsign.train(hidden=50, precision="float64", seed=3, **files))
    expected = ELMClassifier(50, random_state=3).fit(X, y)
    np.testing.assert_allclose(model.decision_function(new), expected.decision_function(new))
    shuffled = pd.read_csv("b.csv").iloc[:, ::-1]
    np.testing.assert_array_equal(model.predict(shuffled), expected.predict(new))
    with pytest.raises(elmsign.UsageError, match="shape"):
        model.predict(new[:, 1:])


@pytest.mark.parametrize(("load", "least"), [(load_digits, 0.97), (load_wine, 0.93)])
def test_the_defaults_suit_small_tables(load, least):
    table = write_table("table.csv", *load(return_X_y=True))
    runs = [elmsign.train(dataset=table, seed=seed, hidden=500) for seed in range(2)]
    assert np.mean([elmsign.evaluate(run).metrics["accuracy"] for run in runs]) >= least
