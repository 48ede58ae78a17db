"""A user's folder of pictures whose signs are boxed, in a gt.txt or in YOLO's text files."""

import re
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import TypeAlias

import yaml

from elmsign.datasets.boxes import Sign, read_gt, read_yolo
from elmsign.datasets.builtin.gtsdb import FIRST_TEST_SCENE
from elmsign.datasets.class_names import read_class_names, renamed
from elmsign.datasets.classes import Classes
from elmsign.datasets.digests import files_digest
from elmsign.datasets.gtsrb import GTSRB
from elmsign.datasets.labels import find_classes
from elmsign.datasets.own.parts import split_paths
from elmsign.datasets.pictures import SUFFIXES, files_under, picture_size
from elmsign.datasets.rows import Origin
from elmsign.datasets.tables import clean, text_lines
from elmsign.errors import DataError
from elmsign.files import reading

Signs: TypeAlias = dict[str, list[Sign]]
"""By the picture's path within the folder."""

_NAME_LISTS = ("classes.txt", "obj.names", "classes.names", "_darknet.labels")
_YOLO_LINE = re.compile(r"\s*\d+(\.0*)?([ \t]+[-+]?[\d.,]+(e[-+]?\d+)?){4,}\s*", re.I)


@dataclass(frozen=True)
class Boxed:
    train: Signs
    test: Signs
    classes: Classes
    labels: tuple[str, ...]
    """Each class as the files write it."""
    origin: Origin
    checksums: dict[str, str]


def _listed_names(folder: Path, files: list[Path]) -> dict[str, str]:
    """The classes' names by number, from YOLO's data.yaml or from a list with one a line."""
    for file in sorted(files, key=lambda file: len(file.parts)):
        names = None
        if file.name.lower() in _NAME_LISTS:
            names = [line for line in map(clean, text_lines(file)) if line]
        elif file.parent == folder and file.suffix.lower() in (".yaml", ".yml"):
            with reading(file, "Correct it, or move it out of the folder."):
                # Every value stays text, since a class may be called `no`.
                content = yaml.load("".join(text_lines(file)), yaml.BaseLoader)
            names = content.get("names") if isinstance(content, dict) else None
        if names and isinstance(names, list | dict):
            pairs = list(names.items() if isinstance(names, dict) else enumerate(names))
            if not all(isinstance(name, str) for _, name in pairs):
                raise DataError(f"{file}: `names` must list the classes' names. Correct it.")
            return read_class_names(pairs)
    return {}


def _stem(path: Path) -> tuple[str, ...]:
    """What a picture and its text file share, in one folder or in images/ and labels/."""
    return (*(p for p in path.parent.parts if p.lower() not in ("images", "labels")), path.stem)


def _yolo_files(texts: list[Path], pictures: list[Path]) -> dict[Path, Path]:
    """Each picture's text file, if the folder is labelled in that way."""
    by_stem = {_stem(picture): picture for picture in pictures}

    def has_box(text: Path) -> bool:
        with (
            reading(text, "Check the path."),
            text.open(encoding="utf-8-sig", errors="replace") as f,
        ):
            return any(map(_YOLO_LINE.fullmatch, f.read(2**12).splitlines()))

    if not any(has_box(text) for text in texts if _stem(text) in by_stem):
        return {}
    for text in texts:
        if _stem(text) not in by_stem and has_box(text):
            raise DataError(
                f"{text}, line 1: its picture, {text.stem} with an image's suffix, is not there. "
                "Add the picture, or remove this file."
            )
    if twins := [picture for picture in pictures if by_stem[_stem(picture)] != picture]:
        raise DataError(f"{twins[0]} and {by_stem[_stem(twins[0])].name} share a name. Rename one.")
    return {by_stem[_stem(text)]: text for text in texts if _stem(text) in by_stem}


def find_scenes(folder: Path, class_names: object = None, with_gt: bool = True) -> Boxed | None:
    files = files_under(folder)
    pictures = [file for file in files if file.suffix.lower() in SUFFIXES]
    names = {picture: picture.relative_to(folder).as_posix() for picture in pictures}
    texts = [file for file in files if file.suffix.lower() == ".txt"]
    sheets = [text for text in texts if with_gt and text.name.lower() == "gt.txt"]
    labels = {} if sheets else _yolo_files(texts, pictures)
    if not (sheets or labels):
        return None
    size, listed, signs = cache(picture_size), _listed_names(folder, files), Signs()
    for sheet in sheets:
        inside = {names[p]: p for p in pictures if p.is_relative_to(sheet.parent)}
        found = read_gt(sheet, list(inside), lambda name: size(folder / name))
        # Beside the scenes that it lists, GTSDB's folder has folders of cut-out signs.
        used = {inside[name].parent for name in found if found[name]}
        signs |= {name: found[name] for name in found if inside[name].parent in used}
    count = max(map(int, filter(str.isdecimal, listed)), default=-1) + 1
    used = {picture.parent for picture in labels}
    for picture in (p for p in pictures if p.parent in used):
        text = labels.get(picture)
        signs[names[picture]] = read_yolo(text, partial(size, picture), count) if text else []
    signs = dict(sorted(signs.items()))

    # Another country's class numbers are not GTSRB's, so it takes GTSDB's own name or size.
    written = [sign.label for some in signs.values() for sign in some]
    numbered = all(re.fullmatch(r"(.*/)?\d{5}\.\w+", name) for name in signs)
    hinted = re.search("ijcnn|gtsdb", f"{folder.name}/{next(iter(signs), '')}", re.I)
    is_gtsdb = sheets and numbered and (hinted or len(signs) == 900) and not listed
    if is_gtsdb and set(written) <= set(map(str, GTSRB.ids)):
        classes, known = GTSRB, tuple(map(str, GTSRB.ids))
        train = {n: s for n, s in signs.items() if int(Path(n).stem) < FIRST_TEST_SCENE} or signs
        test = {n: s for n, s in signs.items() if n not in train}
    else:
        plain = find_classes(written, folder)
        classes, known = renamed(plain, listed, folder), plain.names
        sides = split_paths(folder, list(signs), [name for name in signs if signs[name]])
        train, test = ({name: signs[name] for name in side} for side in sides)
    origin: Origin = "unofficial" if classes is GTSRB else "own"
    classes = renamed(classes, read_class_names(class_names), folder)
    both = train | test
    digest = files_digest(
        [folder / name for name in both], [(n, *map(tuple, both[n])) for n in both]
    )
    return Boxed(train, test, classes, known, origin, {"scenes": digest})
