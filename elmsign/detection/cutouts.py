"""Where staged signs come from: data sets of cropped signs, and drawings."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial

import numpy as np
from PIL import Image, ImageDraw, ImageOps

from elmsign.arrays import Array, Picture
from elmsign.datasets.catalog import BUILT_IN
from elmsign.datasets.classes import Classes
from elmsign.datasets.rows import Dataset
from elmsign.detection.boxes import edges, sides, slants
from elmsign.detection.detector import Detector
from elmsign.detection.examples import boxed
from elmsign.detection.staging import NO_SIGN, Crops, Cutouts, Random
from elmsign.features import drawings
from elmsign.features.crops import crop_signs, sign_box
from elmsign.features.jitter import no_warps

SIDE, SHARP, FEW = 56, 32, 20
"""A cutout's side. A picture of fewer than SHARP pixels is used only where there are FEW."""
PER_CLASS, IN_ALL = 240, 1000
"""Staged signs for each class of a source, and for the whole source at least."""
LIMITS, NAMELESS, DECOYS = range(10, 131, 10), 1000, 5000
DRAWN = "drawn"
MIXED = {
    ("belgium", name) for name in ("speed limit", "follow the arrow", "straight ahead or turn")
}
"""Each of these holds several of GTSRB's classes, so it is left out."""
TURNED = {
    "straight ahead only": {
        "turn left": 90,
        "turn right": -90,
        "keep left": 135,
        "keep right": -135,
    }
}
"""Other classes that a sign becomes when it is turned by these degrees."""
_TURNS = np.arange(32) * np.pi / 16
_TRIANGLE = np.array([(0.45, 0), (0.55, 0), (1, 0.9), (0.95, 1), (0.05, 1), (0, 0.9)])
OUTLINES = (
    (1 + np.column_stack([np.cos(_TURNS), np.sin(_TURNS)])) / 2,
    _TRIANGLE,
    1 - _TRIANGLE,
    np.array(
        [(0.47, 0), (0.53, 0), (1, 0.47), (1, 0.53), (0.53, 1), (0.47, 1), (0, 0.53), (0, 0.47)]
    ),
    np.array([(0, 0), (1, 0), (1, 1), (0, 1)]),
)
"""A disc, two triangles, a diamond and a rectangle, as corners in shares of the sign's box."""


@cache
def _mask(outline: int, size: tuple[int, int], scale: float = 1) -> Image.Image:
    corners = OUTLINES[outline]
    corners = corners.mean(0) + scale * (corners - corners.mean(0))
    mask = Image.new("L", (4 * size[0], 4 * size[1]))
    ImageDraw.Draw(mask).polygon((corners * mask.size).ravel().tolist(), 255)
    return mask.reduce(4)


def _directions(planes: Array) -> Array:
    """Edges as complex numbers with twice their angle, so that it is the same from either side."""
    down, across = np.gradient(planes, axis=(-2, -1))
    return (across + 1j * down) ** 2 / (np.hypot(across, down) + 1e-6)


def outline_of(pictures: Array) -> int:
    """Which of the OUTLINES these signs have: the one that their edges follow best."""
    side, margin = 32, 8
    crops = crop_signs(pictures, no_warps(len(pictures)), side + 2 * margin, margin / side)
    seen = _directions(np.log(crops + 8)).mean((0, 1))

    def fit(outline: int, scale: float) -> float:
        drawn = _directions(np.pad(np.asarray(_mask(outline, (side, side), scale), float), margin))
        return float(np.vdot(drawn, seen).real / np.abs(drawn).sum())

    scales = 1, 0.94, 0.88, 0.8, 0.72  # A rim has an inner edge too.
    return int(np.argmax([sum(fit(k, s) for s in scales) for k in range(len(OUTLINES))]))


