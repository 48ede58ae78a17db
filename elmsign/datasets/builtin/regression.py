"""Tables for regression. They have no header, and their target is the last column."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import numpy as np

from elmsign.datasets.builtin import Archive, BuiltIn
from elmsign.datasets.rows import Schema, one_hot_names
from elmsign.datasets.store import FIX, Contents, vectors
from elmsign.files import reading


@contextmanager
def _read(schema: Schema, _: str, path: Path) -> Iterator[list[Contents]]:
    with reading(path, FIX):
        cells = np.loadtxt(path, str, delimiter=",", ndmin=2, encoding="utf-8")
        if cells.shape[1] != len(schema.header):
            raise ValueError(f"it has {cells.shape[1]} columns, not {len(schema.header)}")
        columns = []
        for name, column in zip(schema.header, cells.T, strict=True):
            words = schema.categories.get(name)
            if words and not np.isin(column, words).all():
                raise ValueError(f"{name} must be one of {', '.join(words)}")
            columns += [column == word for word in words] if words else [column.astype(float)]
        if not np.isfinite(values := np.column_stack(columns)).all():
            raise ValueError("it has a value that is not finite")
    count = len(values)
    index = {"class_ids": np.zeros(count, int), "groups": np.arange(count)}
    yield [vectors(values[:, :-1], {**index, "targets": values[:, -1:]})]


def _table(
    url: str, size: int, sha256: str, credit: str, names: str, **words: tuple[str, ...]
) -> BuiltIn:
    *inputs, target = names.split()
    columns = one_hot_names(inputs, words)
    schema = Schema(
        "table", columns=columns, targets=(target,), categories=words, header=(*inputs, target)
    )
    folder, _, name = f"https://raw.githubusercontent.com/{url}".rpartition("/")
    archive = Archive(name, folder, size, (f"sha256:{sha256}",))
    return BuiltIn(
        schema, (archive,), partial(_read, schema), credit, ("train",), task="regression"
    )


SETS = {
    "california": _table(
        "lapets/course-data-science/de59926b097817c130050161bee9d276c850f0ef/cal_housing.data",
        2092122,
        "d3d8a1a722ae78f91134862727d27a70b1415e7d512a89140406248687f4b902",
        "California housing is by Pace and Barry (1997).",
        "longitude latitude housing_median_age total_rooms total_bedrooms population households "
        "median_income median_house_value",
    ),
    "abalone": _table(
        "jbrownlee/Datasets/a8229c90a131a53c58be9027e047e6a74f11a264/abalone.csv",
        191872,
        "eb2de13be807e9bb9ec4128b9c89b98ab23d7739121cfd17b7dde69b46ba7bf6",
        "The abalone data is by Nash and others, from the UCI repository.",
        "sex length diameter height whole_weight shucked_weight viscera_weight shell_weight rings",
        sex=("F", "I", "M"),
    ),
}
