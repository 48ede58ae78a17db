"""Banks: a view of the crop, and the layers of receptive fields that look at it."""

import json
from dataclasses import asdict, dataclass, replace
from functools import lru_cache

import numpy as np

from elmsign.arrays import Array, Arrays
from elmsign.engines import fields as kernel
from elmsign.features.fields import Fields, Weights
from elmsign.machine import in_parallel

CEILING = 3.2
"""Features are clipped at this many times a cell's root mean square, which becomes 1."""
DARK, FLAT = 4, 1e-3
"""Added to a pixel before its logarithm is taken, and to the deviation of those."""
MIDDLE, UNIT = 128, 64
"""A bank for whole pictures sees (pixel − MIDDLE) / UNIT, which keeps light and colour."""
BLOCK = 32
"""The pictures that one thread takes at a time."""


@dataclass(frozen=True)
class Bank:
    layers: tuple[Fields, ...]
    side: int = 36
    """The side of the square that the first layer sees, in pixels."""
    zoom: float = 0.9
    """The share of the crop's side that this square covers."""
    colour: bool = False
    aligned: bool = False
    """Whether an aligner corrects the box first. Joined banks share one."""
    whole: bool = False
    """Whether the crop is the whole picture as it is, and not a sign in any light."""

    @property
    def width(self) -> int:
        return self.layers[-1].grid ** 2 * self.layers[-1].filters

    @property
    def gain(self) -> float:
        """From the last layer's cells to features."""
        return self.layers[-1].filters ** 0.5 / CEILING

    def fit(self, crops: Array, rng: np.random.Generator) -> "FittedBank":
        fitted = FittedBank(self, ())
        for layer in self.layers:
            lit = self.whole and not fitted.weights
            weights = layer.fit(fitted.maps(crops), rng, keep_mean=lit)
            fitted = FittedBank(self, (*fitted.weights, weights))
        return fitted

    def resize(self, length: int) -> Array:
        """(side, length) weights that take the view from a crop, along one axis."""
        step = self.zoom * length / self.side
        at = (np.arange(self.side) + 0.5 - self.side / 2) * step + (length - 1) / 2
        resize = (1 - np.abs(at[:, None] - np.arange(length)) / max(step, 1)).clip(min=0)
        return (resize / resize.sum(1, keepdims=True)).astype(np.float32)

    def view(self, crops: Array) -> Array:
        """(n, side, side, channels): each crop's middle; of a sign, as standardized logarithms."""
        resize = self.resize(crops.shape[-1])
        planes = crops if self.colour else crops.mean(1, keepdims=True)
        planes = resize @ planes @ resize.T
        if self.whole:
            planes = (planes - MIDDLE) / UNIT
        else:
            planes = np.log(DARK + planes)
            planes -= planes.mean((2, 3), keepdims=True)
            planes /= planes.std((1, 2, 3), keepdims=True) + FLAT
        return np.ascontiguousarray(planes.transpose(0, 2, 3, 1))


@dataclass(frozen=True, eq=False)
class FittedBank:
    bank: Bank
    weights: tuple[Weights, ...]

    def __call__(self, crops: Array) -> Array:
        """(n, width) values from 0 to 1."""
        if kernel.runs():
            return kernel.bank_features(crops, packed(self, crops.shape[-1]))
        maps = self.maps(crops)
        maps *= self.bank.gain
        return maps.clip(0, 1, out=maps).reshape(len(crops), -1)

    def maps(self, crops: Array) -> Array:
        """(n, side, side, channels): the view, after those layers that have weights."""
        layers = list(zip(self.bank.layers, self.weights, strict=False))
        side, depth = self.bank.side, 3 if self.bank.colour else 1
        side, depth = (layers[-1][0].grid, layers[-1][0].filters) if layers else (side, depth)
        out = np.empty((len(crops), side, side, depth), np.float32)
        bank = packed(self, crops.shape[-1], scaled=False) if kernel.runs() else None

        def fill(part: slice) -> None:
            if bank:
                maps = kernel.bank_features(crops[part], bank)
            else:
                maps = self.bank.view(crops[part])
                for layer, weights in layers:
                    maps = layer(maps, weights)
            out[part] = maps.reshape(out[part].shape)

        in_parallel(fill, len(crops), BLOCK)
        return out

    def arrays(self, name: str) -> dict[str, Array]:
        settings = asdict(self.bank)
        if not self.bank.whole:  # so a model of signs keeps its fingerprint
            del settings["whole"]
        arrays = {name: np.array(json.dumps(settings))}
        for i, weights in enumerate(self.weights):
            arrays |= {f"{name}_{key}{i}": value for key, value in weights._asdict().items()}
        return arrays


