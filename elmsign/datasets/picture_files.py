"""Image files as a Source: each is decoded when its row is read."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

from elmsign.arrays import Array, Picture
from elmsign.datasets.pictures import MAX_SIDE, read_picture, read_scene
from elmsign.machine import in_parallel


@dataclass(frozen=True)
class PictureFiles:
    paths: Sequence[Path]
    geometry: Sequence[Sequence[int] | None] | None = None
    """Each image's width, height, x1, y1, x2 and y2, as annotated."""

    def __getitem__(self, index: Array, /) -> Array:
        pictures = np.empty(len(index), object)

        def read(part: slice) -> None:
            pictures[part] = [self._picture(row) for row in index[part]]

        in_parallel(read, len(index), 32)
        return pictures

    def _picture(self, row: int) -> Picture:
        picture = read_picture(self.paths[row])
        geometry = self.geometry[row] if self.geometry else None
        if geometry is None:
            return picture
        # People resize the images and keep the annotations, so the box follows the size.
        width, height, x1, y1, x2, y2 = geometry
        rows, columns = picture.pixels.shape[:2]
        left, top = x1 * columns // width, y1 * rows // height
        right, bottom = ((x2 + 1) * columns - 1) // width, ((y2 + 1) * rows - 1) // height
        return Picture(picture.pixels, (left, top, right, bottom))


@dataclass(frozen=True)
class SignFiles(PictureFiles):
    """Signs that are cut out of larger pictures."""

    boxes: Sequence[Sequence[int]] = ()

    def _picture(self, row: int) -> Picture:
        x1, y1, x2, y2 = self.boxes[row]
        sign = Image.fromarray(read_scene(self.paths[row])[y1 : y2 + 1, x1 : x2 + 1].copy())
        sign.thumbnail((MAX_SIDE, MAX_SIDE), Image.Resampling.LANCZOS)
        return Picture(np.asarray(sign))
