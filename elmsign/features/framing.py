"""Where a sign may lie in a loosely framed picture.

Square windows of every size start on a grid, and the aligner moves each towards a sign. The places
where most of them end up are the candidates.
"""

import numpy as np
from PIL import Image

from elmsign.arrays import Array, Picture
from elmsign.features.alignment import Aligner
from elmsign.features.crops import shrunk
from elmsign.features.jitter import Warp

SMALLEST = 0.3
"""The side of the smallest window, as a share of the picture's shorter side."""
FEWEST_PIXELS = 16
GROWTH, STRIDE = 1.45, 0.4
MOST_WINDOWS = 400
STEPS = 3
ALIKE = 0.75
"""Windows that overlap by this much of their union have found the same place."""
CANDIDATES = 3
_SPAN = 1.2
"""The aligner's crop, in sides of the box."""


def _grid(height: int, width: int) -> Array:
    """(n, 3): the x and y of each window's middle, and its side."""
    windows, side = list[tuple[float, ...]](), float(min(height, width))
    while len(windows) < MOST_WINDOWS:
        xs, ys = (
            np.linspace(
                side / 2, length - side / 2, 1 + int(np.ceil((length - side) / side / STRIDE))
            )
            for length in (width, height)
        )
        windows += [(x, y, side) for x in xs for y in ys]
        if (side := side / GROWTH) < max(FEWEST_PIXELS, SMALLEST * min(height, width)):
            break
    return np.array(windows[:MOST_WINDOWS])


def _pictures(pixels: Array, windows: Array) -> Array:
    middles, sides = windows[:, :2], windows[:, 2:]
    boxes = np.rint(np.hstack([middles - sides / 2, middles + sides / 2 - 1])).astype(int)
    return np.array([Picture(pixels, tuple(box)) for box in boxes.tolist()], object)


def _alike(windows: Array) -> Array:
    low, high = (windows[:, :2] + sign * windows[:, 2:] / 2 for sign in (-1, 1))
    shared = (np.minimum(high[:, None], high) - np.maximum(low[:, None], low)).clip(0).prod(axis=2)
    areas = windows[:, 2] ** 2
    return shared >= ALIKE * (areas[:, None] + areas - shared)


def _as_photographed(pixels: Array) -> Picture:
    """A drawing fills its picture, and is sharper and blacker than any sign that a camera sees."""
    small = np.asarray(Image.fromarray(pixels).resize((24, 24), Image.Resampling.BILINEAR))
    return Picture((small * 0.85 + 38).astype(np.uint8), (0, 0, 23, 23))


def candidates(picture: Picture, aligner: Aligner) -> tuple[Array, Array]:
    """The picture with each likely place as its box, and how many box sides off centre that is."""
    pixels = shrunk(picture, 320).pixels
    windows = _grid(*pixels.shape[:2])
    votes = np.ones(len(windows))
    for _ in range(STEPS):
        moves = aligner(_pictures(pixels, windows))
        windows[:, :2] += _SPAN * windows[:, 2:] * moves[:, [Warp.SHIFT_X, Warp.SHIFT_Y]]
        windows[:, 2] = np.maximum(windows[:, 2] * np.exp(moves[:, Warp.SCALE]), FEWEST_PIXELS / 2)
        windows, votes = _merged(windows, votes)
    windows = windows[:CANDIDATES]
    off_centre = np.hypot(*(windows[:, :2] - np.array(pixels.shape[1::-1]) / 2).T) / windows[:, 2]
    return np.array([*_pictures(pixels, windows), _as_photographed(pixels)], object), np.append(
        off_centre, 0
    )


def _merged(windows: Array, votes: Array) -> tuple[Array, Array]:
    """One window for each crowd of them, the largest crowd first."""
    alike, left, places, counts = _alike(windows), votes.copy(), [], []
    while left.any():
        crowd = left * alike[np.argmax((alike @ left) * (left > 0))]
        places.append(crowd @ windows / crowd.sum())
        counts.append(crowd.sum())
        left -= crowd
    return np.array(places), np.array(counts)
