"""A table's cells by column, as numbers or as text."""

import math
import sys
from array import array
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from elmsign.arrays import Array
from elmsign.datasets.labels import checked_labels, merge_numbers
from elmsign.datasets.numerals import MISSING, is_number, number
from elmsign.datasets.own.answers import Answers, texts
from elmsign.datasets.own.headers import find_columns
from elmsign.datasets.rows import Reading
from elmsign.datasets.tables import Row, Table, check_count, clean, examples
from elmsign.errors import DataError, UsageError

NOT_A_NUMBER = "is not a finite number. Correct it, or remove the row."


@dataclass(frozen=True)
class Sheet:
    """The rows of a table below its header."""

    table: Table
    header: Row

    def error(self, row: int, column: int, problem: str) -> DataError:
        name = examples([self.header.cells[column]]) if self.header.cells[column] else column + 1
        return DataError(f"{self.table.path}, row {row}, column {name}: {problem}")


@dataclass(frozen=True)
class Cells:
    sheet: Sheet
    rows: Sequence[int]
    """Each row's number, for messages."""
    numeric: list[int]
    values: Array
    """Those of the `numeric` columns, with NaN for a missing one."""
    text: dict[int, list[str]]
    last: list[str]
    """The last row's cells that are not empty."""


class _Words(Exception):
    """A column that began with numbers, or with nothing, holds something else too."""


@dataclass(frozen=True)
class _Numbers:
    sheet: Sheet
    columns: list[int]
    loose: Collection[int]

    @cached_property
    def mark(self) -> str:
        """The table's decimal mark: that of the first number with only one reading."""
        table, header, doubt = self.sheet.table, self.sheet.header, None
        for row in table.rows(header.number, len(header.cells)) if table.separator else ():
            for column in self.columns:
                if "." in (cell := row.cells[column]) or "," in cell:
                    point, comma = number(cell, "."), number(cell, ",")
                    if (point is None) != (comma is None):
                        return "." if comma is None else ","
                    # Spreadsheets that group thousands with points save with semicolons.
                    if point is not None and ("," in cell or table.separator == ";"):
                        doubt = doubt or self.sheet.error(
                            row.number,
                            column,
                            f"{cell!r} may be {point:g} or {comma:g}, and no other number shows "
                            "the decimal mark. Save the table without thousands separators, "
                            "or with four decimals.",
                        )
        if doubt:
            raise doubt
        return "."

    def of(self, row: Row) -> list[float]:
        joined = "\0".join([row.cells[column] for column in self.columns])
        mark = self.mark if "." in joined or "," in joined else "."
        # The plain row is ten times as fast. float() also takes 1_0, nan and inf, so check those.
        if "_" not in joined and (mark == "." or "." not in joined):
            with suppress(ValueError):
                values = list(map(float, joined.replace(mark, ".").split("\0")))
                if len(values) == len(self.columns) and math.isfinite(sum(values)):
                    return values
        return [self._one(row, column, mark) for column in self.columns]

    def _one(self, row: Row, column: int, mark: str) -> float:
        text = clean(row.cells[column])
        if (value := math.nan if text.lower() in MISSING else number(text, mark)) is not None:
            return value
        if is_number(text):
            problem = f"has another decimal mark than the {mark!r} of other numbers. Use one mark."
        elif column in self.loose:
            raise _Words(column)
        else:
            problem = NOT_A_NUMBER
        raise self.sheet.error(row.number, column, f"{examples([text])} {problem}")


def read_cells(
    sheet: Sheet, numeric: list[int], text: list[int], loose: Collection[int] = ()
) -> Cells:
    """A numeric column that is `loose` comes as text if any of its cells is no number."""
    table, header = sheet.table, sheet.header
    numbers, values, rows = _Numbers(sheet, numeric, loose), array("d"), array("q")
    cells: dict[int, list[str]] = {column: [] for column in text}
    try:
        for row in table.rows(header.number, len(header.cells)):
            values.extend(numbers.of(row))
            rows.append(row.number)
            for column, found in cells.items():
                found.append(sys.intern(clean(row.cells[column])))
            check_count(table.path, len(rows) * (len(numeric) + len(text)))
    except _Words:
        # All of this row's words move at once, and those of the first rows, to save passes.
        seen = [row.cells, *(r.cells for r in table.sample if r.number > header.number)]
        words = {k for k in numeric if k in loose and any(_is_text(r[k]) for r in seen if r[k:])}
    else:
        if not rows:
            raise DataError(f"{table.path} has no rows below its header. Export it again.")
        matrix = np.frombuffer(values).reshape(len(rows), len(numeric))
        return Cells(sheet, rows, numeric, matrix, cells, [*filter(None, row.cells)])
    del values, cells
    return read_cells(sheet, [k for k in numeric if k not in words], [*text, *words], loose)


def _is_text(cell: str) -> bool:
    return clean(cell).lower() not in MISSING and not is_number(clean(cell))


@dataclass(frozen=True)
class Roles:
    """The columns that are no inputs, since they say what to learn and how."""

    labels: list[int]
    group: list[int]
    weight: list[int]
    regression: bool

    @classmethod
    def of(cls, sheet: Sheet, labels: list[int], reading: Reading) -> "Roles":
        names, path = sheet.header.cells, sheet.table.path
        group, weight = (
            find_columns([name] if name else [], names, path)
            for name in (reading.group_column, reading.weight_column)
        )
        if len({*labels, *group, *weight}) < len(labels + group + weight):
            raise UsageError(f"In {path}, the label, group and weight columns must all differ.")
        return cls(labels, group, weight, reading.regression)

    @property
    def numeric(self) -> list[int]:
        return self.labels * self.regression + self.weight

    @property
    def text(self) -> list[int]:
        return self.labels * (not self.regression) + self.group

    def answers(self, cells: Cells, reading: Reading) -> Answers:
        sheet, path = cells.sheet, cells.sheet.table.path
        names = tuple(sheet.header.cells[k] for k in self.labels)
        numbers = {k: cells.values[:, cells.numeric.index(k)].copy() for k in self.numeric}
        faults = [(k, np.isnan(found), "the value is missing") for k, found in numbers.items()]
        faults += [(k, numbers[k] < 0, "a weight cannot be negative") for k in self.weight]
        faults += [
            (k, texts(cells.text[k]) == blank, "the group is missing")
            for k in self.group
            for blank in ("", "?", "nan", "NaN")
        ]
        for column, wrong, fault in faults:
            if wrong.any():
                fix = "Correct it, or remove the row."
                raise sheet.error(cells.rows[int(wrong.argmax())], column, f"{fault}. {fix}")
        if self.regression:
            values = np.column_stack([numbers[k] for k in self.labels])
        else:
            labels = checked_labels(
                cells.text[self.labels[0]], cells.rows, path, names[0], reading.unlabelled
            )
            values = texts(merge_numbers(labels, reading.known_classes, path))
        groups = next((texts(cells.text[k]) for k in self.group), None)
        return Answers(path, values, names, groups, next((numbers[k] for k in self.weight), None))
