"""A table's column names: which row holds them, and which column a name or a position means."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from elmsign.datasets.labels import LABEL_NAMES
from elmsign.datasets.numerals import MISSING, is_number
from elmsign.datasets.own.columns import Sheet, one_hot_end
from elmsign.datasets.rows import Reading, Schema
from elmsign.datasets.tables import Row, Table, clean, examples, find_names, key
from elmsign.errors import DataError, UsageError
from elmsign.progress import log

MAX_COLUMNS = 100_000
_ENDS = {"first": 1, "last": -1}


def numbered(width: int) -> list[str]:
    """The names of columns that have none."""
    return [f"column {k + 1}" for k in range(width)]


def position(name: str) -> int | None:
    """From 1 or from -1, if a column is given in that way."""
    return int(name) if re.fullmatch(r"[+-]?\d{1,9}", name.strip()) else _ENDS.get(key(name))


def find_columns(wanted: Sequence[str], names: Sequence[str], path: Path) -> list[int]:
    """Columns by their names, or else by their positions."""
    keys, found = set(map(key, names)) if wanted else set(), []
    for name in wanted:
        if key(name) in keys or (at := position(name)) is None:
            found += find_names([name], names, path)
        elif 1 <= abs(at) <= len(names):
            found.append(at - 1 if at > 0 else len(names) + at)
        else:
            raise UsageError(
                f"{path} has no column {at}. Count from 1 to {len(names)}, or back from -1."
            )
    return found


def _is_header(first: Row, table: Table, wanted: set[str]) -> bool:
    """Whether a row differs from those below it as names differ from data."""
    below = [row.cells for row in table.sample if row.number > first.number]
    names = [name for name in first.cells if name]
    # Columns may be named by numbers, as pandas or a spectrometer names them.
    if names == [str(k) for k in range(len(names))]:
        return True
    over_numbers, recurring = [], []
    columns = list(enumerate(first.cells))
    for k, name in columns[:100] + columns[100:][-100:]:
        cells = [
            c for row in below[:50] for c in map(clean, row[k : k + 1]) if c.lower() not in MISSING
        ]
        is_word = name.lower() not in MISSING and not is_number(name)
        if name.lower() not in MISSING and 2 * sum(map(is_number, cells)) > len(cells):
            over_numbers.append(is_word)
        elif is_word:
            recurring.append(any(name == clean(c) for row in below for c in row[k : k + 1]))
    if over_numbers and 2 * sum(over_numbers) > len(over_numbers):
        return True
    if recurring and 2 * sum(recurring) >= len(recurring):
        return False
    if any(key(name) in wanted and not is_number(name) for name in names):
        return True
    return any(over_numbers) or (not over_numbers and 2 * sum(map(is_number, names)) < len(names))


def find_header(table: Table, reading: Reading) -> Row:
    """The last row above the data, and the names in it. Without a header, each is ""."""
    given = {key(name) for name in reading.label_columns if position(name) is None}
    sources = {key(name) for name in reading.like.sources} if reading.like else set()
    wanted = given or set(LABEL_NAMES)

    def has_inputs(cells: list[str]) -> bool:
        return bool(sources) and sources <= set(map(key, cells))

    first = table.first_full_row(lambda c: has_inputs(c) or not wanted.isdisjoint(map(key, c)))
    width = max(len(row.cells) - _padding(row.cells) for row in table.sample)
    if width > MAX_COLUMNS:
        raise DataError(f"{table.path} has more columns than the limit of {MAX_COLUMNS:,}.")
    if has_inputs(first.cells) or _is_header(first, table, wanted):
        least = max(2, len(first.cells) - _padding(first.cells) - 1)
        for number, cells in table.sample:
            if number < first.number and sum(map(is_number, cells)) >= least:
                raise DataError(
                    f"{table.path} has data in row {number}, above the column names in row "
                    f"{first.number}. Move the names to the top."
                )
        return Row(
            first.number, ["column 1"] * _lacks_first_name(first, table, reading) + first.cells
        )
    # A first row with gaps is data too, unlike a title.
    rows = [row for row in table.sample if row.number <= first.number]
    start = next(r for r in rows if r.number == first.number or _is_data(r.cells, width))
    usual = sorted(len(row.cells) - _padding(row.cells) for row in table.sample)
    lengths = {len(row.cells) for row in table.sample if row.number >= start.number}
    if len(lengths) > 1:  # so that a row with a cell too many is named, and adds no column
        width = usual[len(usual) * 3 // 4]
    elif (most := max(lengths)) > width:
        width = _padded_width(table, most, reading)
    return Row(start.number - 1, [""] * width)


def _lacks_first_name(header: Row, table: Table, reading: Reading) -> bool:
    """Whether each row starts with its name, as R writes it, or with a label without a heading."""
    below = [row.cells for row in table.sample if row.number > header.number]
    if {len(cells) - _padding(cells) for cells in below} != {len(header.cells) + 1}:
        return False
    starts = [cells[0] for cells in below]
    if table.separator == " " and len(set(starts)) == len(starts):
        return True
    # Otherwise a decimal comma may have split a cell of each row.
    first = [position(name) for name in reading.label_columns] == [1]
    if like := reading.like:
        first = like.header[:1] == like.answers == ("column 1",)
    return first and not any(map(is_number, starts))


def _padded_width(table: Table, most: int, reading: Reading) -> int:
    """Rows that end in empty cells have a separator too many, or a column without values."""
    least = min(most, max(len(row.cells) - _padding(row.cells) for row in table.read()))
    layouts = _layouts(reading.named) if reading.named else []
    fitting = [names for names in layouts if least <= len(names) <= most]
    if len({tuple(names[:least]) for names in fitting}) > 1:
        raise DataError(
            f"Each row of {table.path} ends in an empty cell, so it may have {least} or {most} "
            "columns. Remove the separators at the ends, or add a header."
        )
    if least < most and not reading.like:
        log.warning(
            f"{table.path}: the columns after column {least} are empty, so that is the last."
        )
    return min(map(len, fitting), default=least)


def _padding(cells: list[str]) -> int:
    return next((k for k, cell in enumerate(reversed(cells)) if clean(cell)), len(cells))


def _is_data(cells: list[str], width: int) -> bool:
    return len(cells) >= width and (
        any(map(is_number, cells)) or not any(cells[:1]) or _padding(cells) == 0
    )


def name_columns(sheet: Sheet, reading: Reading, labelled: bool) -> tuple[Sheet, list[int]]:
    """The sheet with names, which for a model are those that it knows, and the labels' columns."""
    path, like, names = sheet.path, reading.named, list(sheet.names)
    bare, wanted = not any(names), reading.label_columns if labelled else ()
    placed = all(position(name) is not None for name in wanted)
    labels = []
    if like and (bare or by_position(like, names)):
        if not bare:
            labels = _label_columns(sheet, reading, labelled)
        elif placed:
            labels = find_columns(wanted, names, path)
        names = _names_like(like, len(names), labels, path)
    elif bare:
        if labelled and not (wanted and placed):
            lacks = f"row of column names with {examples(wanted)}" if wanted else "header"
            usual = f"--set label_column=last, or first, or a position from 1 to {len(names)}."
            raise UsageError(
                f"{path} has no {lacks}. Say where the labels are: {_advice(sheet) or usual}"
            )
        names = numbered(len(names))
    sheet = replace(sheet, names=names)
    return sheet, labels or _label_columns(sheet, reading, labelled)


