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
    BLUR_X = 7  # a Gaussian's σ
    BLUR_Y = 8


_SYMMETRIC = (11, 12, 13, 15, 17, 18, 22, 26, 30, 35)
_PAIRS = ((19, 20), (33, 34), (36, 37), (38, 39))
_MIRRORED = {c: c for c in _SYMMETRIC} | dict(_PAIRS) | {b: a for a, b in _PAIRS}
GTSRB_MIRRORED = np.array([_MIRRORED.get(c, -1) for c in range(43)])
"""The class that each class's mirror image belongs to, or -1."""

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
    warps = _draw_warps(count, rng)
    warps[:, Warp.MIRROR] = chosen >= len(labels)
    return rows[chosen], shown[chosen], warps


def _draw_warps(count: int, rng: np.random.Generator) -> Array:
    warps = np.zeros((count, len(Warp)), np.float32)
    reach = {
        Warp.TURN: 0.17,
        Warp.SCALE: 0.12,
        Warp.ASPECT: 0.06,
        Warp.SHEAR: 0.05,
        Warp.SHIFT_X: 0.06,
        Warp.SHIFT_Y: 0.06,
    }
    for column, limit in reach.items():
        warps[:, column] = rng.uniform(-limit, limit, count)
    blurred = rng.random((count, 1)) < 0.5
    warps[:, [Warp.BLUR_X, Warp.BLUR_Y]] = blurred * rng.uniform(0, 0.03, (count, 2))
    return warps
