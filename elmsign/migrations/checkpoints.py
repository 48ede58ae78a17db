"""Checkpoints of earlier releases, which do not show how the rows were read for their sums."""

from collections.abc import Callable, Mapping

from elmsign.arrays import Arrays
from elmsign.datasets.rows import Schema


def read_otherwise(saved: Arrays, schema: Schema, sums_agree: Callable[[], bool]) -> bool:
    """Whether that release gave a table other columns, or other limits for its wild cells."""
    left_out = {*schema.header} - {*schema.sources, *schema.answers}
    return bool(left_out and "tried" not in saved) or not sums_agree()  # 0.1 left no column out


def begun_with(stored: Mapping[str, object]) -> dict[str, object]:
    """For a job of 0.1 or 0.2, its values of the keys whose default has changed since."""
    return {} if "wild_cells" in stored else {"activation": stored.get("activation")}
