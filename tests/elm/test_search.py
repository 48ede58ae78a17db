import math

import numpy as np
import pytest
from scipy.special import softmax
from tables import blobs

from elmsign import ELMClassifier, SingularError
from elmsign.elm.methods import Parameters
from elmsign.elm.search import choose, temperature

LABELS = np.zeros(100, int)


def with_errors(count, size=1.0):
    Y = np.tile([size, -size], (100, 1))
    Y[:count] *= -1
    return Y


def chosen(outputs, free=("C",)):
    return choose(Parameters(), free, outputs, LABELS, np.ones(100), 1)[0]


@pytest.mark.parametrize("best", [-4, -1, 0, 3])
def test_the_walk_finds_the_best_decade_without_repeats(best):
    tried = []

    def outputs(p):
        tried.append(p.C)
        return with_errors(abs(round(math.log10(p.C)) - best))

    assert pytest.approx(10.0**best) == chosen(outputs).C
    assert len(tried) == len(set(tried)) <= abs(best) + 3


def test_squared_error_breaks_ties():
    assert chosen(lambda p: with_errors(0, 1 + abs(math.log10(p.C) - 2))).C == 100


def test_singular_values_are_passed_over():
    def outputs(p):
        if p.C > 0.05:
            raise SingularError("singular")
        return with_errors(round(-math.log10(p.C)))

    assert chosen(outputs).C == 0.01


def test_several_parameters():
    def outputs(p):
        return with_errors(round(abs(math.log10(p.C) + 1) + 8 * abs(p.eta - 1)))

    assert chosen(outputs, ("C", "eta")) == Parameters(C=0.1, eta=1)


@pytest.mark.parametrize(("rows", "solver"), [(200, "primal"), (3000, "primal"), (200, "dual")])
def test_auto_ends_with_a_fit_on_all_rows(rows, solver):
    X, y = blobs(rows)
    auto = ELMClassifier(40, solver=solver).fit(X, y)
    fixed = ELMClassifier(40, solver=solver, C=auto.parameters_["C"]).fit(X, y)
    np.testing.assert_array_equal(auto.decision_function(X), fixed.decision_function(X))


def test_groups_keep_near_copies_from_favouring_a_large_C():
    X, y = blobs(100, noise=2)
    copies, groups = np.repeat(X, 6, axis=0), np.repeat(np.arange(100), 6)
    copies += np.random.default_rng(0).normal(0, 1e-6, copies.shape)  # exact ones are merged
    leaky = ELMClassifier(300, activation="sigmoid").fit(copies, y[groups])
    honest = ELMClassifier(300, activation="sigmoid").fit(copies, y[groups], groups)
    assert honest.parameters_["C"] * 1000 <= leaky.parameters_["C"]


def test_the_temperature_is_recovered():
    rng = np.random.default_rng(0)
    Y = rng.normal(size=(20000, 5))
    labels = rng.multinomial(1, softmax(Y / 0.4, axis=1)).argmax(axis=1)
    assert temperature(Y, labels) == pytest.approx(0.4, rel=0.04)


def test_no_errors_do_not_give_certainty():
    Y = with_errors(0)
    assert 0.98 < softmax(Y[0] / temperature(Y, LABELS))[0] < 0.999
