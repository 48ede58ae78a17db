"""Online learning: go on from the statistics that an earlier run kept."""

from dataclasses import replace

from elmsign.arrays import Arrays
from elmsign.errors import UsageError
from elmsign.files import read_arrays
from elmsign.fit import Earlier
from elmsign.model import Model
from elmsign.runs import folder as runs
from elmsign.runs.data import Data, check_inputs, relabelled

STATISTICS_VERSION = 1
_SHAPING_KEYS = ("features", "banks", "scale", "hidden", "activation", "weight_scale")
"""The keys that decide H, which must mean the same for the old and the new rows."""


def kept_state(run: runs.Run) -> Arrays:
    if not run.config.keep_statistics:
        raise UsageError(
            f"{run.folder} kept no statistics. Train it with `keep_statistics: true` first."
        )
    path = run.folder / runs.STATISTICS
    return read_arrays(path, STATISTICS_VERSION, "Train the run again.")


def continuing(data: Data, run: runs.Run, model: Model) -> tuple[Data, Earlier]:
    """The data with the classes of both runs, and what the new fit starts from."""
    config, old, name, state = data.config, run.config, data.dataset.name, kept_state(run)
    for key in _SHAPING_KEYS:
        if getattr(config, key) != getattr(old, key):
            raise UsageError(
                f"{run.folder} has `{key}: {getattr(old, key)}`, and this config has "
                f"{getattr(config, key)}. Rows can only be added with the same features and layer."
            )
    if config.layer != old.layer or (config.formula.needs_inputs and not old.formula.needs_inputs):
        raise UsageError(
            f"The statistics of {run.folder} are for `method: {old.method}`, and do not serve "
            f"{config.method}. Keep the method."
        )
    check_inputs(name, data.train, model.inputs)
    train = relabelled(data.train, name, model.classes.joined(data.train.schema.classes))
    return replace(data, train=train), Earlier(model, state)
