"""Open a user's file or folder, as the tests of its readers do."""

from elmsign.datasets import open_dataset
from elmsign.datasets.own import new_rows
from elmsign.datasets.rows import Schema


def open_own(path, columns=(), **how):
    if columns:
        how["like"] = Schema("table", columns=tuple(columns))
    data = open_dataset(str(path), data_dir=path, **how)
    return data.inferred(data.train.index) if data.inferred else data


def read_inputs(path, like):
    return new_rows(path, like).read()
