"""Online learning: go on from the statistics that an earlier run kept."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from elmsign.arrays import Arrays
from elmsign.config.loading import ConfigSource, load_config, read_settings
from elmsign.config.schema import DEFAULTS, Config
from elmsign.datasets.rows import Schema
from elmsign.errors import DataError, UsageError
from elmsign.files import fingerprint, read_arrays
from elmsign.fit import Earlier
from elmsign.migrations.statistics import solves_to
from elmsign.model import Model
from elmsign.progress import log
from elmsign.runs import folder as runs
from elmsign.runs.data import Data, Shelf, check_inputs, open_data, reading_of, relabelled, seen_by
from elmsign.runs.seen import GROUP

STATISTICS_VERSION = 2
FEW_PICTURES = 20
"""Up to this many pictures a class are examples of new classes, too few to hold any out."""
MOST_JITTERED = 600
"""Rows for each of those classes."""
_SHAPING_KEYS = (
    "features",
    "banks",
    "backbone",
    "scale",
    "layers",
    "hidden",
    "activation",
    "weight_scale",
)
"""The keys that decide H, which must mean the same for the old and the new rows."""
_OF_SPLITS = ("group_column", "group_pattern", "order_column", "order_gap")
_OF_ITS_DATA = ("subset", "frames", "label_file")
"""Keys that describe the earlier run's data, and not new data."""


def continued_data(
    source: ConfigSource, overrides: Mapping[str, Any], run: runs.Run, shelf: Shelf
) -> tuple[Data, Earlier]:
    """The new rows, with the classes of both runs, and what the new fit starts from."""
    old, model, given = run.config, run.model(), read_settings(source, overrides)
    if not old.keep_statistics:
        raise UsageError(
            f"{run.folder} kept no statistics. Train it with `keep_statistics: true` first."
        )
    # Without its groups and order, near copies of the new training rows would be scored.
    inherited = {key: getattr(old, key) for key in (*_OF_SPLITS, "activation")}
    inherits = source is None
    if inherits:
        other_data = given.get("dataset", old.dataset) != old.dataset
        reset = {key: getattr(DEFAULTS, key) for key in ("forget", *_OF_ITS_DATA * other_data)}
        inherited = dict(old) | reset
    config = load_config(inherited | given | {"continue_from": run.folder})
    like = Schema(**vars(model.schema))  # new rows are read by today's rules
    if inherits and model.kind == "images" and config.dataset != old.dataset:
        config = config.changed(
            **{k: v for k, v in _for_pictures(config, run, like, shelf).items() if k not in given}
        )
    before = replace(seen_by(run, model, shelf, anew=True), barred=None)
    data = open_data(config, shelf, like, before)
    _check_same_layer(data.config, run)
    name = data.dataset.name
    check_inputs(name, data.train, model.inputs)
    train = relabelled(data.train, name, model.classes.joined(data.train.schema.classes))
    marks = shelf.digests(train)
    if again := before.count(marks[:, :GROUP]):
        log.info("%s of these rows were trained on before, and will count twice.", f"{again:,}")
    known = before.among(marks)
    if known.all():  # None can be held out, so each `auto` stays what it was.
        chosen = run.record.parameters[0].items()
        kept = {key: float(v) for key, v in chosen if getattr(data.config, key) == "auto"}
        data = replace(data, config=data.config.changed(**kept))
    return replace(data, train=train), Earlier(model, _kept_state(run, model), known)


def _for_pictures(config: Config, run: runs.Run, like: Schema, shelf: Shelf) -> dict[str, Any]:
    """A few pictures all go into training, jittered until they count like the other classes."""
    rows, old = shelf.open(reading_of(config, like=like)).train, run.config
    classes = len(np.unique(rows.labels))
    if len(rows) > FEW_PICTURES * classes:
        return {"augment": min(old.augment, old.augment * classes // like.outputs)}
    log.info("With so few pictures, all are trained on, and the earlier test rows stay.")
    usual = (run.record.train_rows + run.record.jittered_rows) / like.outputs
    return {
        "augment": classes * round(min(usual, MOST_JITTERED)),
        "test_dataset": old.test_dataset or old.dataset,
        "fold": None,
        "per_class": None,
        "C": float(run.record.parameters[0]["C"]),
    }


def _check_same_layer(config: Config, run: runs.Run) -> None:
    old = run.config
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


def _kept_state(run: runs.Run, model: Model) -> Arrays:
    path, fix = run.folder / runs.STATISTICS, "Restore it, or train the run again."
    state = read_arrays(path, STATISTICS_VERSION, fix)
    if recorded := run.record.statistics_fingerprint:
        belongs = fingerprint(state) == recorded
    else:
        first, chosen = model.members[0], run.record.parameters[0]
        belongs = solves_to(state, first.layer, first.readout.beta, run.config.formula, chosen)
    if not belongs:
        raise DataError(f"{path} does not belong to the model of this run. {fix}")
    return state
