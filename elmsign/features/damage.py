"""The parts of a warp that change a crop's values and leave its geometry alone."""

import numpy as np

from elmsign.arrays import Array
from elmsign.features.jitter import Warp


def damage(crops: Array, warps: Array) -> Array:
    """Change (n, 3, side, side) crops in place, and return them."""
    side = crops.shape[-1]
    rows = np.flatnonzero(warps[:, Warp.BLUR_X] + warps[:, Warp.BLUR_Y])
    across, down = (_blur(warps[rows, axis], side) for axis in (Warp.BLUR_X, Warp.BLUR_Y))
    crops[rows] = down @ crops[rows] @ across.swapaxes(2, 3)
    return crops


def _blur(sigmas: Array, side: int) -> Array:
    """(n, 1, side, side) matrices that blur along one axis."""
    at = np.arange(side, dtype=np.float32) / side
    distance = (at[:, None] - at) / np.maximum(sigmas, 1e-4)[:, None, None, None]
    # The floor keeps subnormal numbers, which are slow, out of the products.
    weights = np.exp(np.maximum(-0.5 * distance**2, -30))
    return weights / weights.sum(-1, keepdims=True)
