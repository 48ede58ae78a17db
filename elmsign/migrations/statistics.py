"""Kept statistics of version 1, for which their run holds no fingerprint."""

from collections.abc import Mapping

import numpy as np

from elmsign.arrays import Array, Arrays
from elmsign.elm import solvers
from elmsign.elm.hidden import Layer
from elmsign.elm.methods import Method, Parameters
from elmsign.elm.statistics import Statistics
from elmsign.engines.choice import Engine


def solves_to(
    state: Arrays, layer: Layer, beta: Array, method: Method, chosen: Mapping[str, float | str]
) -> bool:
    """Whether the statistics give the run's weights, and so belong to it."""
    if state["H.class_sums"].shape != beta.T.shape:
        return False
    engine = Engine(str(state["H.scatter"].dtype))
    statistics = Statistics(layer, beta.shape[1], engine, method.needs_inputs)
    statistics.merge(state)
    parameters = Parameters(**{key: float(value) for key, value in chosen.items()})
    solved = solvers.primal(statistics, method, parameters).beta
    # Compared on the class means, since rounding may move β itself where H does not look.
    means = statistics.H.offsets
    return bool(np.allclose(means @ solved, means @ beta, atol=2e-3))
