"""Pictures to rows of features, with all that it takes to do so again from a stored model."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from elmsign.arrays import Array, Arrays
from elmsign.engines import fields as kernel
from elmsign.errors import UsageError
from elmsign.features.alignment import MARGIN, Aligner, Regress, fit_aligner, load_aligner
from elmsign.features.banks import BANKS, BLOCK, Bank, FittedBank, load_bank, packed
from elmsign.features.crops import crop_signs, crop_whole, pixels_and_boxes
from elmsign.features.damage import damage
from elmsign.features.hog import HOGS, SIDE
from elmsign.features.jitter import no_warps
from elmsign.machine import in_parallel

SAMPLE_ROWS = 2000
"""How many training pictures the filters are drawn from, at most."""
PIXELS_SIDE = 32
CROP_SIDE, CROP_MARGIN = 48, 0.1


@dataclass(frozen=True, eq=False)
class Extractor:
    features: str
    banks: tuple[FittedBank, ...] = ()
    aligner: Aligner | None = None

    @property
    def width(self) -> int:
        if self.features == "fields":
            return sum(fitted.bank.width for fitted in self.banks)
        return feature_width(self.features, "")

    @property
    def bounds(self) -> tuple[float, float] | None:
        """The range of the values."""
        return 0.0, 1.0

    def __call__(self, pictures: Array, warps: Array | None = None) -> Array:
        """(n, width) float32. A row depends on its own picture and warp alone."""
        return self._rows(pictures, warps, 0)

    def levels(self, pictures: Array, warps: Array | None, top: int) -> Array:
        """The same rows, rounded to bytes from 0 to `top`."""
        return self._rows(pictures, warps, top)

    def _rows(self, pictures: Array, warps: Array | None, top: int) -> Array:
        table = no_warps(len(pictures)) if warps is None else warps
        out = np.empty((len(pictures), self.width), np.uint8 if top else np.float32)
        banks = [packed(bank, CROP_SIDE) for bank in self.banks if kernel.runs()]
        how = _cropping(self.aligner) if banks else None

        def fill(part: slice) -> None:
            if how:
                images, boxes = pixels_and_boxes(pictures[part])
                kernel.features(images, boxes, table[part], how, banks, out[part], top)
            else:
                rows = self._block(pictures[part], table[part])
                out[part] = np.rint(rows * top) if top else rows

        in_parallel(fill, len(pictures), BLOCK)
        return out

    def _block(self, pictures: Array, warps: Array) -> Array:
        if self.features == "pixels":
            crops = damage(crop_signs(pictures, warps, PIXELS_SIDE, 0), warps)
            return (crops / 255).clip(0, 1).reshape(len(crops), -1)
        if self.features in HOGS:
            crops = damage(crop_whole(pictures, warps, SIDE), warps)
            return HOGS[self.features](np.floor(crops + 0.5))
        crops = _crops(pictures, warps, self.aligner)
        return np.hstack([bank(crops) for bank in self.banks])

    def arrays(self) -> dict[str, Array]:
        """Every setting and filter, so that a stored model does not depend on `BANKS`."""
        arrays = {"features": np.array(self.features), "banks": np.array(len(self.banks))}
        for i, bank in enumerate(self.banks):
            arrays |= bank.arrays(f"bank{i}")
        return arrays | (self.aligner.arrays() if self.aligner else {})


def load_extractor(arrays: Arrays) -> Extractor:
    """The extractor that gave these `arrays`."""
    banks = tuple(load_bank(arrays, f"bank{i}") for i in range(int(arrays["banks"])))
    aligned = any(fitted.bank.aligned for fitted in banks)
    return Extractor(str(arrays["features"]), banks, load_aligner(arrays) if aligned else None)


def feature_width(features: str, bank: str) -> int:
    """How many values a picture becomes. `bank` matters for fields only."""
    if features == "fields":
        return sum(part.width for part in _joined(bank))
    return 3 * PIXELS_SIDE**2 if features == "pixels" else HOGS[features].width


def fit_extractor(
    features: str, bank: str, pictures: Array, seed: int, regress: Regress
) -> Extractor:
    """Draw the filters of `bank`, names joined by +, from a sample of training pictures."""
    if features != "fields":
        return Extractor(features)
    banks, rng = _joined(bank), np.random.default_rng([seed, 2])
    aligner = fit_aligner(pictures, rng, regress) if any(part.aligned for part in banks) else None

    def crop(part: slice) -> Array:
        return _crops(pictures[part], no_warps(len(pictures[part])), aligner)

    crops = np.concatenate(in_parallel(crop, len(pictures), BLOCK))
    return Extractor(features, tuple(part.fit(crops, rng) for part in banks), aligner)


def _crops(pictures: Array, warps: Array, aligner: Aligner | None) -> Array:
    if kernel.runs():
        return kernel.crops(*pixels_and_boxes(pictures), warps, _cropping(aligner))
    moves = warps + aligner(pictures) if aligner else warps
    return damage(crop_signs(pictures, moves, CROP_SIDE, CROP_MARGIN), warps)


@lru_cache(maxsize=32)
def _cropping(aligner: Aligner | None) -> kernel.Cropping:
    how = kernel.Cropping(CROP_SIDE, True, CROP_MARGIN)
    if aligner:
        how.align(packed(aligner.fields, aligner.fields.bank.side), MARGIN, aligner.beta)
    return how


def _joined(bank: str) -> tuple[Bank, ...]:
    names = [name.strip() for name in bank.split("+")]
    for name in names:
        if name not in BANKS:
            raise UsageError(f"There is no bank {name!r}. Choose from {', '.join(BANKS)}.")
    return tuple(BANKS[name] for name in names)
