"""Pictures to rows of features, with all that it takes to do so again from a stored model."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Self

import numpy as np

from elmsign.arrays import Array, Arrays, prefixed, unprefixed
from elmsign.engines import fields as kernel
from elmsign.errors import UsageError
from elmsign.features.alignment import MARGIN, Aligner, Regress, fit_aligner, load_aligner
from elmsign.features.backbone import Backbone, load_backbone
from elmsign.features.banks import BANKS, BLOCK, Bank, FittedBank, load_bank, packed
from elmsign.features.crops import crop_signs, crop_whole, pixels_and_boxes, unframed
from elmsign.features.damage import damage
from elmsign.features.hog import HOGS, SIDE
from elmsign.features.jitter import no_warps
from elmsign.machine import in_parallel

SAMPLE_ROWS = 2000
"""How many training pictures the filters are drawn from, at most."""
PIXELS_SIDE = 32
CROP_SIDE, CROP_MARGIN = 48, 0.1
WHOLE_MARGIN = 1 / 16
"""A whole picture's edge is repeated this far, so that patches reach its outermost pixels."""


@dataclass(frozen=True)
class Frame:
    """The crop that joined banks share."""

    side: int
    margin: float
    whole: bool
    aligner: Aligner | None

    @classmethod
    def of(cls, banks: Sequence[Bank], aligner: Aligner | None) -> Self:
        if banks[0].whole:
            return cls(max(bank.side for bank in banks), WHOLE_MARGIN, True, None)
        return cls(CROP_SIDE, CROP_MARGIN, False, aligner)

    def boxed(self, pictures: Array) -> Array:
        return unframed(pictures) if self.whole else pictures

    def crops(self, pictures: Array, warps: Array) -> Array:
        pictures = self.boxed(pictures)
        if kernel.runs():
            return kernel.crops(*pixels_and_boxes(pictures), warps, _cropping(self))
        moves = warps + self.aligner(pictures) if self.aligner else warps
        return damage(crop_signs(pictures, moves, self.side, self.margin), warps)


@lru_cache(maxsize=32)
def _cropping(frame: Frame) -> kernel.Cropping:
    how = kernel.Cropping(frame.side, True, frame.margin)
    if aligner := frame.aligner:
        how.align(packed(aligner.fields, aligner.fields.bank.side), MARGIN, aligner.beta)
    return how


@dataclass(frozen=True, eq=False)
class Extractor:
    features: str
    banks: tuple[FittedBank, ...] = ()
    aligner: Aligner | None = None
    backbone: Backbone | None = None

    @property
    def width(self) -> int:
        if self.backbone:
            return self.backbone.width
        if self.features == "fields":
            return sum(fitted.bank.width for fitted in self.banks)
        return feature_width(self.features, "")

    @property
    def frame(self) -> Frame:
        return Frame.of([fitted.bank for fitted in self.banks], self.aligner)

    def __call__(self, pictures: Array, warps: Array | None = None) -> Array:
        """(n, width) float32. A row depends on its own picture and warp alone.

        The values lie between 0 and 1, unless they are a backbone's.
        """
        return self._rows(pictures, warps, 0)

    def levels(self, pictures: Array, warps: Array | None, top: int) -> Array:
        """The same rows, rounded to bytes from 0 to `top`."""
        return self._rows(pictures, warps, top)

    def _rows(self, pictures: Array, warps: Array | None, top: int) -> Array:
        table = no_warps(len(pictures)) if warps is None else warps
        out = np.empty((len(pictures), self.width), np.uint8 if top else np.float32)
        banks = [packed(bank, self.frame.side) for bank in self.banks if kernel.runs()]
        how = _cropping(self.frame) if banks else None

        def fill(part: slice) -> None:
            if how:
                images, boxes = pixels_and_boxes(self.frame.boxed(pictures[part]))
                kernel.features(images, boxes, table[part], how, banks, out[part], top)
            else:
                rows = self._block(pictures[part], table[part])
                out[part] = np.rint(rows * top) if top else rows

        in_parallel(fill, len(pictures), BLOCK)
        return out

    def _block(self, pictures: Array, warps: Array) -> Array:
        if self.backbone:
            return self.backbone(pictures, warps)
        if self.features == "pixels":
            crops = damage(crop_signs(pictures, warps, PIXELS_SIDE, 0), warps)
            return (crops / 255).clip(0, 1).reshape(len(crops), -1)
        if self.features in HOGS:
            crops = damage(crop_whole(pictures, warps, SIDE), warps)
            return HOGS[self.features](np.floor(crops + 0.5))
        crops = self.frame.crops(pictures, warps)
        return np.hstack([bank(crops) for bank in self.banks])

    def arrays(self) -> dict[str, Array]:
        """Every setting and filter, so that a stored model does not depend on `BANKS`."""
        arrays = {"features": np.array(self.features), "banks": np.array(len(self.banks))}
        for i, bank in enumerate(self.banks):
            arrays |= bank.arrays(f"bank{i}")
        arrays |= prefixed("backbone", self.backbone.arrays() if self.backbone else {})
        return arrays | (self.aligner.arrays() if self.aligner else {})


def load_extractor(arrays: Arrays) -> Extractor:
    """The extractor that gave these `arrays`."""
    if network := unprefixed("backbone", arrays):
        return Extractor("backbone", backbone=load_backbone(network))
    banks = tuple(load_bank(arrays, f"bank{i}") for i in range(int(arrays["banks"])))
    aligned = any(fitted.bank.aligned for fitted in banks)
    return Extractor(str(arrays["features"]), banks, load_aligner(arrays) if aligned else None)


def feature_width(features: str, bank: str) -> int:
    """How many values a picture becomes. `bank` matters for fields only."""
    if features == "fields":
        return sum(part.width for part in _joined(bank))
    return 3 * PIXELS_SIDE**2 if features == "pixels" else HOGS[features].width


def sees_whole(bank: str) -> bool:
    return _joined(bank)[0].whole


def fit_extractor(
    features: str, bank: str, pictures: Array, seed: int, regress: Regress
) -> Extractor:
    """Draw the filters of `bank`, names joined by +, from a sample of training pictures."""
    if features != "fields":
        return Extractor(features)
    banks, rng = _joined(bank), np.random.default_rng([seed, 2])
    aligner = fit_aligner(pictures, rng, regress) if any(part.aligned for part in banks) else None
    frame = Frame.of(banks, aligner)

    def crop(part: slice) -> Array:
        return frame.crops(pictures[part], no_warps(len(pictures[part])))

    crops = np.concatenate(in_parallel(crop, len(pictures), BLOCK))
    return Extractor(features, tuple(part.fit(crops, rng) for part in banks), aligner)


def _joined(bank: str) -> tuple[Bank, ...]:
    names = [name.strip() for name in bank.split("+")]
    for name in names:
        if name not in BANKS:
            raise UsageError(f"There is no bank {name!r}. Choose from {', '.join(BANKS)}.")
    if len({BANKS[name].whole for name in names}) > 1:
        raise UsageError(f"{bank} joins banks for signs and for whole pictures. List them apart.")
    return tuple(BANKS[name] for name in names)
