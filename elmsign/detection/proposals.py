"""The first stage: a few linear templates slide over the cells, and their peaks become boxes."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from elmsign.arrays import Array
from elmsign.detection.boxes import around, centres, jaccard, sides, suppress
from elmsign.detection.cells import CHANNELS, octave
from elmsign.engines import scenes as kernel
from elmsign.engines.fields import runs
from elmsign.features.crops import crop_signs
from elmsign.machine import in_parallel

SURROUND = 1.8
"""By how many cells a window is wider, and higher, than the sign in its middle."""
CELLS = 4.3 * 2 ** (np.arange(3) / 3)
"""The cells' sides in each octave, in pixels. The first finds signs of about 16 to 20 pixels."""
SAME_PLACE = 0.55
ROWS_AT_ONCE = 48


class Window(NamedTuple):
    """A template's size, in cells."""

    wide: int
    high: int

    @property
    def sign(self) -> Array:
        return np.array(self) - SURROUND

    @property
    def slant(self) -> float:
        """The logarithm of its sign's width over its height."""
        return float(np.log(self.sign[0] / self.sign[1]))

    @property
    def width(self) -> int:
        """How many values it holds."""
        return self.wide * self.high * CHANNELS

    def fitted(self, boxes: Array) -> Array:
        """Boxes of its sign's shape, with the centres and areas of these."""
        cells = np.sqrt(sides(boxes).prod(1, keepdims=True) / self.sign.prod())
        return around(centres(boxes), cells * self.sign)


SQUARE = Window(6, 6)
WINDOWS = (SQUARE, *(Window(*size[::k]) for size in ((5, 7), (4, 8), (4, 12)) for k in (1, -1)))
"""From one to the next narrower one, a sign's width over its height shrinks to 0.6."""


@dataclass(frozen=True, eq=False)
class Pyramid:
    """A scene's cells at every scale. A place is a window's level, column, row and size."""

    levels: list[Array]
    sides: Array
    """Each level's cell, in the scene's pixels."""

    def boxes(self, places: Array) -> Array:
        """Where the signs of the windows at these (n, 5) places would be."""
        side, corner, size = self.sides[places[:, :1]], places[:, 1:3], places[:, 3:]
        return around((corner + size / 2 - 1) * side, (size - SURROUND) * side)

    def windows(self, places: Array, window: Window) -> Array:
        rows = [self.levels[k][y : y + h, :, x : x + w] for k, x, y, w, h in places.tolist()]
        return np.array(rows, np.float32).reshape(-1, window.width)

    def room(self, window: Window) -> Array:
        """(levels, 2): at how many columns and rows the window fits."""
        sizes = np.array([cells.shape[::-2] for cells in self.levels], int).reshape(-1, 2)
        return (sizes - window + 1).clip(0)

    def random_places(self, window: Window, count: int, rng: np.random.Generator) -> Array:
        room = self.room(window)
        if not (chances := room.all(1) / self.sides).any():
            return np.empty((0, 5), int)
        levels = rng.choice(len(chances), count, p=chances / chances.sum())
        return np.column_stack([levels, rng.integers(room[levels]), np.tile(window, (count, 1))])


def pyramid(pixels: Array, windows: Sequence[Window] = (SQUARE,)) -> Pyramid:
    """Every scale at which the sign of one of the windows fits the picture, the finest first."""
    levels: list[Array] = []
    cells: list[float] = []
    signs, shrunk = np.array([window.sign for window in windows]), 1
    while True:
        largest = ((np.array(pixels.shape[1::-1]) - 1) / signs).min(1).max()
        if not (fitting := CELLS[largest >= CELLS].tolist()):
            return Pyramid(levels, np.array(cells))
        maps, pixels = octave(pixels, fitting)
        levels += maps
        cells += [side * shrunk for side in fitting]
        shrunk *= 2


