import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from elmsign.engines import cholesky


@pytest.fixture(autouse=True, params=["at once", "in strips"])
def _way(request, monkeypatch):
    if request.param == "in strips":
        monkeypatch.setattr(cholesky, "PANEL", 16)
        monkeypatch.setattr(cholesky, "_strip", lambda _: 7)


@pytest.mark.parametrize("n", [1, 16, 17, 64, 75])
@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float32, 1e-5), (np.float64, 1e-13)])
def test_it_solves_in_the_lower_triangle_alone(n, dtype, tolerance):
    rng = np.random.default_rng(n)
    Z, B, ridge = rng.normal(size=(2 * n, n)), rng.normal(size=(n, 3)), rng.uniform(1, 2, n)
    full, upper = Z.T @ Z + np.diag(ridge), np.triu_indices(n, 1)
    A = np.asfortranarray(Z.T @ Z, dtype)
    # The integer engine's sums lie there, and as floats they can be any kind of NaN.
    bits = A.view(f"i{A.itemsize}")
    bits[upper] = kept = -rng.integers(1, 2**23, len(upper[0]))

    solution = cholesky.solve_in_place(A, ridge, B)

    assert solution.dtype == np.float64
    assert_allclose(solution, np.linalg.solve(full, B), atol=tolerance)
    assert_allclose(np.tril(A), np.linalg.cholesky(full), atol=10 * tolerance)
    assert_array_equal(bits[upper], kept)


@pytest.mark.parametrize("where", [0, 39])
def test_an_indefinite_matrix_is_refused(where):
    A = np.eye(40, order="F")
    A[where, where] = -1
    with pytest.raises(np.linalg.LinAlgError):
        cholesky.solve_in_place(A, 0.5, np.ones((40, 1)))


def test_squares():
    H = np.random.default_rng(0).normal(size=(9, 37))
    A, expected = np.ones((37, 37), order="F"), np.einsum("ki,kj->ij", H, H)
    cholesky.add_square(A, H.T)
    assert_allclose(A, np.triu(expected) + 1, atol=1e-13)
    assert_allclose(cholesky.square(H), expected, atol=1e-13)
