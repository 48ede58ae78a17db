"""GTSRB as people already have it, with the rows in the built-in data set's order."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from elmsign.datasets.digests import file_digest, files_digest
from elmsign.datasets.gtsrb import CLASS_NAMES, GTSRB
from elmsign.datasets.gtsrb_labels import GEOMETRY
from elmsign.datasets.numerals import whole_number
from elmsign.datasets.own.unpacked_layout import Key, Layout
from elmsign.datasets.picture_files import PictureFiles
from elmsign.datasets.rows import Dataset, Rows, Schema
from elmsign.datasets.tables import examples, find_names, key, read_table
from elmsign.errors import DataError

TRAINING_IMAGES, OLDER_TRAINING_IMAGES, TEST_IMAGES = 39_209, 26_640, 12_630

_SCHEMA = Schema("images", GTSRB)
_FIX = "Unpack it again."
_FILE_COLUMNS = {"filename", "path"}


def _annotations(sheet: Path, columns: Sequence[str]) -> dict[Key, list[int]] | None:
    """The geometry and then `columns`, by the numbers in each file name; None without those."""
    table = read_table(sheet)
    header = table.first_full_row(lambda cells: bool(_FILE_COLUMNS & set(map(key, cells))))
    keys = [key(name) for name in header.cells]
    if not set(map(key, columns)) <= set(keys):
        return None
    wanted = ["Path" if "path" in keys else "Filename", *GEOMETRY, *columns]
    file, *places = find_names(wanted, header.cells, sheet)
    # The official sheets leave the class out of the file names, and have it in their own.
    prefix = tuple(map(int, re.findall(r"\d{5}", sheet.name)))
    found: dict[Key, list[int]] = {}
    for number, cells in table.rows(header.number, len(keys)):
        values = [n for place in places if (n := whole_number(cells[place])) is not None and n >= 0]
        name = re.search(r"(?<![^/\\ ])(\d{1,5}(?:_\d{1,5})*)(\.\w+)?\s*$", cells[file])
        if name is None or len(values) < len(places):
            raise DataError(f"{sheet}, row {number}: it needs a file name and numbers. {_FIX}")
        width, height, x1, y1, x2, y2, *class_id = values
        if not (x1 <= x2 < width and y1 <= y2 < height) or sum(class_id) >= len(CLASS_NAMES):
            raise DataError(f"{sheet}, row {number}: its box or its class is impossible. {_FIX}")
        if found.setdefault((*prefix, *map(int, name[1].split("_")))[-3:], values) != values:
            raise DataError(f"{sheet}, row {number}: it contradicts an earlier row. {_FIX}")
    return found


def _name(numbers: Key) -> str:
    return "_".join(f"{number:05}" for number in numbers)


def _training_rows(layout: Layout) -> tuple[Rows, int]:
    """The rows, and how many of them have no box."""
    geometry: dict[Key, list[int]] = {}
    for sheet in layout.training_sheets:
        geometry |= _annotations(sheet, ()) or {}
    class_ids, tracks, frames = np.array(list(layout.training)).T
    boxes = [geometry.get(numbers) for numbers in layout.training]
    rows = Rows(
        schema=_SCHEMA,
        source=PictureFiles(list(layout.training.values()), boxes),
        index=np.arange(len(boxes)),
        names=np.array([_name(numbers) for numbers in layout.training]),
        labels=class_ids,
        groups=np.unique(class_ids * 10**5 + tracks, return_inverse=True)[1],
        frames=frames,
    )
    return rows, boxes.count(None)


def _test_rows(layout: Layout, root: Path) -> Rows:
    for sheet in layout.test_sheets:
        if annotations := _annotations(sheet, ["ClassId"]):
            break
    else:
        raise DataError(
            f"The test labels are missing from {root}. Unpack GTSRB_Final_Test_GT.zip there, for "
            "its GT-final_test.csv: the GT-final_test.test.csv beside the images has no ClassId. "
            "In Kaggle's copy, the labels are Test.csv."
        )
    for lacking, fault in [
        (annotations.keys() - layout.test.keys(), "lists test images that are missing"),
        (layout.test.keys() - annotations.keys(), "has no label for the test images"),
    ]:
        if lacking:
            names = examples(map(_name, sorted(lacking)))
            raise DataError(f"{sheet} {fault}: {names}. Unpack the test set again.")
    values = np.array([annotations[numbers] for numbers in layout.test])
    source = PictureFiles(list(layout.test.values()), values[:, :-1].tolist())
    index = np.arange(len(values))
    return Rows(
        _SCHEMA, source, index, np.array([_name(n) for n in layout.test]), values[:, -1], index
    )


def _note(layout: Layout, boxless: int) -> str:
    """How this copy differs from the set that the published figures are on."""
    notes = []
    if not layout.training:
        notes.append("GTSRB's test images alone")
    elif len(layout.training) == OLDER_TRAINING_IMAGES:
        notes.append(f"the older {OLDER_TRAINING_IMAGES:,}-image training set")
    elif len(layout.training) != TRAINING_IMAGES:
        notes.append(f"{len(layout.training):,} training images, not {TRAINING_IMAGES:,}")
    if boxless:
        notes.append(f"{boxless:,} without boxes")
    if not layout.test:
        notes.append("without GTSRB's test set")
    elif len(layout.test) != TEST_IMAGES:
        notes.append(f"{len(layout.test):,} test images, not {TEST_IMAGES:,}")
    return "; ".join(notes)


def open_unpacked(root: Path, layout: Layout) -> Dataset:
    train, boxless = _training_rows(layout) if layout.training else (_test_rows(layout, root), 0)
    checksums = {
        name: files_digest(list(images.values()), list(images))
        for name, images in [("training images", layout.training), ("test images", layout.test)]
    }
    checksums |= {sheet.name: file_digest(sheet) for sheet in reversed(layout.test_sheets)}
    sheets = layout.training_sheets
    checksums["boxes"] = files_digest(sheets, [sheet.name for sheet in sheets])
    return Dataset(
        name=root.name,
        origin="unofficial",
        train=train,
        test=(lambda: _test_rows(layout, root)) if layout.training and layout.test else None,
        checksums=checksums,
        note=_note(layout, boxless),
    )
