"""Exact integer sums over a hidden layer whose outputs are rounded to 64 levels.

For given levels the sums are the same on every path, for any chunks, threads and order of rows.
"""

from collections.abc import Iterator
from typing import TypeVar

import numpy as np

from elmsign.arrays import Array, Arrays
from elmsign.engines.base import Layer, Sums
from elmsign.engines.cholesky import PANEL
from elmsign.engines.integer_layer import RoundedLayer
from elmsign.engines.integer_products import CENTRE, MOST_TERMS, STRIP, chosen, packed
from elmsign.engines.rough import WIDE, Factored, factored
from elmsign.machine import in_parallel, threads

_CHUNK = 2048
Index = TypeVar("Index", int, Array)


def bytes_needed(width: int, inputs: int, rows: int) -> int:
    """The peak working memory of a fit. A `state` takes half of the first term again."""
    item = chosen().item_bytes
    gram = 4 * width**2 * (2 if rows > MOST_TERMS else 1)
    operands = item * inputs * width + _CHUNK * (width + inputs) * (1 + item)
    return gram + max(operands + threads() * 256 * 8 * width, 12 * PANEL * width)


class IntegerSums(Sums):
    """For levels u, keeps Σ u_i (u_j − CENTRE) for i ≥ j, and Σ u for each class."""

    def __init__(self, layer: Layer, classes: int, *, round_inputs: bool) -> None:
        super().__init__(layer, classes)
        self._products = chosen()
        self.name = f"int8-{self._products.name}"
        self._rounded = RoundedLayer(layer, self._products, round_inputs=round_inputs)
        self._level_sums = np.zeros((classes, layer.width), np.int64)

        # Two triangles share one buffer. One starts a row later, so that each has a diagonal.
        shared = np.empty((layer.width + 1, layer.width), np.int32)
        # Left to the first strips, every thread would wait for the system to clear the same pages.
        in_parallel(lambda rows: shared[rows].fill(0), len(shared), 512)
        self._gram = shared[1:]
        self._scatter = shared[:-1].view(np.float32).T
        self._gram_rows = 0
        self._overflow: Array | None = None
        """An int64 triangle that takes over the sums whenever int32 might not hold more."""
        self._left: dict[int, Array] = {}
        """The last chunk's operand, by its rows, kept because fresh memory is slow to touch."""
        self._trial: Factored | None = None
        """The factor that `_scatter` holds, while it is that of the present sums."""

    def hidden(self, X: Array) -> Array:
        H = np.multiply(self._rounded.levels(X), np.float32(self._rounded.step))
        H += self._rounded.low
        return H

    def kept(self, X: Array) -> Array:
        return self._rounded.levels(X)

    def times(self, kept: Array, beta: Array) -> Array:
        # Centred levels keep the sum's terms small.
        step, small = self._rounded.step, beta.astype(np.float32)
        parts = in_parallel(lambda rows: (kept[rows] - np.float32(CENTRE)) @ small, len(kept), 96)
        return step * np.concatenate(parts) + (self._rounded.low + CENTRE * step) * beta.sum(axis=0)

    def add(self, X: Array, labels: Array, weights: Array | None = None) -> None:
        if weights is not None:
            raise ValueError("integer sums need equal row weights")
        for start in range(0, len(X), _CHUNK):
            rows = slice(start, start + _CHUNK)
            self._add_levels(self._rounded.levels(X[rows]), labels[rows])

    def _add_levels(self, levels: Array, labels: Array) -> None:
        products, (rows, width) = self._products, levels.shape
        self._make_room(rows)
        if rows not in self._left:
            self._left.clear()
            self._left[rows] = products.empty(rows, width, right=False)
        left = self._left[rows]

        def pack(strip: slice) -> None:
            products.pack(levels[:, strip], left[strip.start :][:STRIP], right=False)

        in_parallel(pack, width, STRIP)
        membership = (labels[:, None] == np.arange(len(self.counts))).astype(np.uint8)
        members = packed(products, membership, right=False)
        centred_sums = np.zeros(self._level_sums.shape, np.int32)

        def multiply(strip: slice) -> None:
            right = packed(products, levels[:, strip], right=True)
            below = slice(strip.start, None)
            products.multiply(left[below], right, self._gram[below, strip], lower=True)
            products.multiply(members, right, centred_sums[:, strip])

        # The tallest strips come first, so the threads finish together.
        in_parallel(multiply, width, STRIP)
        counts = membership.sum(axis=0, dtype=np.int64)
        self._add_classes(counts, centred_sums + CENTRE * counts[:, None])

    def _add_classes(self, counts: Array, level_sums: Array) -> None:
        self._trial = None
        self.counts += counts
        self._level_sums += level_sums
        np.multiply(self._level_sums, self._rounded.step, out=self.class_sums)
        self.class_sums += self._rounded.low * self.counts[:, None]

    def _make_room(self, rows: int) -> None:
        if self._gram_rows + rows > MOST_TERMS:
            for row, total in self._beside(self._wide_triangle()):
                total += row
                row[:] = 0
            self._gram_rows = 0
        self._gram_rows += rows

    def _wide_triangle(self) -> Array:
        if self._overflow is None:
            self._overflow = np.zeros(_row_start(self.layer.width), np.int64)
        return self._overflow

    def _beside(self, triangle: Array) -> Iterator[tuple[Array, Array]]:
        """Each row of the int32 sums, with the same row of a flat triangle."""
        for i, row in enumerate(self._gram):
            yield row[: i + 1], triangle[_row_start(i) : _row_start(i + 1)]

    def scatter(self) -> Array:
        def convert(rows: slice) -> None:
            for columns, block in self._centred_blocks(rows):
                wanted = np.tri(len(block), dtype=bool) if columns == rows else True
                np.copyto(self._scatter[rows, columns], block, where=wanted)

        self._trial, self._left = None, {}
        in_parallel(convert, self.layer.width, -STRIP)
        return self._scatter

    def _times_scatter(self, X: Array) -> Array:
        """From the sums themselves, so that a factor may stay in `_scatter`."""
        X, width = X.astype(np.float32), len(X)

        def multiply(share: slice) -> Array:
            product = np.zeros_like(X)
            for start in range(share.start * STRIP, width, shares * STRIP):
                rows = slice(start, min(start + STRIP, width))
                for columns, block in self._centred_blocks(rows):
                    block = np.tril(block) if columns == rows else block
                    product[rows] += block @ X[columns]
                    if columns == rows:
                        np.fill_diagonal(block, 0)
                    product[columns] += block.T @ X[rows]
            return product

        return np.sum(in_parallel(multiply, shares := 12, 1), axis=0)

    def solve(self, ridge: float, B: Array) -> Array:
        return factored(self.scatter, ridge, B, self._products).refined(self._times_scatter)

    def estimate(self, ridge: float, B: Array) -> Array:
        # With many columns, the steps to another ridge cost more than its own factor.
        trial = self._trial if len(B) >= max(WIDE, 40 * B.shape[1]) else None
        if not (trial and 0.09 < ridge / trial.ridge < 11 and np.array_equal(B, trial.B)):
            trial = self._trial = factored(self.scatter, ridge, B, self._products)
        return trial.at(ridge)

    def _centred_blocks(self, rows: slice) -> Iterator[tuple[slice, Array]]:
        """These rows of the scatter, in float32. Entries above the diagonal mean nothing."""
        totals = self._level_sums[:, : rows.stop].sum(axis=0).astype(np.float64)
        centred_means = totals / max(self.counts.sum(), 1) - CENTRE
        for start in range(0, rows.stop, STRIP):
            columns = slice(start, min(start + STRIP, rows.stop))
            # Centring cancels most of each sum, so it comes before the rounding to float32.
            block = np.einsum("i,j->ij", -totals[rows], centred_means[columns])
            block += self._gram[rows, columns]
            if self._overflow is not None:
                i, j = np.ogrid[rows, columns]
                block += self._overflow[_row_start(i) + j]
            block *= self._rounded.step**2
            yield columns, block.astype(np.float32)

    def mean_diagonal(self) -> float:
        squares, totals = self._gram.diagonal(), self._level_sums.sum(axis=0)
        if self._overflow is not None:
            squares = squares + self._overflow[_row_start(np.arange(1, len(squares) + 1)) - 1]
        centred = squares - totals * (totals / max(self.counts.sum(), 1) - CENTRE)
        return float(centred.mean()) * self._rounded.step**2

    def state(self) -> dict[str, Array]:
        wide = self._overflow
        gram = np.zeros(_row_start(self.layer.width), np.int32) if wide is None else wide.copy()
        for row, total in self._beside(gram):
            total += row
        return {"counts": self.counts.copy(), "level_sums": self._level_sums.copy(), "gram": gram}

    def merge(self, state: Arrays) -> None:
        gram, counts = state["gram"], state["counts"]
        if gram.dtype == np.int32:
            self._make_room(int(counts.sum()))
            for row, other in self._beside(gram):
                row += other
        else:
            wide = self._wide_triangle()
            wide += gram
        self._add_classes(counts, state["level_sums"])


def _row_start(row: Index) -> Index:
    """Where a row begins in a flat lower triangle."""
    return row * (row + 1) // 2
