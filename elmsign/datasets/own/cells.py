"""From rows of text to typed columns."""

import math
from array import array
from collections import defaultdict
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np

from elmsign.datasets.numerals import is_number, shown_mark
from elmsign.datasets.own.columns import Column, Sheet, cell_number, is_word
from elmsign.datasets.tables import Row, Table, check_count, clean
from elmsign.errors import DataError


def text_sheet(table: Table, header: Row) -> Sheet:
    """The rows of a table below its header."""
    return Sheet(table.path, header.cells, partial(_typed, table, header))


def _typed(
    table: Table, header: Row, spelled: Collection[int], used: Collection[int]
) -> list[Column]:
    width = len(header.cells)
    first = [row.cells[:width] for row in table.sample if row.number > header.number][:20]
    words = {cell for cell in set().union(*first) if is_word(clean(cell))}
    worded = {*spelled, *(k for cells in first for k, cell in enumerate(cells) if cell in words)}
    while True:
        columns, late = _read(table, header, worded, [k for k in used if k not in worded])
        if not late:
            return columns
        del columns
        worded |= late


def _read(
    table: Table, header: Row, worded: set[int], voters: list[int]
) -> tuple[list[Column], set[int]]:
    """The columns, and those that turned out to hold more than numbers."""
    path, width = table.path, len(header.cells)
    numeric = [k for k in range(width) if k not in worded]
    values, rows, late, mark = array("d"), array("q"), set[int](), None
    codes = {k: array("i") for k in worded}
    words: dict[int, dict[str, int]] = defaultdict(dict)
    for number, cells in table.rows(header.number, width):
        joined = "\0".join([cells[k] for k in numeric])
        if mark is None and ("." in joined or "," in joined):
            mark = _decimal_mark(table, table.rows(header.number, width), voters)
        found = _plain_numbers(joined, "." if mark is None else mark)
        if len(found) != len(numeric):
            each = {k: cell_number(clean(cells[k]), mark or "") for k in numeric}
            late.update(k for k in numeric if each[k] is None)
            found = [math.nan if value is None else value for value in each.values()]
        values.extend(found)
        rows.append(number)
        for k in worded:
            codes[k].append(words[k].setdefault(cells[k], len(words[k])))
        check_count(path, len(rows) * width)
    if not rows:
        raise DataError(f"{path} has no rows below its header. Export it again.")
    block = np.frombuffer(values).reshape(len(rows), len(numeric))
    whole = Column(path, rows, block, mark=(mark or "") if table.separator else ".")
    columns = {k: replace(whole, at=at) for at, k in enumerate(numeric)}
    columns |= {k: whole.holding(np.asarray(codes[k]), map(clean, words[k])) for k in worded}
    return [columns[k] for k in range(width)], late


def _plain_numbers(joined: str, mark: str) -> list[float]:
    """A row's cells if all are plain numbers, which is ten times as fast, or else nothing."""
    # float() also takes 1_0, nan and inf, so check those.
    if "_" not in joined and (mark == "." or "." not in joined):
        with suppress(ValueError):
            values = list(map(float, joined.replace(mark or ".", ".").split("\0")))
            if math.isfinite(sum(values)):
                return values
    return []


def _decimal_mark(table: Table, rows: Iterator[Row], voters: list[int]) -> str:
    """That of the first number with only one reading, or "" if that leaves a doubt."""
    # Spreadsheets that group thousands with points save with semicolons.
    usual = "" if table.separator == ";" else "."
    for row in rows if table.separator else ():
        for cell in (row.cells[k] for k in voters):
            if "." in cell or "," in cell:
                if mark := shown_mark(cell):
                    return mark
                usual = "" if "," in cell and is_number(cell) else usual
    return usual
