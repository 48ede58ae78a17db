"""Cropped signs are staged: aged, lit and turned, and pasted into bits of scenes."""

import io
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from PIL import Image

from elmsign.arrays import Array, Picture
from elmsign.datasets.scenes import Scene
from elmsign.detection.boxes import around, moved, overlap
from elmsign.detection.examples import Signs, at_working_size, boxed, side_by_side
from elmsign.features.crops import crop_signs
from elmsign.features.jitter import Warp, no_warps
from elmsign.machine import in_parallel
from elmsign.progress import bar

Random: TypeAlias = np.random.Generator
Cutouts: TypeAlias = Callable[[Random], Sequence[Image.Image]]
"""Gives RGBA images that are cut tight, and clear around the sign."""

NO_SIGN = -1
BACKDROPS, BACKDROP_SIDE = 40, 640
SIZES, LEAST_WIDTH = (14, 52), 8
"""The longer side of a staged sign, and its shorter one, in pixels."""
SLANTED, FROM_BELOW, AGAINST_LIGHT, FADED, ON_YELLOW, ON_A_WALL = 0.35, 0.15, 0.12, 0.2, 0.15, 0.15
"""The shares of the signs that are staged so."""
YELLOW = (1, 0.78, 0.15)
COPIES = 1.1
"""Jittered rows for each staged sign."""
NEAR_MISSES, NEAR_MISS = 20, 0.3
"""So many boxes are tried for the root of the staged signs, and kept below this overlap."""
AT_ONCE = 20
"""These share a size and a quality of JPEG."""
_CLEAR = 12
"""Pixels around a cutout, so that its edge is still clear when it has been shrunk."""


@dataclass(frozen=True, eq=False)
class Crops:
    """Those of one class from one source."""

    source: str
    """The name of a built-in one, or else empty."""
    label: int | None
    """None for signs of no class, and NO_SIGN for decoys."""
    count: int
    """How many signs to stage."""
    cutouts: Cutouts
    may_be_yellow: bool = False
    """Whether some countries paint its white ground yellow."""


def staged(all_crops: Sequence[Crops], scenes: Sequence[Scene], classes: int, rng: Random) -> Signs:
    chosen = [scenes[k] for k in rng.permutation(len(scenes))[:BACKDROPS]]
    backdrops = list(side_by_side("backdrops", chosen, _backdrop))
    streams, counts = rng.spawn(len(all_crops)), [crops.count for crops in all_crops]

    def stage(one: slice) -> list[Picture]:
        crops, own, pictures = all_crops[one.start], streams[one.start], []
        cutouts = [_with_room(cutout) for cutout in crops.cutouts(own)]
        turns = own.permutation(crops.count) % len(cutouts)
        for start in range(0, crops.count, AT_ONCE):
            some = [cutouts[k] for k in turns[start : start + AT_ONCE]]
            pictures += _pasted(some, crops.may_be_yellow, backdrops, own)
        progress.update(crops.count)
        return pictures

    with bar("staging", sum(counts), "signs", delay=1) as progress:
        parts = in_parallel(stage, len(all_crops), 1)
    return Signs(
        np.array([picture for part in parts for picture in part], object),
        np.repeat([classes if crops.label is None else crops.label for crops in all_crops], counts),
        np.full(sum(counts), -1),
        np.full(sum(counts), COPIES),
    )


def near_misses(signs: Signs, rng: Random) -> Array:
    """Boxes on a part of a staged sign. No scene shows these, so none would teach them."""
    among = np.flatnonzero(signs.scenes < 0)
    if not len(among):
        return signs.pictures[:0]
    count, square = round(NEAR_MISSES * len(among) ** 0.5), np.array([[0, 0, 1, 1]])
    moves = rng.uniform([-0.6, -0.6, -0.9, -0.9], [0.6, 0.6, 0.3, 0.3], (count, 4))
    moves = moves[overlap(moved(square, moves), square) < NEAR_MISS]
    some = signs.only(rng.choice(among, len(moves)))
    return some.seen_in(moved(some.boxes, moves))


def _backdrop(scene: Scene) -> Array:
    pixels, signs = at_working_size(scene, 1)
    image = Image.fromarray(pixels)
    for box in signs.round().astype(int).tolist():
        image.paste((128, 128, 128), box)
    image.thumbnail((BACKDROP_SIDE, BACKDROP_SIDE))
    return np.asarray(image)


def _with_room(cutout: Image.Image) -> Array:
    """(2, height, width, 3): its paint, and how much of each pixel it covers."""
    room = cutout.crop((-_CLEAR, -_CLEAR, cutout.width + _CLEAR, cutout.height + _CLEAR))
    paint = Image.new("RGB", room.size)
    paint.paste(room, mask=room)
    return np.array([paint, room.getchannel("A").convert("RGB")])


