"""A folder of pictures as elmsign 0.1 read it, so that its runs find the rows that they had.

It skipped some formats, knew fewer names for a split, grouped only frames named as GTSRB's, and
took any folder in GTSRB's layout for GTSRB.
"""

import re
from dataclasses import replace
from pathlib import Path

from elmsign.datasets.digests import files_digest
from elmsign.datasets.gtsrb import GTSRB
from elmsign.datasets.gtsrb.layout import find_layout
from elmsign.datasets.gtsrb.unpacked import unpacked_dataset
from elmsign.datasets.labels import class_name, first_seen
from elmsign.datasets.own.answers import Answers, texts
from elmsign.datasets.picture_files import PictureFiles
from elmsign.datasets.pictures import SUFFIXES, pictures_under, relative_names, subfolders
from elmsign.datasets.rows import Dataset, Reading, Rows

_SUFFIXES = SUFFIXES - {".tif", ".tiff", ".bmp", ".heic", ".heif"}
_TRAIN, _TEST = ("train", "training"), ("test", "testing", "val", "valid", "validation")
_FRAME = re.compile(r"((?:\d{5}_)?\d{5})_\d{5}\.\w+$")


def _parts(folder: Path) -> list[Path]:
    nested = {inner.name.lower(): inner for inner in subfolders(folder) if subfolders(inner)}
    train, test = ([nested[name] for name in names if name in nested] for names in (_TRAIN, _TEST))
    return train[:1] + test[:1] if train and nested.keys() <= {*_TRAIN, *_TEST} else [folder]


def _labelled(part: Path) -> dict[Path, str]:
    return {p: inner.name for inner in subfolders(part) for p in pictures_under(inner, _SUFFIXES)}


def open_as_first_release(reading: Reading) -> Dataset | None:
    """For a model of that release, whose schema is `reading.like`.

    None unless this is a folder in which that release would have found the model's classes.
    """
    folder, known = Path(reading.dataset).absolute(), reading.known_classes
    if not folder.is_dir():
        return None
    if known[: len(GTSRB)] == GTSRB.names and (layout := find_layout(folder, _SUFFIXES)):
        return unpacked_dataset(folder, replace(layout, certain=True))
    train, *test = parts = [_labelled(part) for part in _parts(folder)]
    if not train or not {*map(class_name, train.values())} <= set(known):
        return None
    schema = Answers(folder, texts([*train.values()])).schema("images", reading)

    def rows(part: dict[Path, str]) -> Rows:
        names = relative_names(folder, [*part])
        plain = Answers(folder, texts([*part.values()])).rows(schema, PictureFiles([*part]), names)
        return replace(plain, groups=first_seen(map(_track, part)))

    paths = [path for part in parts for path in part]
    checksums = {"images": files_digest(paths, relative_names(folder, paths))}
    tested = (lambda: rows(test[0])) if test else None
    return Dataset(folder.name, "own", rows(train), tested, checksums)


def _track(path: Path) -> Path:
    return path.with_name(frame[1]) if (frame := _FRAME.match(path.name)) else path
