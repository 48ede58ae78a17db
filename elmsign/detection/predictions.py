"""Boxes as the rows that `detect` prints, and another detector's rows as boxes."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from elmsign.arrays import Array
from elmsign.datasets.boxes import picture_finder
from elmsign.datasets.classes import Classes
from elmsign.datasets.numerals import number, whole_number
from elmsign.datasets.tables import clean, examples, key, read_table
from elmsign.detection.detector import Found
from elmsign.errors import DataError

COLUMNS = ("file", "x1", "y1", "x2", "y2", "class_id", "name", "probability")
_ALSO = {"filename": "file", "image": "file", "path": "file", "class": "name", "label": "name"}
_ALSO |= {"xmin": "x1", "ymin": "y1", "xmax": "x2", "ymax": "y2", "classid": "class_id"}
_ALSO |= {"score": "probability", "confidence": "probability"}


def as_rows(file: object, found: Found, classes: Classes) -> list[dict[str, Any]]:
    return [
        dict(zip(COLUMNS, (file, *box, classes.ids[c], classes.names[c], p), strict=True))
        for box, c, p in zip(*(column.tolist() for column in found), strict=True)
    ]


def _columns(cells: list[str]) -> list[int] | None:
    """Where a header has the file, the corners, the class and the probability."""
    names = [_ALSO.get(key(cell), key(cell)) for cell in cells]
    wanted = [*COLUMNS[:5], "class_id" if "class_id" in names else "name", "probability"]
    return [names.index(n) for n in wanted] if all(names.count(n) == 1 for n in wanted) else None


def lists_boxes(path: Path) -> bool:
    return any(_columns(row.cells) for row in read_table(path).sample)


def read_boxes(path: Path, scenes: Sequence[str], classes: Classes) -> list[Found]:
    """The boxes of each of these scenes. One that the file does not list has none."""
    table = read_table(path)
    header = table.first_full_row(lambda cells: _columns(cells) is not None)
    if (columns := _columns(header.cells)) is None:
        raise DataError(
            f"{path} starts with {examples(header.cells, 10)}. Give it the header that elmsign "
            f"detect prints, with each column once: {','.join(COLUMNS)}"
        )
    find, lines = picture_finder(scenes), {name: [np.empty((0, 6))] for name in scenes}
    for row in table.rows(header.number, len(header.cells)):
        file, *values = (clean(row.cells[column]).removeprefix("'") for column in columns)
        try:
            lines[find(file)].append(np.array([_box(values, classes)]))
        except ValueError as error:
            raise DataError(f"{path}, row {row.number}: {error}. Correct the row.") from None
    tables = map(np.vstack, lines.values())
    return [Found(_tidy(a[:, :4]), a[:, 4].astype(np.intp), a[:, 5]) for a in tables]


def _tidy(corners: Array) -> Array:
    return corners if (corners % 1).any() else corners.astype(np.int64)


def _box(cells: list[str], classes: Classes) -> list[float]:
    """The corners, the class's position and the probability."""
    *corners, label, probability = cells
    numbers = []
    for cell in (*corners, probability.removesuffix("%")):
        if (value := number(cell.replace(",", "."), ".")) is None or abs(value) > 1e9:
            raise ValueError(f"{examples([cell])} is not a usable number")
        numbers.append(value)
    x1, y1, x2, y2, chance = numbers
    # Shares of the picture, and 1,082 read as 1.082, give a sliver at the picture's edge.
    if any(b < a or (b - a < 1 and b < 10 and b % 1) for a, b in ((x1, x2), (y1, y2))):
        raise ValueError(
            f"{examples(corners)} are not a box's first and last pixels, as plain numbers "
            "without thousands separators"
        )
    if (i := whole_number(label)) is not None and i in classes.ids:
        position = classes.ids.index(i)
    elif (names := [*map(key, classes.names)]).count(key(label)) == 1:
        position = names.index(key(label))
    else:
        raise ValueError(
            f"the scenes have no class {examples([label])}, but ids from {min(classes.ids)} to "
            f"{max(classes.ids)}, and names such as {examples(classes.names[:1])}"
        )
    return [x1, y1, x2, y2, position, chance / (100 if probability.endswith("%") else 1)]
