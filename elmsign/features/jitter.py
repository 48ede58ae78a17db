"""Which extra rows to train on, and how each differs from its picture.

A warp is one row of numbers, laid out by `Warp`. All zeros mean no change.
"""

from enum import IntEnum

import numpy as np

from elmsign.arrays import Array
from elmsign.errors import UsageError


class Warp(IntEnum):
    """The columns of a table of warps. Lengths are fractions of the crop's side."""

    MIRROR = 0  # 1 swaps left and right
    TURN = 1  # radians
    SCALE = 2  # the logarithm of the crop's growth
    ASPECT = 3
    SHEAR = 4
    SHIFT_X = 5
    SHIFT_Y = 6
    BLUR_X = 7  # a Gaussian's σ; 0 switches off both directions
    BLUR_Y = 8
    EXPOSURE = 9  # the new mean brightness
    STICKER = 10  # its brightness, as a multiple of the mean
    GLARE = 11  # likewise
    SHADOW = 12  # the logarithm of the ratio between its two sides
    BLOT_X = 13  # the ellipse that places the sticker, the glare or the shadow's edge
    BLOT_Y = 14
    BLOT_TURN = 15
    BLOT_LENGTH = 16
    BLOT_WIDTH = 17


_REACH = {
    Warp.TURN: 0.17,
    Warp.SCALE: 0.12,
    Warp.ASPECT: 0.06,
    Warp.SHEAR: 0.05,
    Warp.SHIFT_X: 0.06,
    Warp.SHIFT_Y: 0.06,
}

_VIEWS: tuple[dict[Warp, float], ...] = (
    {},
    {Warp.SCALE: -0.07},
    {Warp.SCALE: 0.07},
    {Warp.TURN: -0.08},
    {Warp.TURN: 0.08},
    {Warp.SHIFT_X: -0.03},
    {Warp.SHIFT_X: 0.03},
    {Warp.SHIFT_Y: -0.03},
    {Warp.SHIFT_Y: 0.03},
)
MAX_VIEWS = len(_VIEWS)


def view_warps(views: int) -> Array:
    """(views, K) warps whose outputs are added up at test time. The first changes nothing."""
    if not 1 <= views <= MAX_VIEWS:
        raise UsageError(f"views must be between 1 and {MAX_VIEWS}, not {views}.")
    return np.array([[view.get(w, 0) for w in Warp] for view in _VIEWS[:views]], np.float32)


def plan_jitter(
    labels: Array, count: int, seed: int, mirrored: Array | None = None
) -> tuple[Array, Array, Array]:
    """Plan `count` extra rows, equally many for each class: source rows, labels and warps.

    `mirrored[c]` is the class that the mirror image of class c belongs to, or -1.
    """
    rng = np.random.default_rng([seed, 1])
    rows, shown = np.arange(len(labels)), labels
    if mirrored is not None:
        twins = np.flatnonzero(mirrored[labels] >= 0)
        rows, shown = np.r_[rows, twins], np.r_[labels, mirrored[labels[twins]]]
    classes = rng.permutation(np.unique(shown))
    chosen = np.empty(count, np.intp)
    for place, label in enumerate(classes):
        # Cycling through a shuffle uses every picture once before any comes twice.
        share = chosen[place :: len(classes)]
        share[:] = np.resize(rng.permutation(np.flatnonzero(shown == label)), len(share))
    warps = draw_damage(count, rng)
    for column, reach in _REACH.items():
        warps[:, column] = rng.uniform(-reach, reach, count)
    warps[:, Warp.MIRROR] = chosen >= len(labels)
    return rows[chosen], shown[chosen], warps


def no_warps(count: int) -> Array:
    return np.zeros((count, len(Warp)), np.float32)


def draw_damage(count: int, rng: np.random.Generator) -> Array:
    """Random warps that leave the geometry alone."""

    def between(low: float, high: float) -> Array:
        return rng.uniform(low, high, count)

    warps = no_warps(count)
    column = warps.T
    blurred = rng.random(count) < 0.6
    column[Warp.BLUR_X] = blurred * between(0, 0.045)
    column[Warp.BLUR_Y] = blurred * between(0, 0.045)
    exposures = np.array([np.zeros(count), 128 * np.exp(between(0, 1.5)), between(2, 10)])
    column[Warp.EXPOSURE] = np.choose(rng.choice(3, count, p=[0.8, 0.1, 0.1]), exposures)
    blot = rng.choice(4, count, p=[0.55, 0.15, 0.15, 0.15])
    column[Warp.STICKER] = (blot == 1) * np.exp(between(-1.2, 1))
    column[Warp.GLARE] = (blot == 2) * between(0, 3)
    column[Warp.SHADOW] = (blot == 3) * between(-1.2, 1.2)
    column[Warp.BLOT_X], column[Warp.BLOT_Y] = between(-0.3, 0.3), between(-0.3, 0.3)
    column[Warp.BLOT_TURN] = between(0, np.pi)
    column[Warp.BLOT_LENGTH], column[Warp.BLOT_WIDTH] = between(0.03, 0.16), between(0.03, 0.16)
    return warps
