"""Arrays whose rows are pictures."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from elmsign.arrays import Array, Picture
from elmsign.datasets.rows import Reading
from elmsign.errors import DataError


@dataclass(frozen=True)
class PictureArray:
    values: Array
    """(n, h, w, 1 or 3)."""
    scale: int

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, index: Array, /) -> Array:
        pixels = self.values[index]
        if pixels.dtype != np.uint8:
            pixels = np.rint(pixels * np.float32(self.scale)).astype(np.uint8)
        pictures = np.empty(len(index), object)
        pictures[:] = [Picture(one) for one in pixels.repeat(3 // pixels.shape[3], axis=3)]
        return pictures


def as_pictures(path: Path, array: Array, reading: Reading) -> PictureArray | None:
    """The array's pictures, if the model reads pictures or a key asks for them."""
    like = reading.like
    if not (like.kind == "images" if like else reading.features or reading.backbone):
        return None
    values = array[..., None] if array.ndim == 3 else array
    if values.ndim == 4 and values.shape[3] not in (1, 3) and values.shape[1] in (1, 3):
        values = values.transpose(0, 2, 3, 1)
    if values.ndim != 4 or values.shape[3] not in (1, 3) or values.dtype.kind not in "biuf":
        raise DataError(
            f"{path} has an array of the shape {array.shape}, and pictures are numbers shaped "
            "(n, h, w), (n, h, w, 3) or (n, 3, h, w). Reshape it"
            + ("." if like else ", or leave out `features` and `backbone`.")
        )
    low, high = values.min(), values.max()
    if not 0 <= low <= high < 255.5:
        raise DataError(
            f"{path} has pixels from {low:g} to {high:g}. Scale them to 0 to 1, or to 0 to 255."
        )
    # Resizing may push a value a little past 1.
    return PictureArray(values, 255 if high < 1.002 else 1)