def windows_of(signs: Array, warps: Array, window: Window = SQUARE) -> Array:
    """(n, width): the windows in these pictures, whose boxes are as long as the sign both ways."""
    cell, reach = 4, max(window) + 2  # The outermost cells only keep the crops of a strip apart.
    crops = crop_signs(signs, warps, reach * cell, (reach / window.sign.max() - 1) / 2)
    strip = np.rint(crops.transpose(2, 0, 3, 1)).astype(np.uint8).reshape(reach * cell, -1, 3)
    (cells,), _ = octave(strip, [cell])
    squares = cells[1:-1, :, 1:-1].reshape(reach, CHANNELS, len(signs), reach)
    left, top = ((reach - length) // 2 for length in window)
    return np.moveaxis(squares[top:-top, ..., left:-left], 2, 0).reshape(-1, window.width)


@dataclass(frozen=True, eq=False)
class Templates:
    """Those of one window: one for each group of signs that look alike."""

    beta: Array
    """(high, CHANNELS, wide, groups) float32."""
    bias: Array

    @property
    def window(self) -> Window:
        return Window(self.beta.shape[2], len(self.beta))

    def scores(self, cells: Array) -> Array:
        """(rows, columns): the best template's output for each window."""
        if runs():
            return kernel.scores(cells, self.beta, self.bias)
        wide, high = self.window
        columns = cells.shape[2] - wide + 1
        # Each column of cells is multiplied once, with every column of every template.
        weights = self.beta.reshape(high * CHANNELS, -1).T.copy()
        bands = sliding_window_view(cells.reshape(-1, cells.shape[2]), high * CHANNELS, 0)
        products = weights @ bands[::CHANNELS].swapaxes(1, 2)
        products = products.reshape(len(products), wide, len(self.bias), -1)
        sums = sum((products[:, k, :, k : k + columns] for k in range(wide)), self.bias[:, None])
        return sums.max(1)


def their_windows(templates: Sequence[Templates]) -> list[Window]:
    """Each once, in the templates' order."""
    return list(dict.fromkeys(some.window for some in templates))


def propose(scene: Pyramid, templates: Sequence[Templates], count: int) -> Array:
    """The places of the `count` likeliest signs, best first."""
    jobs = [(t, k) for t in templates for k in np.flatnonzero(scene.room(t.window).all(1))]
    jobs.sort(key=lambda job: job[1])  # With the largest first, the threads finish together.

    def peaks(one: slice) -> Array:
        some, level = jobs[one.start]
        cells, below = scene.levels[level], some.window.high - 1
        starts = range(0, len(cells) - below, ROWS_AT_ONCE)
        scores = np.vstack([some.scores(cells[y : y + ROWS_AT_ONCE + below]) for y in starts])
        y, x = np.divmod(_peaks(scores), scores.shape[1])
        found = np.empty((len(x), 6))
        found.T[0], found.T[1:3], found[:, 3:5], found.T[5] = (
            level,
            (x, y),
            some.window,
            scores[y, x],
        )
        return found

    found = np.vstack([np.empty((0, 6)), *in_parallel(peaks, len(jobs), 1)])
    found = found[_highest(found[:, 5], 2 * count)]
    places = found[:, :5].astype(np.intp)
    boxes = scene.boxes(places)
    return places[suppress(jaccard(boxes, boxes) > SAME_PLACE, found[:, 5])[:count]]


def _peaks(scores: Array) -> Array:
    """The flat positions of the scores that no neighbour beats."""
    near = scores.copy()
    for view in near, near.T:
        pairs = np.maximum(view[1:], view[:-1])
        view[1:] = pairs
        np.maximum(view[:-1], pairs, out=view[:-1])
    return np.flatnonzero(scores >= near)


def _highest(scores: Array, count: int) -> Array:
    """The positions of the highest scores, best first. Of equal ones, the earlier comes first."""
    least = np.partition(scores, -count)[-count] if len(scores) > count else -np.inf
    high = np.flatnonzero(scores >= least)
    return high[np.argsort(-scores[high], kind="stable")[:count]]
