"""The proposer's hidden layer: fixed edge nodes, pooled into cells at every scale of a scene.

A map of cells is (rows, CHANNELS, columns) float32. Along each axis, cell i of side c is centred
on (i − ½) c, so one ring of cells lies outside the picture. The NumPy code here is the
reference for kernels/scenes.h, and does the work where that was not built.
"""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from PIL import Image

from elmsign.arrays import Array
from elmsign.engines.fields import runs
from elmsign.engines.scenes import fill_cells
from elmsign.machine import in_parallel

GREY, COLOUR = 8, 4
"""The directions of edges in brightness, and in each of red-green and blue-yellow."""
CHANNELS = GREY + 2 * COLOUR
DARKNESS = 6
"""Added before the logarithm, so that it does not raise the noise of dark pixels."""
THRESHOLD = 0.3
"""A node answers where the cosine between the gradient and its direction is above this."""
FLOORS = np.array([[0.16], [0.08]], np.float32)
"""A cell with less grey or colour contrast than this stays weak when cells are normalized."""
ROWS_AT_ONCE, CELLS_AT_ONCE = 32, 16


def octave(pixels: Array, sides: Sequence[float]) -> tuple[list[Array], Array]:
    """The map of cells for each of these sides in pixels, and the picture at half its size."""
    height, width = (length // 2 for length in pixels.shape[:2])
    shapes = [(_count(height, side / 2), CHANNELS, _count(width, side / 2)) for side in sides]
    maps = [np.empty(shape, np.float32) for shape in shapes]
    if runs():
        return maps, fill_cells(pixels, (DARKNESS, THRESHOLD, *FLOORS.flat), maps, sides)
    picture = Image.fromarray(pixels[: 2 * height, : 2 * width])
    answers = _all_answers(picture, half := picture.reduce(2))
    in_parallel(lambda one: _pool(answers, sides[one.start], maps[one.start]), len(sides), 1)
    return maps, np.asarray(half)


def _all_answers(picture: Image.Image, half: Image.Image) -> Array:
    """Edges of brightness are found at the full size, and those of colour at half of it."""
    grey = np.pad(np.asarray(picture.convert("L")), 1, "edge")
    colours = np.pad(np.array(half.split()), ((0, 0), (1, 1), (1, 1)), "edge")
    answers = np.empty((half.height, CHANNELS, half.width), np.float32)

    def fill(rows: slice) -> None:
        out = answers[rows]
        fine = _answers(_logarithm(grey[2 * rows.start : 2 * rows.stop + 2]), _nodes(GREY) / 4)
        fine = fine[::2] + fine[1::2]
        np.add(fine[..., ::2], fine[..., 1::2], out=out[:, :GREY])
        red, green, blue = _logarithm(colours[:, rows.start : rows.stop + 2])
        out[:, GREY:-COLOUR] = _answers(red - green, _nodes(COLOUR))
        out[:, -COLOUR:] = _answers(blue - (red + green) / 2, _nodes(COLOUR))

    in_parallel(fill, half.height, ROWS_AT_ONCE)
    return answers


def _pool(answers: Array, side: float, cells: Array) -> None:
    """Fill a map of cells, and normalize their grey and colour parts apart."""
    height, _, width = answers.shape
    for rows, pixels, weights in _pooling(height, side / 2):
        band = (weights.T @ answers[pixels].reshape(len(weights), -1)).reshape(-1, width)
        flat = cells[rows].reshape(len(band), -1)
        for columns, pixels, weights in _pooling(width, side / 2):
            np.matmul(band[:, pixels], weights, out=flat[:, columns])
        parts = cells[rows].reshape(-1, 2, CHANNELS // 2, cells.shape[2])
        energies = np.einsum("ypcx,ypcx->ypx", parts, parts)
        parts *= (1 / np.sqrt(energies + (FLOORS / side) ** 2))[:, :, None]


def _logarithm(values: Array) -> Array:
    return np.log(values + np.float32(DARKNESS))


@lru_cache
def _nodes(count: int) -> Array:
    """(count, 3) weights on a gradient's two components and its length."""
    angles = np.arange(count) * 2 * np.pi / count
    return np.c_[np.cos(angles), np.sin(angles), np.full(count, -THRESHOLD)].astype(np.float32)


def _answers(plane: Array, nodes: Array) -> Array:
    """(rows, nodes, columns) for a plane less its outermost pixels."""
    inputs = np.empty((len(plane) - 2, 3, plane.shape[1] - 2), np.float32)
    across = np.subtract(plane[1:-1, 2:], plane[1:-1, :-2], out=inputs[:, 0])
    down = np.subtract(plane[2:, 1:-1], plane[:-2, 1:-1], out=inputs[:, 1])
    np.sqrt(across**2 + down**2, out=inputs[:, 2])
    answers = nodes @ inputs
    # NumPy's maximum is four times as fast with an array as with a scalar.
    return np.maximum(answers, np.zeros_like(answers[0]), out=answers)


def _count(length: int, side: float) -> int:
    return int((length - 0.5) / side + 0.5) + 2


@lru_cache(256)
def _pooling(length: int, side: float) -> list[tuple[slice, slice, Array]]:
    """Each place is shared between its two nearest cells: (cells, places, weights) in blocks."""
    at = (np.arange(length) + 0.5) / side + 0.5
    blocks, count = [], _count(length, side)
    for start in range(0, count, CELLS_AT_ONCE):
        stop = min(start + CELLS_AT_ONCE, count)
        places = slice(*np.searchsorted(at, [start - 1, stop]))
        weights = (1 - np.abs(at[places, None] - np.arange(start, stop))).clip(0) / side
        blocks.append((slice(start, stop), places, weights.astype(np.float32)))
    return blocks
