"""The face sets: MATLAB files with one image a row in `fea`, and the people in `gnd`."""

from pathlib import Path

import numpy as np

from elmsign.datasets.store import Contents
from elmsign.files import reading

MAX_VALUES = 2**24


def read_faces(path: Path) -> Contents:
    from scipy.io import loadmat, whosmat

    with reading(path, "Delete it, and download a sound copy."), path.open("rb") as stream:
        shapes = {name: shape for name, shape, _ in whosmat(stream)}
        if max(np.prod(shapes[name], dtype=float) for name in ("fea", "gnd")) > MAX_VALUES:
            raise ValueError(f"it has more than {MAX_VALUES:,} values")
        stored = loadmat(stream, variable_names=["fea", "gnd"])
        pixels, people = np.asarray(stored["fea"]), np.ravel(stored["gnd"])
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
    first_seen: dict[bytes, int] = {}
    index = {
        "names": np.array([str(number) for number in range(1, len(records) + 1)]),
        "class_ids": people.astype(np.int64),
        "groups": np.array([first_seen.setdefault(row, len(first_seen)) for row in records]),
    }
    return Contents(index, np.full((len(values), 1), values.shape[1]), records.__getitem__)
