"""A run remembers its training rows by content, so that no result passes them off as a test.

A row has three marks of 64 bits: of its inputs, of those with its answer, and of its group's name.
Where inputs recur by chance, as hour and weekday do, equal inputs are not the same row. There a
test set counts as seen if it is a stretch of the training file, or if more of its rows match in
their answers too than chance explains.
"""

import hashlib
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from elmsign.arrays import Array, Picture
from elmsign.datasets.rows import Rows
from elmsign.errors import DataError
from elmsign.files import fingerprint, read_arrays, write_arrays
from elmsign.machine import in_parallel

FORMAT_VERSION = 2
INPUTS, ANSWERED, GROUP = range(3)
NO_CHANCE = 1e-3
"""Twins are copies where unrelated columns would give under this share of them."""
_SAMPLE_VALUES = 500_000


def digest_of(row: Picture | Array) -> int:
    content = np.ascontiguousarray(row.pixels if isinstance(row, Picture) else row)
    return int.from_bytes(hashlib.sha256(content.data).digest()[:8])


def row_digests(rows: Rows) -> Array:
    """64 bits for each row's inputs, whatever its label, name and order of columns."""
    order = np.argsort(rows.schema.columns) if rows.schema.columns else slice(None)

    def digests(part: slice) -> list[int]:
        values = rows.read(part)
        if rows.schema.kind != "images":
            # In float32, since copies are often saved so, or by a spreadsheet with fewer digits.
            with np.errstate(over="ignore"):
                values = np.nan_to_num(values.astype("<f4")[:, order] + np.float32(0), nan=np.inf)
        return list(map(digest_of, values))

    parts = in_parallel(digests, len(rows), max(32, 2**17 // (rows.inputs or 2**17)))
    return np.array([digest for part in parts for digest in part], np.uint64)


def _text_digests(texts: Iterable[str]) -> Array:
    known = {"": 0}
    for text in (listed := list(texts)):
        if text not in known:
            known[text] = digest_of(np.frombuffer(text.encode(errors="replace"), np.uint8))
    return np.array([known[text] for text in listed], np.uint64)


def marks_of(rows: Rows, digests: Array) -> Array:
    """(n, 3), given the rows' `row_digests`. A mark that does not apply is 0."""
    marks = np.zeros((len(rows), 3), np.uint64)
    marks[:, INPUTS] = digests
    if rows.schema.kind == "table":
        marks[:, ANSWERED] = digests ^ _text_digests(rows.answers(np.float32))
    if rows.group_names is not None:
        marks[:, GROUP] = _text_digests(rows.group_names.tolist())
    return marks


def _has_twin(marks: Array) -> Array:
    """Which rows have the same mark as another."""
    _, which, counts = np.unique(marks, return_inverse=True, return_counts=True)
    return counts[which] > 1


def _twinned(marks: Array) -> float:
    return float(_has_twin(marks).mean())


def _nearly_twinned(columns: Array) -> float:
    """The share of these distinct rows that equal another in all columns but one, of several."""
    if len(columns) <= 2:
        return 0.0
    codes = np.array([np.unique(column, return_inverse=True)[1] for column in columns], np.uint64)
    codes *= np.random.default_rng(0).integers(2**63, size=(len(codes), 1), dtype=np.uint64)
    without_each = codes.sum(axis=0) - codes
    return float(np.any([_has_twin(rest) for rest in without_each], axis=0).mean())


def _chance_twins(rows: Rows, marks: Array) -> tuple[float, float]:
    """How many others would equal a row if the columns were unrelated: in its inputs, and in its
    answer too. Copies must not count towards that, so it goes by the distinct rows."""
    distinct = np.sort(np.unique(marks[:, ANSWERED], return_index=True)[1])
    sample = distinct[:: 1 + len(distinct) * (rows.inputs or 1) // _SAMPLE_VALUES]
    # Among a few rows that each recur often, as 24 hours do, a column may repeat no value.
    least = 1 / len(distinct) if len(rows) >= 4 * len(distinct) else 0

    def agreement(column: Array) -> float:
        counts = np.unique(column, return_counts=True)[1]
        return max(least, (counts * (counts - 1)).sum() / max(1, len(sample) * (len(sample) - 1)))

    # The one-hot inputs of a column of words agree or differ together, so they count once.
    columns, owners = defaultdict[object, Array](lambda: np.zeros(len(sample))), rows.schema.owners
    for k, values in enumerate(rows.read(sample).T):
        owner = owners.get(rows.schema.columns[k]) if owners else None
        columns[owner or k] += (k + 1) * values if owner else values
    twins = len(rows) * np.prod([agreement(column) for column in columns.values()])
    if 2 * _nearly_twinned(np.array(list(columns.values()))) > _twinned(marks[:, INPUTS]):
        return 1, 1  # Related columns recur far more often. Copies would have no such neighbours.
    return twins, twins * agreement(marks[sample, INPUTS] ^ marks[sample, ANSWERED])


def _place(part: Array, whole: Array) -> slice | None:
    """Where `part` is a stretch of `whole`, if that is in one place only."""
    needle, hay = part.tobytes(), whole.tobytes()
    if not needle or (at := hay.find(needle)) < 0 or hay.find(needle, at + 1) >= 0:
        return None
    return slice(at // 8, at // 8 + len(part))


def _none() -> Array:
    return np.empty(0, np.uint64)


@dataclass(frozen=True)
class Seen:
    earlier: Array = field(default_factory=_none)
    """The marks of the rows of the runs that this one continues."""
    own: Array = field(default_factory=_none)
    complete: bool = True
    """False where one of those runs is too old to tell."""
    chance: float = 0.0
    """The share of new rows that would match a training row in inputs and answer."""
    sequence: Array = field(default_factory=_none)
    """Where there is such a chance: the mark of each row of the training file, in its order."""
    trained: Array = field(default_factory=_none)
    """The positions among those of the rows that were trained on."""
    barred: Array | None = None
    """Which rows this run's split could not test on, since earlier runs had seen them."""

    @property
    def all(self) -> Array:
        return np.union1d(self.earlier, self.own)

    def then(self, marks: Array) -> Self:
        """What a run knows that continues this one."""
        return replace(self, earlier=self.all, own=np.unique(marks[marks != 0]), barred=None)

    def then_table(self, rows: Rows, marks: Array, trained: Array) -> Self:
        """The same for all rows of a table, of which `trained` are the run's."""
        own = marks[trained]
        if not (twinned := _twinned(own[:, INPUTS])):
            return self.then(own[:, [INPUTS, GROUP]])
        in_inputs, with_answer = _chance_twins(rows.take(trained), own)
        if in_inputs < NO_CHANCE * twinned:
            return self.then(own[:, [INPUTS, GROUP]])
        after, twinned = self.then(own[:, [ANSWERED, GROUP]]), _twinned(own[:, ANSWERED])
        if with_answer <= NO_CHANCE * twinned or not twinned:
            return after
        every = np.flatnonzero(trained | self.among(marks[:, :GROUP]))
        return replace(after, chance=twinned, sequence=marks[:, ANSWERED], trained=every)

    def among(self, marks: Array) -> Array:
        """Which of the rows with these marks were trained on, or share a group with such."""
        found = np.isin(marks := marks[:, None] if marks.ndim == 1 else marks, self.all)
        if self.chance and len(marks) and marks.shape[1] > ANSWERED:
            found[:, ANSWERED] = self._beyond_chance(marks[:, ANSWERED], found[:, ANSWERED])
        return np.asarray(found.any(axis=1))

    def _beyond_chance(self, marks: Array, matched: Array) -> Array:
        trained = np.isin(np.arange(len(self.sequence)), self.trained)
        found = np.zeros_like(matched)
        if cut := _place(marks, self.sequence):
            return trained[cut]
        if grown := _place(self.sequence, marks):
            found[grown] = trained
            return found
        spread = self.chance * (1 - self.chance)
        margin = 4 * np.sqrt(spread / len(marks)) + spread / 3
        return matched if matched.mean() > self.chance + margin else found

    def count(self, marks: Array) -> int | None:
        """How many of these rows were trained on, or None if that may be more than none."""
        count = int(self.among(marks).sum())
        return count if count or self.complete else None

    def save(self, path: Path) -> str:
        """Write the file, and return its fingerprint."""
        arrays = {name: np.asarray(v) for name, v in vars(self).items() if v is not None}
        write_arrays(path, arrays, FORMAT_VERSION)
        return fingerprint(arrays)

    @classmethod
    def load(cls, path: Path, expected: str) -> Self:
        fix = "Train the run again, with --overwrite."
        if fingerprint(stored := read_arrays(path, FORMAT_VERSION, fix)) != expected:
            raise DataError(f"{path} does not belong to this run. {fix}")
        fields: dict[str, Any] = {name: v if v.ndim else v.item() for name, v in stored.items()}
        return cls(**fields)
