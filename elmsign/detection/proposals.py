"""The first stage: a few linear templates slide over the cells, and their peaks become boxes."""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from PIL import Image

from elmsign.arrays import Array
from elmsign.detection.boxes import around, jaccard, suppress
from elmsign.detection.cells import CHANNELS, Octave, octave
from elmsign.features.crops import crop_signs
from elmsign.machine import in_parallel

WINDOW, SIGN = 6, 4.2
"""The sides of a window and of the sign in its middle, in cells."""
WIDTH = WINDOW**2 * CHANNELS
CELLS = 4.3 * 2 ** (np.arange(3) / 3)
"""The cells' sides in each octave, in pixels. The first finds signs of about 16 to 20 pixels."""
SAME_PLACE = 0.55
ROWS_AT_ONCE = 16


@dataclass(frozen=True, eq=False)
class Pyramid:
    """A scene's cells at every scale. A place is the level, column and row of a window."""

    levels: list[Array]
    sides: Array
    """Each level's cell, in the scene's pixels."""

    def boxes(self, places: Array) -> Array:
        """Where the signs of the windows at these (n, 3) places would be."""
        side = self.sides[places[:, :1]]
        return around((places[:, 1:] + WINDOW / 2 - 1) * side, SIGN * side)

    def windows(self, places: Array) -> Array:
        rows = [self.levels[k][y : y + WINDOW, :, x : x + WINDOW] for k, x, y in places.tolist()]
        return np.array(rows, np.float32).reshape(-1, WIDTH)

    def random_places(self, count: int, rng: np.random.Generator) -> Array:
        chances = 1 / self.sides
        levels = rng.choice(len(chances), count, p=chances / chances.sum())
        room = np.array([cells.shape[::-2] for cells in self.levels]) - WINDOW + 1
        return np.column_stack([levels, rng.integers(room[levels])])


def pyramid(pixels: Array) -> Pyramid:
    """Every scale at which a sign fits the picture, the finest first."""
    picture, shrunk = Image.fromarray(pixels), 1
    scales: list[tuple[Octave, float, int]] = []
    while fitting := [side for side in CELLS.tolist() if SIGN * side <= min(picture.size) - 1]:
        nodes = octave(picture)
        scales += [(nodes, side, shrunk) for side in fitting]
        picture, shrunk = nodes.half, 2 * shrunk

    def level(one: slice) -> Array:
        nodes, side, _ = scales[one.start]
        return nodes.cells(side)

    sides = np.array([side * shrunk for _, side, shrunk in scales])
    return Pyramid(in_parallel(level, len(scales), 1), sides)


def windows_of(signs: Array, warps: Array) -> Array:
    """(n, WIDTH): the windows around the boxes of these pictures."""
    cell, reach = 4, WINDOW + 2  # The outermost cells only keep the crops of a strip apart.
    crops = crop_signs(signs, warps, reach * cell, (reach / SIGN - 1) / 2)
    strip = np.rint(crops.transpose(2, 0, 3, 1)).astype(np.uint8).reshape(reach * cell, -1, 3)
    cells = octave(Image.fromarray(strip)).cells(cell)[2:-2, :, 1:-1]
    windows = cells.reshape(WINDOW, CHANNELS, len(signs), reach)[..., 1:-1]
    return np.moveaxis(windows, 2, 0).reshape(-1, WIDTH)


@dataclass(frozen=True, eq=False)
class Proposer:
    beta: Array
    """(WIDTH, shapes) float32: a template for each shape of sign."""
    bias: Array

    def __call__(self, scene: Pyramid, count: int) -> Array:
        """The places of the `count` likeliest signs, best first."""

        def peaks(one: slice) -> Array:
            scores = self.scores(scene.levels[one.start])
            y, x = np.unravel_index(_peaks(scores, 2 * count), scores.shape)
            return np.column_stack([np.full(len(x), one.start), x, y, scores[y, x]])

        found = np.vstack([np.empty((0, 4)), *in_parallel(peaks, len(scene.levels), 1)])
        found = found[np.argsort(-found[:, 3], kind="stable")[: 2 * count]]
        places = found[:, :3].astype(np.intp)
        boxes = scene.boxes(places)
        return places[suppress(jaccard(boxes, boxes) > SAME_PLACE, found[:, 3])[:count]]

    def scores(self, cells: Array) -> Array:
        """(rows, columns): the best template's output for each window."""
        shapes, columns = len(self.bias), cells.shape[2] - WINDOW + 1
        # Each column of cells is multiplied once, with every column of every template.
        weights = self.beta.reshape(WINDOW * CHANNELS, -1).T.copy()
        bands = sliding_window_view(cells.reshape(-1, cells.shape[2]), WINDOW * CHANNELS, 0)
        bands, best = bands[::CHANNELS].swapaxes(1, 2), []
        for start in range(0, len(bands), ROWS_AT_ONCE):
            products = weights @ bands[start : start + ROWS_AT_ONCE]
            products = products.reshape(len(products), WINDOW, shapes, -1)
            sums = products[:, 0, :, :columns] + self.bias[:, None]
            for column in range(1, WINDOW):
                sums += products[:, column, :, column : column + columns]
            best.append(sums.max(1))
        return np.vstack(best)


def _peaks(scores: Array, count: int) -> Array:
    """The flat positions of the highest scores that no neighbour beats."""
    near = np.pad(scores, 1, "edge")
    near = np.maximum(np.maximum(near[:-2], near[2:]), near[1:-1])
    near = np.maximum(np.maximum(near[:, :-2], near[:, 2:]), near[:, 1:-1])
    peaks = np.flatnonzero(scores >= near)
    return peaks[np.argsort(-scores.flat[peaks], kind="stable")[:count]]
