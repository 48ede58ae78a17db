"""Where the parts of GTSRB lie, once unpacked from the official zips or from Kaggle's copy."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from elmsign.datasets.gtsrb import CLASS_NAMES
from elmsign.datasets.gtsrb.annotations import Key
from elmsign.datasets.own.parts import split_names
from elmsign.datasets.pictures import SUFFIXES, entries, subfolders

_INNER = re.compile(r"images|(final_)?(train|training|test)|gtsrb[-_](final|training).*", re.I)
_OUTER = re.compile(r"gtsrb.*|archive", re.I)
_FRAME, _NUMBER = re.compile(r"(?:\d{5}_)?(\d{5})_(\d{5})"), re.compile(r"(\d{5})")
_CLASS_FOLDERS = {f"{c:0{digits}}" for c in range(len(CLASS_NAMES)) for digits in (1, 2, 5)}
_DEPTH = 6


@dataclass(frozen=True)
class Layout:
    training: dict[Key, Path]
    training_sheets: list[Path]
    test: dict[Key, Path]
    test_sheets: list[Path]
    """Files that may hold the test labels, the nearest first."""
    certain: bool
    """Whether it is GTSRB, and not other signs in its layout: by its classes or its names."""
    split: bool
    """Whether a test set of another form lies beside the training images."""


def _folders(folder: Path, depth: int = _DEPTH) -> Iterator[Path]:
    """The folder, and those below it that have one of the layouts' names."""
    yield folder
    for inner in subfolders(folder) if depth else ():
        if _INNER.fullmatch(inner.name) or _OUTER.fullmatch(inner.name):
            yield from _folders(inner, depth - 1)


def _images(
    folder: Path, pattern: re.Pattern[str], suffixes: frozenset[str]
) -> dict[Key, Path] | None:
    """The images by the numbers in their names, or None if one has another kind of name."""
    images: dict[Key, Path] = {}
    for entry in entries(folder):
        stem, dot, suffix = entry.name.lower().rpartition(".")
        if dot + suffix in suffixes:
            if not (found := pattern.fullmatch(stem)):
                return None
            key = tuple(map(int, found.groups()))
            if key not in images or suffix == "ppm":  # the original, beside a converted copy
                images[key] = folder / entry.name
    return images


def _training_images(folder: Path, suffixes: frozenset[str]) -> dict[Key, Path]:
    images: dict[Key, Path] = {}
    for inner in subfolders(folder):
        if inner.name not in _CLASS_FOLDERS or (found := _images(inner, _FRAME, suffixes)) is None:
            return {}
        images |= {(int(inner.name), *key): path for key, path in found.items()}
    return dict(sorted(images.items()))


def _named(folders: list[Path], pattern: str) -> list[Path]:
    return [f / e.name for f in folders for e in entries(f) if re.fullmatch(pattern, e.name, re.I)]


def _is_test(folder: Path) -> bool:
    name = folder.parent.name if folder.name.lower() == "images" else folder.name
    return name.lower() in ("test", "final_test")


def find_layout(path: Path, suffixes: frozenset[str] = SUFFIXES) -> Layout | None:
    """GTSRB at or below `path`. Its test set may also lie beside it."""
    below = list(_folders(path))
    # The final set goes before the older one. Of Kaggle's twin folders, either will do.
    ranked = sorted(below, key=lambda f: "final_training" not in map(str.lower, f.parts[-2:]))
    tried = ((f, _training_images(f, suffixes)) for f in ranked if not _is_test(f))
    start, training = next((pair for pair in tried if pair[1]), (path, {}))
    root = path
    while root != root.parent and (_INNER.fullmatch(root.name) or root.name == "GTSRB"):
        root = root.parent
    near = below if root == path or not os.access(root, os.R_OK) else list(_folders(root))
    near = sorted(near, key=lambda f: -len(Path(os.path.commonpath([f, start])).parts))

    test_folders = filter(_is_test, near if training else below)
    test = next(filter(None, (_images(folder, _NUMBER, suffixes) for folder in test_folders)), {})
    # Many data sets have a test folder of numbered images, so it takes GTSRB's own sheet.
    official = _named(near, r"GT-final_test\.csv") if training or test else []
    has_classes = any(inner not in below for folder in below for inner in subfolders(folder))
    if not (training or (test and official and not has_classes)):
        return None
    class_folders = sorted({image.parent for image in training.values()})
    sheets = _named(class_folders, r"GT-\d{5}\.csv") or _named([start.parent], r"Train\.csv")
    test_sheets = _named(near, r"GT-final_test(\.test)?\.csv|Test\.csv")
    names = [root.name, *start.relative_to(root).parts]
    certain = (
        len({key[0] for key in training}) in (0, len(CLASS_NAMES))
        or any(name.lower().startswith("gtsrb") for name in names)
        or bool(test and (official or _named([start.parent], "Meta")))
    )
    split = not test and start != path and all(split_names(entry.name for entry in entries(path)))
    return Layout(training, sheets, dict(sorted(test.items())), test_sheets, certain, split)
