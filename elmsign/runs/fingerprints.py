"""Digests that tell whether two results are on the same rows."""

import hashlib

import numpy as np

from elmsign.datasets.gtsrb import GTSRB
from elmsign.datasets.rows import Rows


def fingerprints(rows: Rows) -> dict[str, str | None]:
    """`test_fingerprint` covers the names, classes and values.

    GTSRB's leaves the values out, so that it is the same for HOG and for images. There,
    `pixel_fingerprint` covers the pictures.
    """
    schema, pictures = rows.schema, rows.schema.kind == "images"
    classes = (
        np.array(schema.classes.names)[rows.labels]
        if rows.targets is None
        else map(repr, rows.targets.tolist())
    )
    digest = hashlib.sha256("\n".join([*rows.names, *classes]).encode(errors="replace"))
    named = digest.hexdigest() if schema.classes == GTSRB else None
    order = np.argsort(schema.columns) if schema.columns else slice(None)
    for start in range(0, len(rows) if pictures or not named else 0, 64):
        values = rows.read(slice(start, start + 64))
        if pictures:
            digest.update(b"".join(picture.pixels.tobytes() for picture in values))
        else:
            digest.update(values[:, order].astype("<f8").tobytes())
    whole = digest.hexdigest()
    return {"test_fingerprint": named or whole, "pixel_fingerprint": whole if pictures else None}


def same_rows(one: dict[str, str | None], other: dict[str, str | None]) -> bool:
    pixels = {one.get("pixel_fingerprint"), other.get("pixel_fingerprint")} - {None}
    return one.get("test_fingerprint") == other.get("test_fingerprint") and len(pixels) < 2
