"""A user's CSV or TSV table as a data set: a label column, and numbers."""

from array import array
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from elmsign.arrays import Array
from elmsign.datasets.digests import file_digest
from elmsign.datasets.labels import (
    LABEL_NAMES,
    check_spelling,
    find_classes,
    group_numbers,
    label_positions,
    row_numbers,
)
from elmsign.datasets.numerals import is_number, number
from elmsign.datasets.rows import Dataset, Rows, Schema
from elmsign.datasets.tables import Row, Table, clean, examples, find_names, key, read_table
from elmsign.errors import DataError, UsageError
from elmsign.progress import log

MAX_VALUES = 500_000_000
MAX_COLUMNS = 100_000

_MISSING = frozenset({"", "?", "nan", "n/a", "null", "#n/a", "#ref!", "#value!", "#div/0!"})
_ROW_IDS = frozenset({"id", "unnamed:0"})


@dataclass(frozen=True)
class _Sheet:
    """The rows below a header."""

    table: Table
    header: Row

    def __iter__(self) -> Iterator[Row]:
        return self.table.rows(self.header.number, len(self.header.cells))

    def error(self, row: Row, column: int, problem: str) -> DataError:
        name = examples([self.header.cells[column]]) if self.header.cells[column] else column + 1
        return DataError(f"{self.table.path}, row {row.number}, column {name}: {problem}")

    def text(self, row: Row, column: int) -> str:
        text = clean(row.cells[column])
        if text.lower() in _MISSING:
            raise self.error(row, column, "the value is missing. Fill it in, or remove the row.")
        return text


@dataclass(frozen=True)
class _Numbers:
    """The input columns of a sheet."""

    sheet: _Sheet
    columns: list[int]

    @cached_property
    def mark(self) -> str:
        """The table's decimal mark: that of the first number with only one reading."""
        doubt = None
        for row in self.sheet:
            for column in self.columns:
                cell = row.cells[column]
                if "." in cell or "," in cell:
                    point, comma = number(cell, "."), number(cell, ",")
                    if (point is None) != (comma is None):
                        return "." if comma is None else ","
                    # Spreadsheets that group thousands with points save with semicolons.
                    if point is not None and ("," in cell or self.sheet.table.separator == ";"):
                        doubt = doubt or self.sheet.error(
                            row,
                            column,
                            f"{cell!r} may be {point:g} or {comma:g}, and no other number shows "
                            "the decimal mark. Save the table without thousands separators, "
                            "or with four decimals.",
                        )
        if doubt:
            raise doubt
        return "."

    def of(self, row: Row) -> list[float]:
        cells = [row.cells[column] for column in self.columns]
        joined = "\0".join(cells)
        mark = self.mark if "." in joined or "," in joined else "."
        # The plain row is ten times as fast. float() also takes 1_0, nan and inf, so check those.
        if "_" not in joined and (mark == "." or "." not in joined):
            with suppress(ValueError):
                values = list(map(float, joined.replace(mark, ".").split("\0")))
                if len(values) == len(cells) and np.isfinite(sum(values)):
                    return values
        return [self._one(row, column, mark) for column in self.columns]

    def _one(self, row: Row, column: int, mark: str) -> float:
        text = self.sheet.text(row, column)
        if (value := number(text, mark)) is not None:
            return value
        problem = "is not a finite number. Correct it, or remove the row or the column."
        if number(text, "," if mark == "." else ".") is not None:
            problem = f"has another decimal mark than the {mark!r} of other numbers. Use one mark."
        raise self.sheet.error(row, column, f"{examples([text])} {problem}")


def _is_words(cell: str) -> bool:
    text = clean(cell)
    return not text or (text[0].isalpha() and not is_number(text))


def _find_header(table: Table, label_column: str | None) -> Row:
    wanted = {key(label_column)} if label_column else set(LABEL_NAMES)
    header = table.first_full_row(lambda cells: any(key(cell) in wanted for cell in cells))
    names = [name for name in header.cells if name]
    if len(names) > MAX_COLUMNS:
        raise DataError(f"{table.path} has more columns than the limit of {MAX_COLUMNS:,}.")
    for row in table.sample:
        if row.number < header.number and sum(map(is_number, row.cells)) >= max(2, len(names) - 1):
            raise DataError(
                f"{table.path} has data in row {row.number}, above the column names in row "
                f"{header.number}. Move the names to the top."
            )
    # Columns may be named by numbers, as pandas or a spectrometer names them.
    counted = names == [str(i) for i in range(len(names))]
    named = any(key(name) in wanted and not is_number(name) for name in names)
    if not (counted or named) and 2 * sum(map(is_number, names)) >= len(names):
        if label_column and not all(map(is_number, names)):
            cause = f"has no row of column names with {label_column!r}"
        else:
            cause = "starts with numbers"
        raise DataError(f"{table.path} {cause}. Give it a first row that names each column.")
    return header


