"""Receptive fields: a fixed layer whose nodes look at small patches, pooled over a coarse grid."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from elmsign.arrays import Array

PATCHES = 30_000


@dataclass(frozen=True)
class Fields:
    side: int = 36
    """The side of the square that the patches come from, in pixels."""
    zoom: float = 0.9
    """The share of the crop's side that this square covers."""
    patch: int = 7
    filters: int = 160
    grid: int = 6
    colour: bool = False
    threshold: float = 0.6

    @property
    def width(self) -> int:
        return self.grid**2 * self.filters

    def fit(self, crops: Array, rng: np.random.Generator) -> Array:
        """(inputs, filters): whitened training patches, with the whitening folded in."""
        windows = sliding_window_view(self._planes(crops), (self.patch, self.patch), (2, 3))
        n, _, rows, columns = windows.shape[:4]
        i, y, x = (rng.integers(limit, size=PATCHES) for limit in (n, rows, columns))
        patches = windows[i, :, y, x].reshape(PATCHES, -1).astype(float)
        patches -= patches.mean(1, keepdims=True)
        patches /= np.sqrt(patches.var(1, keepdims=True) + 0.005)
        values, vectors = np.linalg.eigh(patches.T @ patches / PATCHES)
        whiten = vectors / np.sqrt(values + 1) @ vectors.T
        drawn = patches[: self.filters] @ whiten
        drawn /= np.linalg.norm(drawn, axis=1, keepdims=True) + 1e-9
        return (whiten @ drawn.T).astype(np.float32)

    def __call__(self, crops: Array, filters: Array) -> Array:
        windows = sliding_window_view(self._planes(crops), (self.patch, self.patch), (2, 3))
        pool, count = self._pool, windows.shape[2]
        pooled = np.empty((len(crops), self.grid, self.grid, self.filters), np.float32)
        floor = np.full(count * self.filters, self.threshold, np.float32)
        for image, out in zip(windows.transpose(0, 1, 4, 5, 2, 3), pooled, strict=True):
            patches = image.reshape(-1, count * count)
            patches = patches - patches.mean(0)
            patches /= np.sqrt((patches * patches).mean(0) + 0.005)
            responses = (patches.T @ filters).reshape(count, -1)
            np.maximum(responses, floor, out=responses)
            np.matmul(pool, (pool @ responses).reshape(self.grid, count, -1), out=out)
        roots = np.sqrt((pooled - self.threshold).clip(min=0))
        roots /= np.sqrt(np.vecdot(roots, roots))[..., None] + 0.1
        return (3 * roots).clip(max=1).reshape(len(crops), -1)

    def _planes(self, crops: Array) -> Array:
        length = crops.shape[-1]
        step = self.zoom * length / self.side
        at = (np.arange(self.side) + 0.5 - self.side / 2) * step + (length - 1) / 2
        resize = (1 - np.abs(at[:, None] - np.arange(length)) / max(step, 1)).clip(min=0)
        resize = (resize / resize.sum(1, keepdims=True)).astype(np.float32)
        planes = crops if self.colour else crops.mean(1, keepdims=True)
        planes = np.log(4 + resize @ planes @ resize.T)
        planes -= planes.mean((1, 2, 3), keepdims=True)
        return planes / (planes.std((1, 2, 3), keepdims=True) + 1e-3)

    @cached_property
    def _pool(self) -> Array:
        count = self.side - self.patch + 1
        away = (np.arange(count) + 0.5) * self.grid / count - np.arange(self.grid)[:, None] - 0.5
        weights = np.exp(-2 * away**2) * (np.abs(away) < 3)
        return (weights / weights.sum(1, keepdims=True)).astype(np.float32)


BANKS = {
    "grey7": Fields(),
    "grey11": Fields(patch=11),
    "colour5": Fields(patch=5, colour=True),
}
DEFAULT_BANK = "grey7"
