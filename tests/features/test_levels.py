import numpy as np
from drawn_signs import textures

from elmsign.datasets.classes import Classes
from elmsign.datasets.rows import Schema, rows_of
from elmsign.fit import Settings, fit


def test_an_integer_fit_is_the_ridge_solution_on_the_rounded_features():
    """Held-out rows are made early and kept, and must still meet their own labels."""
    pictures, labels = textures(45), np.arange(45) % 3
    rows = rows_of(Schema("images", Classes((0, 1, 2), ("a", "b", "c"))), pictures, labels)
    settings = Settings(banks=["plain"], precision="int8", C=0.1)
    model = fit(rows, settings).model
    (member,) = model.members
    H, T = np.rint(63 * member.encoder(pictures).astype(float)) / 63, 2 * np.eye(3)[labels] - 1
    centred = H - H.mean(0)
    alpha = np.linalg.solve(centred @ centred.T + np.eye(45) / 0.1, T - T.mean(0))
    assert model.temperature
    np.testing.assert_allclose(
        member.readout(H), centred @ centred.T @ alpha + T.mean(0), atol=0.01
    )
