"""A user's folders of images as a data set: one folder a class."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np

from elmsign.datasets.classes import Classes
from elmsign.datasets.digests import files_digest
from elmsign.datasets.labels import find_classes, labelled_rows
from elmsign.datasets.picture_files import PictureFiles
from elmsign.datasets.pictures import SUFFIXES, entries, pictures_under
from elmsign.datasets.rows import Dataset, Rows, Schema
from elmsign.datasets.tables import clean, examples
from elmsign.errors import DataError
from elmsign.progress import log

MAX_IMAGES = 5_000_000

_TRAIN = ("train", "training")
_TEST = ("test", "testing", "val", "valid", "validation")
_FRAME = re.compile(r"((?:\d{5}_)?\d{5})_(\d{5})")


def _subfolders(folder: Path) -> list[Path]:
    return [folder / entry.name for entry in entries(folder) if entry.is_dir()]


def _labelled(folder: Path) -> dict[Path, str]:
    """Each image with the name of its class's folder."""
    labels: dict[Path, str] = {}
    empty = []
    for subfolder in _subfolders(folder):
        pictures = pictures_under(subfolder)
        labels |= dict.fromkeys(pictures, subfolder.name)
        if not pictures:
            empty.append(subfolder.name)
        if len(labels) > MAX_IMAGES:
            raise DataError(f"{folder} is past the limit of {MAX_IMAGES:,} images. Split it.")
    files = [entry.name for entry in entries(folder) if not entry.is_dir()]
    if not labels:
        holds = f" It holds {examples(files, 3)}." if files else ""
        raise DataError(
            f"{folder} has no folders of images.{holds} Put each class's images in a folder of "
            "its own, such as stop/1.png, or name a .csv, .npz or .mat file."
        )
    if loose := [name for name in files if Path(name).suffix.lower() in SUFFIXES]:
        log.warning(f"{folder}: left out the images outside a class's folder: {examples(loose)}.")
    if empty:
        log.warning(f"{folder}: left out the folders without images: {examples(empty)}.")
    return labels


def _rows(root: Path, labelled: dict[Path, str], classes: Classes) -> Rows:
    paths = list(labelled)
    names = [clean(path.relative_to(root).as_posix()) for path in paths]
    # Files named as GTSRB's are frames of a track, also in a set that has gained other images.
    frames = [_FRAME.fullmatch(path.stem) for path in paths]
    tracks = [f"{p.parent}/{f[1] if f else p.name}" for p, f in zip(paths, frames, strict=True)]
    schema, labels = Schema("images", classes), list(labelled.values())
    rows = labelled_rows(root, schema, PictureFiles(paths), labels, tracks)
    return replace(rows, names=np.array(names))


def _parts(folder: Path) -> tuple[Path, Path | None]:
    """The folder of training classes, and that of test classes if there is one."""
    named = {subfolder.name.lower(): subfolder for subfolder in _subfolders(folder)}
    # A class may be called train, too. Its folder holds images, not folders.
    train = next((named[n] for n in _TRAIN if n in named and _subfolders(named[n])), None)
    if train is None or any(n not in _TRAIN + _TEST and _subfolders(named[n]) for n in named):
        return folder, None
    test = next((named[n] for n in _TEST if n in named and _subfolders(named[n])), None)
    if unused := [path.name for path in named.values() if path not in (train, test)]:
        log.warning(f"{folder}: training on {train.name}, and leaving out {examples(unused)}.")
    return train, test


def open_folders(folder: Path) -> Dataset:
    train_folder, test_folder = _parts(folder)
    train = _labelled(train_folder)
    test = _labelled(test_folder) if test_folder else {}
    classes = find_classes(list(train.values()), folder)
    if len(classes.ids) == 1 and all(len(p.relative_to(train_folder).parts) > 2 for p in train):
        inner = train_folder / next(iter(train.values()))
        log.warning(f"{folder} has one class. If the classes lie in {inner}, name that folder.")
    paths = [*train, *test]
    digest = files_digest(paths, [clean(path.relative_to(folder).as_posix()) for path in paths])
    tested = (lambda: _rows(folder, test, classes)) if test else None
    return Dataset(folder.name, "own", _rows(folder, train, classes), tested, {"images": digest})
