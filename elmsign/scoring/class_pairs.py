"""Which of a detector's classes is which of the scenes': by their names, or by a user's map."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import yaml

from elmsign.arrays import Array
from elmsign.datasets.classes import Classes
from elmsign.datasets.numerals import whole_number
from elmsign.datasets.tables import clean, examples, key, read_table, text_lines
from elmsign.errors import DataError
from elmsign.files import reading
from elmsign.progress import log

_FIX = "Write a class of the scenes and the detector's class on each line, with a comma between."


@dataclass(frozen=True, eq=False)
class Pairing:
    classes: Classes
    """The scenes' classes, followed by the detector's that have no partner."""
    of_signs: Array
    of_boxes: Array
    """The position among `classes` of each of the scenes' classes, and of the detector's."""
    lone_signs: list[str]
    lone_boxes: list[str]


def by_name(classes: Classes, name: str) -> int:
    """A class's position, whatever the letter case, spaces, hyphens and underscores, or -1."""
    if name in classes.names:
        return classes.names.index(name)
    wanted, *keys = (key(word[:1] + word[1:].replace("-", "")) for word in (name, *classes.names))
    return keys.index(wanted) if keys.count(wanted) == 1 else -1


def by_name_or_id(classes: Classes, label: str) -> int:
    number, named = whole_number(label), by_name(classes, label)
    return classes.ids.index(number) if named < 0 and number in classes.ids else named


def _written_pairs(path: Path) -> list[Sequence[str]]:
    if path.suffix.lower() not in (".yaml", ".yml", ".json"):
        rows = ([*filter(None, map(clean, row.cells))] for row in read_table(path).read())
        return [cells for cells in rows if len(cells) == 2]
    with reading(path, "Write a mapping from the scenes' classes to the detector's."):
        content = yaml.load("".join(text_lines(path)), yaml.BaseLoader)
        lists = {a: b if isinstance(b, list) else [b] for a, b in content.items()}
        return [(clean(a), clean(b)) for a, some in lists.items() for b in some]


def _mapped(path: Path, signs: Classes, boxes: Classes) -> list[tuple[int, int]]:
    """Pairs of positions. The columns may stand either way round, below a header or not."""
    written = _written_pairs(path)
    ways = [
        [(by_name_or_id(signs, row[k]), by_name_or_id(boxes, row[1 - k])) for row in written]
        for k in (0, 1)
    ]
    pairs = max(ways, key=lambda way: sum(min(pair) >= 0 for pair in way))
    if not any(min(pair) >= 0 for pair in pairs):
        raise DataError(f"{path} pairs no class of the scenes with one of the detector. {_FIX}")
    halves = [row for row, pair in zip(written, pairs, strict=True) if min(pair) < 0 <= max(pair)]
    if halves:
        log.warning(f"{path}: a class is unknown in {examples(map(', '.join, halves))}.")
    return [pair for pair in pairs if min(pair) >= 0]


def paired(signs: Classes, boxes: Classes, class_map: Path | None, by_number: Array) -> Pairing:
    """The map comes first, then the names, and last the positions `by_number`.

    Classes of the scenes that the map gives one partner are scored as one.
    """
    named = np.array([by_name(signs, name) for name in boxes.names], int)
    partners, of_signs = np.where(named < 0, by_number, named), np.arange(len(signs))
    first: dict[int, int] = {}
    for sign, box in _mapped(class_map, signs, boxes) if class_map else ():
        partners[box] = first.setdefault(box, sign)
        of_signs[of_signs == of_signs[sign]] = of_signs[partners[box]]
    names = [
        " + ".join(np.array(signs.names)[of_signs == k]) or n for k, n in enumerate(signs.names)
    ]
    lone = np.flatnonzero(partners < 0)
    ids, of_boxes = list(signs.ids), of_signs[partners]
    for k in lone:
        of_boxes[k] = len(ids)
        ids.append(max(ids) + 1 if boxes.ids[k] in ids or not boxes.numbered else boxes.ids[k])
    lone_boxes = [boxes.names[k] for k in lone]
    lone_signs = [name for k, name in enumerate(signs.names) if of_signs[k] not in of_boxes]
    classes = replace(signs, ids=tuple(ids), names=(*names, *lone_boxes))
    return Pairing(classes, of_signs, of_boxes, lone_signs, lone_boxes)
