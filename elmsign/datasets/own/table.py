"""A user's table as a data set: a label column, and numbers."""

from array import array
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

import numpy as np

from elmsign.arrays import Array
from elmsign.datasets.digests import file_digest
from elmsign.datasets.labels import LABEL_NAMES, check_spelling, find_classes, labelled_rows
from elmsign.datasets.numerals import is_number, number
from elmsign.datasets.rows import Dataset, Reading, Schema
from elmsign.datasets.tables import Row, Table, clean, examples, find_names, key, read_table
from elmsign.errors import DataError, UsageError
from elmsign.progress import log

MAX_VALUES, MAX_COLUMNS = 500_000_000, 100_000
_MISSING = frozenset({"", "?", "nan", "n/a", "null", "#n/a", "#ref!", "#value!", "#div/0!"})


def _header(table: Table, label_column: str | None) -> Row:
    wanted = {key(label_column)} if label_column else set(LABEL_NAMES)
    header = table.first_full_row(lambda cells: any(key(cell) in wanted for cell in cells))
    names = [name for name in header.cells if name]
    above = (row for row in table.sample if row.number < header.number)
    # Columns may be named by numbers, as pandas or a spectrometer names them.
    counted = names == [str(i) for i in range(len(names))]
    named = any(key(name) in wanted and not is_number(name) for name in names)
    if len(names) > MAX_COLUMNS:
        raise DataError(f"{table.path} has more columns than the limit of {MAX_COLUMNS:,}.")
    if data := [n for n, cells in above if sum(map(is_number, cells)) >= max(2, len(names) - 1)]:
        raise DataError(f"{table.path} has data in row {data[0]}, above the column names.")
    if not (counted or named) and 2 * sum(map(is_number, names)) >= len(names):
        raise DataError(f"{table.path} starts with numbers. Give it a row that names each column.")
    return header


def _read(
    table: Table, header: Row, inputs: Sequence[int], words: list[int], texts: list[int]
) -> tuple[Array, list[list[str]]]:
    """The values, and the cells of each column in `texts`, of which the first is the labels."""

    def error(row: Row, column: int, problem: str) -> DataError:
        where = f"row {row.number}, column {examples([header.cells[column]])}"
        return DataError(f"{table.path}, {where}: {examples([row.cells[column]])} {problem}")

    def text(row: Row, column: int) -> str:
        if clean(row.cells[column]).lower() in _MISSING:
            raise error(row, column, "is a missing value. Fill it in, or remove the row.")
        return clean(row.cells[column])

    @cache
    def decimal_mark() -> str:
        """That of the first number with only one reading."""
        doubt, fix = None, "Drop the thousands separators, or write four decimals."
        for row in table.rows(header.number, len(header.cells)):
            for i in inputs:
                point, comma = number(row.cells[i], "."), number(row.cells[i], ",")
                if (point is None) != (comma is None):
                    return "." if comma is None else ","
                # Spreadsheets that group thousands with points save with semicolons.
                if point != comma and ("," in row.cells[i] or table.separator == ";"):
                    doubt = doubt or error(row, i, f"may be {point:g} or {comma:g}. {fix}")
        if doubt:
            raise doubt
        return "."

    def value(row: Row, column: int, mark: str) -> float:
        if (found := number(text(row, column), mark)) is not None:
            return found
        if is_number(row.cells[column]):
            raise error(row, column, f"has another decimal mark than {mark!r}. Use one mark.")
        raise error(row, column, "is not a finite number. Correct it, or remove the row.")

    def numbers(row: Row) -> list[float]:
        joined = "\0".join([row.cells[i] for i in inputs])
        mark = decimal_mark() if "." in joined or "," in joined else "."
        # The plain row is ten times as fast. float() also takes 1_0, nan and inf, so check those.
        if "_" not in joined and (mark == "." or "." not in joined):
            with suppress(ValueError):
                plain = list(map(float, joined.replace(mark, ".").split("\0")))
                if len(plain) == len(inputs) and np.isfinite(sum(plain)):
                    return plain
        return [value(row, i, mark) for i in inputs]

    values, lines, cells = array("d"), array("q"), []
    for row in table.rows(header.number, len(header.cells)):
        values.extend(numbers(row))
        lines.append(row.number)
        cells.append([text(row, i) for i in texts])
        for i in (i for i in words if is_number(row.cells[i])):
            raise error(row, i, "is a number, below rows that have none. Fill those in.")
        if len(values) > MAX_VALUES:
            raise DataError(f"{table.path} is past the limit of {MAX_VALUES:,} values. Split it.")
    if not lines:
        raise DataError(f"{table.path} has no rows below its header. Export it again.")
    columns = [list(column) for column in zip(*cells, strict=True)]
    check_spelling(columns[0], lines, table.path)
    return np.frombuffer(values).reshape(len(lines), len(inputs)), columns


def open_table(path: Path, reading: Reading) -> Dataset:
    table, columns = read_table(path), reading.like.columns if reading.like else ()
    label = next(iter(reading.label_columns), None)
    names = (header := _header(table, label)).cells
    usual = [name for name in names if key(name) in LABEL_NAMES]
    if not reading.label_column and len(usual) != 1:
        raise UsageError(f"Set label_column to a column of {path}. It has {examples(names, 20)}.")
    texts, words = find_names([label or usual[0]], names, path), []
    # A table for a trained model may be a test set, which needs no groups.
    if reading.group_column and (not columns or key(reading.group_column) in map(key, names)):
        texts += find_names([reading.group_column], names, path)
    for i, name in enumerate(() if columns else names):
        cells = [clean(c) for n, row in table.sample if n > header.number for c in row[i : i + 1]]
        if i in texts:
            continue
        if all(not cell or (cell[0].isalpha() and not is_number(cell)) for cell in cells):
            words.append(i)
        elif key(name) in ("id", "unnamed:0") or (i == 0 and not name):
            log.info(f"{path}: column {i + 1} numbers the rows, so it is no input.")
        elif not name:
            raise DataError(f"{path}, column {i + 1}: the column has no name. Give it one.")
        else:
            columns += (name,)
    inputs = find_names(columns, names, path)
    if len(set(texts + inputs)) < len(texts + inputs):
        raise UsageError(f"In {path}, the label, group and input columns must all differ.")
    values, (labels, *groups) = _read(table, header, inputs, words, texts)
    if not inputs:
        raise DataError(f"{path} has no column of numbers to learn from. Add one.")
    if unused := [names[i] for i in words if names[i]]:
        log.warning(f"{path}: left out the columns without numbers: {examples(unused, 20)}.")
    schema = Schema("table", find_classes(labels, path), columns)
    rows = labelled_rows(path, schema, values, labels, *groups)
    return Dataset(path.name, "own", rows, None, {path.name: file_digest(path)})