def _label_column(names: list[str], label_column: str | None, path: Path) -> int:
    if label_column:
        return find_names([label_column], names, path)[0]
    found = [i for i, name in enumerate(names) if key(name) in LABEL_NAMES]
    if len(found) != 1:
        raise UsageError(
            f"Set label_column to the column of {path} that holds the classes. "
            f"It has {examples(names if len(names) <= 20 else names[:10] + names[-10:], 20)}."
        )
    return found[0]


def _input_columns(sheet: _Sheet, taken: set[int]) -> tuple[list[int], list[int]]:
    """The columns of numbers, and those that hold only words or nothing in the first rows."""
    names = sheet.header.cells
    sample = [row for row in sheet.table.sample if row.number > sheet.header.number]
    inputs, words = [], []
    for i, name in enumerate(names):
        if i in taken:
            continue
        if all(_is_words(cell) for row in sample for cell in row.cells[i : i + 1]):
            words.append(i)
        elif key(name) in _ROW_IDS or (i == 0 and not name):
            # In a table sorted by class, row numbers would give the answer away.
            log.info(f"{sheet.table.path}: column {i + 1} numbers the rows, so it is no input.")
        elif not name:
            raise sheet.error(sheet.header, i, "the column has no name. Give it one.")
        else:
            inputs.append(i)
    return inputs, words


def _read(numbers: _Numbers, words: list[int], texts: list[int]) -> tuple[Array, list[list[str]]]:
    """The values, and the cells of each column in `texts`, of which the first is the labels."""
    sheet, path = numbers.sheet, numbers.sheet.table.path
    values, rows = array("d"), array("q")
    cells: list[list[str]] = [[] for _ in texts]
    for row in sheet:
        values.extend(numbers.of(row))
        rows.append(row.number)
        for found, column in zip(cells, texts, strict=True):
            found.append(sheet.text(row, column))
        for column in words:
            if is_number(row.cells[column]):
                problem = (
                    "a number, below rows that have none. Fill those in, or remove the column."
                )
                raise sheet.error(row, column, problem)
        if len(values) > MAX_VALUES:
            raise DataError(f"{path} is past the limit of {MAX_VALUES:,} values. Split it.")
    if not rows:
        raise DataError(f"{path} has no rows below its header. Export it again.")
    check_spelling(cells[0], rows, path)
    return np.frombuffer(values).reshape(len(rows), len(numbers.columns)), cells


def open_table(
    path: Path, label_column: str | None, group_column: str | None, columns: Sequence[str]
) -> Dataset:
    table = read_table(path)
    sheet = _Sheet(table, _find_header(table, label_column))
    names = sheet.header.cells
    texts = [_label_column(names, label_column, path)]
    # A table for a trained model may be a test set, which needs no groups.
    if group_column and (not columns or key(group_column) in map(key, names)):
        texts += find_names([group_column], names, path)
    inputs, words = ([], []) if columns else _input_columns(sheet, set(texts))
    columns = tuple(columns or (names[i] for i in inputs))
    inputs = find_names(columns, names, path)
    if len(set(texts + inputs)) < len(texts + inputs):
        raise UsageError(f"In {path}, the label, group and input columns must all differ.")
    values, (labels, *groups) = _read(_Numbers(sheet, inputs), words, texts)
    if not inputs:
        raise DataError(f"{path} has no column of numbers to learn from. Add one.")
    if unused := [names[i] for i in words if names[i]]:
        log.warning(f"{path}: left out the columns without numbers: {examples(unused, 20)}.")
    classes = find_classes(labels, path)
    index = np.arange(len(labels))
    rows = Rows(
        schema=Schema("table", classes, columns),
        source=values,
        index=index,
        names=row_numbers(len(labels)),
        labels=label_positions(labels, classes, path),
        groups=group_numbers(groups[0]) if groups else index,
    )
    checksums = {path.name: file_digest(path)}
    return Dataset(path.name, "own", rows, None, checksums)
