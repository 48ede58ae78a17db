"""The boxes of signs in pictures. Each format of labels is one entry of `FORMATS`."""

import json
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import NamedTuple, TypeAlias
from xml.etree import ElementTree

from elmsign.datasets.labels import class_name
from elmsign.datasets.numerals import either_number, is_number, number, whole_number
from elmsign.datasets.own.parts import part_of
from elmsign.datasets.pictures import picture_size
from elmsign.datasets.tables import clean, examples, key, read_table, text_lines
from elmsign.errors import DataError
from elmsign.files import reading
from elmsign.progress import log

Size: TypeAlias = tuple[int, int]
Box: TypeAlias = tuple[int, int, int, int]
"""x1, y1, x2 and y2, from 0 and inclusive."""

_GT_COLUMNS = ("x1 xmin left", "y1 ymin top", "x2 xmax right", "y2 ymax bottom")
_YOLO_LINE = re.compile(r"\s*\d+(\.0*)?([ \t]+[-+]?[\d.,]+(e[-+]?\d+)?){4,}\s*", re.I)
_YOLO_SLACK = 0.01
"""How far Ultralytics lets a share pass 0 and 1."""
_KIND_OF_FILE = re.compile(r"(jpeg)?images?|imgs?|labels?|annotations?", re.I)
_FIX = "Export the labels again."


class Sign(NamedTuple):
    label: str
    box: Box


Signs: TypeAlias = dict[str, list[Sign]]
"""By the picture's path within the folder."""


def path_parts(written: str) -> tuple[str, ...]:
    return PurePosixPath(clean(written).replace("\\", "/")).parts


def _side(path: str) -> int | None:
    """Training, test or validation, if one of the two folders above a file says so."""
    sides = map(part_of, reversed(path_parts(path)[-3:-1]))
    return next((side for side in sides if side is not None), None)


def picture_finder(names: Sequence[str], root: str = "") -> Callable[[str], str]:
    """From a picture as a list writes it to its name, whatever its case, suffix and outer folders.

    But train/0.jpg is never test/0.jpg, even where test is the `root` that the names lie in.
    """
    known = defaultdict(list)

    def spellings(name: str) -> list[str]:
        parts = path_parts(name)
        tails = ["/".join(parts[i:]) for i in range(len(parts))]
        stems = [tail.removesuffix(Path(tail).suffix) for tail in tails]
        return [s for tail, stem in zip(tails, stems, strict=True) for s in (tail, stem.casefold())]

    for name in names:
        for spelling in set(spellings(name)):
            known[spelling].append(name)

    def find(written: str) -> str:
        tried = [clean(written), clean(written).casefold(), *spellings(written)]
        found = next((known[s] for s in tried if s in known), [])
        if (side := _side(written)) is not None:
            found = [name for name in found if _side(f"{root}/{name}") in (side, None)]
        found = [n for n in found if path_parts(n)[:-1] == path_parts(written)[:-1]] or found
        if len(found) != 1:
            fault = f"may be any of {examples(found)}" if found else "is not there"
            raise ValueError(f"the picture {examples([written])} {fault}")
        return found[0]

    return find


def _place(name: str) -> tuple[str, ...]:
    """What a picture and its labels share, in one folder or in images/ and labels/."""
    path = PurePosixPath(name)
    return (*(part for part in path.parent.parts if not _KIND_OF_FILE.fullmatch(part)), path.stem)


@dataclass(frozen=True)
class Layout:
    """What YOLO's data.yaml says."""

    names: Mapping[str, str] = field(default_factory=dict)
    """Of the classes, by their numbers."""
    parts: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """For train, val and test: folders, or files that list pictures."""
    posed: bool = False
    """Whether the lines go on with key points."""


@dataclass(frozen=True, eq=False)
class Folder:
    """The pictures that labels may speak of. Files are named by their paths within `root`."""

    root: Path
    pictures: Sequence[str]
    layout: Callable[[], Layout]

    def size(self, picture: str) -> Size:
        return picture_size(self.root / picture)

    @cached_property
    def find(self) -> Callable[[str], str]:
        return picture_finder(self.pictures)

    @cached_property
    def _by_place(self) -> dict[tuple[str, ...], list[str]]:
        places = defaultdict(list)
        for picture in self.pictures:
            places[_place(picture)].append(picture)
        return dict(places)

    def picture_of(self, file: str) -> str | None:
        """The picture that a file of labels is named after."""
        first, *twins = self._by_place.get(_place(file)) or [""]
        if twins:
            raise DataError(f"{self.root / first} and {twins[0]} share a name. Rename one.")
        return first or None


class Labels(NamedTuple):
    """What one file says."""

    signs: Signs
    names: tuple[tuple[object, str], ...] = ()
    """Each class's number and name."""


