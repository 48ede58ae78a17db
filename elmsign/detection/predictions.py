"""Boxes as the rows that `detect` prints, and another detector's rows as boxes."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cache, partial
from itertools import takewhile
from math import inf
from operator import eq
from pathlib import Path
from typing import Any

import numpy as np

from elmsign.arrays import Array
from elmsign.datasets.boxes import faults_at, path_parts, picture_finder
from elmsign.datasets.classes import Classes
from elmsign.datasets.numerals import number, whole_number
from elmsign.datasets.tables import clean, examples, key, read_table
from elmsign.detection.detector import Found
from elmsign.errors import DataError
from elmsign.progress import log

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


def read_boxes(
    path: Path, scenes: Sequence[str], classes: Classes, folder: Path | None = None
) -> list[Found]:
    """The boxes of each of these scenes, which lie in `folder`. One without a row has none."""
    table = read_table(path)
    header = table.first_full_row(lambda cells: _columns(cells) is not None)
    if (columns := _columns(header.cells)) is None:
        raise DataError(
            f"{path} starts with {examples(header.cells, 10)}. Give it the header that elmsign "
            f"detect prints, with each column once: {','.join(COLUMNS)}"
        )
    boxes, first_rows = defaultdict(list), dict[str, int]()
    position = cache(partial(_position, classes))
    for row in table.rows(header.number, len(header.cells)):
        file, *corners, label, chance = (clean(row.cells[k]).removeprefix("'") for k in columns)
        first_rows.setdefault(file, row.number)
        with faults_at(path, f"row {row.number}"):
            boxes[file].append([*_corners(corners), position(label), _probability(chance)])
    lines: dict[str, list[list[float]]] = {name: [] for name in scenes}
    for file, name in _scenes_of(path, first_rows, scenes, folder).items():
        lines[name] += boxes.pop(file)
    if boxes:
        log.warning(f"{path}: left out the rows of other folders, such as {examples(boxes, 1)}.")
    tables = (np.reshape(some, (-1, 6)) for some in lines.values())
    return [Found(_tidy(a[:, :4]), a[:, 4].astype(np.intp), a[:, 5]) for a in tables]


def _scenes_of(
    path: Path, rows: Mapping[str, int], scenes: Sequence[str], folder: Path | None
) -> dict[str, str]:
    """The scene of each file that the rows name, but for the files of other folders.

    The paths may start on another machine. Of day/0.jpg and night/0.jpg, the one whose folders
    agree further with the scene's is the scene.
    """
    root = folder.as_posix() if folder else ""
    find, fitting = picture_finder(scenes, root), defaultdict[str, dict[str, float]](dict)
    for file in rows:
        with suppress(ValueError):
            theirs, ours = _folders(file), _folders(f"{root}/{(name := find(file))}")
            agreeing = sum(takewhile(bool, map(eq, theirs, ours)))
            whole = agreeing == len(theirs) or Path(file).resolve() == Path(root, name).resolve()
            fitting[name][file] = inf if whole else agreeing
    best = defaultdict[tuple[str, ...], float](float)
    for name, files in fitting.items():
        for file, agreeing in files.items():
            best[_folders(name)] = max(best[_folders(name)], min(agreeing, len(_folders(file))))
    found = {}
    for name, files in fitting.items():
        kept = [file for file in files if files[file] >= best[_folders(name)]]
        if len({_folders(file) for file in kept if files[file] < inf}) > 1:
            raise DataError(
                f"{path}: {examples(kept)} may each be {name}. Remove the others' rows."
            )
        found |= dict.fromkeys(kept, name)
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


def _position(classes: Classes, label: str) -> int:
    if (i := whole_number(label)) is not None and i in classes.ids:
        return classes.ids.index(i)
    if (names := [*map(key, classes.names)]).count(key(label)) == 1:
        return names.index(key(label))
    raise ValueError(
        f"the scenes have no class {examples([label])}, but ids from {min(classes.ids)} to "
        f"{max(classes.ids)}, and names such as {examples(classes.names[:1])}"
    )
