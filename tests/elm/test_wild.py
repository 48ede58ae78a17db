import numpy as np

from elmsign.elm.wild import MARGINS, tame_limits


def test_many_far_cells_stay_apart_from_the_tame_ones_and_three_do_not():
    X = np.tile(np.linspace(0, 10, 400)[:, None], 2)
    X[100:112, 0], X[100:103, 1] = 1000, -9e7
    assert tame_limits([X], 400, MARGINS["tame"]).tolist() == [[-np.inf, 0], [20, np.inf]]
    assert tame_limits([X], 400, MARGINS["clip"]).tolist() == [[-np.inf, 0], [10, np.inf]]
