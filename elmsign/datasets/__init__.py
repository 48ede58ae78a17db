"""Fetch and verify data, read each format, choose subsets and splits.

`predict` imports this package, so it loads its readers only when one is called.
"""

from pathlib import Path
from typing import Any

from elmsign.datasets.download import download
from elmsign.datasets.rows import Dataset, Reading

__all__ = ["download", "open_dataset"]


def open_dataset(dataset: str | Path, *, data_dir: str | Path, **how: Any) -> Dataset:
    """Open a built-in data set, or else the user's own at that path. Never downloads.

    `how` holds fields of a Reading.
    """
    from elmsign.datasets.catalog import BUILT_IN
    from elmsign.datasets.prepared import Prepared
    from elmsign.datasets.synthetic import open_synthetic

    reading = Reading(dataset := str(dataset), **how)
    if dataset == "synthetic":
        return open_synthetic()
    if dataset in BUILT_IN:
        return Prepared(Path(data_dir).absolute(), dataset).open(reading.features)

    from elmsign.datasets.own import open_own

    return open_own(reading)
