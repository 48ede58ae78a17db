"""Histograms of oriented gradients, after Dalal and Triggs, in the three layouts of GTSRB."""

from dataclasses import dataclass

import numpy as np

from elmsign.arrays import Array

SIDE = 40
GAIN = 256
"""Pixels are multiplied by this before their root is taken."""
CLIP, FLOORS = 0.2, (1, 1e-3)
"""L2-Hys: to unit length, clipped, and to unit length again. A floor is added to each length."""


@dataclass(frozen=True)
class Hog:
    cell: int
    """A cell's side in pixels. A block is 2×2 cells, and starts at every cell."""
    bins: int
    signed: bool

    @property
    def blocks(self) -> int:
        return SIDE // self.cell - 1

    @property
    def width(self) -> int:
        return self.blocks**2 * 4 * self.bins

    def __call__(self, crops: Array) -> Array:
        """(n, 3, 40, 40) values up to 255 to (n, width) values up to 1."""
        n, shares = len(crops), self.shares()
        dx, dy = (step[:, None] for step in _strongest_gradient(crops))
        votes = self.votes(np.arctan2(dy, dx), np.sqrt(dx * dx + dy * dy))
        sums = (shares @ votes @ shares.T).reshape(n, self.bins, self.blocks, 2, self.blocks, 2)
        blocks = sums.transpose(0, 2, 4, 3, 5, 1).reshape(n, self.blocks**2, 4 * self.bins)
        return _unit(_unit(blocks, FLOORS[0]).clip(max=CLIP), FLOORS[1]).reshape(n, self.width)

    def votes(self, angle: Array, length: Array) -> Array:
        """(n, bins, 40, 40): each gradient's length, shared between the two nearest bins."""
        period = 2 * np.pi if self.signed else np.pi
        place = angle * (self.bins / period) - 0.5
        place = place - self.bins * np.floor(place / self.bins)
        away = np.abs(place - np.arange(self.bins, dtype=np.float32)[:, None, None])
        near = (1 - np.minimum(away, self.bins - away)).clip(min=0)
        return near * length

    def shares(self) -> Array:
        """(2 · blocks, 40): each pixel's weight in each cell of each block, along one axis."""
        middles = np.repeat(np.arange(1, self.blocks + 1), 2)[:, None]
        offset = (np.arange(SIDE) + 0.5) / self.cell - middles
        linear = (1 - np.abs(offset - np.tile([-0.5, 0.5], self.blocks)[:, None])).clip(min=0)
        return (linear * np.exp(-2 * offset**2) * (np.abs(offset) < 1)).astype(np.float32)


HOGS = {"hog1": Hog(5, 8, False), "hog2": Hog(5, 8, True), "hog3": Hog(4, 9, False)}


def _strongest_gradient(crops: Array) -> tuple[Array, Array]:
    """Central differences of the root of each pixel, from the channel where they are longest."""
    roots = np.pad(np.sqrt(GAIN * crops), [(0, 0), (0, 0), (1, 1), (1, 1)], mode="edge")
    across, down = roots[..., 1:-1, 2:] - roots[..., 1:-1, :-2], roots[:, :, 2:] - roots[:, :, :-2]
    down = down[..., 1:-1]
    red, green, blue = (across * across + down * down).swapaxes(0, 1)
    is_red, is_green = red >= np.maximum(green, blue), green >= blue
    dx, dy = (
        np.where(is_red, d[:, 0], np.where(is_green, d[:, 1], d[:, 2])) for d in (across, down)
    )
    return dx, dy


def _unit(vectors: Array, floor: float) -> Array:
    return vectors / (np.sqrt(np.vecdot(vectors, vectors))[..., None] + floor)
