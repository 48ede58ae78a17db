"""Pictures whose labels are in a table, such as Roboflow's _classes.csv."""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from elmsign.datasets.boxes import picture_finder
from elmsign.datasets.labels import LABEL_NAMES, class_name
from elmsign.datasets.own.answers import Answers, texts
from elmsign.datasets.own.cells import Roles, Sheet, read_cells
from elmsign.datasets.own.headers import find_columns, numbered
from elmsign.datasets.own.table_files import open_table
from elmsign.datasets.pictures import SUFFIXES, pictures_under
from elmsign.datasets.rows import Reading
from elmsign.datasets.tables import Row, Table, clean, examples, key
from elmsign.errors import DataError, UsageError
from elmsign.progress import log


def _layout(table: Table, find: Callable[[str], str]) -> tuple[Sheet, int]:
    """The rows from the first that names a picture, and the column that does."""

    def picture(cell: str) -> str:
        with suppress(ValueError):
            return find(cell)
        return cell if Path(clean(cell)).suffix.lower() in SUFFIXES else ""

    width = max(len(row.cells) for row in table.sample[:20])
    named = [[picture(cell) for cell in row.cells[:20]] + [""] * width for row in table.sample]
    # A label may be a picture's name too, but the names differ in more rows, or have a suffix.
    dotted = [
        sum("." in c for row in table.sample for c in row.cells[k : k + 1]) for k in range(width)
    ]
    column = max(range(width), key=lambda k: (len({row[k] for row in named} - {""}), dotted[k]))
    first = next((k for k, row in enumerate(named) if row[column]), None)
    if first is None:
        raise DataError(f"{table.path} has no column with the pictures' file names. Add one.")
    if table.names:
        return Sheet(table, Row(0, list(table.names))), column
    for number, cells in reversed(table.sample[:first]):
        if sum(map(bool, cells)) >= 2 and re.search(r"\w", "".join(cells[column : column + 1])):
            return Sheet(table, Row(number, list(map(clean, cells)))), column
    number, cells = table.sample[first]
    return Sheet(table, Row(number - 1, numbered(len(cells)))), column


def _one_hot_labels(
    sheet: Sheet, file: int, others: list[int]
) -> tuple[Answers, list[str], list[int]]:
    cells = read_cells(sheet, others, [file])
    wrong = ~np.isin(cells.values, (0, 1)).all(axis=1) | (cells.values.sum(axis=1) > 1)
    if wrong.any():
        raise DataError(
            f"{sheet.table.path}, row {cells.rows[wrong.argmax()]}: a picture can have one class, "
            "marked by a 1 among zeros. Correct the row, or set label_column."
        )
    names = texts([sheet.header.cells[k] for k in others])[cells.values.argmax(axis=1)]
    labels = np.where(cells.values.any(axis=1), names, "")
    return Answers(sheet.table.path, labels), cells.text[file], list(cells.rows)


def _answers(sheet: Sheet, file: int, reading: Reading) -> tuple[Answers, list[str], list[int]]:
    """The answers, the pictures as written, and the rows' numbers."""
    names, path = sheet.header.cells, sheet.table.path
    taken = Roles.of(sheet, [file], reading)
    others = [
        k for k, name in enumerate(names) if name and k not in (file, *taken.group, *taken.weight)
    ]
    usual = [k for k in others if key(names[k]) in LABEL_NAMES] or others
    labels = find_columns(reading.label_columns, names, path) or usual
    if len(labels) != 1 and not reading.label_columns:
        data = (row.cells for row in sheet.table.sample if row.number > sheet.header.number)
        flags = {class_name(cell) for cells in data for k in others for cell in cells[k : k + 1]}
        if flags <= {"0", "1"} and others and not (taken.group or taken.weight):
            return _one_hot_labels(sheet, file, others)
        raise UsageError(f"Set label_column to one column of {path}. It has {examples(names, 20)}.")
    roles = Roles.of(sheet, labels, reading)
    cells = read_cells(sheet, roles.numeric, [file, *roles.text])
    return roles.answers(cells, reading), cells.text[file], list(cells.rows)


def listed_pictures(folder: Path, sheet_file: Path, reading: Reading) -> tuple[list[Path], Answers]:
    """In the order that folders of classes would give: by label, and then by name."""
    pictures = {path.relative_to(folder).as_posix(): path for path in pictures_under(folder)}
    find = picture_finder(list(pictures))
    answers, written, rows = _answers(*_layout(open_table(sheet_file), find), reading)
    places: dict[str, int] = {}
    for k, (name, row) in enumerate(zip(written, rows, strict=True)):
        try:
            if np.any(answers.values[places.setdefault(find(name), k)] != answers.values[k]):
                raise ValueError(f"{examples([name])} is listed twice, with different labels")
        except ValueError as error:
            raise DataError(
                f"{sheet_file}, row {row}: {error}. Correct or remove the row."
            ) from None
    if not reading.unlabelled:
        places = {name: k for name, k in places.items() if np.all(answers.values[k] != "")}
    if others := [name for name in pictures if name not in places]:
        log.warning(f"{folder}: left out the images without a label: {examples(others, 3)}.")
    labels = [value if isinstance(value, str) else "" for value in answers.values]
    order = sorted(places, key=lambda name: (labels[places[name]], name))
    chosen = answers.take(np.array([places[name] for name in order], int))
    return [pictures[name] for name in order], replace(chosen, path=folder)
