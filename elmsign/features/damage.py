"""The parts of a warp that change a crop's values: stickers, shadow, glare, blur and exposure."""

import numpy as np

from elmsign.arrays import Array
from elmsign.features.jitter import Warp


def damage(crops: Array, warps: Array) -> Array:
    """Change (n, 3, side, side) crops in place, and return them."""
    for column, effect in _EFFECTS.items():
        rows = np.flatnonzero(warps[:, column])
        if len(rows):
            crops[rows] = effect(crops[rows], warps[rows].T[:, :, None, None, None]).clip(0, 255)
    return crops


def _places(crops: Array) -> Array:
    side = crops.shape[-1]
    return (np.arange(side, dtype=np.float32) + 0.5) / side - 0.5


def _brightness(crops: Array) -> Array:
    return crops.mean((1, 2, 3), keepdims=True) + 1e-3


def _blot_axes(crops: Array, warp: Array) -> tuple[Array, Array]:
    """Each pixel's place along and across the blot, from its middle."""
    x, y = _places(crops) - warp[Warp.BLOT_X], _places(crops)[:, None] - warp[Warp.BLOT_Y]
    cos, sin = np.cos(warp[Warp.BLOT_TURN]), np.sin(warp[Warp.BLOT_TURN])
    return cos * x + sin * y, cos * y - sin * x


def _blot_distance(crops: Array, warp: Array) -> Array:
    """The squared distance from the blot's middle, which is 1 on its rim."""
    along, across = _blot_axes(crops, warp)
    return (along / warp[Warp.BLOT_LENGTH]) ** 2 + (across / warp[Warp.BLOT_WIDTH]) ** 2


def _sticker(crops: Array, warp: Array) -> Array:
    cover = (3 - 3 * _blot_distance(crops, warp)).clip(0, 1)
    return crops + cover * (warp[Warp.STICKER] * _brightness(crops) - crops)


def _shadow(crops: Array, warp: Array) -> Array:
    """An edge of light through the blot."""
    side = (2 * _blot_axes(crops, warp)[1] / warp[Warp.BLOT_WIDTH]).clip(-0.5, 0.5)
    return crops * np.exp(warp[Warp.SHADOW] * side)


def _glare(crops: Array, warp: Array) -> Array:
    glow = np.exp(-(_blot_distance(crops, warp) / 3).clip(max=30))
    return crops + warp[Warp.GLARE] * _brightness(crops) * glow


def _blur(crops: Array, warp: Array) -> Array:
    def weights(sigma: Array) -> Array:
        distance = (_places(crops)[:, None] - _places(crops)) / (sigma + 1e-6)
        # The limit keeps subnormal numbers, which are slow, out of the products.
        bell = np.exp(-0.5 * (distance**2).clip(max=60))
        return bell / bell.sum(-1, keepdims=True)

    return weights(warp[Warp.BLUR_Y]) @ crops @ weights(warp[Warp.BLUR_X]).swapaxes(2, 3)


def _expose(crops: Array, warp: Array) -> Array:
    """Clipping washes out a bright crop, and rounding coarsens a dark one."""
    return np.rint(crops * (warp[Warp.EXPOSURE] / _brightness(crops)) + _BLACK)


_BLACK = 6  # GTSRB's camera reports about this much in the dark.
_EFFECTS = {
    Warp.STICKER: _sticker,
    Warp.SHADOW: _shadow,
    Warp.GLARE: _glare,
    Warp.BLUR_X: _blur,
    Warp.EXPOSURE: _expose,
}
