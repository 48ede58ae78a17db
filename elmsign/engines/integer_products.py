"""Exact products of matrices of 6-bit levels, by the C kernel or by float32 BLAS.

Both compute leftᵀ (right − CENTRE) for (depth, width) bytes in 0..TOP. Each first copies an operand
into its own form: an array with a row for each column, which may be cut at multiples of STRIP.
"""

from dataclasses import dataclass

import numpy as np

from elmsign.arrays import Array
from elmsign.engines import native

TOP = 63
"""The highest level. With six bits, AVX2 can add 16 products before it has to widen the sum."""
CENTRE = 32
MOST_TERMS = (2**31 - 1) // (TOP * CENTRE)
"""How many products an int32 sum is sure to hold."""
STRIP = 192
"""The columns that one thread takes at a time."""
TABLE = 4096
"""The entries in an activation table."""


@dataclass(frozen=True)
class Lookup:
    """Turns sums into levels: table[floor(t) mod TABLE], with t held within −limit..limit − 1.

    In float32, t[i, j] = sums[i, j] · scale[i] + low[i] · totals[j] + bias[j].
    """

    scale: Array
    low: Array
    totals: Array
    bias: Array
    table: Array
    limit: int


class BlasProducts:
    """Float32 holds every integer up to 2²⁴, so BLAS is exact on sums that are short enough."""

    name = "blas"
    item_bytes = 4
    _EXACT_TERMS = 2**24 // (TOP * CENTRE)

    def empty(self, depth: int, width: int, *, right: bool) -> Array:
        return np.empty((depth, width), np.float32).T

    def pack(self, levels: Array, out: Array, *, right: bool) -> None:
        np.subtract(levels, np.float32(CENTRE if right else 0), out=out.T)

    def multiply(self, left: Array, right: Array, out: Array, *, lower: bool = False) -> None:
        """Add the product to the int32 `out`, or only to its lower triangle and diagonal."""
        for start in range(0, left.shape[1], self._EXACT_TERMS):
            terms = slice(start, start + self._EXACT_TERMS)
            product = (left[:, terms] @ right[:, terms].T).astype(np.int32)
            wanted = np.tri(len(out), out.shape[1], dtype=bool) if lower else True
            np.add(out, product, out=out, where=wanted)

    def activate(self, sums: Array, lookup: Lookup, out: Array) -> None:
        t = sums.astype(np.float32)
        t *= lookup.scale[:, None]
        t += lookup.low[:, None] * lookup.totals
        t += lookup.bias
        np.fmin(np.fmax(t, -lookup.limit, out=t), lookup.limit - 1, out=t)
        out[:] = lookup.table.take(np.floor(t, out=t).astype(np.intp) & (TABLE - 1))


@dataclass(frozen=True)
class KernelProducts:
    """The same four steps in kernels/products.c, with one set of tiles."""

    name: str
    tiles: str
    item_bytes = 1

    def empty(self, depth: int, width: int, *, right: bool) -> Array:
        return native.aligned((width + -width % STRIP, (depth + -depth % 32) // 4 + 1), np.int32)

    def pack(self, levels: Array, out: Array, *, right: bool) -> None:
        self.call("pack", levels, row_stride(levels), *levels.shape, out, *out.shape, right)

    def multiply(self, left: Array, right: Array, out: Array, *, lower: bool = False) -> None:
        self.call("multiply", left, right, left.shape[1], out, row_stride(out), *out.shape, lower)

    def activate(self, sums: Array, lookup: Lookup, out: Array) -> None:
        terms = lookup.scale, lookup.low, lookup.totals, lookup.bias, lookup.table, lookup.limit
        native.call("activate", sums, *sums.shape, *terms, out, row_stride(out))

    def call(self, function: str, *values: Array | int) -> None:
        native.call(function, native.address(f"tiles_{self.tiles}"), *values)


Products = BlasProducts | KernelProducts


def row_stride(matrix: Array) -> int:
    """The items from one row to the next."""
    assert matrix.shape[1] == 1 or matrix.strides[1] == matrix.itemsize
    return matrix.strides[0] // matrix.itemsize


def packed(products: Products, levels: Array, *, right: bool) -> Array:
    """`levels`, (depth, width) bytes with contiguous rows, as an operand."""
    operand = products.empty(*levels.shape, right=right)
    products.pack(levels, operand, right=right)
    return operand


def chosen() -> Products:
    path = native.chosen()
    # Only AMD's cores add on two more pipes while they multiply: see kernels/tiles_vnni.c.
    if path == "vnni" and native.call("is_amd"):
        return KernelProducts(path, "winograd")
    return BlasProducts() if path == "blas" else KernelProducts(path, path)
