"""Checkpoints of earlier releases, whose tables may have had other columns or wild cells."""

import json
from collections.abc import Callable

import numpy as np

from elmsign.arrays import Arrays
from elmsign.datasets.rows import Schema


def upgraded(saved: Arrays) -> Arrays:
    """With `trials`, which they lack, or hold as the flat records of train.json."""
    if not saved or "trials" in saved:
        return saved
    tried = json.loads(str(saved.get("tried", "[]")))
    trials = [(t, t.pop("error"), t.pop("squared_error")) for t in tried]
    return {**saved, "trials": np.array(json.dumps(trials))}


def read_otherwise(saved: Arrays, schema: Schema, sums_agree: Callable[[], bool]) -> bool:
    """Whether the saved sums are of a table that this release does not read as that one did."""
    if not saved or "trials" in saved or schema.kind != "table":
        return False
    left_out = {*schema.header} - {*schema.sources, *schema.answers}
    return bool(left_out and "tried" not in saved) or not sums_agree()  # 0.1 left no column out
