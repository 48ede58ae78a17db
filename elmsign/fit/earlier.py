"""What an online fit goes on from."""

from dataclasses import dataclass

import numpy as np

from elmsign.arrays import Array, Arrays, prefixed, unprefixed
from elmsign.elm.statistics import carried_over
from elmsign.engines.choice import Engine
from elmsign.model import Model


def member_state(number: int, state: Arrays) -> dict[str, Array]:
    """One ELM's statistics, named for their place among those of a whole model."""
    return prefixed(str(number), state) if number else dict(state)


@dataclass(frozen=True)
class Earlier:
    model: Model
    state: Arrays
    """The statistics of each of its ELMs."""
    seen: Array | None = None
    """Which of the new rows it was trained on already. Those cannot serve as held-out rows."""

    @property
    def integers(self) -> bool:
        return "H.gram" in self.state

    def state_for(self, number: int, engine: Engine, outputs: int, forget: float) -> Arrays:
        """One ELM's statistics for this engine, less the forgotten share, with new classes."""
        first = {key: array for key, array in self.state.items() if not key[0].isdecimal()}
        state = unprefixed(str(number), self.state) if number else first
        if self.integers and engine.precision != "int8":
            layer, classes = self.model.members[number].layer, len(state["H.counts"])
            sums = Engine("int8").sums(layer, classes)
            sums.merge(unprefixed("H", state))
            triangle = np.concatenate([row[: i + 1] for i, row in enumerate(sums.scatter())])
            floats = {"counts": sums.counts, "class_sums": sums.class_sums, "scatter": triangle}
            state = {k: v for k, v in state.items() if k[0] != "H"} | prefixed("H", floats)
        return carried_over(state, outputs, forget)
