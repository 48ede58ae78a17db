"""Data is read for a stored model as it was when that model was trained."""

from pathlib import Path

from elmsign.datasets import open_dataset
from elmsign.datasets.rows import Dataset, Reading
from elmsign.migrations.models import FirstSchema


def open_for_model(reading: Reading, data_dir: Path) -> Dataset:
    if isinstance(reading.like, FirstSchema):
        from elmsign.migrations.folders import open_as_first_release

        if dataset := open_as_first_release(reading):
            return dataset
    return open_dataset(**vars(reading), data_dir=data_dir)
