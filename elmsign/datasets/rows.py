"""A data set in memory: labels and names at hand, values read a chunk at a time."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Literal, Protocol, Self, TypeAlias

import numpy as np

from elmsign.arrays import Array

Kind: TypeAlias = Literal["hog", "images", "pixels", "table"]
Origin: TypeAlias = Literal["official", "unofficial", "synthetic", "own"]


class Source(Protocol):
    """Values by row number, in any order and from any thread. A NumPy array is one."""

    def __getitem__(self, index: Array, /) -> Array:
        """(n, D) floats, or for images an object array of n Pictures."""


@dataclass(frozen=True)
class Rows:
    source: Source
    index: Array
    """Each row's number in `source`."""
    names: Array
    """Text that identifies each row: the `file` column of predictions.csv."""
    labels: Array
    """Each row's position in the data set's `class_ids`."""
    groups: Array
    """Integers. Rows that share one, such as the frames of a track, stay on one side of a split."""
    frames: Array | None = None
    """Each row's frame number within its track, where there are tracks."""

    def __len__(self) -> int:
        return len(self.index)

    def read(self, which: Array | slice = slice(None)) -> Array:
        return self.source[self.index[which]]

    def take(self, which: Array | slice) -> Self:
        return replace(
            self,
            index=self.index[which],
            names=self.names[which],
            labels=self.labels[which],
            groups=self.groups[which],
            frames=None if self.frames is None else self.frames[which],
        )

    def in_memory(self) -> Self:
        """The same rows without their files, for a machine that has no access to those."""
        return replace(self, source=self.read(), index=np.arange(len(self)))


@dataclass(frozen=True)
class Dataset:
    name: str
    kind: Kind
    origin: Origin
    class_ids: tuple[int, ...]
    class_names: tuple[str, ...]
    train: Rows
    """Every row outside the data set's own test set."""
    test: Callable[[], Rows] | None
    """Opens the data set's own test set, if it has one."""
    checksums: Mapping[str, str]
    """Digests that change whenever the data does, by file name."""
    gtsrb: bool = False
    """Whether the classes are GTSRB's 43."""
    columns: tuple[str, ...] = ()
    """The names of a table's input columns, in the order of the values."""
    note: str = ""
    """A few words that belong beside every result, such as "the older 26,640-image set"."""
