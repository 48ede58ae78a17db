"""Where a sign may lie in a loosely framed picture.

Square windows of every size lie on a grid, and the aligner points from each to where it sees a
sign. Every window's vote follows two such pointers. The places with the most votes are the
candidates. A window is three numbers: its x and y from the picture's middle, and its side.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from PIL import Image

from elmsign.arrays import Array, Picture
from elmsign.features.alignment import BANK, BOX, CELL, REACH, SCANNED, TILE, Aligner
from elmsign.features.crops import crop_signs
from elmsign.features.jitter import no_warps

UNITS = 16
"""The picture's shorter side, in the units that windows are measured in."""
SIDES = np.array([16, 11, 7.5, 5])
FEWEST_PIXELS, ENOUGH_PIXELS = 16, 80
"""Of a window's side; of the picture's shorter side."""
MOST_OBLONG = 12
"""Of a picture that is longer still, the middle is searched."""
ALIKE = 0.75
"""Windows that overlap by this much of their union have found the same place."""
LEADING, CANDIDATES = 9, 3
"""The places that the aligner reads once more, and the crowds of them that are kept. That is in a
square picture: an oblong one has more places that resemble a sign."""
LEAST_SHARE = 0.4
"""Of the largest crowd's votes. A smaller crowd has seldom found a sign."""


@dataclass(frozen=True)
class Grid:
    """Windows of each size, row by row, and the tiles that hold them."""

    windows: Array
    counts: Array
    """(sizes, 2): how many windows lie across and down."""
    tiles: Array
    scanned: Array
    """Each window's position among all that the aligner scans in the tiles."""

    def nearest(self, places: Array) -> Array:
        """The position of the window that is most like each place."""
        sides, totals = SIDES[: len(self.counts)], self.counts.prod(axis=1)
        size = abs(np.log(places[:, 2:] / sides)).argmin(axis=1)
        counts, strides = self.counts[size], sides[size, None] * CELL / BOX
        column, row = (places[:, :2] / strides + counts / 2).clip(0, counts - 1).astype(int).T
        return (totals.cumsum() - totals)[size] + row * counts[:, 0] + column


def _lattice(counts: Array, first: Array, stride: float, side: float) -> Array:
    middles = first + stride * np.indices(counts[::-1].tolist())[::-1].reshape(2, -1).T
    return np.column_stack([middles, np.full(len(middles), side)])


@lru_cache(maxsize=256)
def _grid(width: int, height: int, sizes: int) -> Grid:
    windows, counts, tiles, scanned = [], [], list[Array](), []
    for side in SIDES[:sizes]:
        stride = side * CELL / BOX
        count = np.rint((np.array([width, height]) - side) / stride).astype(int) + 1
        first = (1 - count) / 2 * stride
        counts.append(count)
        windows.append(_lattice(count, first, stride, side))

        across, down = tile_count = -(-count // SCANNED)
        order = np.arange(down * across * SCANNED**2).reshape(down, across, SCANNED, SCANNED)
        order = order.swapaxes(1, 2).reshape(down * SCANNED, -1)[: count[1], : count[0]]
        scanned.append(sum(map(len, tiles)) * SCANNED**2 + order.ravel())
        middle = first + (SCANNED - 1) / 2 * stride
        tiles.append(_lattice(tile_count, middle, SCANNED * stride, side * TILE / BOX))
    return Grid(np.vstack(windows), np.array(counts), np.vstack(tiles), np.concatenate(scanned))


def _pictures(pixels: Array, windows: Array) -> Array:
    """The picture with each window as its box."""
    height, width = pixels.shape[:2]
    windows = windows * (min(height, width) / UNITS)
    middles, sides = windows[:, :2] + (width / 2, height / 2), windows[:, 2:]
    boxes = np.rint(np.hstack([middles - sides / 2, middles + sides / 2 - 1])).astype(int)
    return np.array([Picture(pixels, tuple(box)) for box in boxes.tolist()], object)


def _moved(windows: Array, moves: Array) -> Array:
    """A move is two shifts, as shares of the aligner's crop, and the logarithm of a scale."""
    middles, sides = windows[:, :2], windows[:, 2:]
    shifts = BANK.side / BOX * sides * moves[:, :2]
    return np.hstack([middles + shifts, sides * np.exp(moves[:, 2:])])


def _voted(pixels: Array, aligner: Aligner) -> tuple[Array, Array]:
    """The place that each window points at, and the votes that end there."""
    height, width = pixels.shape[:2]
    unit = min(height, width) / UNITS
    across, down = (min(round(length / unit), MOST_OBLONG * UNITS) for length in (width, height))
    grid = _grid(across, down, max(1, int(np.count_nonzero(SIDES * unit >= FEWEST_PIXELS))))
    tiles = crop_signs(_pictures(pixels, grid.tiles), no_warps(len(grid.tiles)), TILE, 0)
    places = _moved(grid.windows, aligner.scan(tiles).reshape(-1, 3)[grid.scanned])
    pointers = grid.nearest(places)
    return places, np.bincount(pointers[pointers], minlength=len(places))


def _alike(windows: Array) -> Array:
    low, high = (windows[:, :2] + sign * windows[:, 2:] / 2 for sign in (-1, 1))
    shared = (np.minimum(high[:, None], high) - np.maximum(low[:, None], low)).clip(0).prod(axis=2)
    areas = windows[:, 2] ** 2
    return shared >= ALIKE * (areas[:, None] + areas - shared)


def _merged(windows: Array, votes: Array, most: int) -> Array:
    """One window for each of the largest crowds of them."""
    alike, left, places, least = _alike(windows), votes.copy(), list[Array](), 0.0
    while len(places) < most and left.any():
        crowd = left * alike[np.argmax((alike @ left) * (left > 0))]
        least = least or LEAST_SHARE * crowd.sum()
        if crowd.sum() < least:
            break
        places.append(crowd @ windows / crowd.sum())
        left -= crowd
    return np.array(places)


def _as_photographed(image: Image.Image) -> Picture:
    """A drawing fills its picture, and is sharper and blacker than any sign that a camera sees."""
    small = np.asarray(image.resize((24, 24), Image.Resampling.BILINEAR))
    return Picture((small * 0.85 + 38).astype(np.uint8), (0, 0, 23, 23))


def candidates(picture: Picture, aligner: Aligner) -> tuple[Array, Array]:
    """The picture with each likely place as its box, and how many box sides off centre that is."""
    pixels, image = picture.pixels, Image.fromarray(picture.pixels)
    if (factor := min(image.size) // ENOUGH_PIXELS) > 1:
        pixels = np.asarray(image := image.reduce(factor))
    more = min(max(image.size) / min(image.size), MOST_OBLONG) ** 0.5
    places, votes = _voted(pixels, aligner)
    leading = np.argsort(-votes, kind="stable")[: round(LEADING * more)]
    places = _moved(places[leading], aligner(_pictures(pixels, places[leading]))[:, list(REACH)])
    windows = _merged(places, votes[leading], round(CANDIDATES * more))
    off_centre = np.hypot(*windows[:, :2].T) / windows[:, 2]
    pictures = np.array([*_pictures(pixels, windows), _as_photographed(image)], object)
    return pictures, np.append(off_centre, 0)