@contextmanager
def faults_at(path: Path, place: str) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise DataError(f"{path}, {place}: {error}. Correct or remove it.") from None


def _boxed(label: str, edges: Sequence[float], size: Size) -> Sign:
    """From the left, top, right and bottom edge in pixels. What sticks out is cut off."""
    spans = []
    for low, high, pixels in zip(edges[:2], edges[2:], size, strict=True):
        if not (low <= high and high >= 0 and low <= pixels):
            raise ValueError(f"the box is reversed or outside its {size[0]}×{size[1]} pixels")
        first = min(max(round(low), 0), pixels - 1)
        spans.append((first, min(max(round(high) - 1, first), pixels - 1)))
    (x1, x2), (y1, y2) = spans
    return Sign(label, (x1, y1, x2, y2))


def _check_size(stated: Sequence[float | None], size: Size) -> None:
    if all(stated) and tuple(stated) != size:
        raise ValueError(
            f"the boxes are for {stated[0]:g}×{stated[1]:g} pixels, and the upright picture has "
            f"{size[0]}×{size[1]}, so it was resized or turned"
        )


def read_gt(
    path: Path, names: Sequence[str], size: Callable[[str], Size], content: bytes | None = None
) -> Signs:
    """The signs of each of the pictures `names`, from lines of file;x1;y1;x2;y2;class."""
    table, find = read_table(path, content), picture_finder(names)
    signs: Signs = {name: [] for name in names}
    start = next((row for row in table.sample if any(map(is_number, row.cells[1:5]))), None)
    above = [row.cells for row in table.sample if not start or row.number < start.number]
    for cells in above[-1:]:
        named = zip(cells[1:5], _GT_COLUMNS, strict=False)
        if any(cells[1:5]) and not all(key(c).removeprefix("roi.") in n.split() for c, n in named):
            raise DataError(
                f"{path} starts with {examples(cells, 6)}. Write file;x1;y1;x2;y2;class."
            )
    for line, cells in table.rows(start.number - 1 if start else 0, 6):
        with faults_at(path, f"line {line}"):
            x1, y1, x2, y2 = map(whole_number, cells[1:5])
            if x1 is None or y1 is None or x2 is None or y2 is None or not clean(cells[5]):
                raise ValueError("it needs file;x1;y1;x2;y2;class, in whole pixels")
            width, height = size(name := find(cells[0]))
            if not (0 <= x1 <= x2 < width and 0 <= y1 <= y2 < height):
                raise ValueError(f"the box is empty or outside {name}, of {width}×{height} pixels")
        if (sign := Sign(class_name(cells[5]), (x1, y1, x2, y2))) not in signs[name]:
            signs[name].append(sign)
    return signs


def _gt(folder: Folder, file: str) -> Labels | None:
    if not (found := re.fullmatch(r"(.*/)?gt\.txt", file, re.I)):
        return None
    home = found[1] or ""
    inside = [name.removeprefix(home) for name in folder.pictures if name.startswith(home)]
    signs = read_gt(folder.root / file, inside, lambda name: folder.size(home + name))
    return Labels({home + name: some for name, some in signs.items() if some})


def _has_yolo_line(path: Path) -> bool:
    with reading(path, "Check the path."), path.open(encoding="utf-8-sig", errors="replace") as f:
        return any(map(_YOLO_LINE.fullmatch, f.read(2**12).splitlines()))


def _is_yolo(folder: Folder, file: str) -> bool:
    return _has_yolo_line(folder.root / file) and folder.picture_of(file) is not None


def _yolo(folder: Folder, file: str) -> Labels | None:
    """A line has the class, and then the centre, width and height or an outline, as shares."""
    path = folder.root / file
    if (picture := folder.picture_of(file)) is None:
        if _has_yolo_line(path):
            raise DataError(
                f"{path}, line 1: its picture, {path.stem} with an image's suffix, is not there. "
                "Add the picture, or remove this file."
            )
        return None
    signs, size = [], folder.size(picture)
    for line, text in enumerate(text_lines(path), 1):
        with faults_at(path, f"line {line}"):
            signs += _yolo_line(text.split(), size, folder.layout()) if text.strip() else []
    return Labels({picture: signs})


