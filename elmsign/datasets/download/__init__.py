"""Fetch, verify and prepare built-in data sets."""

from collections.abc import Sequence
from pathlib import Path


def download(
    names: str | Sequence[str] = (),
    *,
    data_dir: str | Path,
    mirror: str | Path | None = None,
    checksums: str | Path | None = None,
    features: Sequence[str] = (),
) -> None:
    """By default gtsrb-hog. `features` names HOG sets to prepare besides the first."""
    from elmsign.datasets.catalog import DEFAULT_SET
    from elmsign.datasets.download.sets import download_all

    listed = [names] if isinstance(names, str) else list(dict.fromkeys(names))
    download_all(listed or [DEFAULT_SET], Path(data_dir).absolute(), mirror, checksums, features)
