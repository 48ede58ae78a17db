"""Seeded checks of one integer path against plain int64.

They are a script as well, to run on a build of the kernel with sanitizers.
"""

import ctypes
import sys
from unittest.mock import patch

import numpy as np
from numpy.testing import assert_allclose, assert_array_equal

from elmsign.elm.hidden import no_layer, random_layer
from elmsign.engines import cholesky, integer, native
from elmsign.engines.integer_products import BlasProducts, KernelProducts, packed
from elmsign.engines.rough import RoughCholesky
from elmsign.machine import using_threads

SIZES = [1, 2, 3, 5, 6, 7, 15, 16, 17, 31, 33, 63, 64, 65, 97, 191, 192, 193, 401]


def every_set_of_tiles():
    """Both of VNNI's, whichever this CPU prefers."""
    names = native.available()[1:] + ["winograd"] * ("vnni" in native.available())
    return [KernelProducts("vnni" if name == "winograd" else name, name) for name in names]


def sums_on(products, layer, classes=3, round_inputs=False):
    with patch.object(integer, "chosen", lambda: products):
        return integer.IntegerSums(layer, classes, round_inputs=round_inputs)


def level_layer(width):
    """A layer whose levels are its inputs."""
    return no_layer(width, (0, 63))


def draw_levels(rng, shape):
    choices = [np.arange(64), [0, 63], [63], [0]][rng.integers(4)]
    return rng.choice(choices, shape).astype(np.uint8)


def add_in_pieces(sums, X, labels, rng):
    """In any order, in any chunks, on any number of threads."""
    cuts = np.sort(rng.integers(0, len(X) + 1, rng.integers(4)))
    for piece in np.split(rng.permutation(len(X)), cuts):
        with using_threads(int(rng.integers(1, 5))):
            sums.add(X[piece].astype(np.float32), labels[piece])


def assert_sums_equal(sums, levels, labels):
    U, state = levels.astype(np.int64), sums.state()
    members = (labels == np.arange(len(sums.counts))[:, None]).astype(np.int64)
    assert_array_equal(state["gram"], (U.T @ (U - 32))[np.tril_indices(U.shape[1])])
    assert_array_equal(state["level_sums"], members @ U)
    assert_array_equal(state["counts"], members.sum(axis=1))
    centred = U - U.mean(axis=0)
    scatter = centred.T @ centred
    assert_allclose(np.tril(sums.scatter()), np.tril(scatter), rtol=1e-6, atol=1e-4)
    assert_allclose(sums.mean_diagonal(), scatter.diagonal().mean(), rtol=1e-6, atol=1e-4)


def products_of_odd_shapes(products):
    rng = np.random.default_rng(0)
    for _ in range(40):
        depth, rows, columns = rng.choice(SIZES, 3)
        left, right = draw_levels(rng, (depth, rows)), draw_levels(rng, (depth, columns))
        operands = packed(products, left, right=False), packed(products, right, right=True)
        expected = left.T.astype(np.int64) @ (right.astype(np.int64) - 32)
        for lower in (False, True):
            before = rng.integers(-99, 99, (rows, columns), np.int32)
            out = before.copy()
            products.multiply(*operands, out, lower=lower)
            assert_array_equal(out - before, np.tril(expected) if lower else expected)


def products_past_what_float32_holds(products):
    left = np.full((20_001, 2), 63, np.uint8)
    right = np.tile(np.array([0, 1, 63], np.uint8), (len(left), 1))
    out = np.zeros((2, 3), np.int32)
    operands = packed(products, left, right=False), packed(products, right, right=True)
    products.multiply(*operands, out)
    assert out.tolist() == [[20_001 * 63 * s for s in (-32, -31, 31)]] * 2


def sums_in_any_chunks(products):
    rng = np.random.default_rng(1)
    for rows, width in [(1, 1), (1, 401), (4500, 7), *rng.choice(SIZES, (12, 2))]:
        levels, labels = draw_levels(rng, (rows, width)), rng.integers(0, 7, rows)
        sums = sums_on(products, level_layer(width), 8)
        add_in_pieces(sums, levels, labels, rng)
        assert_sums_equal(sums, levels, labels)


def sums_past_what_int32_holds(products):
    rng = np.random.default_rng(2)
    levels = np.tile(np.array([0, 63, 0], np.uint8), (1_200_000, 1))
    levels[:, 2] = rng.integers(0, 64, len(levels))
    labels = rng.integers(0, 3, len(levels))
    sums = sums_on(products, level_layer(3))
    with using_threads(1):
        sums.add(levels.astype(np.float32), labels)
    assert sums.state()["gram"].min() < -(2**31)
    assert_sums_equal(sums, levels, labels)


def integer_layers_agree_with_blas(products):
    rng = np.random.default_rng(3)
    for activation in ["sigmoid", "tanh", "sine", "hardlim"] * 3:
        rows, inputs, width = rng.choice(SIZES, 3)
        layer = random_layer(inputs, width, activation, 10.0 ** rng.integers(-1, 2), seed=0)
        X = rng.normal(size=(rows, inputs)).astype(np.float32)
        X[::5] *= 1e12
        X[1::5] = 0.25
        labels = rng.integers(0, 3, rows)
        sums = sums_on(products, layer, round_inputs=True)
        reference = sums_on(BlasProducts(), layer, round_inputs=True)
        add_in_pieces(sums, X, labels, rng)
        reference.add(X, labels)
        assert_array_equal(sums.hidden(X), reference.hidden(X))
        for key, expected in reference.state().items():
            assert_array_equal(sums.state()[key], expected)


def rough_steps_of_odd_shapes(products):
    if products.name in ("blas", "neon"):
        return
    rng, rough = np.random.default_rng(4), RoughCholesky(products)
    for n, depth, columns in rng.choice(SIZES, (16, 3)):
        # Rows of any scale: zeros, one spike, and equal entries, whose products are the largest.
        P = np.asfortranarray(
            rng.normal(size=(n, depth)) * 10.0 ** rng.integers(-3, 4, (n, 1)), "f"
        )
        P[1::7], P[2::7], P[3::7, 1:], P[4::7] = 0, 5, 0, -5
        A, exact = np.zeros((n, n), "f", order="F"), P.astype(float) @ P.T.astype(float)
        with patch("elmsign.engines.rough.UNROUNDED", 0):
            rough.subtract_square(A, P)
        lengths = np.sqrt(exact.diagonal())
        assert np.all(abs(A + np.tril(exact)) <= np.tril(5e-4 * np.outer(lengths, lengths)))

        L = np.asfortranarray(np.eye(n) + np.tril(rng.normal(size=(n, n))) / (4 * n), "f")
        B = rng.normal(size=(n, columns))
        with patch.object(cholesky, "PANEL", int(max(depth, n // 4))):
            assert_allclose(L @ (L.T @ rough.substitute(L, B)), B, atol=1e-4)


CHECKS = [
    rough_steps_of_odd_shapes,
    products_of_odd_shapes,
    products_past_what_float32_holds,
    sums_in_any_chunks,
    integer_layers_agree_with_blas,
    sums_past_what_int32_holds,
]

if __name__ == "__main__":
    built = ctypes.CDLL(sys.argv[1])
    native.library = lambda: built
    for products in every_set_of_tiles():
        # The kernel never sees more than a chunk, so a million rows would only take time.
        for check in CHECKS[:-1]:
            check(products)
        print(products.tiles)