@lru_cache(maxsize=32)
def packed(fitted: FittedBank, length: int, *, scaled: bool = True) -> kernel.Bank:
    """The bank as the kernel takes it, for crops with a side of `length`."""
    bank, side, layers = fitted.bank, fitted.bank.side, []
    for layer, weights in zip(bank.layers, fitted.weights, strict=False):
        pool, side = layer.pool(side - layer.patch + 1), layer.grid
        layers.append(
            kernel.Layer(layer.patch, *weights, pool, layer.flatness, layer.power, layer.floor)
        )
    scaling = (bank.gain, 1) if scaled else (1, np.inf)
    result = kernel.Bank(bank.resize(length), 3 if bank.colour else 1, layers, *scaling)
    if bank.whole:
        result.middle, result.unit = MIDDLE, UNIT
    return result


def load_bank(arrays: Arrays, name: str) -> FittedBank:
    settings = json.loads(str(arrays[name]))
    layers = tuple(Fields(**layer) for layer in settings.pop("layers"))
    weights = tuple(
        Weights(*(arrays[f"{name}_{key}{i}"] for key in Weights._fields))
        for i in range(len(layers))
    )
    return FittedBank(Bank(layers, **settings), weights)


_EDGES = Fields(patch=5, filters=24, grid=16, threshold=0.3, rounds=5, floor=0.08)
_SHAPES = Fields(patch=4, filters=896, grid=3, threshold=1, components=48, focus=5, span=0.8)
_QUARTERS = replace(_SHAPES, filters=2048, grid=2, components=64, span=0.9, spread=0.45)
_TINTS = replace(_EDGES, filters=32, damping=4)
_SPOTS = Fields(
    5, filters=32, grid=16, threshold=0.3, damping=0.1, flatness=0.1, rounds=5, floor=0.4
)
_PATCHES = Fields(5, filters=448, grid=3, threshold=0.7, damping=0.3, flatness=0.05, floor=0.08)
_PARTS = Fields(3, filters=768, grid=3, threshold=0.5, components=64, floor=0.3)


def _whole(side: int, *layers: Fields) -> Bank:
    return Bank(layers, side, zoom=1, colour=True, whole=True)


BANKS = {
    "quick": Bank((_EDGES, replace(_SHAPES, filters=640)), side=32, zoom=0.68, aligned=True),
    "centre": Bank((_EDGES, _SHAPES), side=32, zoom=0.68, aligned=True),
    "grey": Bank((_EDGES, _SHAPES), aligned=True),
    "colour": Bank(
        (replace(_EDGES, filters=32), replace(_SHAPES, components=64)), colour=True, aligned=True
    ),
    "plain": Bank((_EDGES, replace(_SHAPES, filters=256))),
    "light": Bank(
        (
            replace(_EDGES, filters=16, grid=12),
            replace(_QUARTERS, patch=3, filters=768, components=48),
        ),
        side=32,
        zoom=0.74,
    ),
    "tinted": Bank((_TINTS, _QUARTERS), side=32, zoom=0.68, colour=True, aligned=True),
    "boxed": Bank((_EDGES, _QUARTERS), side=32, zoom=0.78),
    "fine": Bank(
        (replace(_EDGES, patch=4, grid=20), replace(_QUARTERS, patch=5)), zoom=0.68, aligned=True
    ),
    "painted": Bank(
        (replace(_TINTS, damping=1), replace(_QUARTERS, patch=3)), side=32, zoom=0.78, colour=True
    ),
    "patches": _whole(36, _PATCHES),
    "parts": _whole(36, _SPOTS, _PARTS),
    "broad": _whole(72, _SPOTS, replace(_PARTS, filters=1280, grid=2)),
}
DEFAULT_BANK = "quick"
