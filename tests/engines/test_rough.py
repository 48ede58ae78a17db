import numpy as np
import pytest
from integer_checks import every_set_of_tiles, level_layer, sums_on
from numpy.testing import assert_array_equal

from elmsign.elm.hidden import random_layer
from elmsign.engines import cholesky, integer, rough
from elmsign.engines.integer_products import BlasProducts, chosen
from elmsign.machine import using_threads

WIDTH = 431
TILES = [products for products in every_set_of_tiles() if products.name != "neon"]


@pytest.fixture(autouse=True)
def _small(monkeypatch):
    monkeypatch.setattr(cholesky, "PANEL", 64)
    monkeypatch.setattr(rough, "UNROUNDED", 2)
    for module in rough, integer:
        monkeypatch.setattr(module, "WIDE", 1)


def problem(products, rows=900):
    """Sums of correlated levels, their float64 scatter, and a B with a column of zeros."""
    rng = np.random.default_rng(0)
    Z = rng.normal(size=(rows, 60)) @ rng.normal(size=(60, WIDTH)) / 4
    levels = np.rint(63 / (1 + np.exp(-Z)))
    sums = sums_on(products, level_layer(WIDTH))
    sums.add(levels.astype(np.float32), np.zeros(rows, int))
    centred = levels - levels.mean(axis=0)
    return sums, centred.T @ centred, centred.T @ rng.normal(size=(rows, 3)) * [1, 1e-6, 0]


def error(X, A, ridge, B):
    assert not X[:, 2].any()
    exact = np.linalg.solve(A + ridge * np.eye(WIDTH), B)[:, :2]
    return max(np.linalg.norm(X[:, :2] - exact, axis=0) / np.linalg.norm(exact, axis=0))


@pytest.mark.parametrize("products", TILES, ids=lambda products: products.tiles)
def test_refinement_mends_a_rough_factor(products):
    sums, A, B = problem(products)
    unrefined = rough.factored(sums.scatter, 3e4, B, products)
    assert 1e-4 < error(unrefined.solution, A, 3e4, B) < 3 * unrefined.error < 0.03
    assert error(sums.solve(3e4, B), A, 3e4, B) < 3e-5


@pytest.mark.skipif(not TILES, reason="needs a kernel for x86")
@pytest.mark.parametrize("ridge", [3.0, 10.0])
def test_a_factor_that_is_too_rough_gives_way_to_float32(ridge):
    """With few rows and a small ridge, the rough one breaks down or misses the probe."""
    solutions = [
        sums.solve(ridge, B) for sums, _, B in (problem(p, 200) for p in (TILES[0], BlasProducts()))
    ]
    assert_array_equal(*solutions)


def test_a_rougher_factor_takes_more_steps():
    A, B = np.diag([1.0, 5.0]), np.ones((2, 1))
    M = 1.09 * np.linalg.inv(A + np.eye(2))
    refined = rough.Factored(M.__matmul__, 1.0, B, M @ B, error=0.09).refined(A.__matmul__)
    np.testing.assert_allclose(refined, [[1 / 2], [1 / 6]], rtol=rough.REFINED)


def test_a_solution_depends_on_neither_threads_nor_earlier_trials():
    sums, _, B = problem(chosen())
    with using_threads(1):
        first = sums.solve(3e4, B)
    with using_threads(3):
        sums.estimate(3e5, B)
        assert_array_equal(sums.solve(3e4, B), first)


@pytest.mark.parametrize("products", [BlasProducts(), *TILES[-1:]], ids=lambda p: p.name)
def test_one_factor_serves_a_decade_either_way(products, monkeypatch):
    (sums, A, B), factored = problem(products), []
    monkeypatch.setattr(integer, "factored", lambda *a: factored.append(a[1]) or rough.factored(*a))
    for ridge in 3e4, 3e3, 3e5, 3e4, 3e6, 3e7:
        assert error(sums.estimate(ridge, B), A, ridge, B) < 0.05
    assert factored == [3e4, 3e6]


@pytest.mark.parametrize("change", ["add", "merge", "scatter", "B"])
def test_a_stale_factor_is_not_used(change):
    (sums, _, B), (fresh, *_) = problem(chosen()), problem(chosen())
    sums.estimate(3e4, B)
    for each in sums, fresh:
        if change == "add":
            each.add(np.zeros((5, WIDTH), np.float32), np.zeros(5, int))
        elif change == "merge":
            each.merge(each.state())
        elif change == "scatter":
            each.scatter()
    B = B[::-1] if change == "B" else B
    assert_array_equal(sums.estimate(3e5, B), fresh.estimate(3e5, B))


def test_kept_rows_give_the_outputs_of_the_hidden_layer():
    rng = np.random.default_rng(0)
    sums = sums_on(chosen(), random_layer(5, 70, "tanh", 1, seed=0))
    X, beta = rng.normal(size=(200, 5)).astype(np.float32), rng.normal(size=(70, 3))
    np.testing.assert_allclose(sums.times(sums.kept(X), beta), sums.hidden(X) @ beta, atol=1e-4)
