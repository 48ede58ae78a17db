"""Names that a user gives to classes which the data only numbers."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import cast

from elmsign.datasets.classes import Classes
from elmsign.datasets.labels import class_name
from elmsign.datasets.numerals import whole_number
from elmsign.datasets.tables import clean, examples, read_table, text_lines
from elmsign.errors import DataError
from elmsign.progress import log


def read_class_names(given: object) -> dict[str, str]:
    """Names by label: from pairs, a table of id and name, or a list with one name a line."""
    if isinstance(given, str | Path):
        lines = [line for line in map(clean, text_lines(Path(given))) if line]
        if not any(re.search(r"[^\W\d]", line) for line in lines):
            raise DataError(f"{given} has no class names. Write an id and a name on each line.")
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
    ids = {name: n for label, name in names.items() if (n := whole_number(label)) is not None}
    if ids.keys() >= set(classes.names) and not names.keys() >= set(classes.names):
        return replace(classes, ids=tuple(ids[name] for name in classes.names), numbered=True)
    numbered = classes.numbered or classes.names == tuple(map(str, classes.ids))
    labels = tuple(map(str, classes.ids)) if numbered else classes.names
    if unnamed := [label for label in labels if label not in names]:
        log.warning(f"{path}: the class names leave out {examples(unnamed)}.")
    new = tuple(map(names.get, labels, classes.names))
    if twice := [name for name, count in Counter(new).items() if count > 1]:
        raise DataError(f"Several classes of {path} are named {examples(twice)}. Rename them.")
    return replace(classes, names=new, numbered=numbered)
