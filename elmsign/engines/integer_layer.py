"""A hidden layer's outputs as levels: H ≈ low + step · level, for levels 0..TOP."""

import numpy as np

from elmsign.arrays import Array
from elmsign.engines.base import Layer
from elmsign.engines.integer_products import (
    CENTRE,
    MOST_TERMS,
    STRIP,
    TABLE,
    TOP,
    Lookup,
    Products,
)
from elmsign.machine import in_parallel


def _to_levels(values: Array, low: Array | float, step: Array | float, out: Array) -> None:
    scaled = np.subtract(values, low, dtype=np.float32)
    scaled /= step
    out[...] = np.rint(np.clip(scaled, 0, TOP, out=scaled), out=scaled)


class RoundedLayer:
    """Rounds H. With `round_inputs`, XW is an integer product too, where g has a table."""

    def __init__(self, layer: Layer, products: Products, *, round_inputs: bool) -> None:
        assert layer.bounds is not None
        self._layer, self._products = layer, products
        self.low, high = map(float, layer.bounds)
        self.step = (high - self.low) / TOP
        self._weights: Array | None = None
        W = layer.W if round_inputs and layer.nodes.span else None
        if W is not None and len(W) <= MOST_TERMS:
            self._prepare(W)

    def levels(self, X: Array) -> Array:
        """(n, L) bytes. Without a W, bytes are taken as levels already."""
        if X.dtype == np.uint8 and self._layer.W is None:
            return X
        levels = np.empty((len(X), self._layer.width), np.uint8)
        if self._weights is not None:
            self._from_integers(X, self._weights, levels)
            return levels

        def from_floats(rows: slice) -> None:
            _to_levels(self._layer(X[rows]), self.low, self.step, levels[rows])

        # Few rows stay in the cache, but a product with W needs more of them to run at full speed.
        in_parallel(from_floats, len(X), 32 if self._layer.W is None else 256)
        return levels

    def _prepare(self, W: Array) -> None:
        g, span, repeats = (nodes := self._layer.nodes).g, nodes.span, nodes.repeats
        entries_per_z = TABLE / span
        middles = np.fft.ifftshift(np.arange(-TABLE // 2, TABLE // 2)) + 0.5
        self._table = np.empty(TABLE, np.uint8)
        _to_levels(g(middles / entries_per_z), self.low, self.step, self._table)
        self._limit = 2**24 if repeats else TABLE // 2
        self._bias = (self._layer.b * entries_per_z).astype(np.float32)

        step = float(max(W.max(), -W.min())) / (CENTRE - 1) or 1.0
        self._gain = np.float32(step * entries_per_z)
        self._totals = np.empty(W.shape[1], np.float32)
        weights = self._weights = self._products.empty(*W.shape, right=True)

        def pack(strip: slice) -> None:
            levels = np.empty(W[:, strip].shape, np.uint8)
            _to_levels(W[:, strip], -CENTRE * step, step, levels)
            self._totals[strip] = levels.sum(axis=0, dtype=np.int32) - CENTRE * len(W)
            self._products.pack(levels, weights[strip.start :][:STRIP], right=True)

        in_parallel(pack, W.shape[1], STRIP)

    def _from_integers(self, X: Array, weights: Array, out: Array) -> None:
        products = self._products
        inputs = products.empty(X.shape[1], len(X), right=False)
        low, step = np.empty((2, len(X)), np.float32)

        def round_rows(rows: slice) -> None:
            # Each row has its own range, so that its levels do not depend on the rest of the chunk.
            low[rows] = X[rows].min(axis=1)
            step[rows] = np.maximum((X[rows].max(axis=1) - low[rows]) / TOP, 1e-30)
            levels = np.empty(X[rows].shape, np.uint8)
            _to_levels(X[rows], low[rows, None], step[rows, None], levels)
            products.pack(levels.T.copy(), inputs[rows.start :][:STRIP], right=False)

        in_parallel(round_rows, len(X), STRIP)
        by_row = step * self._gain, low * self._gain

        def activate(strip: slice) -> None:
            sums = np.zeros(out[:, strip].shape, np.int32)
            products.multiply(inputs, weights[strip.start :][:STRIP], sums)
            by_column = self._totals[strip], self._bias[strip]
            lookup = Lookup(*by_row, *by_column, self._table, self._limit)
            products.activate(sums, lookup, out[:, strip])

        in_parallel(activate, out.shape[1], STRIP)