def _yolo_line(cells: list[str], size: Size, layout: Layout) -> list[Sign]:
    label = whole_number(cells[0])
    values = [number(cell.replace(",", "."), ".") for cell in cells[1:]]
    shares = [value for value in values if value is not None]
    # Key points come in threes, of which the last says how visible the point is.
    flags = set(shares[6::3]) if len(shares) % 3 == 1 else set()
    if layout.posed or (flags and flags <= {0, 1, 2} and (2 in flags or len(shares) % 2)):
        shares = shares[:4]
    if label is None or label < 0 or None in values or len(shares) < 4 or len(shares) % 2:
        raise ValueError("it needs a class number, and x, y, width and height from 0 to 1")
    if label > (last := max(map(int, filter(str.isdecimal, layout.names)), default=label)):
        raise ValueError(f"the class is {label}, and only 0 to {last} have names")
    if not all(-_YOLO_SLACK <= share <= 1 + _YOLO_SLACK for share in shares):
        raise ValueError("the box is outside its picture: its numbers go from 0 to 1")
    xs, ys = shares[::2], shares[1::2]
    if len(shares) == 4:
        xs, ys = ([centre - side / 2, centre + side / 2] for centre, side in (xs, ys))
    edges = min(xs) * size[0], min(ys) * size[1], max(xs) * size[0], max(ys) * size[1]
    # A stray click leaves a box without an area.
    return [_boxed(str(label), edges, size)] if edges[0] < edges[2] and edges[1] < edges[3] else []


def _voc(folder: Folder, file: str) -> Labels | None:
    """PASCAL VOC's corners count from 1, and are inclusive."""
    path = folder.root / file
    with reading(path, _FIX):
        if b"<annotation" not in (content := path.read_bytes()):
            return None
        root = ElementTree.fromstring(content.lstrip())

    def numbers(element: ElementTree.Element, *tags: str) -> list[float | None]:
        return [either_number(element.findtext(tag, "")) for tag in tags]

    with faults_at(path, "<annotation>"):
        # Files get renamed in pairs, so the name inside comes second.
        picture = folder.picture_of(file) or folder.find(root.findtext("filename") or file)
        _check_size(numbers(root, "size/width", "size/height"), size := folder.size(picture))
    signs = []
    for count, thing in enumerate(root.findall("object"), 1):
        with faults_at(path, f"object {count}"):
            label = class_name(thing.findtext("name", ""))
            x1, y1, x2, y2 = numbers(
                thing, *(f"bndbox/{a}{b}" for b in ("min", "max") for a in "xy")
            )
            if x1 is None or y1 is None or x2 is None or y2 is None or not label:
                raise ValueError("it needs a name, and a bndbox with xmin, ymin, xmax and ymax")
            signs.append(_boxed(label, (x1 - 1, y1 - 1, x2, y2), size))
    return Labels({picture: signs})


def _coco(folder: Folder, file: str) -> Labels | None:
    """A box is its left and top edge, its width and its height."""
    path = folder.root / file
    with reading(path, _FIX):
        text = path.read_bytes()
        if not all(word in text for word in (b'"images"', b'"annotations"', b'"bbox"')):
            return None
        content, pictures = json.loads(text), {}
        # A name is within the file's own folder or, for instances_train2017.json, within train2017.
        homes = [PurePosixPath(file).parent, PurePosixPath(path.stem.split("_")[-1])]
        home = next((h for h in homes if part_of(h.name) is not None), homes[0])
        for image in content["images"]:
            with faults_at(path, f"image {image['id']}"):
                name = folder.find(str(home / image["file_name"]))
                _check_size((image.get("width"), image.get("height")), size := folder.size(name))
                pictures[image["id"]] = name, size
        signs: Signs = {name: [] for name, _ in pictures.values()}
        single = [thing for thing in content["annotations"] if not thing.get("iscrowd")]
        for thing in single:
            with faults_at(path, f"annotation {thing.get('id')}"):
                if thing["image_id"] not in pictures:
                    raise ValueError("its image_id is not among the images")
                (name, size), (x, y, w, h) = pictures[thing["image_id"]], map(float, thing["bbox"])
                signs[name].append(_boxed(str(thing["category_id"]), (x, y, x + w, y + h), size))
        if crowds := len(content["annotations"]) - len(single):
            log.warning(f"{path}: left out {crowds:,} boxes of crowds, which count as background.")
        return Labels(signs, tuple((kind["id"], kind["name"]) for kind in content["categories"]))


@dataclass(frozen=True)
class Format:
    suffix: str
    read: Callable[[Folder, str], Labels | None]
    """None for a file that is about something else."""
    shows: Callable[[Folder, str], bool] = lambda folder, file: True
    """Whether a file shows that the folder is labelled in this way. One must, or none is read."""

    def read_all(self, folder: Folder, files: Iterable[str]) -> dict[str, Labels]:
        own = [file for file in files if file.lower().endswith(self.suffix)]
        if not any(self.shows(folder, file) for file in own):
            return {}
        return {file: labels for file in own if (labels := self.read(folder, file))}


FORMATS = {
    "a gt.txt": Format(".txt", _gt),
    "YOLO's text files": Format(".txt", _yolo, _is_yolo),
    "VOC's XML files": Format(".xml", _voc),
    "COCO's JSON": Format(".json", _coco),
}
"""A folder is read in the first one that it has."""
