"""A folder with MNIST's four files, as Fashion-MNIST and its other relatives come."""

import re
from pathlib import Path

import numpy as np

from elmsign.datasets.builtin.mnist import read_part
from elmsign.datasets.digests import file_digest
from elmsign.datasets.own.answers import Answers, texts
from elmsign.datasets.own.picture_arrays import PictureArray
from elmsign.datasets.pictures import entries
from elmsign.datasets.rows import Dataset, Kind, Reading, Rows
from elmsign.errors import DataError

_NAME = re.compile(r"(train|t10k)-(images|labels)[-.]idx[13]-ubyte(?:\.gz)?", re.I)
_FOUR = ("train-images", "train-labels", "t10k-images", "t10k-labels")


def open_idx_folder(folder: Path, reading: Reading) -> Dataset | None:
    """Pictures or, with `features: pixels`, vectors from 0 to 1, as of the built-in set."""
    found = ((e.name, _NAME.fullmatch(e.name)) for e in entries(folder) if e.is_file())
    files = {f"{match[1]}-{match[2]}".lower(): folder / name for name, match in found if match}
    if not files:
        return None
    if lacking := [name for name in _FOUR if name not in files]:
        raise DataError(f"{folder} has files named as MNIST's, but no {lacking[0]} file. Add it.")
    kind: Kind = "pixels" if reading.features == "pixels" else "images"

    def part(name: str) -> tuple[Answers, PictureArray | np.ndarray]:
        images, labels = read_part(files[f"{name}-images"], files[f"{name}-labels"])
        answers = Answers(files[f"{name}-labels"], texts(labels.astype(str).tolist()))
        if kind == "pixels":
            return answers, images.reshape(len(images), -1) / np.float32(255)
        return answers, PictureArray(images[..., None], 1)

    def test() -> Rows:
        answers, source = part("t10k")
        return answers.rows(schema, source)

    answers, source = part("train")
    schema = answers.schema(kind, reading)
    checksums = {name: file_digest(files[name]) for name in _FOUR}
    return Dataset(folder.name, "own", answers.rows(schema, source), test, checksums)
