"""Online learning: go on from the statistics that an earlier run kept."""

from dataclasses import replace

import numpy as np

from elmsign.arrays import Arrays
from elmsign.config import rules
from elmsign.config.schema import Config
from elmsign.datasets.rows import Dataset
from elmsign.elm.statistics import carried_over
from elmsign.errors import UsageError
from elmsign.files import read_arrays
from elmsign.fit.fitting import Earlier
from elmsign.model import Model
from elmsign.runs import folder as runs
from elmsign.runs.data import Data, check_inputs, class_positions, origin_of, relabelled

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


def continuing(config: Config, data: Data, run: runs.Run, model: Model) -> tuple[Data, Earlier]:
    """The data with the classes of both runs, and what the new fit starts from."""
    old, dataset, state = run.config, data.dataset, kept_state(run)
    for key in _SHAPING_KEYS:
        if getattr(config, key) != getattr(old, key):
            raise UsageError(
                f"{run.folder} has `{key}: {getattr(old, key)}`, and this config has "
                f"{getattr(config, key)}. Rows can only be added with the same features and layer."
            )
    if rules.activation(config) != rules.activation(old) or (
        rules.method(config).needs_inputs and not rules.method(old).needs_inputs
    ):
        raise UsageError(
            f"The statistics of {run.folder} are for `method: {old.method}`, and do not serve "
            f"{config.method}. Keep the method."
        )
    check_inputs(dataset, data.train, model.inputs)
    ids, names = _all_classes(model, dataset)
    train = relabelled(data.train, dataset, ids, names)
    origin = origin_of(model.origin, dataset.origin)
    merged = replace(dataset, class_ids=ids, class_names=names, origin=origin)
    earlier = Earlier(model.members[0], carried_over(state, len(ids), config.forget))
    return replace(data, dataset=merged, train=train), earlier


def _all_classes(model: Model, dataset: Dataset) -> tuple[tuple[int, ...], tuple[str, ...]]:
    ids, names = list(model.class_ids), list(model.class_names)
    for new in np.flatnonzero(class_positions(dataset, ids, names) < 0):
        name = dataset.class_names[new]
        ids.append(int(name) if name.isdecimal() and int(name) not in ids else max(ids) + 1)
        names.append(name)
    return tuple(ids), tuple(names)
