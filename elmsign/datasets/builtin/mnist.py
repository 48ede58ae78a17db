"""MNIST's handwritten digits, as grey pictures whose box is the whole picture, or as vectors."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from elmsign.arrays import Array
from elmsign.datasets.builtin import Archive, BuiltIn
from elmsign.datasets.classes import Classes
from elmsign.datasets.rows import Schema
from elmsign.datasets.store import FIX, Contents, vectors
from elmsign.errors import DataError


def read_part(images_file: Path, labels_file: Path) -> tuple[Array, Array]:
    from elmsign.datasets.array_files import read_idx

    images, labels = read_idx(images_file), read_idx(labels_file)
    if images.ndim != 3 or images.dtype != np.uint8 or not images.size:
        raise DataError(f"{images_file} does not hold grey images of one byte a pixel. {FIX}")
    if labels.shape != images.shape[:1]:
        raise DataError(f"{labels_file} does not hold {len(images):,} labels, one an image. {FIX}")
    return images, labels


def _part(form: str, images_file: Path, labels_file: Path) -> Contents:
    images, labels = read_part(images_file, labels_file)
    count, height, width = images.shape
    if not np.isin(labels, _DIGITS.ids).all():
        raise DataError(f"{labels_file} does not hold a digit for each of {count:,} images. {FIX}")
    index = {
        "names": np.array([f"{number:05}" for number in range(count)]),
        "class_ids": labels.astype(np.int64),
        "groups": np.arange(count),
    }
    if form == "pixels":
        return vectors(images.reshape(count, -1) / np.float32(255), index)
    index["boxes"] = np.tile([0, 0, width - 1, height - 1], (count, 1))
    shapes = np.tile([height, width, 3], (count, 1))
    return Contents(index, shapes, lambda part: [grey.repeat(3).tobytes() for grey in images[part]])


@contextmanager
def _read(form: str, *paths: Path) -> Iterator[list[Contents]]:
    yield [_part(form, *paths[:2]), _part(form, *paths[2:])]


_ARCHIVES = tuple(
    Archive(f"{name}-ubyte.gz", "https://ossci-datasets.s3.amazonaws.com/mnist", size, (md5,))
    for name, size, md5 in [
        ("train-images-idx3", 9912422, "md5:f68b3c2dcbeaaa9fbdd348bbdeb94873"),
        ("train-labels-idx1", 28881, "md5:d53e105ee54ea40749a09fcbcd1e9432"),
        ("t10k-images-idx3", 1648877, "md5:9fb629c4189551a2d022fa330f9573f3"),
        ("t10k-labels-idx1", 4542, "md5:ec29112dd5afa0611ce80d1b7f02629c"),
    ]
)
_DIGITS = Classes(tuple(range(10)), tuple("0123456789"), numbered=True)
_CREDIT = "MNIST is by LeCun, Cortes and Burges."
SETS = {
    "mnist": BuiltIn(
        Schema("images", _DIGITS), _ARCHIVES, _read, _CREDIT, forms=("images", "pixels")
    )
}
