"""The caller of kernels/fields.h: its structures, and its three functions.

Each structure holds on to the arrays that it points at.
"""

import ctypes
from collections.abc import Sequence
from ctypes import POINTER, Structure, c_double, c_int64, c_void_p, pointer

import numpy as np

from elmsign.arrays import Array
from elmsign.engines import native

PANEL = 16
LONGEST = 32000
WARP_COLUMNS = 18


def runs() -> bool:
    """Whether the kernel does the work, and not NumPy."""
    return native.chosen() != "blas"


def _named(kind: type, names: str) -> list[tuple[str, type]]:
    return [(name, kind) for name in names.split()]


def _padded(array: Array, multiple: int = PANEL, dtype: type = np.float32) -> Array:
    """Contiguous, with zeros up to a `multiple` along the last axis."""
    if extra := -array.shape[-1] % multiple:
        array = np.concatenate([array, np.zeros((*array.shape[:-1], extra), array.dtype)], -1)
    return np.ascontiguousarray(array, dtype)


def _at(array: Array) -> c_void_p:
    return array.ctypes.data_as(c_void_p)


class Matrix(Structure):
    _fields_ = (("values", c_void_p), ("columns", c_int64), ("unit", c_double))

    def __init__(self, matrix: Array, runs: int) -> None:
        unit = float(np.linalg.norm(matrix, axis=0).max()) / LONGEST or 1.0
        columns = _padded(np.rint(matrix / unit)).T
        pairs = _padded(columns.reshape(len(columns), runs, -1), 2)
        panels = pairs.reshape(len(columns) // PANEL, PANEL, -1, 2).swapaxes(1, 2)
        self.held = native.aligned(panels.shape, np.int16)
        self.held[:] = panels
        super().__init__(_at(self.held), len(columns), unit)


class Layer(Structure):
    _fields_ = (
        *_named(c_int64, "side channels patch filters grid"),
        *_named(Matrix, "whitening weights"),
        ("longest_white", c_double),
        *_named(c_void_p, "bias pool"),
        *_named(c_double, "flatness power floor"),
    )

    def __init__(
        self,
        patch: int,
        whitening: Array,
        filters: Array,
        pool: Array,
        flatness: float,
        power: float,
        floor: float,
    ) -> None:
        (size, components), (grid, places) = whitening.shape, pool.shape
        whitening, weights = whitening.astype(float), filters[:-1].astype(float)
        if size % patch**2 or len(weights) != components or not pool.size:
            raise ValueError("a layer's weights do not fit together")
        shape = places + patch - 1, size // patch**2, patch, weights.shape[1], grid
        bias, pool = _padded(filters[-1]), _padded(pool, 1)
        super().__init__(*shape, bias=_at(bias), pool=_at(pool))
        self.flatness, self.power, self.floor = flatness, power, floor
        if size * self.filters <= 1.2 * components * (size + self.filters):
            self.weights = second = Matrix(whitening @ weights, patch)
            self.held: tuple[object, ...] = bias, pool, second
        else:
            self.whitening = first = Matrix(whitening, patch)
            self.weights = second = Matrix(_padded(weights.T).T, 1)
            self.held = bias, pool, first, second
            # A patch, divided by its contrast, is no longer than the root of its size.
            stretch = np.linalg.eigvalsh(whitening.T @ whitening)[-1]
            self.longest_white = float(np.sqrt(size * stretch)) or 1.0


class Bank(Structure):
    _fields_ = (
        *_named(c_int64, "length side channels"),
        *_named(c_void_p, "resize transposed"),
        ("layers", POINTER(Layer)),
        *_named(c_int64, "depth width largest"),
        *_named(c_double, "gain ceiling middle unit"),
    )

    def __init__(
        self, resize: Array, channels: int, layers: Sequence[Layer], gain: float, ceiling: float
    ) -> None:
        side, length = resize.shape
        maps = [(side, channels), *((layer.grid, layer.filters) for layer in layers)]
        if [(layer.side, layer.channels) for layer in layers] != maps[:-1]:
            raise ValueError("a bank's layers do not fit together")
        sizes = [grid * grid * depth for grid, depth in maps]
        self.held = _padded(resize, 1), _padded(resize.T), (Layer * len(layers))(*layers), layers
        super().__init__(length, side, channels, _at(self.held[0]), _at(self.held[1]))
        self.layers, self.depth = self.held[2], len(layers)
        self.width, self.largest, self.gain, self.ceiling = sizes[-1], max(sizes), gain, ceiling


class Cropping(Structure):
    _fields_ = (
        *_named(c_int64, "side damaged"),
        ("margin", c_double),
        ("crop", c_void_p),
        ("aligner", POINTER(Bank)),
        ("beta", c_void_p),
        ("moves", c_int64),
    )

    def align(self, aligner: Bank, margin: float, beta: Array) -> None:
        """Correct each warp first. `beta` is (the aligner's width + 1, WARP_COLUMNS)."""
        if beta.shape != (aligner.width + 1, WARP_COLUMNS):
            raise ValueError("the aligner's weights do not fit together")
        self.held = Cropping(aligner.length, False, margin), _padded(beta.T, 1), aligner
        self.crop, self.beta = ctypes.addressof(self.held[0]), _at(self.held[1])
        self.aligner = pointer(aligner)
        self.moves = sum(1 << int(column) for column in np.flatnonzero(beta.any(axis=0)))


def _call(function: str, *values: Array | int | Structure) -> None:
    plain = (ctypes.addressof(v) if isinstance(v, Structure) else v for v in values)
    if not native.call(f"{function}_{native.chosen()}", *plain):
        raise MemoryError


def _pictures(images: Sequence[Array], boxes: Array, warps: Array) -> tuple[Array | int, ...]:
    """The first four arguments of a function that takes pictures."""
    for image in images:
        if image.dtype != np.uint8 or image.shape[2:] != (3,) or not image.size:
            raise ValueError(f"a picture is {image.dtype} {image.shape}, not RGB bytes")
    n = len(images)
    table = np.array([(i.ctypes.data, *i.shape[:2], *i.strides) for i in images], np.int64)
    boxes, warps = np.ascontiguousarray(boxes, float), np.ascontiguousarray(warps, np.float32)
    return n, table, boxes.reshape(n, 4), warps.reshape(n, WARP_COLUMNS)


def crops(images: Sequence[Array], boxes: Array, warps: Array, how: Cropping) -> Array:
    """(n, 3, side, side) float32."""
    out = np.empty((len(images), 3, how.side, how.side + -how.side % PANEL), np.float32)
    _call("crops", *_pictures(images, boxes, warps), how, out)
    return np.ascontiguousarray(out[..., : how.side])


def bank_features(crops: Array, bank: Bank) -> Array:
    """(n, width) float32."""
    assert crops.shape[1:] == (3, bank.length, bank.length)
    out = np.empty((len(crops), bank.width), np.float32)
    _call("bank", len(crops), _padded(crops), bank, out)
    return out


def features(
    images: Sequence[Array],
    boxes: Array,
    warps: Array,
    how: Cropping,
    banks: Sequence[Bank],
    out: Array,
    top: int = 0,
) -> None:
    """Fill `out` with the banks' float32 features or, with a `top`, with bytes from 0 to it."""
    assert out.shape == (len(images), sum(bank.width for bank in banks)) and out.flags.c_contiguous
    assert out.dtype == (np.uint8 if top else np.float32)
    assert all(bank.length == how.side for bank in banks)
    places = np.array([ctypes.addressof(bank) for bank in banks], np.int64)
    _call("features", *_pictures(images, boxes, warps), how, len(banks), places, top, out)
