"""A layer of receptive fields: fixed nodes that look at small patches, pooled over a grid.

Maps are (n, side, side, channels) float32. A layer turns maps into smaller, deeper ones, so
layers can be stacked. Its filters are training patches, and no label is used.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from elmsign.arrays import Array

PATCHES = 20_000
"""How many training patches the whitening and the filters come from."""


class Weights(NamedTuple):
    whitening: Array
    """(values in a patch, components)."""
    filters: Array
    """(components + 1, filters). The last row is the bias."""


@dataclass(frozen=True)
class Fields:
    patch: int
    """A patch's side."""
    filters: int
    grid: int
    """The side of the pooled map."""
    threshold: float
    """Responses count from here on, in standard deviations."""
    components: int = 96
    """Whitening keeps this many at most, which makes a wide layer cheap."""
    damping: float = 1.0
    """Added to the eigenvalues, so that whitening does not raise noise."""
    flatness: float = 1e-3
    """Added to a patch's variance before it is normalized."""
    rounds: int = 0
    """Rounds of spherical k-means on the filters."""
    focus: float = 0.0
    """How strongly the filters are drawn from the middle of the map."""
    span: float = 1.0
    """The share of the map's side that the grid covers."""
    spread: float = 0.5
    """The σ of the pooling Gaussian, in cells."""
    power: float = 0.5
    """Pooled energies are raised to this."""
    floor: float = 0.01
    """Added to a cell's root mean square before it is normalized."""

    def fit(self, maps: Array, rng: np.random.Generator, keep_mean: bool = False) -> Weights:
        """With `keep_mean`, the filters also see how bright a patch is."""
        patches = self._draw(maps, rng, keep_mean)
        centre = patches.mean(0)
        patches -= centre
        values, vectors = np.linalg.eigh((patches.T @ patches).astype(float) / PATCHES)
        whitening = (vectors / np.sqrt(values + self.damping))[:, -self.components :]
        # With columns that sum to zero, the product removes a patch's mean by itself.
        whitening = (whitening if keep_mean else whitening - whitening.mean(0)).astype(np.float32)
        white = patches @ whitening
        filters = _unit(white[: self.filters])
        for _ in range(self.rounds):
            responses = white @ filters.T
            responses *= responses == responses.max(1, keepdims=True)
            filters = _unit(filters + responses.T @ white)
        variance = np.vecdot(filters @ (white.T @ white), filters).mean() / PATCHES
        filters /= np.sqrt(variance) + 1e-6
        bias = -filters @ (centre @ whitening) - self.threshold
        return Weights(whitening, np.vstack([filters.T, bias]))

    def __call__(self, maps: Array, weights: Weights) -> Array:
        """(n, grid, grid, filters). Each cell is a vector of length below 1."""
        windows = self._windows(maps)
        n, side = windows.shape[:2]
        patches = windows.reshape(n, side * side, -1)
        white = np.ones((n, side * side, len(weights.filters)), np.float32)
        np.divide(patches @ weights.whitening, self._contrast(patches), out=white[..., :-1])

        pool = self.pool(side)
        cells = np.empty((n, self.grid, self.grid, self.filters), np.float32)
        # NumPy's maximum is four times as fast with an array as with a scalar.
        zeros = np.zeros(side * self.filters, np.float32)
        for image, out in zip(white, cells, strict=True):  # One image's responses fit the cache.
            responses = (image @ weights.filters).reshape(side, -1)
            np.square(np.maximum(responses, zeros, out=responses), out=responses)
            np.matmul(pool, (pool @ responses).reshape(self.grid, side, -1), out=out)
        cells **= self.power
        cells /= np.sqrt(np.vecdot(cells, cells))[..., None] + self.floor * self.filters**0.5
        return cells

    def _windows(self, maps: Array) -> Array:
        """A view of every patch: (n, rows, columns, patch, patch, channels)."""
        return np.moveaxis(sliding_window_view(maps, (self.patch, self.patch), (1, 2)), 3, -1)

    def _contrast(self, patches: Array) -> Array:
        size = patches.shape[-1]
        mean = patches @ np.full(size, 1 / size, np.float32)
        variance = np.einsum("...i,...i", patches, patches) / size - mean * mean
        return np.sqrt(variance + self.flatness)[..., None]

    def _draw(self, maps: Array, rng: np.random.Generator, keep_mean: bool) -> Array:
        """Random patches, each divided by its contrast."""
        windows = self._windows(maps)
        n, side = windows.shape[:2]
        chances = np.exp(-self.focus * ((np.arange(side) + 0.5) / side - 0.5) ** 2)
        rows, columns = rng.choice(side, (2, PATCHES), p=chances / chances.sum())
        patches = windows[rng.integers(n, size=PATCHES), rows, columns].reshape(PATCHES, -1)
        means = 0 if keep_mean else patches.mean(1, keepdims=True)
        return (patches - means) / self._contrast(patches)

    def pool(self, side: int) -> Array:
        """(grid, side) Gaussian weights along one axis."""
        places = ((np.arange(side) + 0.5) / side - 0.5) * self.grid / self.span
        cells = np.arange(self.grid)[:, None] - (self.grid - 1) / 2
        distance = np.abs(places - cells) / self.spread
        # Without the cut, the tails would be subnormal numbers, which are slow.
        weights = np.exp(-0.5 * distance**2) * (distance < 5)
        return (weights / weights.sum(1, keepdims=True)).astype(np.float32)


def _unit(rows: Array) -> Array:
    return rows / (np.linalg.norm(rows, axis=1, keepdims=True) + 1e-6)
