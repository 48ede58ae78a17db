"""Every pair of values of the main keys meets in some case, which fits or is refused in words."""

from dataclasses import replace
from itertools import combinations, product

import numpy as np
import pytest
from tables import blobs

from elmsign import ACTIVATIONS, METHODS, UsageError
from elmsign.datasets.classes import Classes
from elmsign.datasets.rows import Schema, rows_of
from elmsign.fit import Settings, fit, rules
from elmsign.model.member import load_member

FACTORS = {
    "task": ["classes", "numbers"],
    "method": list(METHODS),
    "activation": [*ACTIVATIONS, "auto"],
    "layers": [(), (5,)],
    "gaps": [False, True],
    "weights": [False, True],
    "precision": ["float32", "float64", "int8", "auto"],
}
X, y = blobs(60, 4, 3)


def job(case):
    keys, rng = dict(case), np.random.default_rng(0)
    values = np.where(rng.random(X.shape) < 0.1 * keys.pop("gaps"), np.nan, X)
    if keys.pop("task") == "classes":
        rows = rows_of(Schema("table", Classes((0, 1, 2), ("a", "b", "c"))), values, y)
    else:
        rows = rows_of(Schema("table", targets=("t",)), values, X[:, :1] * X[:, 1:2])
    rows = replace(rows, weights=rng.uniform(0.5, 2, len(X)) if keys.pop("weights") else None)
    return rows, Settings(hidden="input" if keys["method"] == "ielm" else 24, **keys)


def refused(case):
    rows, settings = job(case)
    try:
        rules.for_rows(settings, rows)
    except UsageError:
        return True
    return False


def pairwise(seed):
    """A refusal hides what the case's other values would do, so only fits count as covering."""
    cases = list(product(*([(key, v) for v in values] for key, values in FACTORS.items())))
    met, tried = set(), set()
    order = np.random.default_rng(seed).permutation(len(cases))
    for wanted, number in product((4, 1), order):  # first the cases that cover the most
        pairs = set(combinations(case := cases[number], 2))
        if len(pairs - met) >= wanted and not refused(case):
            met |= pairs
            yield case
        elif wanted == 1 and pairs - tried - met:
            tried |= pairs
            yield case


def test_each_case_fits_or_is_refused():
    fitted = set()
    for case in pairwise(seed=0):
        rows, settings = job(case)
        try:
            model = fit(rows, settings).model
        except UsageError:
            continue
        Y = model.decision_function(rows.read())
        stored = replace(model, members=(load_member(model.members[0].arrays()),))
        assert np.isfinite(Y).all(), case
        np.testing.assert_array_equal(stored.decision_function(rows.read()), Y, err_msg=str(case))
        fitted |= set(case)
    assert fitted == {(key, value) for key, values in FACTORS.items() for value in values}


@pytest.mark.parametrize(
    "keys", [{"method": "kernel"}, {"activation": "gaussian"}, {"activation": "mixed"}], ids=str
)
def test_layers_take_gaps_below_nodes_that_measure_distances(keys):
    rows, settings = job(
        {"task": "classes", "gaps": True, "weights": False, "method": "elm"} | keys
    )
    model = fit(rows, settings.changed(layers=(5,))).model
    assert (model.predict(rows.read()) == y).mean() > 0.7
