"""Small generated pictures for the tests of image features."""

import numpy as np
from scipy.ndimage import gaussian_filter

from elmsign.arrays import Picture
from elmsign.features.jitter import Warp


def batch(*pictures):
    return np.array(pictures, object)


def textures(count, seed=0):
    """Smooth random pictures of many sizes, with boxes."""
    rng = np.random.default_rng(seed)
    pictures = []
    for height, width in rng.integers(25, 90, (count, 2)):
        smooth = gaussian_filter(rng.normal(size=(height, width, 3)), (1.5, 1.5, 0.8))
        pixels = (128 + 45 * smooth / smooth.std()).clip(0, 255).astype(np.uint8)
        pictures.append(Picture(pixels, (5, 6, int(width) - 6, int(height) - 5)))
    return batch(*pictures)


def warp(**columns):
    """A table of one warp, such as warp(turn=0.1)."""
    table = np.zeros((1, len(Warp)), np.float32)
    for name, value in columns.items():
        table[0, Warp[name.upper()]] = value
    return table