def _sometimes(share: float, values: Array, usual: Array | float, rng: Random) -> Array:
    return np.where(rng.random(len(values)) < share, values, usual)


def _sample(images: Sequence[Array], boxes: Array, warps: Array, side: int) -> Array:
    pictures = [boxed(pixels, box) for pixels, box in zip(images, boxes, strict=True)]
    return crop_signs(np.array(pictures, object), warps, side, 0)


def _posed(cutouts: Sequence[Array], size: int, rng: Random) -> tuple[Array, Array]:
    """Paint and cover in squares of twice the size: seen from aside or from below, and leaning."""
    n, whole = len(cutouts), np.array([cutout.shape[2:0:-1] for cutout in cutouts])
    width = _sometimes(SLANTED, rng.uniform(0.2, 0.85, n), rng.uniform(0.85, 1.1, n), rng)
    height = _sometimes(FROM_BELOW, rng.uniform(0.55, 1, n), 1, rng)
    shown = (whole - 2 * _CLEAR) * np.column_stack([width, height])
    shown = np.maximum(shown * size / shown.max(1, keepdims=True), LEAST_WIDTH)
    boxes = around(whole / 2, (whole - 2 * _CLEAR) * 2 * size / shown)
    # Perspective makes the level lines of a slanted sign rise, while its pole stays upright.
    rise, warps = rng.normal(0, 0.03 + 0.25 * (1 - width).clip(0)), no_warps(n)
    warps[:, Warp.TURN] = rise + rng.normal(0, _sometimes(0.2, np.full(n, 0.18), 0.05, rng))
    warps[:, Warp.SHEAR] = rise + rng.normal(0, 0.06, n)
    paint, cover = (_sample([c[k] for c in cutouts], boxes, warps, 2 * size) for k in range(2))
    return paint / 255, cover[:, :1] / 255


def _each(values: Array) -> Array:
    """One value or one colour for each picture, in the shape that multiplies them."""
    return values.reshape(len(values), -1, 1, 1).astype(np.float32)


def _pasted(
    cutouts: Sequence[Array], may_be_yellow: bool, backdrops: Sequence[Array], rng: Random
) -> list[Picture]:
    n, size = len(cutouts), round(np.exp(rng.uniform(*np.log(SIZES))))
    paint, cover = _posed(cutouts, size, rng)
    paint *= _each(np.where(rng.random((n, 1)) < ON_YELLOW * may_be_yellow, YELLOW, 1))
    # Below zero the colours grow stronger, as many cameras make them.
    faded = _sometimes(FADED, rng.uniform(0.2, 0.7, n), rng.uniform(-0.4, 0.2, n), rng)
    paint += _each(faded) * (paint.max(1, keepdims=True) - paint)
    against_light = rng.random(n) < AGAINST_LIGHT
    white = np.where(against_light, rng.uniform(30, 90, n), rng.uniform(80, 230, n))
    light, haze = white[:, None] * np.exp(rng.normal(0, 0.07, (n, 3))), rng.uniform(10, 50, n)
    paint = paint.clip(0) * _each(light) + cover * _each(haze)

    behind = [backdrops[k] for k in rng.integers(len(backdrops), size=n)]
    middles = rng.uniform(0.1, 0.9, (n, 2)) * [pixels.shape[1::-1] for pixels in behind]
    scenes = _sample(behind, around(middles, np.array(2 * size)), no_warps(n), 2 * size)
    plain = rng.uniform(np.where(against_light, 170, 60), 255)[:, None] * rng.normal(
        1, 0.07, (n, 3)
    )
    hidden = (against_light | (rng.random(n) < ON_A_WALL)) * rng.uniform(0.5, 1, n)
    scenes += _each(hidden) * (_each(plain) - scenes)

    strip = (scenes * (1 - cover) + paint).clip(0, 255).astype(np.uint8).transpose(0, 2, 3, 1)
    image, packed = Image.fromarray(strip.reshape(-1, 2 * size, 3)), io.BytesIO()
    image.save(packed, "JPEG", quality=int(rng.integers(50, 98)))
    pixels = np.asarray(Image.open(packed)).reshape(strip.shape)
    covered = np.stack([cover[:, 0].max(axis) > 0.5 for axis in (1, 2)], 1)
    boxes = np.hstack([covered.argmax(2), 2 * size - covered[..., ::-1].argmax(2)])
    return [boxed(*pair) for pair in zip(pixels, boxes, strict=True)]
