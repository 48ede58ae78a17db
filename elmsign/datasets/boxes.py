"""The boxes of signs in pictures, from GTSDB's gt.txt or from YOLO's text files."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple, TypeAlias

from elmsign.datasets.labels import class_name
from elmsign.datasets.numerals import is_number, number, whole_number
from elmsign.datasets.tables import clean, examples, key, read_table, text_lines
from elmsign.errors import DataError

Size: TypeAlias = tuple[int, int]
Box: TypeAlias = tuple[int, int, int, int]
"""x1, y1, x2 and y2, from 0 and inclusive."""

_GT_COLUMNS = ("x1 xmin left", "y1 ymin top", "x2 xmax right", "y2 ymax bottom")


class Sign(NamedTuple):
    label: str
    box: Box


def picture_finder(names: Sequence[str]) -> Callable[[str], str]:
    """From a picture as a list writes it to its name, whatever its folder, case and suffix."""
    known = defaultdict(list)

    def spellings(name: str) -> list[str]:
        parts = clean(name).replace("\\", "/").split("/")
        tails = ["/".join(parts[i:]) for i in range(len(parts))]
        stems = [tail.removesuffix(Path(tail).suffix) for tail in tails]
        return [s for tail, stem in zip(tails, stems, strict=True) for s in (tail, stem.casefold())]

    for name in names:
        for spelling in {*spellings(name), "/" + name}:
            known[spelling].append(name)

    def find(written: str) -> str:
        tried = ["/" + clean(written), clean(written).casefold(), *spellings(written)]
        found = next((known[s] for s in tried if s in known), [])
        if len(found) != 1:
            fault = f"may be any of {examples(found)}" if found else "is not there"
            raise ValueError(f"the picture {examples([written])} {fault}")
        return found[0]

    return find


def read_gt(
    path: Path, names: Sequence[str], size: Callable[[str], Size], content: bytes | None = None
) -> dict[str, list[Sign]]:
    """The signs of each of the pictures `names`, from lines of file;x1;y1;x2;y2;class."""
    table, find = read_table(path, content), picture_finder(names)
    signs: dict[str, list[Sign]] = {name: [] for name in names}
    start = next((row for row in table.sample if any(map(is_number, row.cells[1:5]))), None)
    above = [row.cells for row in table.sample if not start or row.number < start.number]
    for cells in above[-1:]:
        named = zip(cells[1:5], _GT_COLUMNS, strict=False)
        if any(cells[1:5]) and not all(key(c).removeprefix("roi.") in n.split() for c, n in named):
            raise DataError(
                f"{path} starts with {examples(cells, 6)}. Write file;x1;y1;x2;y2;class."
            )
    for line, cells in table.rows(start.number - 1 if start else 0, 6):
        try:
            x1, y1, x2, y2 = map(whole_number, cells[1:5])
            if x1 is None or y1 is None or x2 is None or y2 is None or not clean(cells[5]):
                raise ValueError("it needs file;x1;y1;x2;y2;class, in whole pixels")
            width, height = size(name := find(cells[0]))
            if not (0 <= x1 <= x2 < width and 0 <= y1 <= y2 < height):
                raise ValueError(f"the box is empty or outside {name}, of {width}×{height} pixels")
        except ValueError as error:
            raise DataError(f"{path}, line {line}: {error}. Correct or remove the line.") from None
        if (sign := Sign(class_name(cells[5]), (x1, y1, x2, y2))) not in signs[name]:
            signs[name].append(sign)
    return signs


def read_yolo(path: Path, size: Callable[[], Size], classes: int | None) -> list[Sign]:
    """A picture's signs, from lines of class, centre, width and height, or of class and outline."""
    signs = []
    for line, text in enumerate(text_lines(path), 1):
        if not (cells := text.split()):
            continue
        label = whole_number(cells[0])
        values = [number(cell.replace(",", "."), ".") for cell in cells[1:]]
        shares = [value for value in values if value is not None]
        try:
            outline = len(shares) >= 6 and len(shares) % 2 == 0
            if label is None or label < 0 or None in values or not (len(shares) == 4 or outline):
                raise ValueError("it needs a class number, and x, y, width and height from 0 to 1")
            if classes and label >= classes:
                raise ValueError(f"the class is {label}, and only 0 to {classes - 1} have names")
            (x1, x2), (y1, y2) = (
                _span(shares[axis::2], outline, size()[axis]) for axis in range(2)
            )
        except ValueError as error:
            raise DataError(f"{path}, line {line}: {error}. Correct or remove the line.") from None
        signs.append(Sign(str(label), (x1, y1, x2, y2)))
    return list(dict.fromkeys(signs))


def _span(shares: list[float], outline: bool, pixels: int) -> tuple[int, int]:
    edges = shares if outline else [shares[0] - shares[1] / 2, shares[0] + shares[1] / 2]
    low, high = (min(edges), max(edges)) if outline else edges
    # Labelling tools round, so a box at the edge may pass it by a hair.
    slack = max(0.005, 1 / pixels)
    if not -slack <= low < high <= 1 + slack:
        raise ValueError("the box is empty or outside its picture: its numbers go from 0 to 1")
    first = min(max(round(low * pixels), 0), pixels - 1)
    return first, min(max(round(high * pixels) - 1, first), pixels - 1)
