"""The features of one picture as an ONNX graph. Each view is a row. It mirrors features/."""

from typing import Any

import numpy as np

from elmsign.arrays import Array
from elmsign.features import Extractor, alignment, hog
from elmsign.features import crops as cropping
from elmsign.features.banks import DARK, FLAT, FittedBank
from elmsign.features.extractor import CROP_MARGIN, CROP_SIDE, PIXELS_SIDE
from elmsign.features.fields import Fields, Weights
from elmsign.features.jitter import Warp, no_warps


def features(extractor: Extractor, image: Any, views: Array) -> Any:
    """(views, width), from a picture of bytes (height, width, 3)."""
    size = image.op("Shape", end=2).op("Cast", to=1).op("Gather", (1, 0))
    size.dtype, planes = np.dtype(np.float32), image.astype(np.float32).transpose(2, 0, 1)
    warps, n = planes.like(views), len(views)
    if extractor.features == "pixels":
        return (_crop(planes, size, warps, n, PIXELS_SIDE, 0) / 255).reshape(n, -1)
    if extractor.features in hog.HOGS:
        crops = _sample(planes, planes.like([0.5, 0.5]), planes.like([1, 1]), warps, n, hog.SIDE)
        return _hog(hog.HOGS[extractor.features], np.floor(crops + 0.5), n)
    if aligner := extractor.aligner:
        side, still = aligner.fields.bank.side, planes.like(no_warps(1))
        seen = _bank(aligner.fields, _crop(planes, size, still, 1, side, alignment.MARGIN), side)
        warps = warps - (seen @ aligner.beta[:-1] + aligner.beta[-1])
    crops = _crop(planes, size, warps, n, CROP_SIDE, CROP_MARGIN)
    return np.hstack([_bank(bank, crops, CROP_SIDE) for bank in extractor.banks])


def _crop(planes: Any, size: Any, warps: Any, n: int, side: int, margin: float) -> Any:
    """`crop_signs` for a picture without a box. `size` is its width and height."""
    border = np.maximum(cropping.LEAST_BORDER, cropping.BORDER_SHARE * size)
    border = np.minimum(border, cropping.MOST_BORDER_SHARE * size)
    extent = (1 + 2 * margin) * (size - 2 * border + 1)
    step = np.maximum(extent / side, 1)
    shrinks = step.op("ReduceMax") > cropping.LONGEST_STEP
    small = np.where(shrinks, np.rint(size / step).clip(1), size)
    across, down = (_bicubic(size.part(0, k), small.part(0, k)) for k in (0, 1))
    planes = np.floor(planes @ across.transpose(1, 0) + 0.5).clip(0, 255)
    planes = np.floor(down @ planes + 0.5).clip(0, 255)
    return _sample(planes, (size + 1) / 2 / size, extent / size, warps, n, side)


def _bicubic(length: Any, shorter: Any) -> Any:
    """(shorter, length): Pillow's weights, which are the identity for equal lengths."""
    new, old = (length.like(0.5).op("Range", end.op("Squeeze"), 1) for end in (shorter, length))
    d = abs(new.reshape(-1, 1) - old * (shorter / length))
    far = (((2.5 - 0.5 * d) * d - 4) * d + 2) * (d < 2)
    weights = np.where(d < 1, (1.5 * d - 2.5) * d * d + 1, far)
    return weights / weights.sum(1)


def _sample(planes: Any, middle: Any, extent: Any, warps: Any, n: int, side: int) -> Any:
    """(n, 3, side, side). The window's `middle` and `extent` are shares of the picture."""
    warp = {w: warps.part(1, int(w)).reshape(n, 1, 1, 1) for w in Warp if w <= Warp.SHIFT_Y}
    grid = ((np.arange(side) + 0.5) / side - 0.5)[:, None]
    x, y = cropping.warped(warp, grid, grid[:, None])
    places = 2 * (np.concatenate([x, y], axis=3) * extent + middle) - 1
    stacked = places.reshape(1, n * side, side, 2)
    crops = planes.op("Unsqueeze", (0,)).op("GridSample", stacked, padding_mode="border")
    return crops.reshape(3, n, side, side).transpose(1, 0, 2, 3)


def _bank(fitted: FittedBank, crops: Any, length: int) -> Any:
    bank, resize, side = fitted.bank, fitted.bank.resize(length), fitted.bank.side
    maps = np.log(DARK + resize @ (crops if bank.colour else crops.mean(1)) @ resize.T)
    maps = maps - maps.mean(2, 3)
    maps = maps / (np.sqrt(np.square(maps).mean(1, 2, 3)) + FLAT)
    for layer, weights in zip(bank.layers, fitted.weights, strict=True):
        maps, side = _fields(layer, weights, maps, side), layer.grid
    maps = (maps * bank.gain).clip(0, 1)
    return maps.transpose(0, 2, 3, 1).reshape(0, -1)


def _fields(layer: Fields, weights: Weights, maps: Any, side: int) -> Any:
    """Maps are (n, channels, side, side) here."""
    patch, filters = (layer.patch, layer.patch), weights.filters
    whitening = weights.whitening.reshape(*patch, -1, len(filters) - 1).transpose(3, 2, 0, 1)
    mean, square = (m.mean(1).op("AveragePool", kernel_shape=patch) for m in (maps, maps * maps))
    white = maps.op("Conv", whitening) / np.sqrt(square - mean * mean + layer.flatness)
    responses = white.op("Conv", filters[:-1].T[:, :, None, None], filters[-1]).op("Relu")
    pool = layer.pool(side - layer.patch + 1)
    cells = (pool @ (np.square(responses) @ pool.T)) ** layer.power
    return cells / (np.sqrt(np.square(cells).sum(1)) + layer.floor * layer.filters**0.5)


def _hog(layout: hog.Hog, crops: Any, n: int) -> Any:
    roots, places = np.sqrt(hog.GAIN * crops), np.arange(hog.SIDE)
    after, before = (tuple((places + k).clip(0, hog.SIDE - 1).tolist()) for k in (1, -1))
    steps = [roots.op("Gather", after, axis=a) - roots.op("Gather", before, axis=a) for a in (3, 2)]
    strongest = (np.square(steps[0]) + np.square(steps[1])).op("ArgMax", axis=1)
    dx, dy = (step.op("GatherElements", strongest, axis=1) for step in steps)
    angle = np.arctan(dy / np.where(dx == 0, 1e-20, dx)) + np.pi * (dx < 0)
    votes = layout.votes(angle, np.sqrt(dx * dx + dy * dy))
    shares, count = layout.shares(), layout.blocks
    sums = (shares @ votes @ shares.T).reshape(n, layout.bins, count, 2, count, 2)
    blocks = sums.transpose(0, 2, 4, 3, 5, 1).reshape(n, count**2, -1)
    blocks = (blocks / (np.sqrt(np.square(blocks).sum(2)) + hog.FLOORS[0])).clip(max=hog.CLIP)
    return (blocks / (np.sqrt(np.square(blocks).sum(2)) + hog.FLOORS[1])).reshape(n, -1)
