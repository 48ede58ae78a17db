"""A table's inputs: which columns they are, and their values."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TypeAlias

import numpy as np

from elmsign.arrays import Array
from elmsign.datasets.labels import class_name, first_seen, spelled_alike
from elmsign.datasets.numerals import MISSING, is_number
from elmsign.datasets.own.answers import Answers
from elmsign.datasets.own.cells import NOT_A_NUMBER, Cells, Roles, Sheet, read_cells
from elmsign.datasets.own.giveaways import COUNTER, giveaways, hint_at_giveaways
from elmsign.datasets.own.headers import find_columns, find_header, name_columns
from elmsign.datasets.rows import Reading, Rows, Schema, one_hot_names
from elmsign.datasets.tables import Row, Table, check_count, examples, find_names, key
from elmsign.errors import DataError, UsageError
from elmsign.progress import log

Labels: TypeAlias = Callable[[int], Answers]
"""From the number of rows to their answers."""

MAX_CATEGORIES = 100
"""Words in a column, for `categories: auto`."""
_ROW_IDS = ("id", "unnamed:0", "indexlevel0")
_TOTALS = re.compile("(grand)?totals?:?")
_DATE = re.compile(
    r"\d{1,4}([-/.]) ?\d\d?\1 ?\d+\b.*"  # 2024-01-02 and 2.1.2024
    r"|\d{4}[-/]\d\d?|(\d\d?:\d\d|\d{8}T\d\d).*"  # a month, a time, and 20240102T1200
    r"|\d\d?\.?[ -][^\W\d]{3,}\.?[ -]\d\d+.*"  # 2 Jan 2024
)


def one_hot(cells: Sequence[str], words: Sequence[str], name: str, path: Path) -> Array:
    """A missing cell is NaN throughout, and an unknown word 0."""
    places = {word: k for k, word in enumerate(words)}
    codes = {c: -2 if c.lower() in MISSING else places.get(class_name(c), -1) for c in set(cells)}
    found = np.array([codes[cell] for cell in cells])[:, None]
    if unseen := sorted(cell for cell in codes if codes[cell] == -1):
        log.warning(
            f"{path}: {(found == -1).sum():,} of the rows have a category of {name!r} that "
            f"training never saw: {examples(unseen)}. They count as none of its categories."
        )
    return np.where(found == -2, np.nan, found == np.arange(len(words)))


def _words(cells: Sequence[str]) -> tuple[str, ...]:
    return tuple(sorted({class_name(c) for c in set(cells) if c.lower() not in MISSING}))


def _candidates(sheet: Sheet, reading: Reading, taken: set[int]) -> list[int]:
    """The columns that may be inputs, as far as names and keys tell."""
    names, path = sheet.header.cells, sheet.table.path
    if reading.named:
        found = find_names(reading.named.sources, names, path)
    elif reading.input_columns:
        found = list(dict.fromkeys(find_columns(reading.input_columns, names, path)))
    else:
        found = [k for k in range(len(names)) if k not in taken]
    if taken & set(found):
        raise UsageError(f"In {path}, the label, group, weight and input columns must all differ.")
    if reading.named:
        return found
    ignored = set(find_columns(reading.ignore_columns or (), names, path))
    ids = [k for k in found if key(names[k]) in _ROW_IDS or (k == 0 and not names[k])]
    if not reading.input_columns:
        _left_out(sheet, dict.fromkeys(set(ids) - ignored, COUNTER))
        ignored.update(ids)
    return [k for k in found if k not in ignored]


def _left_out(sheet: Sheet, reasons: dict[int, str]) -> None:
    for k, reason in sorted(reasons.items()):
        name = examples([sheet.header.cells[k] or f"column {k + 1}"])
        log.warning(
            f"{sheet.table.path}: {name} {reason}, so it is no input. "
            "`input_columns` overrules that."
        )


def _is_category(cells: Cells, column: int, reading: Reading) -> bool:
    """Whether a column that holds more than numbers is an input. A slip among numbers stops."""
    counts = Counter(cell for cell in cells.text[column] if cell.lower() not in MISSING)
    others = {cell: count for cell, count in counts.items() if not is_number(cell)}
    dates = sum(count for cell, count in others.items() if _DATE.fullmatch(cell))
    words = sum(count for cell, count in others.items() if cell[0].isalpha())
    few = len(counts) <= min(MAX_CATEGORIES, max(10, len(cells.rows) // 2))
    # Values such as 2, 4 and `more` are categories if the words recur, unlike slips.
    wordy = 2 * words > counts.total() or sum(others.values()) >= max(2, counts.total() / 20)
    if 2 * dates > counts.total():
        if not reading.input_columns:
            return False
    elif few and wordy and (reading.categories == "auto" or reading.input_columns):
        return True
    elif 2 * words > counts.total() and not reading.input_columns:
        return False
    row, cell = next(
        (r, c) for r, c in zip(cells.rows, cells.text[column], strict=True) if c in others
    )
    fix = "Or name the column in `ignore_columns` or `categories`."
    raise cells.sheet.error(row, column, f"{examples([cell])} {NOT_A_NUMBER} {fix}")


def _chosen(
    cells: Cells, columns: list[int], named: list[int], reading: Reading, answers: Array | None
) -> list[int]:
    """The columns to learn from, by their content. Those `named` are categories."""
    sheet, names, path = cells.sheet, cells.sheet.header.cells, cells.sheet.table.path
    empty = {k for k, v in zip(cells.numeric, cells.values.T, strict=True) if np.isnan(v).all()}
    empty |= {k for k in named if not _words(cells.text[k])}
    textual = [k for k in columns if k in cells.text and k not in named]
    unused = empty | {k for k in textual if not _is_category(cells, k, reading)}
    if shown := [names[k] for k in columns if k in unused and names[k]]:
        log.warning(
            f"{path}: left out the columns of words, dates or nothing: {examples(shown, 20)}. "
            "`categories` makes inputs of words."
        )
    columns = [k for k in columns if k not in unused]
    if answers is not None and not reading.input_columns:
        # Words are judged by the order in which they first appear.
        worded = [k for k in columns if k in cells.text and answers.ndim == 1]
        codes = np.array([first_seen(cells.text[k]) for k in worded]).reshape(-1, len(answers)).T
        for some, values in (cells.numeric, cells.values), (worded, codes):
            found = {some[k]: why for k, why in giveaways(values, answers).items()}
            _left_out(sheet, {k: found[k] for k in columns if k in found})
            columns = [k for k in columns if k not in found]
            kept = set(columns)
            inputs = {at: names[k] for at, k in enumerate(some) if k in kept}
            hint_at_giveaways(values, answers, inputs, path)
    if not columns:
        raise DataError(
            f"{path} has no column of numbers to learn from. Add one, or name the inputs with "
            "`input_columns` or `categories`."
        )
    for k in (k for k in columns if not names[k]):
        raise sheet.error(sheet.header.number, k, "the column has no name. Give it one.")
    return find_names([names[k] for k in columns], names, path)


def _with_inputs(schema: Schema, cells: Cells, columns: list[int]) -> Schema:
    names, path = cells.sheet.header.cells, cells.sheet.table.path
    words = {names[k]: _words(cells.text[k]) for k in columns if k in cells.text}
    for name in words:
        if pair := next(spelled_alike(words[name]), None):
            log.warning(
                f"{path}: {name!r} has the categories {examples(pair)}. "
                "Spell them alike if they are one."
            )
    inputs = one_hot_names([names[k] for k in columns], words)
    if len(set(inputs)) < len(inputs):
        raise DataError(f"{path} has a column named as a category, with =. Rename it.")
    return replace(schema, columns=inputs, categories=words, header=tuple(names))


def _matrix(cells: Cells, columns: list[int], schema: Schema) -> Array:
    path, count = cells.sheet.table.path, len(cells.rows)
    if columns == cells.numeric[: len(columns)]:
        return cells.values[:, : len(columns)]
    check_count(path, count * len(schema.columns))
    inputs = dict(zip(cells.numeric, cells.values.T, strict=True))
    for k, name in zip(columns, schema.sources, strict=True):
        if k not in inputs:
            inputs[k] = one_hot(cells.text[k], schema.categories[name], name, path)
    return np.column_stack([inputs[k] for k in columns])


def _read(
    table: Table, reading: Reading, labelled: bool, outside: Labels | None
) -> tuple[Array, Schema, Answers | None]:
    header = find_header(table, reading)
    names, labels = name_columns(table, header, reading, labelled)
    sheet = Sheet(table, Row(header.number, names))
    roles = Roles.of(sheet, labels, reading) if labelled else Roles([], [], [], False)
    columns = _candidates(sheet, reading, {*labels, *roles.numeric, *roles.text})
    if like := reading.named:
        named = find_names(list(like.categories), names, table.path)
    else:
        wanted = reading.categories if isinstance(reading.categories, tuple) else ()
        named = [k for k in set(find_columns(wanted, names, table.path)) if k in columns]
    numeric = [k for k in columns if k not in named]
    cells = read_cells(
        sheet, numeric + roles.numeric, named + roles.text, () if like else {*numeric}
    )
    # Among classes, the label gives such a row away.
    if (reading.regression or not labelled) and _TOTALS.fullmatch(key("".join(cells.last[:1]))):
        raise DataError(f"{table.path}, row {cells.rows[-1]}: it is a row of totals. Remove it.")
    answers = outside(len(cells.rows)) if outside else None
    if labelled:
        answers = roles.answers(cells, reading)
    schema = answers.schema("table", reading) if answers else Schema("table")
    if like:
        schema = replace(like, classes=schema.classes, targets=schema.targets, kind="table")
    else:
        judged = answers.positions(schema) if answers and not reading.like else None
        columns = _chosen(cells, columns, named, reading, judged)
        label = names[labels[0]] if labelled and not schema.targets else ""
        schema = _with_inputs(replace(schema, label=label), cells, columns)
    return _matrix(cells, columns, schema), schema, answers


def table_rows(table: Table, reading: Reading, outside: Labels | None = None) -> Rows:
    """The labels are a column of the table, unless they come from `outside`."""
    values, schema, answers = _read(table, reading, outside is None, outside)
    assert answers is not None
    return answers.rows(schema, values)


def table_inputs(table: Table, like: Schema) -> Array:
    return _read(table, Reading(str(table.path), like=like), False, None)[0]