def _advice(sheet: Sheet) -> str:
    """Where one of the last columns as the label would make two classes of several."""
    if (count := one_hot_end(sheet.columns())) < 3:
        return ""
    return (
        f"its last {count} columns mark one class a row. If those are the labels, move them to a "
        "file of their own and name it with label_file. Otherwise set label_column."
    )


def by_position(like: Schema, names: list[str]) -> bool:
    """Whether a model learned from columns without names, which this table's do not match."""
    unnamed = bool(like.columns) and all(re.fullmatch(r"column \d+", name) for name in like.sources)
    return unnamed and set(like.sources).isdisjoint(names)


def _layouts(like: Schema) -> list[Sequence[str]]:
    """A bare table is laid out as the training table, that without its labels, or the inputs."""
    return [like.header, [name for name in like.header if name not in like.answers], like.sources]


def _names_like(like: Schema, width: int, labels: list[int], path: Path) -> list[str]:
    for names in _layouts(like)[bool(labels) :]:
        if len(names) == width - len(labels):
            answers = dict(zip(labels, like.answers, strict=False))
            rest = iter(names)
            return [answers.get(k, "label") if k in labels else next(rest) for k in range(width)]
    raise DataError(
        f"{path} has {width - len(labels):,} columns{' besides its labels' if labels else ''}, "
        f"and the model reads {len(like.sources):,}: {examples(like.sources)}. Give it those, in "
        "that order or under a header."
    )


def _label_columns(sheet: Sheet, reading: Reading, labelled: bool) -> list[int]:
    names = list(sheet.names)
    wanted, keys = reading.label_columns, set(map(key, names))
    trained = reading.like.answers if reading.like else ()
    usual = [name for name in names if key(name) in LABEL_NAMES]
    # A position may have changed since training, unlike a name.
    if trained and {*map(key, trained)} <= keys and not (wanted and {*map(key, wanted)} <= keys):
        wanted = trained
    if not labelled:
        inputs = reading.like.sources if reading.like else ()
        return [k for k, name in enumerate(names) if name in usual and name not in inputs]
    if wanted := wanted or sheet.labels or (tuple(usual) if len(usual) == 1 else ()):
        return find_columns(wanted, names, sheet.path)
    shown = names if len(names) <= 20 else names[:10] + names[-10:]
    advice = _advice(sheet) or "set label_column to their column's name, or to first or last."
    raise UsageError(
        f"Say where the labels of {sheet.path} are: {advice} It has {examples(shown, 20)}."
    )
