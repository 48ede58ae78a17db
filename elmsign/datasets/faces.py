"""The face sets: MATLAB files with one image a row in `fea`, and the people in `gnd`."""

from pathlib import Path

import numpy as np

from elmsign.datasets.array_files import read_mat
from elmsign.datasets.labels import first_seen, row_numbers
from elmsign.datasets.store import Contents
from elmsign.files import reading


def read_faces(path: Path) -> Contents:
    stored = {name: array for name, array in read_mat(path).items() if array is not None}
    with reading(path, "Delete it, and download a sound copy."):
        pixels, people = stored["fea"], np.ravel(stored["gnd"])
        if pixels.dtype.kind not in "iuf" or people.dtype.kind not in "iuf":
            raise ValueError("fea and gnd must be plain matrices of numbers")
        if pixels.ndim != 2 or not pixels.size or len(pixels) != len(people):
            raise ValueError(f"fea has the shape {pixels.shape}, for {len(people)} labels in gnd")
        if not ((pixels >= 0) & (pixels <= 255)).all():
            raise ValueError("fea has values outside 0 to 255")
        if not ((people >= 0) & (people < 2**31) & (people == np.floor(people))).all():
            raise ValueError("gnd has labels that are not whole numbers from 0 up")

    values = (pixels.astype(np.float32) / 255).astype("<f4")
    records = [row.tobytes() for row in values]
    # An image and its duplicate share a group, which keeps them on one side of a split.
    names, groups = row_numbers(len(records)), first_seen(records)
    index = {"names": names, "class_ids": people.astype(np.int64), "groups": groups}
    return Contents(index, np.full((len(values), 1), values.shape[1]), records.__getitem__)
