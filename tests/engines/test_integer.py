import tracemalloc

import numpy as np
import pytest
from integer_checks import CHECKS, assert_sums_equal, every_set_of_tiles, level_layer, sums_on
from numpy.testing import assert_allclose, assert_array_equal

from elmsign.elm.hidden import named_layer, no_layer, random_layer
from elmsign.engines import integer
from elmsign.engines.integer import IntegerSums, bytes_needed
from elmsign.engines.integer_products import BlasProducts
from elmsign.errors import UsageError

FORMULAS = {
    "sigmoid": lambda z: 1 / (1 + np.exp(-z)),
    "tanh": np.tanh,
    "sine": np.sin,
    "hardlim": lambda z: 1.0 * (z >= 0),
}


@pytest.fixture(
    params=[BlasProducts(), *every_set_of_tiles()], ids=lambda p: getattr(p, "tiles", p.name)
)
def products(request):
    return request.param


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize("check", CHECKS)
def test_each_path_equals_int64(products, check):
    check(products)


@pytest.mark.parametrize("activation", [*FORMULAS, "raf"])
def test_outputs_are_rounded_to_the_nearest_level(activation, rng):
    layer = random_layer(20, 201, activation, 1, seed=0)
    X, labels = rng.normal(size=(300, 20)).astype(np.float32), rng.integers(0, 3, 300)
    sums = IntegerSums(layer, 3, round_inputs=False)
    sums.add(X, labels)
    H = sums.hidden(X).astype(np.float64)
    assert abs(H - layer(X)).max() <= 0.501 * np.ptp(layer.bounds) / 63
    assert_allclose(sums.class_sums, np.eye(3)[labels].T @ H, atol=1e-4)
    assert_allclose(np.tril(sums.scatter()), np.tril(300 * np.cov(H.T, bias=True)), atol=1e-4)


@pytest.mark.parametrize("activation", FORMULAS)
def test_the_integer_layer_follows_its_formula(products, activation, rng):
    """With X and W on their grids, only the table and the rounding of H are left."""
    W = rng.integers(-31, 32, (50, 201)).astype(np.float32) / 25
    layer = named_layer(W, rng.random(201, np.float32), activation)
    steps = rng.integers(0, 64, (300, 50))
    steps[:, :2] = 0, 63
    X = rng.normal(size=(300, 1)) + rng.uniform(0.001, 0.1, (300, 1)) * steps
    z = X @ layer.W + layer.b
    H = sums_on(products, layer, round_inputs=True).hidden(X.astype(np.float32))
    error = abs(H - FORMULAS[activation](z))[abs(z) > 1e-4]
    assert error.max() <= 0.54 * np.ptp(layer.bounds) / 63


def test_values_beyond_the_bounds_are_held_at_them():
    sums = IntegerSums(no_layer(2, (-1, 1)), 1, round_inputs=True)
    assert_allclose(sums.hidden(np.array([[-7, 7]], np.float32)), [[-1, 1]], atol=1e-6)


def test_solving_leaves_the_sums_alone(products, rng):
    levels, labels = rng.integers(0, 64, (500, 201)), rng.integers(0, 3, 500)
    sums, B = sums_on(products, level_layer(201)), rng.normal(size=(201, 2))
    for end in (250, 500):
        sums.add(levels[end - 250 : end].astype(np.float32), labels[end - 250 : end])
        for ridge in (1e4, 1e5):
            A = end * np.cov(levels[:end].T, bias=True) + ridge * np.eye(201)
            assert_allclose(A @ sums.solve(ridge, B), B, atol=1e-4)
    assert_sums_equal(sums, levels, labels)


@pytest.mark.parametrize("limit", [50, 150, 250, 10**6])
def test_merged_states_equal_one_pass(limit, rng, monkeypatch):
    """The limits put the change to int64 within a part, within the merge, or nowhere."""
    monkeypatch.setattr(integer, "MOST_TERMS", limit)
    levels, labels = rng.integers(0, 64, (300, 201)), rng.integers(0, 3, 300)
    merged = IntegerSums(level_layer(201), 3, round_inputs=False)
    for third in np.split(np.arange(300), 3):
        part = IntegerSums(level_layer(201), 3, round_inputs=False)
        for rows in np.split(third, 4):
            part.add(levels[rows].astype(np.float32), labels[rows])
        merged.merge(part.state())
    assert_sums_equal(merged, levels, labels)
    assert_array_equal(merged.class_sums, np.eye(3)[labels].T @ levels)
    assert merged.state()["gram"].dtype == (np.int32 if limit >= 300 else np.int64)


def test_row_weights_are_refused():
    sums = IntegerSums(level_layer(2), 1, round_inputs=False)
    with pytest.raises(ValueError, match="equal row weights"):
        sums.add(np.ones((1, 2), np.float32), np.zeros(1, int), np.ones(1))


@pytest.mark.parametrize("round_inputs", [False, True])
def test_the_memory_estimate_covers_a_fit(products, round_inputs, rng, monkeypatch):
    monkeypatch.setenv("ELMSIGN_KERNEL", products.name)
    layer = random_layer(100, 2000, "sigmoid", 1, seed=0)
    X, labels = rng.random((2048, 100), np.float32), rng.integers(0, 3, 2048)
    tracemalloc.start()
    try:
        sums = IntegerSums(layer, 3, round_inputs=round_inputs)
        sums.add(X, labels)
        sums.solve(1.0, np.ones((2000, 3)))
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert 4 * 2000**2 < peak <= bytes_needed(2000, 100, 2048)


def test_the_environment_chooses_the_path(products, monkeypatch):
    monkeypatch.setenv("ELMSIGN_KERNEL", products.name.upper())
    assert IntegerSums(level_layer(2), 1, round_inputs=False).name == f"int8-{products.name}"


def test_a_path_that_cannot_run_is_a_usage_error(monkeypatch):
    monkeypatch.setenv("ELMSIGN_KERNEL", "mmx")
    with pytest.raises(UsageError, match="ELMSIGN_KERNEL is 'mmx', but only blas"):
        IntegerSums(level_layer(2), 1, round_inputs=False)