def _cutouts(read: Callable[[Array], Array], index: Array, rng: Random) -> list[Image.Image]:
    """Those that face the camera, and of many the larger ones, with their contrast made alike."""
    pictures = read(rng.permutation(index)[: 2 * PER_CLASS])
    boxes = np.array([sign_box(picture) for picture in pictures])
    frontal = np.quantile(slants(boxes), 0.75, method="higher")
    chosen, shorter = np.flatnonzero(slants(boxes) > frontal - 0.35), sides(boxes).min(1)
    chosen = chosen[np.argsort(-shorter[chosen], kind="stable")]
    chosen = chosen[: np.clip((shorter[chosen] >= SHARP).sum(), FEW, PER_CLASS // 2)]
    size = np.rint(SIDE * np.exp(np.minimum([frontal, -frontal], 0))).clip(8).astype(int).tolist()
    outline, cutouts = outline_of(pictures[chosen[:30]]), []
    mask, inside = _mask(outline, tuple(size)), _mask(outline, tuple(size), 0.8)
    for picture, box in zip(pictures[chosen], boxes[chosen], strict=True):
        box = box.clip(0, picture.pixels.shape[1::-1] * 2)
        cutout = Image.fromarray(picture.pixels).resize(size, box=tuple(box))
        cutout = ImageOps.autocontrast(cutout, (0, 3), mask=inside, preserve_tone=True)
        cutout.putalpha(mask)
        cutouts.append(cutout)
    return cutouts


def _is_blue(pictures: Array) -> bool:
    red, _, blue = crop_signs(pictures, no_warps(len(pictures)), 8, -0.15).mean((0, 2, 3))
    return bool(blue > 1.15 * red)


def _framed(picture: Picture, detector: Detector) -> Picture:
    """With the box that the detector gives it, if that fills most of the picture."""
    size = np.array(picture.pixels.shape[1::-1])
    small = np.rint(size * SIDE / size.max()).clip(1).astype(int)
    pixels = np.asarray(Image.fromarray(picture.pixels).resize(small.tolist()))
    found = detector(np.pad(pixels, [(FEW, FEW), (FEW, FEW), (0, 0)], "edge"), 0.2)
    boxes = (edges(found.corners) - FEW) / np.tile(small, 2)
    filling = boxes[((sides(boxes) > 0.65) & (sides(boxes) < 1.1)).all(1)]
    return boxed(picture.pixels, filling[0] * np.tile(size, 2)) if len(filling) else picture


def with_cropped(
    classes: Classes, dataset: Dataset, framer: Detector | None = None
) -> tuple[Classes, list[Crops]]:
    """The classes, followed by the new ones of these pictures, and the crops of each."""
    rows, own = dataset.train, dataset.schema.classes
    built_in = dataset.origin != "own" and dataset.name in BUILT_IN
    source = dataset.name if built_in else ""

    def read(which: Array) -> Array:
        pictures = rows.read(which)
        return np.array([_framed(p, framer) if framer and not p.box else p for p in pictures])

    present = [k for k in np.unique(rows.labels) if (source, own.names[k]) not in MIXED]
    ids, names = (tuple(column[k] for k in present) for column in (own.ids, own.names))
    wanted = replace(own, ids=ids, names=names, numbered=False)
    classes, count, crops = classes.joined(wanted), max(PER_CLASS, IN_ALL // len(present)), []
    for k, label in zip(present, wanted.among(classes).tolist(), strict=True):
        index = np.flatnonzero(rows.labels == k)
        yellow = built_in and not _is_blue(rows.read(index[:: len(index) // 20 + 1]))
        crops.append(Crops(source, label, count, partial(_cutouts, read, index), yellow))
        for name, degrees in TURNED.get(own.names[k], {}).items() if built_in else ():
            classes = classes.joined(Classes((0,), (name,)))
            turned = partial(_turned, partial(_cutouts, read, index), degrees)
            crops.append(Crops(source, classes.names.index(name), count // 2, turned))
    return classes, crops


def _turned(cutouts: Cutouts, degrees: int, rng: Random) -> list[Image.Image]:
    return [cutout.rotate(degrees, Image.Resampling.BILINEAR) for cutout in cutouts(rng)]


def _drawn(
    label: int | None, count: int, draw: Callable[[Random], Image.Image], yellow: bool
) -> Crops:
    return Crops(DRAWN, label, count, lambda rng: [draw(rng) for _ in range(count // 4)], yellow)


def with_drawn(classes: Classes) -> tuple[Classes, list[Crops]]:
    """The same for drawings: speed limits, plain signs, signs of no class, and decoys."""
    limits = Classes(tuple(LIMITS), tuple(f"speed limit {n}" for n in LIMITS))
    both, crops = classes.joined(limits), []
    for number, label in zip(LIMITS, limits.among(both).tolist(), strict=True):
        # A limit that is only drawn needs as many signs as the others have in all.
        count = PER_CLASS * (1 + (label >= len(classes)))
        crops.append(_drawn(label, count, partial(drawings.speed_limit, number), yellow=True))
    for name in drawings.PLAIN_SIGNS:
        both = both.joined(Classes((0,), (name,)))
        draw = partial(drawings.plain_sign, name)
        crops.append(_drawn(both.names.index(name), PER_CLASS, draw, yellow=False))
    crops.append(_drawn(NO_SIGN, DECOYS, drawings.decoy, yellow=False))
    for family in drawings.FAMILIES:
        draw = partial(drawings.nameless, family)
        crops.append(_drawn(None, NAMELESS, draw, yellow="blue" not in family))
    return both, crops
