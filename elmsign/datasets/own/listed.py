"""Pictures whose labels are in a table, such as Roboflow's _classes.csv."""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from elmsign.datasets.boxes import picture_finder
from elmsign.datasets.labels import LABEL_NAMES
from elmsign.datasets.own.answers import Answers, answers_of, one_hot
from elmsign.datasets.own.cells import text_sheet
from elmsign.datasets.own.columns import Column, Sheet
from elmsign.datasets.own.formats import read_file
from elmsign.datasets.own.headers import find_columns, numbered
from elmsign.datasets.own.roles import keyed_columns, read_roles
from elmsign.datasets.pictures import SUFFIXES, pictures_under
from elmsign.datasets.rows import Reading
from elmsign.datasets.tables import Row, Table, clean, examples, key, table_of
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
    for number, cells in reversed(table.sample[:first]):
        if sum(map(bool, cells)) >= 2 and re.search(r"\w", "".join(cells[column : column + 1])):
            return text_sheet(table, Row(number, list(map(clean, cells)))), column
    number, cells = table.sample[first]
    return text_sheet(table, Row(number - 1, numbered(len(cells)))), column


def _as_table(path: Path) -> Table:
    content = read_file(path)
    if isinstance(content, Sheet):
        rows = [content.names, *zip(*(column.texts() for column in content.columns()), strict=True)]
        return table_of(path, lambda: enumerate(rows))
    if not isinstance(content, Table):
        raise DataError(f"{path} holds arrays. Name a table of file names and labels.")
    return content


def _answers(sheet: Sheet, file: int, reading: Reading) -> tuple[Answers, Column]:
    """The answers, and the pictures as written."""
    names, path, keyed = sheet.names, sheet.path, keyed_columns(sheet, reading)
    others = [k for k, name in enumerate(names) if name and k not in (file, *keyed.values())]
    usual = [k for k in others if key(names[k]) in LABEL_NAMES] or others
    labels = find_columns(reading.label_columns, names, path) or usual
    columns, roles = read_roles(sheet, labels, keyed, reading, [file])
    if len(labels) == 1 or reading.label_columns:
        return answers_of(roles, reading), columns[file]
    if keyed or not labels or not all(c.among(("0", "1")).all() for c in roles.labels):
        raise UsageError(f"Set label_column to one column of {path}. It has {examples(names, 20)}.")
    marked = one_hot(roles.labels, [names[k] for k in labels], blank=True)
    return Answers(path, marked.texts()), columns[file]


def listed_pictures(folder: Path, sheet_file: Path, reading: Reading) -> tuple[list[Path], Answers]:
    """In the order that folders of classes would give: by label, and then by name."""
    pictures = {path.relative_to(folder).as_posix(): path for path in pictures_under(folder)}
    find = picture_finder(list(pictures))
    answers, files = _answers(*_layout(_as_table(sheet_file), find), reading)
    places: dict[str, int] = {}
    for k, (name, row) in enumerate(zip(files.texts(), files.rows, strict=True)):
        try:
            first = places.setdefault(find(name), k)
            if first != k and np.any(answers.values[first] != answers.values[k]):
                raise ValueError(f"{examples([name])} is listed twice, with different labels")
        except ValueError as error:
            raise DataError(
                f"{sheet_file}, row {row}: {error}. Correct or remove the row."
            ) from None
    if not reading.unlabelled:
        places = {name: k for name, k in places.items() if np.all(answers.values[k] != "")}
    if answers.dropped is not None:
        places = {name: k for name, k in places.items() if not answers.dropped[k]}
    if others := [name for name in pictures if name not in places]:
        log.warning(f"{folder}: left out the images without a label: {examples(others, 3)}.")
    labels = [value if isinstance(value, str) else "" for value in answers.values]
    order = sorted(places, key=lambda name: (labels[places[name]], name))
    chosen = answers.take(np.array([places[name] for name in order], int))
    return [pictures[name] for name in order], replace(chosen, path=folder)
