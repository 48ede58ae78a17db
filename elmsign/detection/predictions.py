"""Boxes as the rows that `detect` prints, and another detector's rows as boxes."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import takewhile
from operator import eq
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from elmsign.arrays import Array
from elmsign.datasets.boxes import faults_at, path_parts, picture_finder
from elmsign.datasets.classes import Classes
from elmsign.datasets.numerals import number
from elmsign.datasets.tables import clean, examples, key, read_table
from elmsign.detection.detector import Found
from elmsign.errors import DataError
from elmsign.progress import log

COLUMNS = ("file", "x1", "y1", "x2", "y2", "class_id", "name", "probability")
_ALSO = {"filename": "file", "image": "file", "path": "file", "class": "name", "label": "name"}
_ALSO |= {"xmin": "x1", "ymin": "y1", "xmax": "x2", "ymax": "y2", "classid": "class_id"}
_ALSO |= {"score": "probability", "confidence": "probability"}
_PLAIN = re.compile(r"\d{1,9}(\.\d+)?", re.ASCII)


def as_rows(file: object, found: Found, classes: Classes) -> list[dict[str, Any]]:
    columns = found.corners, found.labels, found.probabilities
    return [
        dict(zip(COLUMNS, (file, *box, classes.ids[c], classes.names[c], p), strict=True))
        for box, c, p in zip(*(column.tolist() for column in columns), strict=True)
    ]


class Label(NamedTuple):
    """A class as a file writes it. Where there is one column for it, that stands for both."""

    class_id: str
    name: str


def _columns(cells: list[str]) -> list[int] | None:
    """Where a header has each of COLUMNS."""
    names = [_ALSO.get(key(cell), key(cell)) for cell in cells]
    label = [name for name in ("class_id", "name") if names.count(name) == 1] or ["name"]
    wanted = [*COLUMNS[:5], label[0], label[-1], "probability"]
    return [names.index(n) for n in wanted] if all(names.count(n) == 1 for n in wanted) else None


def lists_boxes(path: Path) -> bool:
    return any(_columns(row.cells) for row in read_table(path).sample)


def read_boxes(
    path: Path, scenes: Sequence[str], folder: Path | None = None
) -> tuple[list[Found], dict[Label, int]]:
    """The boxes of each of these scenes, which lie in `folder`, and each label's first row.

    The boxes count those labels. A scene without a row has no boxes.
    """
    table = read_table(path)
    header = table.first_full_row(lambda cells: _columns(cells) is not None)
    if (columns := _columns(header.cells)) is None:
        raise DataError(
            f"{path} starts with {examples(header.cells, 10)}. Give it the header that elmsign "
            f"detect prints, with each column once: {','.join(COLUMNS)}"
        )
    boxes, first_rows = defaultdict(list), dict[str, int]()
    positions, label_rows = dict[Label, int](), dict[Label, int]()
    for row in table.rows(header.number, len(header.cells)):
        cells = [clean(row.cells[k]).removeprefix("'") for k in columns]
        file, label = cells[0], Label(cells[5] or cells[6], cells[6] or cells[5])
        label_rows.setdefault(label, row.number)
        first_rows.setdefault(file, row.number)
        position = positions.setdefault(label, len(positions))
        with faults_at(path, f"row {row.number}"):
            boxes[file].append([*_corners(cells[1:5]), position, _probability(cells[7])])
    lines: dict[str, list[list[float]]] = {name: [] for name in scenes}
    for file, name in _scenes_of(path, first_rows, scenes, folder).items():
        lines[name] += boxes.pop(file)
    if boxes:
        log.warning(f"{path}: left out the rows of other folders, such as {examples(boxes, 1)}.")
    tables = (np.reshape(some, (-1, 6)) for some in lines.values())
    return [Found(_tidy(a[:, :4]), a[:, 4].astype(np.intp), a[:, 5]) for a in tables], label_rows


def _scenes_of(
    path: Path, rows: Mapping[str, int], scenes: Sequence[str], folder: Path | None
) -> dict[str, str]:
    """The scene of each file that the rows name, but for the files of other folders.

    The paths may start on another machine. Of day/0.jpg and night/0.jpg, the one whose folders
    agree further with the scene's is the scene.
    """
    root = folder.as_posix() if folder else ""
    find, names = picture_finder(scenes, root), dict[str, str]()
    for file in rows:
        with suppress(ValueError):
            names[file] = find(file)
    agreeing, best = {}, Counter[tuple[str, ...]]()
    for file, name in names.items():
        agreeing[file] = sum(takewhile(bool, map(eq, _folders(file), _folders(f"{root}/{name}"))))
        best[_folders(name)] = max(best[_folders(name)], agreeing[file])
    found, guessed = {}, dict[str, str]()
    for file, name in names.items():
        if agreeing[file] == len(_folders(file)):
            found[file] = name
        elif agreeing[file] == best[_folders(name)]:
            found[file] = name
            if _folders(other := guessed.setdefault(name, file)) != _folders(file):
                raise DataError(
                    f"{path}: {examples([other, file])} may each be {name}. Remove one."
                )
    homes = set(map(_folders, found))
    for file in (f for f in rows if f not in found and (not homes or _folders(f) in homes)):
        with faults_at(path, f"row {rows[file]}"):
            find(file)
    return found


def _folders(file: str) -> tuple[str, ...]:
    """From the innermost one outwards."""
    return path_parts(file.casefold())[-2::-1]


def _tidy(corners: Array) -> Array:
    return corners if (corners % 1).any() else corners.astype(np.int64)


def _number(cell: str) -> float:
    if _PLAIN.fullmatch(cell):  # as nearly all are, and this is several times as fast
        return float(cell)
    if (value := number(cell.replace(",", "."), ".")) is None or abs(value) > 1e9:
        raise ValueError(f"{examples([cell])} is not a usable number")
    return value


def _probability(cell: str) -> float:
    return _number(cell[:-1]) / 100 if cell.endswith("%") else _number(cell)


def _corners(cells: list[str]) -> list[float]:
    x1, y1, x2, y2 = corners = list(map(_number, cells))
    # Shares of the picture, and 1,082 read as 1.082, give a sliver at the picture's edge.
    if any(b < a or (b - a < 1 and b < 10 and b % 1) for a, b in ((x1, x2), (y1, y2))):
        raise ValueError(
            f"{examples(cells)} are not a box's first and last pixels, as plain numbers "
            "without thousands separators"
        )
    return corners
