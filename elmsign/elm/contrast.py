"""`scale: contrast`, for rows of pixels: each row is scaled by its own values."""

import numpy as np

from elmsign.arrays import Array


def unit_contrast(X: Array) -> Array:
    """Signed square roots, less their row's mean, in rows of length 1. A flat row becomes 0."""
    Z = np.sign(X) * np.sqrt(np.abs(X, dtype=np.float64))
    Z -= Z.mean(axis=1, keepdims=True)
    return Z / (np.linalg.norm(Z, axis=1, keepdims=True) + 1e-6)
