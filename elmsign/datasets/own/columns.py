"""Typed columns: what every format of a table or an array is read into."""

import math
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np

from elmsign.arrays import Array
from elmsign.datasets.numerals import MISSING, either_number, is_number, number, shown_mark
from elmsign.datasets.tables import clean, examples, key
from elmsign.errors import DataError

FIX = "Correct it, or remove the row."
INPUT_FIX = f"{FIX} Or name the column in `ignore_columns` or `categories`."


@dataclass(frozen=True, eq=False)
class Column:
    """Numbers with NaN for a gap, or else a code for each row's word."""

    path: Path
    rows: Sequence[int]
    """Each row's number, for messages."""
    block: Array
    """A matrix that columns may share, so that their rows are read in one step."""
    at: int = 0
    words: tuple[str, ...] | None = None
    mark: str = "."
    """The table's decimal mark, or "" if nothing shows it."""
    name: str = ""

    def __len__(self) -> int:
        return len(self.block)

    @property
    def values(self) -> Array:
        return self.block[:, self.at]

    def error(self, position: int, problem: str) -> DataError:
        name = examples([self.name])
        return DataError(f"{self.path}, row {self.rows[position]}, column {name}: {problem}")

    def refuse(self, wrong: Array, problem: str) -> None:
        """Name the first of the rows that are `wrong`."""
        if wrong.any():
            raise self.error(int(wrong.argmax()), problem)

    def holding(self, values: Array, words: Iterable[str] | None = None) -> Self:
        listed = None if words is None else tuple(words)
        return replace(self, block=values[:, None], at=0, words=listed)

    def spelled(self) -> tuple[tuple[str, ...], Array]:
        """The words, which may be numbers written out, and each row's code."""
        if self.words is not None:
            return self.words, self.values
        distinct, codes = np.unique(self.values, return_inverse=True)
        return tuple(map(_text, distinct.tolist())), codes

    def texts(self) -> Array:
        words, codes = self.spelled()
        return np.array(words, object)[codes]

    @cached_property
    def odd_words(self) -> frozenset[str]:
        """Those that are neither numbers nor gaps."""
        return frozenset(filter(is_word, self.words or ()))

    def numeric(self, fix: str = FIX) -> Self:
        """The column as numbers. Any other cell stops with its row."""
        if self.words is None:
            return self
        mark = next(filter(None, map(shown_mark, self.words)), self.mark)
        found = [cell_number(word, mark) for word in self.words]
        wrong = np.array([value is None for value in found])[self.values]
        if wrong.any():
            position = int(wrong.argmax())
            raise self.error(position, _fault(self.words[self.values[position]], mark, fix))
        return self.holding(np.array(found, np.float64)[self.values])

    def among(self, codes: Collection[str]) -> Array:
        """Whether each row holds one of the `codes`, however it is spelled."""
        meanings = set(map(_meaning, codes))
        if self.words is not None:
            return np.array([_meaning(word) in meanings for word in self.words])[self.values]
        found = np.isnan(self.values) & ("" in meanings)
        for code in meanings:
            if isinstance(code, float):
                found |= self.values == code
        return found

    def without(self, codes: Collection[str]) -> Self:
        """The column with gaps in place of these codes."""
        if not codes or not (found := self.among(codes)).any():
            return self
        if self.words is None:
            return self.holding(np.where(found, np.nan, self.values))
        gone = set(self.values[found].tolist())
        return replace(self, words=tuple("" if k in gone else w for k, w in enumerate(self.words)))


@dataclass(frozen=True)
class Sheet:
    """A table whose columns have been found, and are read on demand."""

    path: Path
    names: Sequence[str]
    """All "" where the file has none."""
    read: Callable[[Collection[int], Collection[int]], Sequence[Column]]
    """See `columns`."""
    labels: tuple[str, ...] = ()
    """The columns that hold the labels by the format's custom."""
    categories: tuple[str, ...] = ()
    """Those that it declares to be categories."""
    ids: tuple[str, ...] = ()
    """Those that it declares to name the rows."""
    weights: Column | None = None
    plain: bool = False
    """Whether it is a matrix, whose columns need no names if all are inputs."""

    def columns(self, spelled: Collection[int] = (), used: Collection[int] = ()) -> list[Column]:
        """In text, the `spelled` columns stay words, and the `used` ones show the decimal mark."""
        found = zip(self.read(spelled, used), self.names, strict=True)
        return [replace(c, name=name or f"column {k + 1}") for k, (c, name) in enumerate(found)]


def sheet_of(path: Path, names: Sequence[str], columns: Sequence[Column]) -> Sheet:
    """For a format that has types of its own."""
    if not columns or not len(columns[0]):
        raise DataError(f"{path} has no rows. Export it again.")
    return Sheet(path, names, lambda *_: columns)


def matrix_columns(path: Path, matrix: Array) -> list[Column]:
    """The columns of numbers or text, which share the matrix where they can."""
    rows = range(1, len(matrix) + 1)
    if matrix.dtype.kind not in "biuf":
        return [word_column(path, values.tolist()) for values in matrix.T]
    # As in text, an infinite value is no number, which matters only if its column is used.
    infinite = np.asarray(np.isinf(matrix).any(axis=0))
    return [
        word_column(path, matrix[:, k].tolist()) if wrong else Column(path, rows, matrix, k)
        for k, wrong in enumerate(infinite)
    ]


def word_column(path: Path, cells: Iterable[object], rows: Sequence[int] = ()) -> Column:
    """A column of any values, by their text."""
    words: dict[str, int] = {}
    codes = np.array([words.setdefault(_text(cell), len(words)) for cell in cells], np.int32)
    return Column(path, rows or range(1, len(codes) + 1), codes[:, None], 0, (*map(clean, words),))


def one_hot_end(columns: Sequence[Column]) -> int:
    """How many of the last columns mark one class a row, if any do."""
    total = np.zeros(len(columns[0]))
    for count, column in enumerate(reversed(columns), 1):
        if not column.among(("0", "1")).all():
            break
        total += column.among(("1",))
        if count > 1 and (total == 1).all():
            return count
    return 0


def is_word(text: str) -> bool:
    return text.lower() not in MISSING and not is_number(text)


def cell_number(text: str, mark: str) -> float | None:
    """NaN for a gap. Without a decimal `mark`, None for a number that needs one to be read."""
    if text.lower() in MISSING:
        return math.nan
    if not mark and number(text, ".") != number(text, ","):
        return None
    return number(text, mark or ".")


def _fault(text: str, mark: str, fix: str) -> str:
    if not is_number(text):
        return f"{examples([text])} is not a finite number. {fix}"
    if mark:
        return f"{text!r} has another decimal mark than the {mark!r} of others. Use one mark."
    return (
        f"{text!r} may be {number(text, '.'):g} or {number(text, ','):g}, and no other number "
        "shows the decimal mark. Save the table without thousands separators, or with four "
        "decimals."
    )


def _text(value: object) -> str:
    gap = value is None or (isinstance(value, float) and math.isnan(value))
    return "" if gap else str(value)


def _meaning(text: str) -> float | str:
    value = either_number(text)
    if value is not None:
        return value
    return "" if text.lower() in MISSING else key(text)
