"""GTSRB's annotation CSVs: a line an image, with its size, its box and its class."""

import csv
import io
import re
from collections.abc import Sequence

from elmsign.datasets.gtsrb import CLASS_NAMES
from elmsign.datasets.tables import key
from elmsign.errors import DataError

GEOMETRY = ("Width", "Height", "Roi.X1", "Roi.Y1", "Roi.X2", "Roi.Y2")
_HEADER = re.compile(r"^(?:.*[;,\t|])?[ \"]*File[ _]?name[ \"]*(?:[;,\t|].*)?$", re.I | re.M)
_FILE = re.compile(r"(?:.*[/\\])?(\d{1,5})(?:_(\d{1,5}))?(?:\.[a-z]+)?", re.I | re.ASCII)
_WHOLE_NUMBER = re.compile(r"(\d{1,6})(?:[.,]0{1,2})?", re.ASCII)


def read_annotations(
    content: bytes, where: str, columns: Sequence[str], fix: str
) -> dict[tuple[int, ...], list[int]]:
    """The values in `columns`, by the numbers in each line's file name."""
    text = io.StringIO(content.decode("utf-8-sig", errors="replace"), newline=None).read()
    if not (found := _HEADER.search(text)):
        raise DataError(f"{where} has no header with a Filename column, or is not UTF-8. {fix}")
    skipped = text.count("\n", 0, found.start())
    lines = csv.reader(
        io.StringIO(text[found.start() :]),
        delimiter=max(";,\t|", key=found[0].count),
        skipinitialspace=True,
        strict=True,
    )
    annotations: dict[tuple[int, ...], list[int]] = {}
    try:
        header = [key(cell) for cell in next(lines)]
        places = [_place(header, column) for column in ("Filename", *columns)]
        for line in lines:
            cells = [cell.strip() for cell in line]
            if not any(cells) or cells[0].startswith("```"):
                continue
            if len(cells) <= max(places) or any(cells[len(header) :]):
                raise ValueError(f"it has {len(cells)} values, and the header {len(header)}")
            name, *texts = (cells[place] for place in places)
            if not (file := _FILE.fullmatch(name)):
                raise ValueError(f"{name[:40]!r} is not a file name such as 00042.ppm")
            row = tuple(int(number) for number in file.groups() if number)
            values = [_number(*pair) for pair in zip(texts, columns, strict=True)]
            if annotations.setdefault(row, values) != values:
                raise ValueError(f"{name} is listed twice, with different values")
    except (ValueError, csv.Error) as error:
        raise DataError(f"{where}, line {skipped + lines.line_num}: {error}. {fix}") from None
    return annotations


def _place(header: list[str], column: str) -> int:
    count = header.count(key(column))
    if count == 1:
        return header.index(key(column))
    if count == 0 and column == "ClassId":
        raise ValueError(
            "it has no ClassId column. The test labels are GT-final_test.csv, "
            "not the GT-final_test.test.csv that comes with the images"
        )
    raise ValueError(f"it needs one {column} column, and has {count}")


def _number(text: str, column: str) -> int:
    if not (found := _WHOLE_NUMBER.fullmatch(text)):
        raise ValueError(f"{column} is {text[:40]!r}, not a whole number from 0 up")
    if column == "ClassId" and int(found[1]) >= len(CLASS_NAMES):
        raise ValueError(f"ClassId is {text}, and GTSRB's are 0 to {len(CLASS_NAMES) - 1}")
    return int(found[1])
