"""Fetch, verify and prepare built-in data sets."""

from collections.abc import Sequence
from pathlib import Path


def download(
    names: Sequence[str] = (),
    *,
    data_dir: Path,
    mirror: str | Path | None = None,
    checksums: Path | None = None,
    features: Sequence[str] = (),
) -> None:
    """By default gtsrb-hog. `features` names HOG sets to prepare besides the first."""
    from elmsign.datasets.download.sets import download_all

    names = list(dict.fromkeys(names or ["gtsrb-hog"]))
    download_all(names, Path(data_dir).absolute(), mirror, checksums, features)
