"""GTSRB as people already have it, with the rows in the built-in data set's order."""

from functools import partial
from pathlib import Path

import numpy as np

from elmsign.datasets.digests import file_digest, files_digest
from elmsign.datasets.gtsrb import GTSRB
from elmsign.datasets.gtsrb.annotations import GEOMETRY, Key, read_annotations, row_name
from elmsign.datasets.gtsrb.archives import test_index, training_index
from elmsign.datasets.gtsrb.layout import Layout, find_layout
from elmsign.datasets.labels import find_classes
from elmsign.datasets.picture_files import PictureFiles
from elmsign.datasets.rows import Dataset, Reading, Rows, Schema
from elmsign.datasets.store import indexed_rows
from elmsign.datasets.tables import examples, read_table
from elmsign.errors import DataError

TRAINING_IMAGES, OLDER_TRAINING_IMAGES, TEST_IMAGES = 39_209, 26_640, 12_630

_FIX = "Unpack it again."


def _training_rows(layout: Layout, schema: Schema) -> tuple[Rows, int]:
    """The rows, and how many of them have no box."""
    geometry: dict[Key, list[int]] = {}
    for sheet in layout.training_sheets:
        geometry |= read_annotations(read_table(sheet), GEOMETRY, _FIX)
    boxes = [geometry.get(numbers) for numbers in layout.training]
    files = PictureFiles(list(layout.training.values()), boxes)
    return indexed_rows(schema, files, training_index(layout.training)), boxes.count(None)


def _test_rows(layout: Layout, root: Path, schema: Schema) -> Rows:
    sheets = (s for s in layout.test_sheets if not s.name.lower().endswith(".test.csv"))
    if not (sheet := next(sheets, None)):
        raise DataError(
            f"The test labels are missing from {root}. Unpack GTSRB_Final_Test_GT.zip there, for "
            "its GT-final_test.csv: the GT-final_test.test.csv beside the images has no ClassId. "
            "In Kaggle's copy, the labels are Test.csv."
        )
    annotations = read_annotations(read_table(sheet), ["ClassId", *GEOMETRY], _FIX)
    for lacking, fault in [
        (annotations.keys() - layout.test.keys(), "lists test images that are missing"),
        (layout.test.keys() - annotations.keys(), "has no label for the test images"),
    ]:
        if lacking:
            names = examples(map(row_name, sorted(lacking)))
            raise DataError(f"{sheet} {fault}: {names}. Unpack the test set again.")
    values = np.array([annotations[numbers] for numbers in layout.test])
    if unseen := sorted(set(values[:, 0].tolist()) - set(schema.classes.ids)):
        raise DataError(
            f"{sheet} has test labels that no training row has: {examples(unseen)}. Remove them."
        )
    files = PictureFiles(list(layout.test.values()), values[:, 1:].tolist())
    return indexed_rows(schema, files, test_index(layout.test, values[:, 0]))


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


def open_unpacked(root: Path, reading: Reading) -> Dataset | None:
    """GTSRB at `root`, or other signs that are laid out as it is."""
    if reading.label_file or reading.group_pattern or reading.needs_table:
        return None
    layout = find_layout(root)
    if not layout or (layout.split and not layout.certain):
        return None
    return unpacked_dataset(root, layout)


def unpacked_dataset(root: Path, layout: Layout) -> Dataset:
    certain = layout.certain
    classes = GTSRB if certain else find_classes((str(key[0]) for key in layout.training), root)
    schema = Schema("images", classes)
    test = partial(_test_rows, layout, root, schema)
    train, boxless = _training_rows(layout, schema) if layout.training else (test(), 0)
    checksums = {
        name: files_digest(list(images.values()), list(images))
        for name, images in [("training images", layout.training), ("test images", layout.test)]
    }
    checksums |= {sheet.name: file_digest(sheet) for sheet in reversed(layout.test_sheets)}
    sheets = layout.training_sheets
    checksums["boxes"] = files_digest(sheets, [sheet.name for sheet in sheets])
    return Dataset(
        name=root.name,
        origin="unofficial" if certain else "own",
        train=train,
        test=test if layout.training and layout.test else None,
        checksums=checksums,
        note=_note(layout, boxless) if certain else "",
    )
