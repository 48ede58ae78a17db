"""The caller of kernels/scenes.h."""

from collections.abc import Sequence

import numpy as np

from elmsign.arrays import Array
from elmsign.engines import native
from elmsign.engines.fields import PANEL
from elmsign.machine import in_parallel, threads

_LEVEL = np.dtype([("cells", "i8"), ("rows", "i8"), ("columns", "i8"), ("side", "f8")])
LEAST_ROWS = 48
"""Of places, for one thread. Each also repeats a few of the rows above its own."""
TEMPLATES = 4
"""They are multiplied in groups of this many."""


def fill_cells(
    pixels: Array, nodes: Sequence[float], maps: Sequence[Array], sides: Sequence[float]
) -> Array:
    """Fill the `maps` of cells with these `sides`, and return the picture at half its size."""
    if pixels.dtype != np.uint8 or pixels.shape[2:] != (3,):
        raise ValueError(f"a scene is {pixels.dtype} {pixels.shape}, not RGB bytes")
    pixels, (height, width) = np.ascontiguousarray(pixels), np.array(pixels.shape[:2]) // 2
    half = np.empty((height, width, 3), np.uint8)
    pairs = zip(maps, sides, strict=True)
    levels = np.array([(m.ctypes.data, *m.shape[::2], side / 2) for m, side in pairs], _LEVEL)
    whole = pixels, pixels.strides[0], height, width, np.array(nodes), len(levels), levels

    def fill(rows: slice) -> None:
        if not native.call(f"cells_{native.chosen()}", *whole, rows.start, rows.stop, half):
            raise MemoryError

    in_parallel(fill, height, max(-(-height // threads()), LEAST_ROWS))
    return half


def scores(cells: Array, beta: Array, bias: Array) -> Array:
    """The best output of the templates `beta`, (high, channels, wide, n), for each window."""
    high, _, wide, count = beta.shape
    rows, columns = len(cells) - high + 1, cells.shape[2] - wide + 1
    if columns < PANEL:
        cells = np.concatenate([cells, np.zeros((*cells.shape[:2], PANEL - columns), "f4")], 2)
    # A template that comes twice leaves the best output as it is.
    filled = np.arange(count + -count % TEMPLATES) % count
    cells, beta, bias = (
        np.ascontiguousarray(a, np.float32) for a in (cells, beta[..., filled], bias[filled])
    )
    out = np.empty((rows, max(columns, PANEL)), np.float32)
    templates = beta, bias, len(bias), high, wide
    native.call(f"scores_{native.chosen()}", cells, *out.shape, *templates, out)
    return out[:, :columns]
