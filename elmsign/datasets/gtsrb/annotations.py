"""GTSRB's annotation CSVs: a line an image, with its size, its box and its class."""

import re
from collections.abc import Sequence
from typing import TypeAlias

from elmsign.datasets.gtsrb import GTSRB
from elmsign.datasets.numerals import whole_number
from elmsign.datasets.tables import Table, find_names, key
from elmsign.errors import DataError

Key: TypeAlias = tuple[int, ...]
"""A training image's class, track and frame, or a test image's number."""

GEOMETRY = ("Width", "Height", "Roi.X1", "Roi.Y1", "Roi.X2", "Roi.Y2")
_FILE = re.compile(r"(?:.*[/\\])?(\d{1,5}(?:_\d{1,5})*)(?:\.[a-z]+)?", re.I | re.ASCII)


def row_name(numbers: Key) -> str:
    return "_".join(f"{number:05}" for number in numbers)


def read_annotations(table: Table, columns: Sequence[str], fix: str) -> dict[Key, list[int]]:
    """The whole numbers in `columns`, by the numbers in each line's file name."""
    header = table.first_full_row(lambda cells: bool({"filename", "path"} & {*map(key, cells)}))
    keys = [key(name) for name in header.cells]
    if "ClassId" in columns and "classid" not in keys:
        raise DataError(
            f"{table.path} has no ClassId column. The test labels are GT-final_test.csv, from "
            f"GTSRB_Final_Test_GT.zip, or Test.csv in Kaggle's copy. {fix}"
        )
    wanted = ["Path" if "path" in keys else "Filename", *columns]
    file, *places = find_names(wanted, header.cells, table.path)
    # The official sheets leave the class out of the file names, and have it in their own.
    prefix = re.findall(r"\d{5}", table.path.name)
    found: dict[Key, list[int]] = {}
    for number, cells in table.rows(header.number, len(keys)):
        values = [n for p in places if (n := whole_number(cells[p])) is not None and 0 <= n < 10**6]
        if not (name := _FILE.fullmatch(cells[file].strip())) or len(values) < len(places):
            fault = "it needs a file name such as 00042.ppm, and whole numbers from 0 up"
        elif "ClassId" in columns and (class_id := values[columns.index("ClassId")]) >= len(GTSRB):
            fault = f"ClassId is {class_id}, and GTSRB's are 0 to {len(GTSRB) - 1}"
        elif "Width" in columns and not _inside(*values[-6:]):
            fault = "it has a box outside the image"
        elif found.setdefault(tuple(map(int, prefix + name[1].split("_")))[-3:], values) != values:
            fault = f"{name[0]} is listed twice, with different values"
        else:
            continue
        raise DataError(f"{table.path}, row {number}: {fault}. {fix}")
    return found


def _inside(width: int, height: int, x1: int, y1: int, x2: int, y2: int) -> bool:
    return x1 <= x2 < width and y1 <= y2 < height
