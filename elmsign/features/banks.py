"""Banks: a view of the crop, and the layers of receptive fields that look at it."""

import json
from dataclasses import asdict, dataclass, replace

import numpy as np

from elmsign.arrays import Array, Arrays
from elmsign.features.fields import Fields, Weights

CEILING = 3.2
"""Features are clipped at this many times a cell's root mean square, which becomes 1."""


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

    @property
    def width(self) -> int:
        return self.layers[-1].grid ** 2 * self.layers[-1].filters

    def fit(self, crops: Array, rng: np.random.Generator) -> "FittedBank":
        maps = self.view(crops)
        weights = [self.layers[0].fit(maps, rng)]
        for below, layer in zip(self.layers, self.layers[1:], strict=False):
            blocks = np.split(maps, range(16, len(maps), 16))
            maps = np.concatenate([below(block, weights[-1]) for block in blocks])
            weights.append(layer.fit(maps, rng))
        return FittedBank(self, tuple(weights))

    def view(self, crops: Array) -> Array:
        """(n, side, side, channels): the middle of each crop, as standardized logarithms."""
        length = crops.shape[-1]
        step = self.zoom * length / self.side
        at = (np.arange(self.side) + 0.5 - self.side / 2) * step + (length - 1) / 2
        resize = (1 - np.abs(at[:, None] - np.arange(length)) / max(step, 1)).clip(min=0)
        resize = (resize / resize.sum(1, keepdims=True)).astype(np.float32)
        planes = crops if self.colour else crops.mean(1, keepdims=True)
        planes = np.log(4 + resize @ planes @ resize.T)
        planes -= planes.mean((2, 3), keepdims=True)
        planes /= planes.std((1, 2, 3), keepdims=True) + 1e-3
        return np.ascontiguousarray(planes.transpose(0, 2, 3, 1))


@dataclass(frozen=True, eq=False)
class FittedBank:
    bank: Bank
    weights: tuple[Weights, ...]

    def __call__(self, crops: Array) -> Array:
        """(n, width) values from 0 to 1."""
        maps = self.bank.view(crops)
        for layer, weights in zip(self.bank.layers, self.weights, strict=True):
            maps = layer(maps, weights)
        maps *= maps.shape[-1] ** 0.5 / CEILING
        return maps.clip(0, 1, out=maps).reshape(len(crops), -1)

    def arrays(self, name: str) -> dict[str, Array]:
        arrays = {name: np.array(json.dumps(asdict(self.bank)))}
        for i, weights in enumerate(self.weights):
            arrays |= {f"{name}_{key}{i}": value for key, value in weights._asdict().items()}
        return arrays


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

BANKS = {
    "quick": Bank((_EDGES, replace(_SHAPES, filters=640)), side=32, zoom=0.68, aligned=True),
    "centre": Bank((_EDGES, _SHAPES), side=32, zoom=0.68, aligned=True),
    "grey": Bank((_EDGES, _SHAPES), aligned=True),
    "colour": Bank(
        (replace(_EDGES, filters=32), replace(_SHAPES, components=64)), colour=True, aligned=True
    ),
    "plain": Bank((_EDGES, replace(_SHAPES, filters=256))),
}
DEFAULT_BANK = "quick"
