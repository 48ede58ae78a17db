"""Apply a schema to typed columns: its inputs, as a Source."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Self

import numpy as np

from elmsign.arrays import Array
from elmsign.datasets.labels import class_name
from elmsign.datasets.numerals import MISSING
from elmsign.datasets.own.columns import INPUT_FIX, Column
from elmsign.datasets.rows import Schema
from elmsign.datasets.tables import check_count, examples, find_names
from elmsign.progress import log

_UNKNOWN, _GAP = -1, -2


@dataclass(frozen=True)
class Inputs:
    """Rows as float64. Until they are read, bytes stay bytes, and a category is one code."""

    parts: tuple[tuple[Array, int], ...]
    """Each a matrix of numbers or a vector of codes, with the count of inputs that it gives."""

    @classmethod
    def of(cls, columns: Sequence[Column]) -> Self:
        """The columns' values as they are. Neighbours in one block are read together."""
        parts = []
        for _, run in groupby(enumerate(columns), lambda kc: (id(kc[1].block), kc[1].at - kc[0])):
            (_, first), *rest = run
            parts.append((first.block[:, first.at : first.at + 1 + len(rest)], 1 + len(rest)))
        return cls(tuple(parts))

    @property
    def width(self) -> int:
        return sum(width for _, width in self.parts)

    @property
    def nbytes(self) -> int:
        return sum(part.nbytes for part, _ in self.parts)

    def __getitem__(self, index: Array, /) -> Array:
        X, start = np.empty((len(index), self.width)), 0
        for part, width in self.parts:
            values, out = part[index], X[:, start : start + width]
            if part.ndim == 2:
                out[:] = values
            else:
                np.equal(values[:, None], np.arange(width), out=out)
                out[values == _GAP] = np.nan
            start += width
        return X


def apply_schema(columns: Sequence[Column], schema: Schema) -> Inputs:
    """The schema's inputs, found among the columns by name. One without names takes them all."""
    path = columns[0].path
    if not schema.columns:
        return Inputs.of([column.numeric() for column in columns])
    check_count(path, len(columns[0]) * len(schema.columns))
    found = find_names(schema.sources, [column.name for column in columns], path)
    parts: list[tuple[Array, int]] = []
    named = zip(schema.sources, found, strict=True)
    for worded, run in groupby(named, lambda pair: pair[0] in schema.categories):
        if worded:
            parts += [_coded(columns[k], schema.categories[name]) for name, k in run]
        else:
            parts += Inputs.of([columns[k].numeric(INPUT_FIX) for _, k in run]).parts
    return Inputs(tuple(parts))


def _coded(column: Column, categories: Sequence[str]) -> tuple[Array, int]:
    places = {word: k for k, word in enumerate(categories)}
    words, codes = column.spelled()
    known = [_GAP if w.lower() in MISSING else places.get(class_name(w), _UNKNOWN) for w in words]
    found = np.array(known, np.int32)[codes]
    if unseen := sorted(w for w, place in zip(words, known, strict=True) if place == _UNKNOWN):
        log.warning(
            f"{column.path}: {(found == _UNKNOWN).sum():,} of the rows have a category of "
            f"{column.name!r} that training never saw: {examples(unseen)}. They count as none of "
            "its categories."
        )
    return found, len(categories)
