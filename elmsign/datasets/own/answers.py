"""What a user's rows are to be learned to give, with their groups and weights."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np

from elmsign.arrays import Array
from elmsign.datasets.labels import check_discrete, class_name, find_classes, first_seen
from elmsign.datasets.rows import Kind, Reading, Rows, Schema, Source, row_numbers, rows_of
from elmsign.datasets.tables import examples
from elmsign.errors import DataError


@dataclass(frozen=True)
class Answers:
    path: Path
    values: Array
    """(n,) labels as text, with "" for none, or a regression's (n, K) targets."""
    names: tuple[str, ...] = ()
    """Of the columns that they are from."""
    groups: Array | None = None
    """Text, or numbers."""
    weights: Array | None = None

    def __len__(self) -> int:
        return len(self.values)

    def take(self, which: Array) -> Self:
        each = {k: v[which] for k, v in vars(self).items() if isinstance(v, np.ndarray)}
        return replace(self, **each)  # type: ignore[arg-type]

    def schema(self, kind: Kind, reading: Reading) -> Schema:
        if self.values.ndim == 2:
            return Schema(kind, targets=self.names)
        classes = find_classes(self.values, self.path)
        # Folders have no column, and a model's classes are settled.
        if self.names and not (reading.like or reading.class_names):
            check_discrete(self.values.tolist(), classes, self.path)
        return Schema(kind, classes)

    def positions(self, schema: Schema) -> Array:
        """Each label's position among the schema's classes, or else the targets."""
        if self.values.ndim == 2:
            return self.values
        known = {"": -1} | {name: k for k, name in enumerate(schema.classes.names)}
        names = {label: class_name(label) for label in set(self.values)}
        if unseen := sorted(set(names.values()) - set(known)):
            raise DataError(
                f"{self.path} has test labels that no training row has: {examples(unseen)}. "
                "Add training rows for them, or remove them from the test set."
            )
        return np.array([known[names[label]] for label in self.values], np.intp)

    def rows(self, schema: Schema, source: Source, names: Sequence[str] = ()) -> Rows:
        groups = None if self.groups is None else first_seen(map(class_name, self.groups))
        rows = rows_of(schema, source, self.positions(schema), groups)
        named = np.array(names) if names else row_numbers(len(self))
        return replace(rows, names=named, weights=self.weights)


def texts(cells: Sequence[str]) -> Array:
    """An array that does not pad each text to the longest."""
    return np.array(cells, object)
