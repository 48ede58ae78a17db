"""Fetch and verify data, read each format, choose subsets and splits."""

from collections.abc import Sequence
from pathlib import Path

from elmsign.datasets.catalog import KINDS
from elmsign.datasets.downloads import download
from elmsign.datasets.prepared import Prepared
from elmsign.datasets.rows import Dataset
from elmsign.datasets.synthetic import open_synthetic

__all__ = ["download", "open_dataset"]


def open_dataset(
    name: str,
    *,
    data_dir: Path,
    features: str | None = None,
    label_column: str | None = None,
    group_column: str | None = None,
    columns: Sequence[str] = (),
) -> Dataset:
    """Open a built-in data set, or else the user's own at the path `name`. Never downloads."""
    if name == "synthetic":
        return open_synthetic()
    if name in KINDS:
        return Prepared(Path(data_dir).absolute(), name).open(features)

    from elmsign.datasets.own import open_own

    return open_own(
        Path(name), label_column=label_column, group_column=group_column, columns=columns
    )
