"""What a fit returns."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from elmsign.arrays import Arrays
from elmsign.datasets.rows import Schema
from elmsign.elm import search
from elmsign.errors import SingularError
from elmsign.features import view_warps
from elmsign.fit.earlier import Earlier
from elmsign.fit.sharing import Solving
from elmsign.model import Model
from elmsign.model.looking import Bars


@dataclass(frozen=True)
class Fit:
    model: Model
    parameters: list[dict[str, float]]
    """For each ELM, the penalty's parameters by name."""
    engine: str
    state: Arrays | None
    """The statistics, if they are to be kept."""
    trials: list[list[search.Trial]]
    """For each ELM, the values that `auto` tried."""
    importance: dict[str, float] | None = None
    """With `activation: auto`, how much each of a table's columns mattered. The shares sum to 1."""

    @property
    def validation(self) -> list[list[dict[str, float | None]]]:
        """`trials`, flat as in train.json."""
        return [[trial.flat() for trial in trials] for trials in self.trials]


def result_of(
    solvings: Sequence[Solving], schema: Schema, earlier: Earlier | None
) -> Fit | SingularError:
    """One plan's ELMs as a model, calibrated on the mean of their held-out outputs."""
    if errors := [s.error for s in solvings if s.error]:
        return errors[0]
    first = solvings[0]
    temperature, bars = (earlier.model.temperature, earlier.model.bars) if earlier else (None, None)
    if first.plan.calibrates and all(s.held_labels is not None for s in solvings):
        outputs = np.mean([np.asarray(s.held_outputs) for s in solvings], axis=0)
        temperature = search.temperature(outputs, labels := np.asarray(first.held_labels))
        bars = Bars.from_held_out(outputs, labels) if schema.kind == "images" else None
    members = tuple(s.member for s in solvings if s.member)
    model = Model.of(members, schema, view_warps(first.plan.settings.views), temperature)
    return Fit(
        replace(model, bars=bars),
        [{k: float(v or 0) for k, v in s.request.values.items()} for s in solvings],
        first.engine,
        {name: array for s in solvings for name, array in s.state.items()} or None,
        [s.trials for s in solvings],
        first.importance,
    )
