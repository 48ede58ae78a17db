"""A run remembers its training rows by content, so that no result passes them off as a test."""

import hashlib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

import numpy as np

from elmsign.arrays import Array, Picture
from elmsign.datasets.rows import Rows
from elmsign.errors import DataError
from elmsign.files import fingerprint, read_arrays, write_arrays
from elmsign.machine import in_parallel

FORMAT_VERSION = 1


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


def _none() -> Array:
    return np.empty(0, np.uint64)


@dataclass(frozen=True)
class Seen:
    earlier: Array = field(default_factory=_none)
    """The digests of the rows of the runs that this one continues."""
    own: Array = field(default_factory=_none)
    complete: bool = True
    """False where one of those runs is too old to tell."""

    @property
    def all(self) -> Array:
        return np.union1d(self.earlier, self.own)

    def then(self, own: Array) -> "Seen":
        """What a run knows that continues this one."""
        return Seen(self.all, np.unique(own), self.complete)

    def count(self, digests: Array) -> int | None:
        """How many of these rows were trained on, or None if that may be more than none."""
        count = int(np.isin(digests, self.all).sum())
        return count if count or self.complete else None

    def save(self, path: Path) -> str:
        """Write the file, and return its fingerprint."""
        write_arrays(
            path, arrays := {k: np.asarray(v) for k, v in vars(self).items()}, FORMAT_VERSION
        )
        return fingerprint(arrays)

    @classmethod
    def load(cls, path: Path, expected: str) -> Self:
        fix = "Train the run again, with --overwrite."
        if fingerprint(stored := read_arrays(path, FORMAT_VERSION, fix)) != expected:
            raise DataError(f"{path} does not belong to this run. {fix}")
        return cls(stored["earlier"], stored["own"], bool(stored["complete"]))
