"""Digests that tell whether two results are on the same rows."""

import hashlib
from typing import NamedTuple, Protocol

import numpy as np

from elmsign.datasets.gtsrb import GTSRB
from elmsign.datasets.rows import Rows


class Fingerprints(NamedTuple):
    test_fingerprint: str
    pixel_fingerprint: str | None


def fingerprints(rows: Rows) -> Fingerprints:
    """`test_fingerprint` covers the names, classes and values.

    GTSRB's leaves the values out, so that it is the same for HOG and for images. There,
    `pixel_fingerprint` covers the pictures.
    """
    schema, pictures = rows.schema, rows.schema.kind == "images"
    digest = hashlib.sha256("\n".join([*rows.names, *rows.answers()]).encode(errors="replace"))
    named = digest.hexdigest() if schema.classes == GTSRB else None
    order = np.argsort(schema.columns) if schema.columns else slice(None)
    for start in range(0, len(rows) if pictures or not named else 0, 64):
        values = rows.read(slice(start, start + 64))
        if pictures:
            digest.update(b"".join(picture.pixels.tobytes() for picture in values))
        else:
            digest.update(values[:, order].astype("<f8").tobytes())
    whole = digest.hexdigest()
    return Fingerprints(named or whole, whole if pictures else None)


class Fingerprinted(Protocol):
    @property
    def test_fingerprint(self) -> str | None: ...

    @property
    def pixel_fingerprint(self) -> str | None: ...


def same_rows(one: Fingerprinted, other: Fingerprinted) -> bool:
    pixels = {one.pixel_fingerprint, other.pixel_fingerprint} - {None}
    return one.test_fingerprint == other.test_fingerprint and len(pixels) < 2
