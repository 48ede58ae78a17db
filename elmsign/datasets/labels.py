"""From users' labels, which are numbers or words, to classes."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import cast

import numpy as np

from elmsign.arrays import Array
from elmsign.datasets.classes import Classes
from elmsign.datasets.numerals import is_number, whole_number
from elmsign.datasets.rows import Rows, Schema, Source, row_numbers, rows_of
from elmsign.datasets.tables import clean, examples, key, read_table, text_lines
from elmsign.errors import DataError
from elmsign.progress import log

MAX_CLASSES = 10_000

LABEL_NAMES = ("label", "labels", "class", "classid", "classname", "target", "category", "species")
"""What a label column is called, by `key`, when `label_column` does not say."""
_SUMMARIES = ("total", "totals", "grandtotal", "sum", "mean", "average")


def class_name(label: str) -> str:
    """One spelling for each class, so that 7, 007 and 7.0 are the same one."""
    text = clean(label)
    whole = whole_number(text)
    return text if whole is None else str(whole)


def labelled_rows(
    path: Path, schema: Schema, values: Source, labels: Sequence[str], groups: Sequence[str] = ()
) -> Rows:
    """Rows that are named by their numbers, from the text of their labels and groups."""
    known = {name: position for position, name in enumerate(schema.classes.names)}
    names = {label: class_name(label) for label in {*labels, *groups}}
    if unseen := sorted({names[label] for label in labels} - set(known)):
        raise DataError(
            f"{path} has test labels that no training row has: {examples(unseen)}. "
            "Add training rows for them, or remove them from the test set."
        )
    positions = np.array([known[names[label]] for label in labels], np.intp)
    numbers = first_seen([names[group] for group in groups]) if groups else None
    return replace(rows_of(schema, values, positions, numbers), names=row_numbers(len(labels)))


def find_classes(labels: Sequence[str], path: Path) -> Classes:
    """Whole numbers are their own ids. Words are numbered from 0, in sorted order."""
    names = sorted({class_name(label) for label in set(labels)})
    fix = "Check that label_column names the classes."
    if len(names) > MAX_CLASSES:
        raise DataError(f"{path} has {len(names):,} classes, past the limit of 10,000. {fix}")
    ids = [whole for name in names if (whole := whole_number(name)) is not None]
    if len(ids) == len(names):
        return Classes(tuple(sorted(ids)), tuple(map(str, sorted(ids))))
    measured = all(map(is_number, names))
    if measured and len(names) > max(20, len(labels) / 4):
        raise DataError(
            f"The labels in {path} are measurements, such as {examples(names[:3])}, "
            f"and elmsign only classifies. {fix}"
        )
    return Classes(tuple(range(len(names))), tuple(names))


def check_spelling(labels: list[str], rows: Sequence[int], path: Path) -> None:
    """Refuse labels that may be slips of the hand, which would silently become classes."""
    first = dict(zip(reversed(labels), reversed(rows), strict=True))
    alike: dict[str, str] = {}
    for label in sorted(first, key=first.__getitem__):
        # In a set of handwritten letters, a and A are two classes.
        plain = key(label).rstrip(".") if len(label) > 1 and not is_number(label) else label
        if (other := alike.setdefault(plain, label)) != label:
            raise DataError(
                f"{path} has the label {examples([other])} in row {first[other]}, and "
                f"{examples([label])} in row {first[label]}. Spell them alike if they are one "
                "class, or else rename one."
            )
    words = [label for label in first if whole_number(label) is None]
    if len(words) == 1 and len(first) > 2 and (words == ["NA"] or labels.count(words[0]) == 1):
        raise DataError(
            f"{path} has the label {examples(words)} in row {first[words[0]]}, where all others "
            "are whole numbers. Correct it, or remove the row."
        )
    if key(labels[-1]).rstrip(":") in _SUMMARIES and labels.count(labels[-1]) == 1:
        raise DataError(f"{path}, row {rows[-1]}: {labels[-1]!r} is a row of totals. Remove it.")


def first_seen(items: Sequence[object]) -> Array:
    """An integer for each item, shared by equal ones."""
    seen: dict[object, int] = {}
    return np.array([seen.setdefault(item, len(seen)) for item in items], np.intp)


def read_class_names(given: object) -> dict[str, str]:
    """Names by label: from pairs, a table of id and name, or a list with one name a line."""
    if isinstance(given, str | Path):
        lines = [line for line in map(clean, text_lines(Path(given))) if line]
        # In a list, a name may hold a comma too, but not on most lines.
        if 2 * sum(bool(re.match(r"\d+ |.*[,;|\t]", line)) for line in lines) <= len(lines):
            return read_class_names(enumerate(lines))
        table = read_table(Path(given))
        rows = [
            cells for row in table.read() if (cells := [*filter(None, map(clean, row.cells))])[1:]
        ]
        if table.separator == " ":
            rows = [[cells[0], " ".join(cells[1:])] for cells in rows]
        # The ids may also be the second column.
        ids = [sum(whole_number(cells[k]) is not None for cells in rows) for k in (0, 1)]
        return read_class_names(cells[1::-1] if ids[1] > ids[0] else cells[:2] for cells in rows)
    names: dict[str, str] = {}
    for label, name in cast(Iterable[tuple[object, object]], given or ()):
        if names.setdefault(class_name(str(label)), clean(str(name))) != clean(str(name)):
            raise DataError(f"The class names give {label!r} two names. Remove one.")
    return names


def renamed(classes: Classes, names: Mapping[str, str], path: Path) -> Classes:
    """The classes with `names`, which go by a class's number or by its word."""
    if not names or not classes:
        return classes
    numbered = classes.numbered or classes.names == tuple(map(str, classes.ids))
    labels = tuple(map(str, classes.ids)) if numbered else classes.names
    if unnamed := [label for label in labels if label not in names]:
        log.warning(f"{path}: the class names leave out {examples(unnamed)}.")
    new = tuple(map(names.get, labels, classes.names))
    if twice := [name for name, count in Counter(new).items() if count > 1]:
        raise DataError(f"Several classes of {path} are named {examples(twice)}. Rename them.")
    return replace(classes, names=new, numbered=numbered)
