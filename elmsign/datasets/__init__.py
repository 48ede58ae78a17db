"""Fetch and verify data, read each format, choose subsets and splits."""

from pathlib import Path
from typing import Any

from elmsign.datasets.catalog import KINDS
from elmsign.datasets.download import download
from elmsign.datasets.prepared import Prepared
from elmsign.datasets.rows import Dataset, Reading
from elmsign.datasets.synthetic import open_synthetic

__all__ = ["download", "open_dataset"]


def open_dataset(dataset: str, *, data_dir: Path, **how: Any) -> Dataset:
    """Open a built-in data set, or else the user's own at that path. Never downloads.

    `how` holds fields of a Reading.
    """
    name, reading = dataset, Reading(dataset, **how)
    if name == "synthetic":
        return open_synthetic()
    if name in KINDS:
        return Prepared(Path(data_dir).absolute(), name).open(reading.features)

    from elmsign.datasets.own import open_own

    return open_own(reading)
