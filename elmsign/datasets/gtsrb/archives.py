"""GTSRB's training and test rows, from its archives of HOG files or images.

Rows are joined to their labels by the numbers in their file names, and sorted by them: class,
track and frame, or the test image's number. The order of an archive's members does not matter.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TypeAlias
from zipfile import ZipInfo

import numpy as np

from elmsign.arrays import Array, Arrays
from elmsign.datasets.gtsrb import GTSRB, HOG_WIDTHS
from elmsign.datasets.gtsrb.annotations import GEOMETRY, Key, read_annotations, row_name
from elmsign.datasets.gtsrb.zipped import Zip
from elmsign.datasets.store import FIX, Contents
from elmsign.datasets.tables import read_table

Members: TypeAlias = dict[Key, ZipInfo]

MAX_SIDE = 1024
_MAX_CSV_BYTES = 2**23
_TRAINING, _TEST = r"(\d{5})/(\d{5})_(\d{5})", r"(\d{5})"


@contextmanager
def read_gtsrb(form: str, *paths: Path) -> Iterator[list[Contents]]:
    """`paths` are the training, test and label archives. `form` is a HOG set, or "images"."""
    with Zip(paths[0]) as training, Zip(paths[1]) as test, Zip(paths[2]) as labels:
        if form == "images":
            yield [class_images(training, GEOMETRY, len(GTSRB)), _test_images(test, labels)]
        else:
            yield [_training_hog(training, form), _test_hog(test, labels, form)]


def _training_hog(archive: Zip, form: str) -> Contents:
    members = _hog_members(archive, form, _TRAINING)
    return _vectors(
        archive, members, _training_index(archive, members, len(GTSRB)), HOG_WIDTHS[form]
    )


def _test_hog(archive: Zip, labels: Zip, form: str) -> Contents:
    members = _hog_members(archive, form, _TEST)
    index = test_index(members, _test_annotations(archive, members, labels, ["ClassId"])[:, 0])
    return _vectors(archive, members, index, HOG_WIDTHS[form])


def class_images(archive: Zip, columns: Sequence[str], classes: int) -> Contents:
    """Folders of tracks, each with a sheet whose `columns` are the width, height and box."""
    members = archive.find(rf"{_TRAINING}\.ppm")
    if not members:
        raise archive.error(None, "it has no images such as 00000/00000_00000.ppm")
    sheets = archive.find(r"GT-(\d{5})\.csv")
    if lacking := {key[:1] for key in members} - set(sheets):
        raise archive.error(None, f"GT-{row_name(min(lacking))}.csv is missing")
    annotations = {k: v for s in sheets.values() for k, v in _sheet(archive, s, columns).items()}
    geometry = _join(archive, members, archive, annotations)
    return _pictures(archive, members, _training_index(archive, members, classes), geometry)


def _test_images(archive: Zip, labels: Zip) -> Contents:
    members = archive.find(rf"{_TEST}\.ppm")
    if not members:
        raise archive.error(None, "it has no images such as 00000.ppm")
    values = _test_annotations(archive, members, labels, ["ClassId", *GEOMETRY])
    return _pictures(archive, members, test_index(members, values[:, 0]), values[:, 1:])


def _hog_members(archive: Zip, form: str, row: str) -> Members:
    number = int(form.removeprefix("hog"))
    all_sets = archive.find(rf"HOG_(0[123])/{row}\.txt")
    members = {key[1:]: member for key, member in all_sets.items() if key[0] == number}
    if not members:
        raise archive.error(None, f"it has no HOG_0{number} folder in GTSRB's layout")
    if lacking := {key[1:] for key in all_sets} - set(members):
        raise archive.error(None, f"HOG_0{number} is missing {_some(lacking)}")
    return members


def _training_index(archive: Zip, members: Members, classes: int) -> Arrays:
    if max(members)[0] >= classes:
        raise archive.error(members[max(members)], f"is in a class past the last, {classes - 1}")
    # Only GTSRB's tracks are known to be whole.
    if classes == len(GTSRB) and (lacking := _gaps(members)):
        raise archive.error(None, f"a track is missing {_some(lacking)}")
    return training_index(members)


def training_index(keys: Collection[Key]) -> Arrays:
    class_ids, tracks, frames = np.array(list(keys)).T
    groups = np.unique(class_ids * 10**5 + tracks, return_inverse=True)[1]
    return {**test_index(keys, class_ids), "groups": groups, "frames": frames}


def _gaps(members: Members) -> list[Key]:
    """Frames that most tracks have, and one skips. A track may end early, as one in GTSRB does."""
    tracks = defaultdict(list)
    for key in members:
        tracks[key[:2]].append(key[2])
    counts = Counter(key[2] for key in members)
    usual = {frame for frame, count in counts.items() if count >= 0.75 * len(tracks)}
    return [
        (*track, frame)
        for track, frames in tracks.items()
        for frame in usual.difference(frames)
        if frame < frames[-1]
    ]


def test_index(keys: Collection[Key], class_ids: Array) -> Arrays:
    names = np.array([row_name(key) for key in keys])
    return {"names": names, "class_ids": class_ids, "groups": np.arange(len(keys))}


def _test_annotations(archive: Zip, members: Members, labels: Zip, columns: Sequence[str]) -> Array:
    # The look-alike without labels is read too, so that the message can name the mix-up.
    sheets = labels.find(r"GT-final_test\.csv") or labels.find(r"GT-final_test\.test\.csv")
    if not sheets:
        raise labels.error(None, "GT-final_test.csv is missing")
    return _join(archive, members, labels, _sheet(labels, sheets[()], columns))


def _sheet(archive: Zip, sheet: ZipInfo, columns: Sequence[str]) -> dict[Key, list[int]]:
    table = read_table(archive.path / sheet.filename, archive.read(sheet, _MAX_CSV_BYTES))
    return read_annotations(table, columns, FIX)


def _join(archive: Zip, members: Members, labels: Zip, annotations: dict[Key, list[int]]) -> Array:
    if lacking := members.keys() - annotations.keys():
        raise labels.error(None, f"the labels do not cover {_some(lacking)} of {archive.path.name}")
    if lacking := annotations.keys() - members.keys():
        raise archive.error(None, f"it is missing {_some(lacking)}, which the labels list")
    return np.array([annotations[key] for key in members])


def _vectors(archive: Zip, members: Members, index: Arrays, width: int) -> Contents:
    files = list(members.values())

    def decode(part: slice) -> list[bytes]:
        return [row.tobytes() for row in archive.vectors(files[part], width)]

    return Contents(index, np.full((len(files), 1), width), decode)


def _pictures(archive: Zip, members: Members, index: Arrays, geometry: Array) -> Contents:
    files = list(members.values())
    shapes = np.column_stack([geometry[:, 1], geometry[:, 0], np.full(len(files), 3)])
    if (wrong := shapes.max(axis=1) > MAX_SIDE).any():
        raise archive.error(files[wrong.argmax()], f"is oversized: over {MAX_SIDE} pixels a side")

    def decode(part: slice) -> list[bytes]:
        return list(map(archive.ppm, files[part], map(tuple, geometry[part, :2].tolist())))

    return Contents({**index, "boxes": geometry[:, 2:]}, shapes, decode)


def _some(keys: Collection[Key]) -> str:
    return f"row {row_name(min(keys))}" + (f" and {len(keys) - 1:,} more" if len(keys) > 1 else "")
