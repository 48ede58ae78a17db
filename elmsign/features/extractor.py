"""Pictures to rows of features, with all that it takes to do so again from a stored model."""

import json
from dataclasses import asdict, dataclass

import numpy as np

from elmsign.arrays import Array, Arrays
from elmsign.errors import UsageError
from elmsign.features.crops import crop_signs, crop_whole
from elmsign.features.damage import damage
from elmsign.features.fields import BANKS, Fields
from elmsign.features.hog import HOGS, SIDE
from elmsign.features.jitter import Warp
from elmsign.machine import in_parallel

SAMPLE_ROWS = 2000
"""How many training pictures the filters are drawn from, at most."""
PIXELS_SIDE = 32
CROP_SIDE, CROP_MARGIN = 48, 0.1
BLOCK = 16


@dataclass(frozen=True, eq=False)
class Extractor:
    features: str
    banks: tuple[Fields, ...] = ()
    filters: tuple[Array, ...] = ()

    @property
    def width(self) -> int:
        if self.features == "fields":
            return sum(bank.width for bank in self.banks)
        return feature_width(self.features, "")

    @property
    def bounds(self) -> tuple[float, float] | None:
        """The range of the values."""
        return 0.0, 1.0

    def __call__(self, pictures: Array, warps: Array | None = None) -> Array:
        """(n, width) float32. A row depends on its own picture and warp alone."""
        table = _no_warps(len(pictures)) if warps is None else warps
        out = np.empty((len(pictures), self.width), np.float32)

        def fill(part: slice) -> None:
            out[part] = self._block(pictures[part], table[part])

        in_parallel(fill, len(pictures), BLOCK)
        return out

    def _block(self, pictures: Array, warps: Array) -> Array:
        if self.features == "pixels":
            crops = damage(crop_signs(pictures, warps, PIXELS_SIDE, 0), warps)
            return (crops / 255).clip(0, 1).reshape(len(crops), -1)
        if self.features in HOGS:
            crops = damage(crop_whole(pictures, warps, SIDE), warps)
            return HOGS[self.features](np.floor(crops + 0.5))
        crops = damage(crop_signs(pictures, warps, CROP_SIDE, CROP_MARGIN), warps)
        return np.hstack([bank(crops, f) for bank, f in zip(self.banks, self.filters, strict=True)])

    def arrays(self) -> dict[str, Array]:
        """Every setting and filter, so that a stored model does not depend on `BANKS`."""
        return {
            "features": np.array(self.features),
            "banks": np.array([json.dumps(asdict(bank)) for bank in self.banks], str),
            **{f"filters{i}": filters for i, filters in enumerate(self.filters)},
        }


def load_extractor(arrays: Arrays) -> Extractor:
    """The extractor that gave these `arrays`."""
    banks = tuple(Fields(**json.loads(text)) for text in arrays["banks"])
    filters = tuple(arrays[f"filters{i}"] for i in range(len(banks)))
    return Extractor(str(arrays["features"]), banks, filters)


def feature_width(features: str, bank: str) -> int:
    """How many values a picture becomes. `bank` matters for fields only."""
    if features == "fields":
        return sum(part.width for part in _joined(bank))
    return 3 * PIXELS_SIDE**2 if features == "pixels" else HOGS[features].width


def fit_extractor(features: str, bank: str, pictures: Array, seed: int) -> Extractor:
    """Draw the filters of `bank`, names joined by +, from a sample of training pictures."""
    if features != "fields":
        return Extractor(features)
    banks, warps = _joined(bank), _no_warps(len(pictures))

    def crop(part: slice) -> Array:
        return crop_signs(pictures[part], warps[part], CROP_SIDE, CROP_MARGIN)

    crops = np.concatenate(in_parallel(crop, len(pictures), BLOCK))
    rng = np.random.default_rng([seed, 2])
    return Extractor(features, banks, tuple(part.fit(crops, rng) for part in banks))


def _joined(bank: str) -> tuple[Fields, ...]:
    names = [name.strip() for name in bank.split("+")]
    for name in names:
        if name not in BANKS:
            raise UsageError(f"There is no bank {name!r}. Choose from {', '.join(BANKS)}.")
    return tuple(BANKS[name] for name in names)


def _no_warps(count: int) -> Array:
    return np.zeros((count, len(Warp)), np.float32)
